//! Draining a node, bringing its workloads home again, and retiring it.

use drover_engine::{drain, nodes};
use drover_model::operations::drain::{Direction, Drain, DrainOptions};
use drover_model::operations::retire::{Retirement, RetirementStage};
use drover_model::rights::Right;

use crate::nodes::NodeId;
use crate::{Caller, Done, Result};

/// What a drain would do. With no options, it is what a running one has left to do.
pub async fn plan_drain(caller: &Caller, name: &str, options: &DrainOptions) -> Result<Drain> {
    caller.require_cluster_wide(&[Right::SeeNodes, Right::See]).await?;
    Ok(drain::plan(&caller.engine, name, Direction::Away, options)?)
}

/// A drain moves workloads of any namespace, so it needs the right to move in the whole cluster.
pub async fn drain(caller: &Caller, name: &str, options: &DrainOptions) -> Result<Done<Drain>> {
    caller.require_cluster_wide(&[Right::ManageNodes, Right::Move]).await?;
    let value = drain::start(&caller.engine, name, Direction::Away, options, &caller.name().await).await?;
    Ok(Done { value, message: format!("{name} is cordoned, and its drain has begun.") })
}

pub async fn stop_drain(caller: &Caller, name: &str) -> Result<Done> {
    caller.require(Right::ManageNodes, "").await?;
    drain::stop(&caller.engine, name, Direction::Away, &caller.name().await).await?;
    Ok(Done::saying(format!("The drain of {name} has ended. It stays cordoned.")))
}

/// What a return would bring home, or what a running one has left to do.
pub async fn plan_return(caller: &Caller, name: &str, options: &DrainOptions) -> Result<Drain> {
    caller.require_cluster_wide(&[Right::SeeNodes, Right::See]).await?;
    Ok(drain::plan(&caller.engine, name, Direction::Home, options)?)
}

/// Lifts the node's cordon, and starts moving back what drains have taken from it.
pub async fn start_return(caller: &Caller, name: &str, options: &DrainOptions) -> Result<Done<Drain>> {
    caller.require_cluster_wide(&[Right::ManageNodes, Right::Move]).await?;
    let value = drain::start(&caller.engine, name, Direction::Home, options, &caller.name().await).await?;
    let message = match value.remaining.is_empty() && value.moving.is_empty() {
        true => format!("{name} takes pods again. No workload that a drain took from it is still away."),
        false => format!("{name} takes pods again, and its return has begun."),
    };
    Ok(Done { value, message })
}

pub async fn stop_return(caller: &Caller, name: &str) -> Result<Done> {
    caller.require(Right::ManageNodes, "").await?;
    drain::stop(&caller.engine, name, Direction::Home, &caller.name().await).await?;
    Ok(Done::saying(format!("The return of {name} has ended.")))
}

/// Lists the node's disk, and looks for a better copy of each kept one. That runs pods, as a node's checks do.
pub async fn plan_retirement(caller: &Caller, name: &str, options: &DrainOptions) -> Result<Retirement> {
    caller.require_cluster_wide(&[Right::ManageNodes, Right::See]).await?;
    Ok(nodes::plan_retirement(&caller.engine, name, options).await?)
}

/// Takes a retirement as far as it can go now: it starts the drain, or removes the node once that is done.
/// `given_up` are the ids of the leftovers that may be lost. If the node needs an admin first, the result has
/// a [`Retirement::refusal`], beside all that the admin must be shown.
pub async fn retire(
    caller: &Caller,
    NodeId { name, uid }: NodeId<'_>,
    options: &DrainOptions,
    given_up: &[String],
) -> Result<Done<Retirement>> {
    caller.require_cluster_wide(&[Right::RejectNodes, Right::ManageNodes, Right::Move, Right::See]).await?;
    if !given_up.is_empty() {
        caller.require(Right::Discard, "").await?;
    }
    let value = nodes::retire(&caller.engine, name, uid, options, given_up, &caller.name().await).await?;
    let message = match value.refusal() {
        Some(refusal) => refusal.to_string(),
        None if value.stage == RetirementStage::Removed => format!(
            "{name} is removed, and its disk is as it was. Uninstall k3s there, or it joins again at its next start."
        ),
        None => format!("{name} is being drained, and is not removed yet. Retire it again once it is empty."),
    };
    Ok(Done { value, message })
}
