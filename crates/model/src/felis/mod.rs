//! Servers of the Felis game-hosting platform, moved in the way that Felis itself accepts.
//!
//! A server differs from an ordinary workload in what it demands ([`rules`]), and in how it is stopped, switched and
//! started ([`workload`]). `platforms.rs` registers both.

mod commit;
mod lock;
mod nodes;
mod record;
mod rules;
mod server;
mod shutdown;
mod takeover;
mod workload;

pub use commit::{new_claim, placement};
pub use lock::{Job, job_holder};
pub use nodes::{Standing, standing, unpin};
pub use record::{Operation, operations};
pub use rules::{distribution_problem, pruned_fields};
pub use server::{SERVER_LABEL, managed};

pub(crate) struct Felis;

#[cfg(test)]
mod tests;
