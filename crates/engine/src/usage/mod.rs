//! Measuring the nodes' disks and volumes, in the background and on request.

mod background;
mod shell;
mod store;
mod visit;

pub use background::measure_in_background;
pub(crate) use background::{keep_measuring, remove_pods};
use drover_model::{
    Problem, Reason, usage,
    view::{self, NodeView},
};
pub(crate) use store::UsageMap;

use crate::{Engine, Result, kubelet};

/// Measures all of a node now, and returns it once the index has the readings. This needs no Lease.
pub async fn measure(engine: &Engine, node: &str) -> Result<NodeView> {
    let (whole, is_online) =
        engine.read(|cluster| cluster.node(node).map(|node| (usage::whole(cluster, node), node.ready)))?;
    if !is_online || kubelet::is_silent(engine, node).await? {
        let message = format!("{node} does not answer, so it cannot be measured.");
        return Err(Problem::new(Reason::SourceUnreachable, message, "Start it, and repeat."));
    }
    visit::carry_out(engine, &whole, visit::Occasion::Asked).await?;
    engine.read(|cluster| Ok(view::node(cluster, cluster.node(node)?)))
}
