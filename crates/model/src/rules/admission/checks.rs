//! The record of one run of a node's fitness checks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record;
use crate::cluster::{Meta, Node};
use crate::{Cluster, Problem, Reason, names, units};

/// A run rewrites its report this often, to show that it is alive.
pub const HEARTBEAT_SECONDS: f64 = 3.0;
pub const ABANDONED_SECONDS: f64 = 15.0;
/// An approval rests on no older result.
const FRESH_SECONDS: f64 = 300.0;
/// A value may quote the node, which is not trusted yet.
const LONGEST_VALUE: usize = 400;
/// On everything that a run makes: its id.
pub const RUN_LABEL: &str = "drover.internal/check";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CheckKind {
    Ready,
    Architecture,
    Version,
    Identity,
    Pod,
    Clock,
    Volume,
    Network,
    Service,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CheckState {
    Running,
    Passed,
    Failed,
    /// There was nothing to measure, or another check's failure prevented it.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Check {
    pub kind: CheckKind,
    pub state: CheckState,
    /// What was measured or seen. Empty while it runs.
    pub value: String,
    /// Present if it failed.
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub node: String,
    /// Tells this run, and the objects that it makes, from any other.
    pub run: String,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    /// The run has finished once every check has ended and the probes are gone.
    pub finished_at: Option<Timestamp>,
    pub checks: Vec<Check>,
}

/// A report belongs to one Node object, and not to its name.
pub fn report_name(node: &Node) -> String {
    format!("checks-{}", node.meta.uid)
}

pub fn report_of(cluster: &Cluster, node: &Node) -> Option<Report> {
    record(note_of(cluster, node)?)
}

/// What the node's latest checks found wrong with it.
pub(crate) fn failure_of(cluster: &Cluster, node: &Node) -> Option<Problem> {
    report_of(cluster, node)?.fault()
}

/// The checks that the node failed in its latest run. It is no yardstick for another node in those.
pub fn failed_by(cluster: &Cluster, node: &Node) -> Vec<CheckKind> {
    report_of(cluster, node).iter().flat_map(Report::failures).map(|check| check.kind).collect()
}

/// The ConfigMap that holds the report. Each run has its own.
pub fn note_of<'a>(cluster: &'a Cluster, node: &Node) -> Option<&'a Meta> {
    cluster.admission.notes.get(names::NAMESPACE, &report_name(node))
}

impl CheckKind {
    pub const ALL: [Self; 9] = [
        Self::Ready,
        Self::Architecture,
        Self::Version,
        Self::Identity,
        Self::Pod,
        Self::Clock,
        Self::Volume,
        Self::Network,
        Self::Service,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Architecture => "Architecture",
            Self::Version => "Version",
            Self::Identity => "Identity",
            Self::Pod => "Pod start",
            Self::Clock => "Clock",
            Self::Volume => "Volume",
            Self::Network => "Pod network",
            Self::Service => "Service",
        }
    }

    pub fn passed(self, value: impl Into<String>) -> Check {
        let value = value.into().chars().filter(|c| !c.is_control()).take(LONGEST_VALUE).collect();
        Check { kind: self, state: CheckState::Passed, value, remedy: None }
    }

    pub fn skipped(self, why: impl Into<String>) -> Check {
        Check { state: CheckState::Skipped, ..self.passed(why) }
    }

    pub fn failed(self, value: impl Into<String>, remedy: impl Into<String>) -> Check {
        Check { state: CheckState::Failed, remedy: Some(remedy.into()), ..self.passed(value) }
    }
}

impl Report {
    pub fn begin(node: &str, run: String, now: Timestamp) -> Self {
        let checks =
            CheckKind::ALL.map(|kind| Check { state: CheckState::Running, ..kind.passed("") }).into();
        Self { node: node.into(), run, started_at: now, updated_at: now, finished_at: None, checks }
    }

    pub fn set(&mut self, result: Check) {
        if let Some(check) = self.checks.iter_mut().find(|check| check.kind == result.kind) {
            *check = result;
        }
    }

    pub fn finish(&mut self, now: Timestamp) {
        for check in self.checks.iter_mut().filter(|check| check.state == CheckState::Running) {
            *check = check.kind.failed("it did not end in time", "Run the checks again.");
        }
        self.finished_at = Some(now);
    }

    pub fn is_running(&self, now: Timestamp) -> bool {
        self.finished_at.is_none() && !self.is_abandoned(now)
    }

