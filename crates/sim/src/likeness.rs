//! Scenarios that the lab can run too, so that the simulator's writes can be compared with a real API server's log.

use drover_model::{Phase, migration::Control};

pub use crate::engine::client::{Condition, Request};
use crate::{SECOND, Shape, Simulation, Spec};

/// Each is about a Deployment with one pod and one claim. A StatefulSet would race Drover to make the claim again.
#[derive(Clone, Copy, Debug)]
pub enum Scenario {
    Move,
    /// The move is cancelled while the evicted pod takes five seconds to save.
    CancelBehindTheFence,
    StoppedArchive,
}

impl Scenario {
    pub const ALL: [Self; 3] = [Self::Move, Self::CancelBehindTheFence, Self::StoppedArchive];

    /// The writes that the engine makes, in order. The seed decides the timing.
    pub fn writes(self, seed: u64) -> Vec<Request> {
        let save_time = if let Self::CancelBehindTheFence = self { 5 * SECOND } else { 0 };
        let mut simulation =
            Simulation::new(seed, &[Spec { shape: Shape::Deployment, save_time, ..Spec::default() }]);
        simulation.log.audit = Some(Vec::new());
        let asked = match self {
            Self::StoppedArchive => simulation.archive(0, true),
            _ => simulation.migrate(&simulation.request(0, "b")),
        };
        let name = asked.expect("nothing is in the way");
        if let Self::CancelBehindTheFence = self {
            simulation.run_until(60 * SECOND, |it| {
                it.cluster().pods.within("shop").any(|pod| pod.meta.is_deleting())
            });
            simulation.control(&name, Control::Cancel).expect("it has not switched");
        }
        simulation.run_until(60 * SECOND, |it| it.record(&name).is_some_and(|record| record.is_settled()));
        assert!(
            simulation.record(&name).is_some_and(|it| it.is_settled() && it.status.phase != Phase::Failed)
        );
        simulation.log.audit.unwrap_or_default()
    }
}

/// Makes two lists of writes comparable.
///
/// Objects are numbered in the order in which they first appear, and a write that is repeated at once counts once.
/// Nudges are left out, since timing decides whether they are needed. They are the patches of a claim that carry no
/// version, among which is the one that copies its metadata, and the deletions of an unchanged pod.
pub fn normalise(writes: &[Request]) -> Vec<String> {
    let is_nudge = |it: &&Request| match (it.verb.as_str(), it.resource.as_str()) {
        ("patch", "persistentvolumeclaims") => it.condition != Condition::SameVersion,
        ("delete", "pods") => it.condition == Condition::SameVersion,
        _ => false,
    };
    let mut writes = Vec::from_iter(writes.iter().filter(|it| !is_nudge(it)));
    writes.dedup();
    let mut seen = Vec::new();
    let numbered = writes.into_iter().map(|write| {
        let object = (write.resource.split('/').next(), &write.name);
        if !seen.contains(&object) {
            seen.push(object);
        }
        let number = seen.iter().filter(|it| it.0 == object.0).take_while(|it| **it != object).count() + 1;
        Request { name: format!("#{number}"), ..write.clone() }.to_string()
    });
    let mut lines = Vec::from_iter(numbered);
    // The last patches of volumes release their locks, in the order of their random names.
    let is_patch = |line: &String| line.starts_with("patch persistentvolumes ");
    let end = lines.iter().rposition(is_patch).map_or(0, |last| last + 1);
    let start = lines[..end].iter().rposition(|line| !is_patch(line)).map_or(0, |other| other + 1);
    lines[start..end].sort();
    lines
}
