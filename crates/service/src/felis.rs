//! Felis as the platform: a system that runs workloads, and has operations of its own on them.

pub use drover_model::felis::{Operation, operations};