    /// Whoever ran it stopped before the end.
    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        self.finished_at.is_none() && units::seconds_between(self.updated_at, now) > ABANDONED_SECONDS
    }

    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.finished_at.is_some_and(|at| units::seconds_between(at, now).abs() < FRESH_SECONDS)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.state == CheckState::Failed)
    }

    /// Whether the node was not Ready, so that nothing was tried on it.
    pub(crate) fn found_it_offline(&self) -> bool {
        self.checks.iter().any(|check| check.kind == CheckKind::Pod && check.state == CheckState::Skipped)
    }

    pub fn has_passed(&self) -> bool {
        self.finished_at.is_some() && self.failures().next().is_none()
    }

    /// Says in a few words how the run stands, and names every check that has failed.
    pub fn headline(&self) -> String {
        let failed = Vec::from_iter(self.failures().map(|check| check.kind.title()));
        let ended = self.checks.iter().filter(|check| check.state != CheckState::Running).count();
        match failed[..] {
            [only] => format!("Check failed: {only}"),
            [_, ..] => format!("Checks failed: {}", failed.join(", ")),
            [] if self.has_passed() => "Checks passed".into(),
            [] if ended == self.checks.len() => "Checks are ending".into(),
            [] => format!("Checking: {ended} of {} done", self.checks.len()),
        }
    }

    /// Names every failure. The remedy is that of the first, which is the likeliest cause of any others.
    pub fn problem(&self) -> Option<Problem> {
        let first = self.failures().next()?;
        let each = self
            .failures()
            .map(|it| format!("the check \"{}\": {}", it.kind.title(), it.value.trim_end_matches('.')));
        let message = format!("{} failed {}", self.node, Vec::from_iter(each).join("; and "));
        let remedy = first.remedy.as_deref().unwrap_or("Run the checks again.");
        Some(Problem::new(Reason::ChecksFailed, crate::problem::sentence(&message), remedy))
    }

    /// What is wrong with the node itself. That it was offline at the time says nothing about it.
    pub(crate) fn fault(&self) -> Option<Problem> {
        self.problem().filter(|_| !self.found_it_offline())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::testing::{at, cluster, keep, node};
    use crate::admission::{
        Action, Decision,
        decision::{self, usable_report},
    };

    fn finished(last: Check) -> Report {
        let mut report = Report::begin("a", "run".into(), at(0.0));
        CheckKind::ALL.into_iter().for_each(|kind| report.set(kind.passed("fine")));
        report.set(last);
        report.finish(at(10.0));
        report
    }

    #[test]
    fn an_approval_rests_only_on_a_fresh_report_of_the_same_object() {
        let is_usable = |report: &Report, asked: &Node, is_overridden, now| {
            let mut cluster = cluster(&[], true);
            keep(&mut cluster.admission.notes, names::NAMESPACE, &report_name(&node("a", &[])), report);
            usable_report(&cluster, asked, is_overridden, at(now)).is_some()
        };
        let (good, bad) = (finished(CheckKind::Clock.passed("")), finished(CheckKind::Clock.failed("", "")));
        let (same, mut successor, mut revoked) = (node("a", &[]), node("a", &[]), node("a", &[]));
        successor.meta.uid = "another".into();
        let history = serde_json::json!([Decision::new(Action::Revoked, "ann", at(15.0))]);
        revoked.meta.annotations.insert(decision::DECISIONS.into(), history.to_string());

        assert!(is_usable(&good, &same, false, 20.0) && is_usable(&bad, &same, true, 20.0));
        assert!(!is_usable(&bad, &same, false, 20.0));
        assert!(!is_usable(&good, &same, false, 400.0));
        assert!(!is_usable(&good, &successor, false, 20.0));
        assert!(!is_usable(&good, &revoked, false, 20.0));
    }

    #[test]
    fn a_failure_blocks_approval_unless_a_reason_is_recorded() {
        let report = finished(CheckKind::Clock.failed("10 min ahead", "Set it."));
        assert_eq!(
            Decision::approval(&report, None, "ann", at(0.0)).unwrap_err().reason,
            Reason::ChecksFailed
        );
        let decision = Decision::approval(&report, Some(" no NTP yet "), "ann", at(0.0)).unwrap();
        assert_eq!(decision.to_string(), "Approved by ann, overriding Clock: no NTP yet");
    }

    #[test]
    fn a_check_that_never_ended_has_not_passed() {
        assert!(!finished(Check { state: CheckState::Running, ..CheckKind::Volume.passed("") }).has_passed());
    }

    #[test]
    fn every_failure_is_named() {
        let mut report = finished(CheckKind::Network.failed("no path", "Open it."));
        assert_eq!(report.headline(), "Check failed: Pod network");
        report.set(CheckKind::Service.failed("no answer", "Read the log."));
        assert_eq!(report.headline(), "Checks failed: Pod network, Service");
        assert_eq!(
            report.problem().unwrap().to_string(),
            r#"a failed the check "Pod network": no path; and the check "Service": no answer. Open it."#
        );
    }
}
