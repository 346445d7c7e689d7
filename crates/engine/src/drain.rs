//! Starting, stopping and advancing a drain.

use drover_model::{
    Problem, Reason, Timestamp,
    cluster::Node,
    names,
    operations::drain::{self, Drain, DrainStep},
};
use k8s_openapi::api::core::v1 as core;
use serde_json::{Value, json};

use crate::{Engine, Result, access, install, migrations};

/// Describes what a drain of the node would do, or what a running one has left to do.
pub fn plan(engine: &Engine, node: &str) -> Result<Drain> {
    engine.read(|cluster| Ok(drain::describe(cluster, cluster.node(node)?, Timestamp::now())))
}

/// Cordons the node and starts moving its stateful workloads. Asking again gives cancelled moves another turn.
pub async fn start(engine: &Engine, node: &str, by: &str) -> Result<Drain> {
    let (version, is_online) =
        engine.read(|cluster| cluster.node(node).map(|node| (node.meta.version(), node.ready)))?;
    if !is_online {
        return Err(drover_model::plan::unreachable(
            drover_model::migration::Side::Source,
            node,
            "is offline",
        ));
    }
    install::install(engine).await?;
    let annotations = json!({ names::DRAIN: Timestamp::now(), names::REQUESTED_BY: by });
    let patch = json!({ "metadata": { "annotations": annotations }, "spec": { "unschedulable": true } });
    engine.patch_any_version::<core::Node>(&version, patch).await?;
    access::record_activity(engine, by, "", format!("Started to drain {node}.")).await;
    plan(engine, node)
}

/// Ends a drain. A move that is running goes on, and the node stays cordoned.
pub async fn stop(engine: &Engine, node: &str) -> Result<()> {
    let node = engine.read(|cluster| cluster.node(node).cloned())?;
    if drain::started_at(&node).is_none() {
        let message = format!("{} is not being drained.", node.meta.name);
        return Err(Problem::new(Reason::WrongPhase, message, "There is nothing to stop."));
    }
    engine.patch_any_version::<core::Node>(&node.meta.version(), ending()).await.map(drop)
}

pub(crate) fn ending() -> Value {
    json!({ "metadata": { "annotations": { names::DRAIN: null, names::REQUESTED_BY: null } } })
}

pub(crate) async fn advance(engine: &Engine) -> Result<()> {
    let draining: Vec<Node> = engine.read(|cluster| {
        cluster.nodes.all().filter(|node| drain::started_at(node).is_some()).cloned().collect()
    });
    let mut outcome = Ok(());
    for node in draining {
        outcome = outcome.and(advance_node(engine, &node).await);
    }
    outcome
}

async fn advance_node(engine: &Engine, node: &Node) -> Result<()> {
    let plan = match engine.read(|cluster| drain::decide(cluster, node, Timestamp::now())) {
        DrainStep::Write(write) => return crate::executors::writes::execute(engine, &write).await,
        DrainStep::Plan(request) => migrations::plan(engine, &request).await?,
        DrainStep::Wait => return Ok(()),
    };
    match engine.read(|cluster| drain::next_move(cluster, node, &plan))? {
        Some((request, annotations)) => {
            migrations::create_migration(engine, &request, json!(annotations)).await.map(drop)
        }
        None => Ok(()),
    }
}
