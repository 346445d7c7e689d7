//! Routes about running a cluster: its disks, the safety of its data, and maintenance.

use drover_app::refusal::Refusal;
use drover_model::view::NodeView;
use drover_service::disks;

use super::table::Method::Post;
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    table.add(Post, "/nodes/{name}/measure", "Measure a node's disk and volumes now", measure)
}

async fn measure(call: Call, _: Nothing) -> Result<NodeView, Refusal> {
    Ok(disks::measure(&call.caller, &call.name(0)).await?.value)
}
