//! What the command line and the REST API say about Felis. The rest of the crate knows it as `platform`.

use drover_model::view::NodeView;
use drover_model::{Kind, Subject};
pub(crate) use drover_service::platform::{Operation, operations};

use crate::cli::output::{Table, age};

/// The help text of a `KIND/NAME` argument.
pub(crate) const WORKLOAD_HELP: &str = "A statefulset, deployment, pod, pvc or minecraftserver";
pub(crate) const NODE_COLUMN: &str = "FELIS";
pub(crate) const OPERATIONS_HEADING: &str = "Felis's own operations, which only Felis can steer:";
#[cfg(feature = "panel")]
pub(crate) const OPERATIONS_PATH: &str = "/felis-operations";
#[cfg(feature = "panel")]
pub(crate) const OPERATIONS_SUMMARY: &str = "List the migrations that Felis itself runs";

pub(crate) fn operations_table(operations: &[Operation]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "SERVER", "ID", "FROM", "TO", "STATE", "AGE", "ERROR"]);
    for each in operations {
        let (from, to, age) = (&each.source_node, &each.target_node, age(each.started));
        table.row(&[&each.namespace, &each.server, &each.id, from, to, &each.state, &age, &each.error]);
    }
    table
}

/// The node's role and approval in Felis, in a few words.
pub(crate) fn node_summary(node: &NodeView) -> Option<String> {
    Some(node.platform.as_ref()?.summary())
}

/// What the admin still has to do in Felis after Drover has approved the node.
pub(crate) fn node_advice(node: &NodeView) -> Option<String> {
    node.platform.as_ref()?.advice(&node.name)
}

/// Explains why a whole server is moved when the user named only its pod, claim or StatefulSet.
pub(crate) fn substitution_note(asked: &Subject, moved: &Subject) -> Option<String> {
    let is_substituted = moved.kind == Kind::MinecraftServer && moved != asked;
    is_substituted.then(|| format!("{asked} belongs to Felis, so {moved} is moved."))
}
