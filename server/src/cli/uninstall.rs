//! `drover prepare-uninstall`

use std::time::Duration;

use drover_engine::{Engine, Result};
use drover_model::migration::Control;
use drover_model::view::{self, Approval};
use drover_model::{Cluster, Migration, Problem, Reason, kept, recovery, stale};

use super::output;
use super::session::Session;

const BY: &str = "the uninstall";
/// Within the five minutes that Helm gives a hook.
const PATIENCE: Duration = Duration::from_secs(240);
/// A node that is off never lets its movers go, which holds no workload back.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(session: &Session) -> Result<()> {
    let engine = &session.engine;
    session.with_engine(end_moves(engine)).await?;
    if engine.admission().gate.on || !engine.admission().rejections.is_empty() {
        engine.gate_off(BY).await?;
        output::line("The gate is off.");
    }
    for invitation in engine.admission().invitations {
        engine.revoke_invitation(&invitation.id, BY).await?;
    }
    for node in engine.read(view::nodes).iter().filter(|node| node.approval <= Approval::Revoked) {
        output::line(format_args!("{} keeps its quarantine taint.", node.name));
    }
    for node in engine.read(|cluster| {
        Vec::from_iter(cluster.nodes.all().filter(|node| recovery::is_out_of_service(node)).cloned())
    }) {
        let name = node.meta.name;
        output::line(format_args!(
            "{name} stays out of service, until `kubectl taint node {name} {}-`.",
            recovery::OUT_OF_SERVICE_TAINT
        ));
    }
    for copy in engine.read(kept::list) {
        output::line(format_args!("A copy of {} stays in {} on {}.", copy.claim, copy.path, copy.node));
    }
    if !engine.read(stale::all).is_empty() {
        output::line(format_args!(
            "The admission policy {} stays, and keeps claims off their old folders.",
            stale::POLICY
        ));
    }
    output::line("No move holds a workload, and Drover can be removed.");
    Ok(())
}

/// A move that has switched cannot be cancelled, and is seen through.
async fn end_moves(engine: &Engine) -> Result<()> {
    for node in engine.read(view::nodes).iter().filter(|node| node.draining) {
        engine.stop_drain(&node.name).await?;
    }
    // Or one would stop its workload just as Drover goes.
    for schedule in engine.read(|cluster| Vec::from_iter(cluster.schedules.all().cloned())) {
        engine.unschedule(&schedule.meta.namespace, &schedule.spec.workload, BY).await?;
        output::line(format_args!("The schedule {} has ended. Its archives stay.", schedule.meta.key()));
    }
    for migration in engine.read(unfinished).iter().filter(|each| !each.is_cancel_requested()) {
        let cancelled = match migration.is_archive() {
            true => engine.control_archive(&migration.meta.key(), Control::Cancel, BY).await,
            false => engine.control(&migration.meta.key(), Control::Cancel, BY).await,
        };
        match cancelled {
            Ok(_) => output::line(format_args!("Cancelling {}.", migration.meta.key())),
            Err(problem) if matches!(problem.reason, Reason::WrongPhase | Reason::NotFound) => {}
            Err(problem) => return Err(problem),
        }
    }
    let ended = engine.wait_for(|cluster| unfinished(cluster).is_empty().then_some(()));
    _ = tokio::time::timeout(PATIENCE, ended).await;
    if let Some(Migration { meta, status, .. }) = engine.read(unfinished).first() {
        let message = format!("The migration {} is still {:?}: {}", meta.key(), status.phase, status.message);
        return Err(Problem::new(Reason::WrongPhase, message, "Keep Drover until it has ended."));
    }
    let settled = engine.wait_for(|cluster| cluster.records().all(Migration::is_settled).then_some(()));
    if tokio::time::timeout(CLEANUP_PATIENCE, settled).await.is_err() {
        output::line("Some helper pods are left in drover-system, since their node does not answer.");
    }
    Ok(())
}

fn unfinished(cluster: &Cluster) -> Vec<Migration> {
    let holds_anything =
        |each: &&Migration| each.is_active() || each.status.is_resumable() || each.status.fenced;
    cluster.records().filter(holds_anything).cloned().collect()
}
