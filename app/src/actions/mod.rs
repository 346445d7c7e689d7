//! The server functions that change something. Each reads its fields, and calls one use case of the service.

pub mod archives;
pub mod copies;
pub mod declared;
pub(crate) mod feedback;
pub(crate) mod field;
pub mod maintenance;
pub mod moves;
pub mod nodes;
pub mod restores;
pub mod schedules;
pub mod settings;
pub mod standbys;

use drover_model::admission::Invite;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::refusal::Refusal;

pub type Reply = Result<Outcome, Refusal>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// What happened, and nothing that is only hoped for.
    pub message: String,
    /// Where the browser goes. By default it stays, and closes the dialog.
    pub next: Option<Address>,
    /// For an action on several things, what became of each.
    pub results: Vec<Verdict>,
    /// The one place where a join token is ever shown.
    pub invitation: Option<Box<Invite>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub subject: String,
    pub is_done: bool,
    pub message: String,
}

/// A form that was sent without the bundle, for the page that follows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub reply: Reply,
    /// What was typed, if the form has to be shown again.
    pub entered: Option<Vec<(String, String)>>,
}

impl Outcome {
    pub(crate) fn destination(&self, from: &Address) -> Address {
        self.next.clone().unwrap_or_else(|| from.without_dialog())
    }

    pub(crate) fn failures(&self) -> usize {
        self.results.iter().filter(|it| !it.is_done).count()
    }
}

#[cfg(feature = "ssr")]
impl Outcome {
    fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    fn leading_to(self, path: &str) -> Self {
        Self { next: Some(Address::parse(path)), ..self }
    }

    /// Leads to the page of the migration that has just been made.
    fn following(done: drover_service::Done<drover_model::Migration>) -> Self {
        let path = format!("/migrations/{}", done.value.meta.key());
        Self::from(done).leading_to(&path)
    }
}

#[cfg(feature = "ssr")]
impl<T> From<drover_service::Done<T>> for Outcome {
    fn from(done: drover_service::Done<T>) -> Self {
        Self::saying(done.message)
    }
}
