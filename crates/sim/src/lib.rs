//! Runs Drover's real decision code against a small seeded world, under faults, and checks the safety rules.
//!
//! `world` is the cluster and its disks, `engine` carries the model's effects out on it, `admin` and `faults` disturb
//! both, and `checks` judges by what really happened. [`Simulation`] drives them all, for [`run`] with a seed or for a
//! scenario that is written by hand. `docs/simulator.md` is the manual.

mod admin;
mod batch;
mod checks;
mod clock;
mod coverage;
mod dice;
mod engine;
mod faults;
pub mod likeness;
mod simulation;
mod story;
mod trace;
mod world;

pub use batch::{Summary, run_many};
pub use checks::{Rule, Violation};
pub use clock::{SECOND, Time};
pub use faults::Fault;
pub use simulation::Simulation;
pub use story::run;
pub use world::{
    api::Kind,
    workloads::{Pin, Shape, Spec},
};
