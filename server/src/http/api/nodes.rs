//! Routes about nodes.

use drover_app::backend::{Action, Done};
use drover_app::refusal::Refusal;
use drover_app::rights::Right;
use drover_model::drain::Drain;
use drover_model::view::{self, NodeView};

use super::table::Method::{Get, Post};
use super::table::{Call, Nothing, Table};

pub fn routes(table: Table) -> Table {
    table
        .add(Get, "/nodes", "List the nodes, waiting ones first", list)
        .add(Get, "/nodes/{name}", "Show a node", show)
        .add(Post, "/nodes/{name}/approve", "Approve a waiting node", |call, Nothing {}| {
            act(call, Action::Approve)
        })
        .add(Post, "/nodes/{name}/cordon", "Keep new pods off a node", |call, Nothing {}| {
            act(call, Action::Cordon)
        })
        .add(Post, "/nodes/{name}/uncordon", "Lift a cordon, and end a drain", |call, Nothing {}| {
            act(call, Action::Uncordon)
        })
        .add(Get, "/nodes/{name}/drain", "Show what a drain would do, or has left to do", drain_plan)
        .add(Post, "/nodes/{name}/drain", "Cordon a node and move its workloads away", |call, Nothing {}| {
            act(call, Action::Drain)
        })
}

async fn act(call: Call, action: fn(String) -> Action) -> Result<Done, Refusal> {
    call.viewer.run(action(call.name(0))).await
}

async fn list(call: Call, _: Nothing) -> Result<Vec<NodeView>, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    Ok(call.viewer.backend.snapshot().nodes().to_vec())
}

async fn show(call: Call, _: Nothing) -> Result<NodeView, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    call.engine().read(|cluster| Ok(view::node(cluster, cluster.node(&call.name(0))?)))
}

async fn drain_plan(call: Call, _: Nothing) -> Result<Drain, Refusal> {
    call.viewer.require(Right::SeeNodes, "").await?;
    call.viewer.require(Right::See, "").await?;
    Ok(call.engine().drain_plan(&call.name(0))?)
}
