//! A small CSI driver, whose node plugin speaks gRPC to the real kubelets.
//!
//! The class `loop` gives node-local volumes on loop devices, which behave as OpenEBS's LVM volumes do. The class `shared`
//! gives folders that every node sees. The driver stays out of sight until it is installed.

pub(crate) mod controller;
mod grpc;
pub mod plugin;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::api::{Api, items};
use crate::node::Node;
use crate::state::{self, Lab};
use crate::wait;

const NAME: &str = "csi.lab.drover.internal";
const TOPOLOGY: &str = "csi.lab.drover.internal/nodename";
const LOCAL_CLASS: &str = "loop";
const SHARED_CLASS: &str = "shared";
const STORAGE: &str = "/apis/storage.k8s.io/v1";

/// It can be repeated. It returns once the plugin of every running node has registered.
pub fn install(lab: &Lab) -> Result<()> {
    let api = Api::admin()?;
    let spec = json!({"attachRequired": false, "storageCapacity": true});
    api.create(&format!("{STORAGE}/csidrivers"), &json!({"metadata": {"name": NAME}, "spec": spec}))?;
    for (name, mode) in [(LOCAL_CLASS, "WaitForFirstConsumer"), (SHARED_CLASS, "Immediate")] {
        let class = json!({"metadata": {"name": name}, "provisioner": NAME, "volumeBindingMode": mode});
        api.create(&format!("{STORAGE}/storageclasses"), &class)?;
    }
    state::write(&marker(), "")?;
    for node in Node::all().iter().filter(|node| node.is_running(lab)) {
        controller::publish_capacity(&api, &node.name)?;
        wait::until(&format!("the CSI plugin on {}", node.name), 60, || {
            let known = api.get(&format!("{STORAGE}/csinodes/{}", node.name))?.unwrap_or_default();
            Ok(items(&known["spec"]["drivers"]).iter().any(|driver| driver["name"] == NAME))
        })?;
    }
    Ok(())
}

/// The plugins wait for this file.
fn marker() -> PathBuf {
    state::path("csi/installed")
}

/// Where a node has the images of its volumes. It stands for a volume group, on a disk of its own.
fn pool(node: &str) -> PathBuf {
    state::path("nodes").join(node).join("volumes")
}

fn shared_folder(handle: &str) -> PathBuf {
    state::path("csi/shared").join(handle)
}
