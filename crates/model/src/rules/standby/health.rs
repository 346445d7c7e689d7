//! How a standby fares now.

use jiff::Timestamp;

use super::{Round, Standby, StandbyPhase, last_round, pod, report};
use crate::{Cluster, Problem, Reason, migration::Task, problem::sentence, units};

/// The record of a round may be twenty seconds behind.
const GRACE_SECONDS: f64 = 30.0;
const MISSED_ROUNDS: f64 = 3.0;
/// Two clocks that are closer than this count as agreeing.
const SKEW_SECONDS: f64 = 2.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub phase: StandbyPhase,
    pub round: Option<Round>,
    /// What keeps it from its next round.
    pub problem: Option<Problem>,
    /// It names no age, so that it stays true.
    pub message: String,
}

/// The age at which a standby is behind.
pub fn behind_after(standby: &Standby) -> f64 {
    GRACE_SECONDS + MISSED_ROUNDS * standby.spec.every_seconds as f64
}

/// A round's moment by this process's clock. A source whose clock is wrong is taken to have lost a little more.
pub fn moment_of(by_source: Timestamp, age_seconds: f64, now: Timestamp) -> Timestamp {
    let by_age = units::after(now, -age_seconds);
    match units::seconds_between(by_source, by_age).abs() < SKEW_SECONDS {
        true => by_source.min(by_age),
        false => units::after(by_age, -SKEW_SECONDS),
    }
}

pub fn health(cluster: &Cluster, standby: &Standby, now: Timestamp) -> Health {
    let (status, round) = (&standby.status, last_round(cluster, standby).cloned());
    let is_recent = |round: &Round| units::seconds_between(round.moment, now) <= behind_after(standby);
    let problem = status.problem.clone().or_else(|| trouble(cluster, standby));
    let (source, node) = (&status.source_node, &status.node);
    let is_unusable = problem.as_ref().is_some_and(|it| {
        matches!(it.reason, Reason::TargetUnreachable | Reason::Interference | Reason::NoLocalVolume)
    });
    let (phase, message) = match &round {
        _ if status.promoted_by.is_some() && status.problem.is_none() && standby.spec.swap_roles => (
            StandbyPhase::Promoted,
            "The workload runs on it, and has no standby until the roles are swapped.".into(),
        ),
        _ if status.promoted_by.is_some() && status.problem.is_none() => {
            let remedy = format!(
                "For another, run `drover standby create -n {} {} --on {source}`.",
                standby.meta.namespace, standby.spec.workload
            );
            (
                StandbyPhase::Promoted,
                format!("The workload runs on it, on {node}, and has no standby now. {remedy}"),
            )
        }
        _ if status.volumes.is_empty() || status.volumes.iter().any(|part| part.target_volume.is_none()) => (
            StandbyPhase::Preparing,
            match (&problem, &status.promoted_by) {
                (None, _) => "Making its volume.".into(),
                (_, None) => "It has not begun.".into(),
                _ => "The workload runs on what was its standby, and has no other yet.".into(),
            },
        ),
        None => {
            (StandbyPhase::Filling, format!("Copying from {source} to {node}. It has no whole round yet."))
        }
        Some(round) if is_recent(round) && !is_unusable => (
            StandbyPhase::Ready,
            format!(
                "{node} follows {source}, with a round every {}.",
                units::period(standby.spec.every_seconds)
            ),
        ),
        Some(round) => {
            let is_up = |task| pod(cluster, standby, task).is_some_and(|pod| super::is_up(cluster, pod));
            let cause = match () {
                _ if problem.is_some() || cluster.is_partial() => "",
                _ if is_up(Task::Send) && is_up(Task::Receive) => " Its next round is still under way.",
                _ => " Its movers are yet to be started again, which needs an engine.",
            };
            (
                StandbyPhase::Behind,
                format!("It has the writes up to {}.{cause}", units::instant(round.moment)),
            )
        }
    };
    // One round that did not count is no news.
    let problem = problem.filter(|it| {
        phase != StandbyPhase::Promoted && (phase != StandbyPhase::Ready || it.reason != Reason::NoMoment)
    });
    let message = problem.as_ref().map_or_else(|| message.clone(), |problem| format!("{message} {problem}"));
    Health { phase, round, problem, message }
}

fn trouble(cluster: &Cluster, standby: &Standby) -> Option<Problem> {
    let (source, node) = (&standby.status.source_node, &standby.status.node);
    if standby.status.volumes.is_empty() || cluster.is_partial() {
        return None;
    }
    if !cluster.is_online(node) {
        let remedy = "Start it again, and rounds go on. The workload is not affected.";
        return Some(Problem::new(Reason::TargetUnreachable, format!("Its node {node} is offline."), remedy));
    }
    if !cluster.is_online(source) {
        let remedy = format!("Start it again, or fail over with `drover nodes recover {source}`.");
        return Some(Problem::new(Reason::SourceUnreachable, format!("{source} is offline."), remedy));
    }
    let pods = [Task::Receive, Task::Send].into_iter().filter_map(|task| pod(cluster, standby, task));
    let failing = pods.filter(|pod| pod.crash().is_some() || pod.image_error().is_some());
    if let Some((pod, cause)) = failing.filter_map(|pod| Some((pod, pod.trouble()?))).next() {
        let name = &pod.meta.name;
        let (message, remedy) = (
            format!("Its pod {name} does not run: {}", sentence(&cause)),
            format!("See `kubectl logs -n drover-system {name} -c main`."),
        );
        return Some(Problem::new(Reason::MoverFailed, message, remedy));
    }
    // A sealed receiver refuses rounds, as it should.
    let report = report(cluster, standby).filter(|report| !report.is_sealed)?;
    let is_overdue = |sender: &crate::cluster::Pod| {
        units::seconds_between(sender.meta.creation_timestamp, report.at) > GRACE_SECONDS
    };
    let is_cut_off = !report.is_connected && pod(cluster, standby, Task::Send).is_some_and(is_overdue);
    let cut_off = || {
        let message = format!("The mover on {source} has no connection to the one on {node}.");
        Problem::new(
            Reason::MoversCannotConnect,
            message,
            "Check that both nodes are up, and that their pods can talk.",
        )
    };
    is_cut_off.then(cut_off).or(report.trouble.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_whose_clock_is_wrong_never_makes_a_round_seem_newer() {
        let now: Timestamp = "2027-01-15T08:00:00Z".parse().unwrap();
        let age = |skew| units::seconds_between(moment_of(units::after(now, skew - 10.0), 10.0, now), now);
        assert_eq!([0.0, 1.0, -1.0, 3600.0, -3600.0].map(age), [10.0, 10.0, 11.0, 12.0, 12.0]);
    }
}
