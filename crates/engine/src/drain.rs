//! Starting, stopping and advancing a drain or a return.

use drover_model::{
    Kind, MoveRequest, Problem, Reason, Subject, Timestamp, activity,
    cluster::Node,
    effects::Write,
    operations::drain::{self, Direction, Drain, DrainOptions, DrainStep, Order},
};
use k8s_openapi::api::core::v1 as core;
use serde_json::json;

use crate::{Engine, Result, access, executors::writes, install, migrations};

/// Describes what a drain or a return would do, or what a running one has left to do.
pub fn plan(engine: &Engine, node: &str, direction: Direction, options: &DrainOptions) -> Result<Drain> {
    engine.read(|cluster| {
        let node = cluster.node(node)?;
        let order = Order::asked(node, direction, options);
        order.check(cluster)?;
        Ok(drain::progress(cluster, node, &order, Timestamp::now()))
    })
}

/// Sets or lifts the node's cordon, and starts the moves. Asking again gives cancelled moves another turn.
pub async fn start(
    engine: &Engine,
    node: &str,
    direction: Direction,
    options: &DrainOptions,
    by: &str,
) -> Result<Drain> {
    let (version, order) = engine.read(|cluster| {
        let node = cluster.node(node)?;
        let order = Order::asked(node, direction, options);
        order.permit(cluster).map(|()| (node.meta.version(), order))
    })?;
    install::install(engine).await?;
    engine.patch_any_version::<core::Node>(&version, order.beginning(by, Timestamp::now())).await?;
    let begun = plan(engine, node, direction, &order.options);
    access::record_activity(engine, by, "", activity::drain_started(&order)).await;
    begun
}

/// Ends a drain or a return. A move that is running goes on, and the cordon stays as it is.
pub async fn stop(engine: &Engine, node: &str, direction: Direction, by: &str) -> Result<()> {
    let (node, noun) = (engine.read(|cluster| cluster.node(node).cloned())?, direction.noun());
    let name = &node.meta.name;
    if Order::of(&node).is_none_or(|order| order.direction != direction) {
        let message = match direction {
            Direction::Away => format!("{name} is not being drained."),
            Direction::Home => format!("No workloads are returning to {name}."),
        };
        return Err(Problem::new(Reason::WrongPhase, message, "There is nothing to stop."));
    }
    engine.patch_any_version::<core::Node>(&node.meta.version(), Order::ending()).await?;
    access::record_activity(engine, by, "", format!("Stopped the {noun} of {name}.")).await;
    Ok(())
}

pub(crate) async fn advance(engine: &Engine) -> Result<()> {
    let orders = engine.read(|cluster| {
        Vec::from_iter(cluster.nodes.all().filter_map(|node| Some((Order::of(node)?, node.clone()))))
    });
    let mut outcome = Ok(());
    for (order, node) in orders {
        outcome = outcome.and(advance_node(engine, &node, &order).await);
    }
    outcome
}

async fn advance_node(engine: &Engine, node: &Node, order: &Order) -> Result<()> {
    let (namespace, workload, outcome) = match engine.read(|it| drain::decide(it, node, Timestamp::now())) {
        DrainStep::Wait => return Ok(()),
        DrainStep::Plan(request) => {
            let outcome = start_move(engine, node, order, &request).await;
            (request.namespace, request.workload, outcome)
        }
        DrainStep::Write(write) => {
            let Write::Evict(pod) = &*write else {
                // The entry comes first, because a command that runs the engine exits as soon as it sees the end.
                let what = activity::drain_ended(order, order.is_called_off(node));
                access::record_activity_once(engine, &order.mark, "Drover", what).await;
                return writes::execute(engine, &write).await;
            };
            let outcome = writes::execute(engine, &write).await;
            if outcome.is_ok() {
                let what = activity::evicted(order, &pod.key);
                access::record_activity(engine, &order.by, &pod.key.namespace, what).await;
            }
            (pod.key.namespace.clone(), Subject::new(Kind::Pod, &pod.key.name), outcome)
        }
    };
    match outcome {
        // The note shows the cause, and lets the next workload have its turn.
        Err(problem) if !matches!(problem.reason, Reason::Conflict | Reason::ClusterUnreachable) => {
            let note = order.noting(&namespace, &workload, problem, Timestamp::now());
            engine.patch::<core::Node>(&node.meta.version(), note).await.map(drop)
        }
        outcome => outcome,
    }
}

async fn start_move(engine: &Engine, node: &Node, order: &Order, request: &MoveRequest) -> Result<()> {
    let plan = migrations::plan(engine, request).await?;
    if let Some((request, annotations)) = engine.read(|cluster| drain::next_move(cluster, node, &plan))? {
        let created = migrations::create_migration(engine, &request, json!(annotations)).await?;
        access::record_activity(engine, &order.by, &request.namespace, activity::moved(order, &created))
            .await;
    }
    Ok(())
}
