//! Starting, stopping and advancing a drain.

use drover_model::{
    MoveRequest, Problem, Reason, Timestamp,
    cluster::Node,
    drain::{self, Drain, DrainItem, Next},
    names,
    step::Action,
};
use k8s_openapi::api::core::v1 as core;
use serde_json::{Value, json};

use crate::{Engine, Result};

impl Engine {
    /// What a drain of the node does, or would do.
    pub fn drain_plan(&self, node: &str) -> Result<Drain> {
        self.read(|cluster| Ok(drain::describe(cluster, cluster.node(node)?, Timestamp::now())))
    }

    /// Cordons the node and starts moving its stateful workloads. Asking again gives cancelled moves another turn.
    pub async fn drain(&self, node: &str, by: &str) -> Result<Drain> {
        let (version, is_online) =
            self.read(|cluster| cluster.node(node).map(|node| (node.meta.version(), node.ready)))?;
        if !is_online {
            return Err(drover_model::plan::unreachable(
                drover_model::migration::Side::Source,
                node,
                "is offline",
            ));
        }
        self.install().await?;
        let annotations = json!({ names::DRAIN: Timestamp::now(), names::REQUESTED_BY: by });
        let patch = json!({ "metadata": { "annotations": annotations }, "spec": { "unschedulable": true } });
        self.patch_any_version::<core::Node>(&version, patch).await?;
        self.record(by, "", format!("Started to drain {node}.")).await;
        self.drain_plan(node)
    }

    /// Starts no further move. One that runs goes on, and the node stays cordoned.
    pub async fn stop_drain(&self, node: &str) -> Result<()> {
        let node = self.read(|cluster| cluster.node(node).cloned())?;
        if drain::started_at(&node).is_none() {
            let message = format!("{} is not being drained.", node.meta.name);
            return Err(Problem::new(Reason::WrongPhase, message, "There is nothing to stop."));
        }
        self.patch_any_version::<core::Node>(&node.meta.version(), ending()).await.map(drop)
    }
}

fn ending() -> Value {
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
    let drain = engine.drain_plan(&node.meta.name)?;
    let item = match drain.next() {
        // Uncordoning is the plain way to call a drain off.
        next if next == Next::Finished || !node.cordoned => {
            return engine.patch::<core::Node>(&node.meta.version(), ending()).await.map(drop);
        }
        Next::Move(item) => item,
        Next::Evict(item) => return evict(engine, node, item).await,
        _ => return Ok(()),
    };
    let mut request = MoveRequest::new(&item.namespace, item.workload.clone(), None);
    let plan = engine.plan(&request).await?;
    let is_unchanged = engine
        .read(|cluster| cluster.node(&node.meta.name).is_ok_and(|now| drain::mark(now) == drain::mark(node)));
    if !is_unchanged || plan.blockers.iter().any(|blocker| blocker.reason == Reason::DisruptionBudget) {
        return Ok(());
    }
    // If even the best target is ruled out, the move fails before it changes anything, and its record says why.
    request.target_node =
        Some(plan.spread_target(&engine.read(|cluster| drain::given(cluster, node)))?.node.clone());
    let by = node.meta.annotation(names::REQUESTED_BY).unwrap_or_default();
    engine
        .create_migration(&request, json!({ names::REQUESTED_BY: by, names::DRAIN: drain::mark(node) }))
        .await
        .map(drop)
}

async fn evict(engine: &Engine, node: &Node, item: &DrainItem) -> Result<()> {
    let pod = engine.read(|cluster| {
        let pod = cluster.pods.get(&item.namespace, &item.workload.name);
        pod.filter(|pod| pod.is_on(&node.meta.name)).map(|pod| pod.meta.version())
    });
    let Some(pod) = pod else { return Ok(()) };
    crate::migrations::write(engine, &Action::Evict(pod)).await
}
