//! Keeping new pods off a node, and letting them on again.

use drover_model::view::{self, NodeView};
use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use crate::{Engine, Result, index::Indexed};

impl Engine {
    /// Lifting a cordon also ends a drain.
    pub async fn cordon(&self, name: &str, cordoned: bool, by: &str) -> Result<NodeView> {
        let version = self.read(|cluster| cluster.node(name).map(|node| node.meta.version()))?;
        let patch = json!({ "spec": { "unschedulable": cordoned.then_some(true) } });
        let node = self.patch_any_version::<Node>(&version, patch).await?.fact();
        self.record(by, "", format!("{} {name}.", if cordoned { "Cordoned" } else { "Uncordoned" })).await;
        Ok(self.read(|cluster| view::node(cluster, &node)))
    }
}
