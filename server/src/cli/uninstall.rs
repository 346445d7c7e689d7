//! `drover prepare-uninstall`

use std::time::Duration;

use drover_engine::{Engine, Result, archives::WhichSchedule};
use drover_model::migration::Control;
use drover_model::view::{self, Approval};
use drover_model::{Cluster, Migration, Problem, Reason, kept, recovery, stale};
use drover_service::{Caller, Error, archives, maintenance, moves, nodes, standbys};

use super::output;
use super::session::Session;

const BY: &str = "the uninstall";
/// How long to wait for moves to end. This must stay within the five minutes that Helm gives a hook.
const PATIENCE: Duration = Duration::from_secs(240);
/// How long to wait for helper pods to go. Those on a dead node never do, but they block no workload.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn run(session: &Session) -> Result<()> {
    let engine = &session.engine;
    let caller = &Caller::kubeconfig_recorded_as(engine.clone(), BY);
    session.with_engine(end_moves(engine, caller)).await?;
    let admission = nodes::admission(caller).await?;
    if admission.gate.on || !admission.rejections.is_empty() {
        nodes::gate_off(caller).await?;
        output::line("The gate is off.");
    }
    for invitation in nodes::admission(caller).await?.invitations {
        nodes::revoke_invitation(caller, &invitation.id).await?;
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

/// Stops drains, returns, schedules and standbys, and cancels moves. A move that has switched cannot be cancelled, so this waits
/// for it.
async fn end_moves(engine: &Engine, caller: &Caller) -> Result<()> {
    for node in engine.read(view::nodes) {
        if node.draining {
            maintenance::stop_drain(caller, &node.name).await?;
        } else if node.returning {
            maintenance::stop_return(caller, &node.name).await?;
        }
    }
    // A schedule could otherwise stop its workload just as Drover is removed.
    for schedule in engine.read(|cluster| {
        Vec::from_iter(cluster.schedules.all().filter(|it| it.parent_uid().is_none()).cloned())
    }) {
        archives::unschedule(caller, &schedule.meta.namespace, WhichSchedule::Named(&schedule.meta.name))
            .await?;
        output::line(format_args!("The schedule {} has ended. Its archives stay.", schedule.meta.key()));
    }
    // A standby would go on pausing its workload.
    for key in engine.read(|cluster| Vec::from_iter(cluster.standbys.0.keys().cloned())) {
        output::line(standbys::delete(caller, &key, true).await?.message);
    }
    for migration in engine.read(unfinished).iter().filter(|each| !each.is_cancel_requested()) {
        let cancelled = match migration.is_archive() {
            true => archives::control(caller, &migration.meta.key(), Control::Cancel).await,
            false => moves::control(caller, &migration.meta.key(), Control::Cancel).await,
        };
        match cancelled {
            Ok(_) => output::line(format_args!("Cancelling {}.", migration.meta.key())),
            Err(Error::Problem(problem))
                if matches!(problem.reason, Reason::WrongPhase | Reason::NotFound) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let ended = engine
        .wait_for(|cluster| (unfinished(cluster).is_empty() && cluster.standbys.0.is_empty()).then_some(()));
    _ = tokio::time::timeout(PATIENCE, ended).await;
    if let Some(Migration { meta, status, .. }) = engine.read(unfinished).first() {
        let message = format!("The migration {} is still {:?}: {}", meta.key(), status.phase, status.message);
        return Err(Problem::new(Reason::WrongPhase, message, "Keep Drover until it has ended."));
    }
    if let Some(key) = engine.read(|cluster| cluster.standbys.0.keys().next().cloned()) {
        let message = format!("The standby {key} is still being deleted.");
        return Err(Problem::new(Reason::WrongPhase, message, "Keep Drover until it has gone."));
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
