//! The durable record of what the webhook has been told, and of what it has yet to take.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Notice;
use crate::units;

/// A trouble that comes back within this time is the same one. That also covers a gap in the index.
const REMEMBERED_SECONDS: f64 = 600.0;
/// An engine has this long to send what it has claimed. That is well over a request's time limit.
const CLAIM_SECONDS: f64 = 30.0;
const LONGEST_PAUSE_SECONDS: f64 = 600.0;
const MOST_WAITING: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The ids of the troubles that have been taken in, each with the time when it went away.
    known: BTreeMap<String, Option<Timestamp>>,
    /// The notices that the webhook has not taken yet, oldest first.
    pub waiting: Vec<Notice>,
    claimed_until: Option<Timestamp>,
    pub setback: Option<Setback>,
    pub delivered_at: Option<Timestamp>,
}

/// The tries that have failed since the last delivery.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    pub tries: u32,
    /// Why the last one failed.
    pub cause: String,
    pub next_try: Timestamp,
    /// The version of the webhook that was tried. A changed one is tried at once.
    webhook: String,
}

impl Ledger {
    /// Queues each of the `present` troubles that is new, and forgets those that are long gone.
    pub fn take_in(&mut self, present: &[Notice], now: Timestamp) {
        let ids = BTreeSet::from_iter(present.iter().map(|notice| &notice.id));
        self.known.retain(|id, gone| {
            *gone = if ids.contains(id) { None } else { gone.or(Some(now)) };
            gone.is_none_or(|gone| units::seconds_between(gone, now) < REMEMBERED_SECONDS)
        });
        for notice in present {
            // What finds no room stays unknown, and is taken in after the next delivery.
            if self.waiting.len() < MOST_WAITING && self.known.insert(notice.id.clone(), None).is_none() {
                self.waiting.push(notice.clone());
            }
        }
    }

    /// Returns the notices that are due, and keeps other engines from sending them for a while.
    pub fn claim(&mut self, webhook: &str, now: Timestamp) -> Vec<Notice> {
        let is_claimed = self.claimed_until.is_some_and(|until| now < until);
        let is_resting = self.setback.as_ref().is_some_and(|it| it.webhook == webhook && now < it.next_try);
        if self.waiting.is_empty() || is_claimed || is_resting {
            return Vec::new();
        }
        self.claimed_until = Some(units::after(now, CLAIM_SECONDS));
        self.waiting.clone()
    }

    pub fn record_delivery(&mut self, sent: &[Notice], now: Timestamp) {
        self.waiting.retain(|notice| sent.iter().all(|it| it.id != notice.id));
        (self.claimed_until, self.setback, self.delivered_at) = (None, None, Some(now));
    }

    /// The pause doubles with each try. `asked_pause` is the one that the webhook itself has asked for.
    pub fn record_failure(&mut self, webhook: &str, cause: &str, asked_pause: Option<f64>, now: Timestamp) {
        let tries = self.setback.as_ref().filter(|it| it.webhook == webhook).map_or(0, |it| it.tries) + 1;
        let pause = 2f64.powf(tries.into()).max(asked_pause.unwrap_or(0.0)).min(LONGEST_PAUSE_SECONDS);
        let (cause, webhook) = (cause.into(), webhook.into());
        self.setback = Some(Setback { tries, cause, next_try: units::after(now, pause), webhook });
        self.claimed_until = None;
    }
}
