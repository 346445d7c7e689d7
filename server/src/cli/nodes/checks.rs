//! `drover nodes check`, and each check's result as it arrives.

use drover_engine::{Engine, Result};
use drover_model::{
    Cluster, Problem, Reason,
    admission::{Check, CheckState, Report, checks},
};
use drover_service::nodes::{self, NodeId};

use crate::cli::{
    output,
    session::{Session, termination},
};

pub(super) async fn run(session: &Session, name: &str) -> Result<()> {
    let report = following(&session.engine, name, nodes::check(&session.caller, NodeId::named(name))).await?;
    session.show(&report, |report| {
        if report.has_passed() {
            output::line(format_args!("{name} passed its checks."));
        }
    });
    report.problem().map_or(Ok(()), Err)
}

/// Awaits `work`, and meanwhile prints the node's results. An interruption removes this process's probes.
pub(super) async fn following<T>(
    engine: &Engine,
    name: &str,
    work: impl Future<Output = drover_service::Result<T>>,
) -> Result<T> {
    let current = |cluster: &Cluster| checks::report_of(cluster, cluster.nodes.named(name)?);
    let earlier = engine.read(current).filter(|report| report.finished_at.is_some());
    let mut told = Vec::new();
    let mut tell = |report: Option<Report>| {
        for check in report.into_iter().flat_map(|report| report.checks) {
            if check.state != CheckState::Running && !told.contains(&check) {
                lines(&check).for_each(output::note);
                told.push(check);
            }
        }
    };
    let telling = engine.wait_for(|cluster| {
        tell(current(cluster).filter(|report| Some(report) != earlier.as_ref()));
        None
    });
    let interrupted =
        || Problem::new(Reason::Other, "Interrupted.", "See where the node stands with `drover nodes list`.");
    let outcome = tokio::select! {
        outcome = work => outcome.map_err(Problem::from),
        never = telling => never,
        () = termination() => Err(interrupted()),
    };
    tell(engine.read(current).filter(|report| outcome.is_ok() || Some(report) != earlier.as_ref()));
    tokio::select! {
        () = drover_engine::nodes::end_checks(engine) => {}
        () = termination() => {}
    }
    outcome
}

pub(super) fn lines(check: &Check) -> impl Iterator<Item = String> + use<> {
    let result = format!("{:<8} {:<13} {}", format!("{:?}", check.state), check.kind.title(), check.value);
    [result].into_iter().chain(check.remedy.as_ref().map(|remedy| format!("{:23}{remedy}", "")))
}
