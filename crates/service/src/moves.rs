//! Planning, starting and steering moves.

use drover_engine::migrations;
use drover_model::migration::{Accept, Control};
use drover_model::plan::Plan;
use drover_model::rights::Right;
use drover_model::view::{self, MigrationView, Note, WorkloadView};
use drover_model::{Key, Migration, MoveRequest, Subject, activity, repeat};

use crate::{Caller, Done, Result};

pub async fn workload(caller: &Caller, namespace: &str, workload: &Subject) -> Result<WorkloadView> {
    caller.require(Right::See, namespace).await?;
    Ok(caller.engine.read(|cluster| view::named_workload(cluster, namespace, workload))?)
}

/// Measures the workload and ranks the targets. That runs pods on the nodes, so it needs the right to move.
pub async fn plan(caller: &Caller, request: &MoveRequest) -> Result<Plan> {
    caller.require(Right::Move, &request.namespace).await?;
    Ok(migrations::plan(&caller.engine, request).await?)
}

/// Like [`plan`], but first refuses the options that [`start`] would refuse, whatever the target.
pub async fn plan_strictly(caller: &Caller, request: &MoveRequest) -> Result<Plan> {
    caller.require(Right::Move, &request.namespace).await?;
    MoveRequest { target_node: Some(String::new()), ..request.clone() }.spec()?;
    Ok(migrations::plan(&caller.engine, request).await?)
}

/// Starts a move, or returns the one that is already under way to the same node. That one takes the request's
/// options, which needs the right to steer it, or the request is refused.
pub async fn start(caller: &Caller, request: &MoveRequest) -> Result<Done<Migration>> {
    if request.archive_to.is_some() {
        caller.require_in(Right::Archive, &request.namespace).await?;
    }
    caller.require_in(Right::Move, &request.namespace).await?;
    let holder = migrations::lock_holder(&caller.engine, request).ok().flatten().filter(Migration::is_active);
    let changes_it =
        holder.as_ref().is_some_and(|it| repeat::changes(it, request).is_ok_and(|all| !all.is_empty()));
    if changes_it {
        caller.require(Right::Control, &request.namespace).await?;
    }
    let value = migrations::migrate(&caller.engine, request, &caller.name().await).await?;
    if holder.is_none_or(|it| it.meta.uid != value.meta.uid) {
        return Ok(started(value));
    }
    let options = if changes_it { ", and now has these options" } else { "" };
    let held = if value.spec.hold && !value.spec.cutover { " It waits for you to cut over." } else { "" };
    let (name, node) = (&value.spec.workload.name, &value.spec.target_node);
    Ok(Done { message: format!("The move of {name} to {node} was already under way{options}.{held}"), value })
}

/// Starts a new move to the node that a finished one came from.
pub async fn move_back(caller: &Caller, key: &Key, accept: &[Accept]) -> Result<Done<Migration>> {
    caller.require_in(Right::Move, &key.namespace).await?;
    Ok(started(migrations::move_back(&caller.engine, key, accept, &caller.name().await).await?))
}

pub async fn show(caller: &Caller, key: &Key) -> Result<MigrationView> {
    caller.require(Right::See, &key.namespace).await?;
    caller.engine.read(|cluster| Ok(view::migration(cluster, cluster.migration(key)?)))
}

/// The Kubernetes Events that bear on a move.
pub async fn events(caller: &Caller, key: &Key) -> Result<Vec<Note>> {
    caller.require(Right::See, &key.namespace).await?;
    Ok(migrations::notes(&caller.engine, key).await?)
}

pub async fn control(caller: &Caller, key: &Key, control: Control) -> Result<Done<Migration>> {
    caller.require_in(Right::Control, &key.namespace).await?;
    let value = migrations::control(&caller.engine, key, control, &caller.name().await).await?;
    Ok(Done { message: activity::controlled(&value, control), value })
}

/// Retries a failed move. From now on the move also passes the obstacles in `accept`.
pub async fn retry(caller: &Caller, key: &Key, accept: &[Accept]) -> Result<Done<Migration>> {
    caller.require_in(Right::Control, &key.namespace).await?;
    let value = migrations::retry(&caller.engine, key, accept, &caller.name().await).await?;
    Ok(Done { message: activity::controlled(&value, Control::Retry), value })
}

fn started(value: Migration) -> Done<Migration> {
    Done {
        message: format!("Asked to move {} to {}.", value.spec.workload.name, value.spec.target_node),
        value,
    }
}
