//! Planning, keeping and deleting standbys.

use drover_engine::standbys;
use drover_model::migration::RestoreCopy;
use drover_model::rights::Right;
use drover_model::standby::{self, Standby, StandbySpec};
use drover_model::standby_plan::StandbyPlan;
use drover_model::view::{self, StandbyView};
use drover_model::{Key, MoveRequest, Problem, Reason, Timestamp, group};

use crate::{Caller, Done, Result};

/// It ranks all nodes if the spec names none.
pub async fn plan(caller: &Caller, namespace: &str, spec: &StandbySpec) -> Result<StandbyPlan> {
    caller.require_in(Right::KeepStandbys, namespace).await?;
    Ok(standbys::plan(&caller.engine, namespace, spec).await?)
}

/// Refuses what the plan rules out, unless the standby is on that node already. `planned` is a plan that has just been made.
pub async fn keep(
    caller: &Caller,
    namespace: &str,
    spec: &StandbySpec,
    planned: Option<StandbyPlan>,
) -> Result<Done<Standby>> {
    caller.require_in(Right::KeepStandbys, namespace).await?;
    if spec.node.is_empty() {
        return Err(Problem::new(Reason::Invalid, "No node was named for the standby.", "Choose one.").into());
    }
    let existing =
        caller.engine.read(|cluster| standby::of_workload(cluster, namespace, &spec.workload).cloned());
    let stays =
        existing.as_ref().is_some_and(|it| it.spec.node == spec.node && !it.status.volumes.is_empty());
    if existing.is_some() && !stays {
        // Its present copy is given up.
        caller.require(Right::DeleteStandbys, namespace).await?;
    }
    if !stays {
        let plan = match planned {
            Some(plan) => plan,
            None => standbys::plan(&caller.engine, namespace, spec).await?,
        };
        plan.obstacle().cloned().map_or(Ok(()), Err)?;
    }
    let value = standbys::create(&caller.engine, namespace, spec, &caller.name().await).await?;
    let verb = if stays { "Changed the" } else { "Asked for a" };
    Ok(Done { message: format!("{verb} standby of {} on {}.", spec.workload.name, spec.node), value })
}

pub async fn show(caller: &Caller, key: &Key) -> Result<StandbyView> {
    caller.require_in(Right::SeeStandbys, &key.namespace).await?;
    caller.engine.read(|cluster| Ok(view::standby(cluster, standby::find(cluster, key)?, Timestamp::now())))
}

pub async fn delete(caller: &Caller, key: &Key, keeps_copy: bool) -> Result<Done<Standby>> {
    caller.require_in(Right::DeleteStandbys, &key.namespace).await?;
    let value = standbys::delete(&caller.engine, key, keeps_copy, &caller.name().await).await?;
    let fate = match keeps_copy {
        _ if value.status.volumes.is_empty() => "",
        true => " Its copy is kept.",
        false => " Its copy is discarded once the workload's own has been seen.",
    };
    Ok(Done { message: format!("Asked to delete the standby of {}.{fate}", value.spec.workload.name), value })
}

/// The restore that gives the workload its standby's last round in place of its present data.
pub async fn promotion(caller: &Caller, key: &Key) -> Result<MoveRequest> {
    let shown = show(caller, key).await?;
    let Some(volume) = shown.volumes.first().filter(|_| shown.last_round.is_some()).cloned() else {
        let message = format!("The standby {} has no round to promote. {}", shown.name, shown.message);
        return Err(Problem::new(Reason::WrongPhase, message, "").into());
    };
    let workload = caller.engine.read(|cluster| {
        group::of_record(cluster, &standby::find(cluster, key)?.as_move()).map(|group| group.subject())
    })?;
    let request = MoveRequest::new(&key.namespace, workload, Some(shown.node));
    Ok(MoveRequest { restore_copy: Some(RestoreCopy { volume, recover: false }), ..request })
}
