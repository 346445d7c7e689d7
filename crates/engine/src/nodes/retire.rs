//! Retiring a node. Its removal rests on looks taken just before, so only a caller who waits can bring it about.

use drover_model::{
    Problem, Reason, Timestamp, activity,
    cluster::Node,
    copies::Deleter,
    kept,
    operations::{
        drain::{Direction, DrainOptions, Order},
        retire::{self, Looks, Retirement, RetirementStage},
    },
    usage,
};
use k8s_openapi::api::core::v1 as core;
use kube::api::DeleteParams;

use super::{catch_up, decide, find_node, gate};
use crate::{Engine, Result, access, api::only_if_unchanged, copies, drain};

/// Describes a retirement after a look at the node's disk and at other copies of its data.
pub async fn plan_retirement(engine: &Engine, name: &str, options: &DrainOptions) -> Result<Retirement> {
    let node = find_node(engine, name, None)?;
    engine.read(|cluster| retire::order(&node, options).check(cluster))?;
    let looks = look(engine, name).await?;
    Ok(assess(engine, &node, options, &looks, &[])?.1)
}

/// Starts the node's drain if that has work to do, and otherwise removes the node if it may go.
pub async fn retire(
    engine: &Engine,
    name: &str,
    uid: Option<&str>,
    options: &DrainOptions,
    given_up: &[String],
    by: &str,
) -> Result<Retirement> {
    let node = find_node(engine, name, uid)?;
    let order = retire::order(&node, options);
    engine.read(|cluster| order.check(cluster))?;
    // A missing right is reported before anything moves.
    engine.delete::<core::Node>(&node.meta.version(), DeleteParams::default().dry_run()).await?;
    let (_, first) = assess(engine, &node, options, &Looks::default(), given_up)?;
    match first.stage {
        RetirementStage::Blocked => return Ok(Retirement { leftovers: Vec::new(), ..first }),
        RetirementStage::Drain => return drain_first(engine, first, &order, by).await,
        _ => {}
    }
    // No new volume may be made there between the looks and the removal.
    decide::cordon(engine, name, true, by).await?;
    let looks = look(engine, name).await?;
    let (node, last) = assess(engine, &node, options, &looks, given_up)?;
    match last.stage {
        RetirementStage::Ready => remove(engine, &node, last, by).await,
        RetirementStage::Drain => drain_first(engine, last, &retire::order(&node, options), by).await,
        _ => Ok(last),
    }
}

/// The result lists no leftovers, since none has been looked at and the drain will add to them.
async fn drain_first(engine: &Engine, retirement: Retirement, order: &Order, by: &str) -> Result<Retirement> {
    let drain = match order.started_at {
        Some(_) => retirement.drain,
        None => drain::start(engine, &order.node, Direction::Away, &order.options, by).await?,
    };
    Ok(Retirement { drain, leftovers: Vec::new(), ..retirement })
}

/// Judges the same Node object as it is now, and returns that too.
fn assess(
    engine: &Engine,
    known: &Node,
    options: &DrainOptions,
    looks: &Looks,
    given_up: &[String],
) -> Result<(Node, Retirement)> {
    engine.trouble().map_or(Ok(()), Err)?;
    let node = find_node(engine, &known.meta.name, Some(&known.meta.uid))?;
    let order = retire::order(&node, options);
    let retirement = engine.read(|it| retire::assess(it, &node, &order, looks, given_up, Timestamp::now()));
    Ok((node, retirement))
}

async fn look(engine: &Engine, node: &str) -> Result<Looks> {
    let unseen = match crate::usage::measure(engine, node).await {
        Ok(_) => engine.read(|cluster| {
            let problem = cluster.usage_of(node).and_then(|usage| usage.problem.clone());
            problem
                .map(|problem| problem.message)
                .or_else(|| usage::whole(cluster, cluster.nodes.named(node)?).pod_ban)
        }),
        Err(problem) if problem.reason == Reason::SourceUnreachable => Some(problem.message),
        Err(problem) => return Err(problem),
    };
    let mut looks = Looks { unseen, ..Looks::default() };
    for copy in engine.read(kept::list).into_iter().filter(|copy| copy.node == node) {
        let objection =
            copies::deletion_objection(engine, &copy.claim, &copy.volume, Deleter::Retirement).await?;
        looks.copies.insert(copy.volume, objection);
    }
    Ok(looks)
}

async fn remove(engine: &Engine, node: &Node, retirement: Retirement, by: &str) -> Result<Retirement> {
    let (name, version) = (&node.meta.name, node.meta.version());
    if !node.cordoned {
        let message = format!("{name} was uncordoned while its disk was looked at.");
        return Err(Problem::new(Reason::Interference, message, "Repeat, if it is still to be retired."));
    }
    engine.delete::<core::Node>(&version, only_if_unchanged(&version)).await?;
    catch_up(engine, |cluster| cluster.nodes.named(name).is_none_or(|now| now.meta.uid != node.meta.uid))
        .await;
    access::record_activity(engine, by, "", activity::retired(&retirement)).await;
    // The node is gone even if this fails, and the leader's upkeep repeats it.
    if let Err(problem) = gate::sync_gate_node_list(engine).await {
        tracing::warn!("{problem}");
    }
    Ok(Retirement { stage: RetirementStage::Removed, ..retirement })
}
