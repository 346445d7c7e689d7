//! The server functions: what the panel's forms send, and what comes back.

use std::collections::BTreeMap;
use std::fmt;

use drover_model::admission::Invite;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verb {
    Move,
    Retry,
    Cancel,
    Cutover,
    Discard,
    Invite,
    Uninvite,
    Check,
    Approve,
    Override,
    Reject,
    Revoke,
    Cordon,
    Uncordon,
    Drain,
    StopDrain,
    GateOn,
    GateOff,
    Declare,
    Undeclare,
    Archive,
    RetryArchive,
    CancelArchive,
    Verify,
    DeleteArchive,
    Restore,
    RestoreCopy,
    Recover,
    Schedule,
    Unschedule,
    Look,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The fields of every form. Each verb reads those that it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    pub verb: Verb,
    #[serde(default)]
    pub subject: String,
    /// The address of the page that the form is on.
    #[serde(default)]
    pub from: String,
    #[serde(default)]
    pub to: String,
    #[serde(default)]
    pub hold: bool,
    #[serde(default)]
    pub limit: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub lasts: String,
    #[serde(default)]
    pub labels: String,
    #[serde(default)]
    pub server: String,
    #[serde(default)]
    pub reason: String,
    /// Those of a resource that is being declared, or of a [`Question`](crate::screen::Question).
    #[serde(default)]
    pub fields: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What happened, and nothing that is only hoped for.
    pub message: String,
    pub next: Address,
    /// The one place where a join token is ever shown.
    pub invitation: Option<Box<Invite>>,
}

#[server(prefix = "/fn", endpoint = "act")]
pub async fn act(form: Form) -> Result<Outcome, Refusal> {
    let visit: crate::backend::Visit = expect_context();
    let from = Address::parse(&form.from);
    // A closed browser must not cut an action off halfway.
    let reply = crate::backend::detached(visit.viewer.clone().submit(form)).await;
    visit.answer(&reply, &from);
    reply
}

/// Tells a browser that has lost its stream whether it is still signed in, and its bundle still current.
#[server(prefix = "/fn", endpoint = "build")]
pub async fn serving_build() -> Result<String, Refusal> {
    Ok(expect_context::<crate::backend::Visit>().build.into())
}
