//! What an admin declares, and the Kubernetes objects that follow from it.
//!
//! Each resource has a `decide`, which looks at the cluster and gives a [`Verdict`]: the status that is true
//! now, and at most one write. The engine makes that write and asks again.

pub mod clone_set;
pub mod microservice;
pub mod nfs;
pub mod placement;
pub mod shared;
mod survey;
mod tree;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use survey::Survey;

pub use crate::facts::declared::{Declared, Word};

use crate::{Headline, Key, Problem, Reason, cluster::Meta, migration::Condition, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    NfsVolume,
    Microservice,
}

impl Resource {
    pub fn kind(self) -> &'static str {
        match self {
            Self::NfsVolume => "NFSVolume",
            Self::Microservice => "Microservice",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::NfsVolume => "nfsvolumes",
            Self::Microservice => "microservices",
        }
    }

    pub fn missing(self, key: &Key) -> Problem {
        let message =
            format!("There is no {} named {:?} in the namespace {:?}.", self.kind(), key.name, key.namespace);
        Problem::new(Reason::NotFound, message, format!("List them with `kubectl get {} -A`.", self.plural()))
    }

    fn owner_reference(self, owner: &Meta) -> Value {
        json!({
            "apiVersion": names::API_VERSION, "kind": self.kind(), "name": owner.name, "uid": owner.uid,
            "controller": true, "blockOwnerDeletion": true,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict<Status, Action> {
    pub status: Status,
    pub action: Option<Action>,
}

/// The status of a declared resource.
pub trait Report: Clone + PartialEq + Serialize {
    /// Says that the verdict's action was refused.
    fn fail(&mut self, problem: &Problem);
    fn refresh_conditions(&mut self, now: Timestamp);
    /// A change of its reason is worth an Event.
    fn headline(&self) -> Headline<'_>;
}

/// Restates a status for `kubectl wait`. A condition that holds as it did keeps its time.
fn conditions(
    old: &[Condition],
    states: &[(&str, Option<bool>)],
    about: &Headline,
    now: Timestamp,
) -> Vec<Condition> {
    let condition = |(name, holds): &(&str, Option<bool>)| {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let since = old.iter().find(|old| old.r#type == *name && old.status == status);
        Condition {
            r#type: (*name).into(),
            status: status.into(),
            reason: about.reason.into(),
            message: about.message.into(),
            last_transition_time: since.map_or(now, |old| old.last_transition_time),
        }
    };
    states.iter().map(condition).collect()
}

/// It is stored in names and annotations, so it may never change.
fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].into()
}

/// The text itself if it can be a label's name or value, and otherwise its readable start and a hash.
fn label_for(text: &str) -> String {
    let (is_plain, is_allowed) = (|c: char| c.is_ascii_alphanumeric(), |c: char| "-_.".contains(c));
    let is_valid = text.starts_with(is_plain) && text.ends_with(is_plain);
    if is_valid && text.len() <= 63 && text.chars().all(|c| is_plain(c) || is_allowed(c)) {
        return text.into();
    }
    let start: String = text.chars().take(46).map(|c| if is_plain(c) { c } else { '-' }).collect();
    format!("{}-{}", start.trim_end_matches('-'), digest(text)).trim_start_matches('-').into()
}

/// `a, b and c`, or the first few and how many more there are.
fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let mut words: Vec<String> = names.iter().take(SHOWN).map(|name| name.as_ref().into()).collect();
    if names.len() > SHOWN {
        words.push(format!("{} more", names.len() - SHOWN));
    }
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) }
}
