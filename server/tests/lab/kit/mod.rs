//! What the lab tests share.

#[cfg(feature = "panel")]
mod api;
mod app;
mod drover;
mod lab;
mod lockstep;
mod member;
mod random;
mod space;
mod web;
mod witness;

use std::time::{Duration, Instant};

#[cfg(feature = "panel")]
pub use api::Api;
pub use app::{App, deployment, stateful_set, template};
pub use drover::{Engine, Move, Outcome, Step, drover, drover_with, program};
pub use lab::{Background, Lab, SOURCE, TARGET};
pub use member::Member;
pub use random::Random;
pub use space::Space;
pub use web::{Browser, Daemon, Reply, Site, certificate, free_port};

/// Where `scripts/setup` puts it.
pub const HELM: &str = "/var/cache/drover/tools/bin/helm";

const PATIENCE: Duration = Duration::from_secs(150);

/// Polls until `look` finds something.
#[track_caller]
pub fn await_some<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never saw {what}");
        pause(0.1);
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    await_some(what, || holds().then_some(()));
}

pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

#[track_caller]
pub fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

pub fn items(value: &serde_json::Value) -> Vec<serde_json::Value> {
    value.as_array().cloned().unwrap_or_default()
}
