//! What the webhook is told, in which words, and what it has been told already.

mod ledger;
mod message;
mod trouble;

pub use ledger::{Ledger, Setback};
pub use message::{Format, Message};
pub use trouble::{Notice, NoticeKind, present};

#[cfg(test)]
mod tests;
