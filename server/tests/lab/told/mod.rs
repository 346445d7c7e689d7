//! Being told: the webhook, a schedule's status, and the metrics and alerts.

mod receiver;
mod schedules;
mod webhook;

use serde_json::{Value, json};

use crate::kit::*;

/// A schedule of `statefulset/db`, whose store is the folder `disk/store` of the space.
fn schedule(space: &Space, every_seconds: u64) -> Value {
    let store = json!({ "url": format!("file://{}/disk/store", space.folder()) });
    let workload = json!({ "kind": "StatefulSet", "name": "db" });
    json!({
        "apiVersion": "drover.internal/v1",
        "kind": "ArchiveSchedule",
        "metadata": { "name": "db" },
        "spec": { "workload": workload, "store": store, "everySeconds": every_seconds, "keep": 2 },
    })
}

fn install_definitions(lab: &Lab) {
    let definitions = drover("definitions").ok();
    lab.attempt(&["kubectl", "apply", "--server-side", "--force-conflicts", "-f", "-"], &definitions).ok();
    lab.kubectl("wait --for=condition=Established crd --all");
}
