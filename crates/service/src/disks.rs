//! Measuring a node on request. The readings themselves are fields of the node's and the workloads' views.

use drover_engine::usage;
use drover_model::rights::Right;
use drover_model::view::NodeView;

use crate::{Caller, Done, Result};

/// Measures the node's disk and all of its volumes now. That runs a pod there, as its checks do.
pub async fn measure(caller: &Caller, node: &str) -> Result<Done<NodeView>> {
    caller.require(Right::ManageNodes, "").await?;
    let value = usage::measure(&caller.engine, node).await?;
    let message = match value.usage.as_ref().and_then(|usage| usage.problem.as_ref()) {
        Some(problem) => format!("{node} was not measured in full. {problem}"),
        None => format!("{node} is measured."),
    };
    Ok(Done { value, message })
}
