//! Stands in for the driver's controller, and for the external provisioner that would call it.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{LOCAL_CLASS, NAME, SHARED_CLASS, STORAGE, TOPOLOGY, pool, shared_folder};
use crate::api::{Api, items, text};
use crate::state;

const VOLUMES: &str = "/api/v1/persistentvolumes";
const POOL_BYTES: u64 = 12 << 30;
/// LVM rounds a volume up to its extents.
const EXTENT_BYTES: u64 = 4 << 20;

pub fn is_wanted(claim: &Value) -> bool {
    claim["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"] == NAME
        && claim["spec"]["volumeName"].is_null()
}

pub fn is_abandoned(volume: &Value) -> bool {
    volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"] == NAME
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["metadata"]["deletionTimestamp"].is_null()
}

pub fn provision(api: &Api, claim: &Value) -> Result<()> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let name = format!("pvc-{}", text(&metadata["uid"]));
    let node = metadata["annotations"]["volume.kubernetes.io/selected-node"].as_str();
    let is_shared = spec["storageClassName"] == SHARED_CLASS;
    if node.is_none() && !is_shared || api.get(&format!("{VOLUMES}/{name}"))?.is_some() {
        return Ok(());
    }
    let asked = text(&spec["resources"]["requests"]["storage"]);
    let bytes =
        asked.parse::<bytesize::ByteSize>().map_err(anyhow::Error::msg)?.0.next_multiple_of(EXTENT_BYTES);
    let affinity = match node.filter(|_| !is_shared) {
        Some(node) => {
            ensure!(
                items(&spec["accessModes"]).iter().all(|mode| !text(mode).ends_with("Many")),
                "only one node can use it"
            );
            ensure!(
                bytes <= free_bytes(node),
                "ResourceExhausted: the volume group has too little free space"
            );
            fs::create_dir_all(pool(node))?;
            File::create(pool(node).join(&name))?.set_len(bytes)?;
            publish_capacity(api, node)?;
            let term = json!({"matchExpressions": [{"key": TOPOLOGY, "operator": "In", "values": [node]}]});
            json!({"required": {"nodeSelectorTerms": [term]}})
        }
        None => fs::create_dir_all(shared_folder(&name)).map(|()| Value::Null)?,
    };
    let claim_ref =
        json!({"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]});
    let volume = json!({
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}},
        "spec": {
            "csi": {"driver": NAME, "volumeHandle": name},
            "accessModes": spec["accessModes"],
            "capacity": {"storage": bytes.to_string()},
            "claimRef": claim_ref,
            "nodeAffinity": affinity,
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
        },
    });
    api.create(VOLUMES, &volume).map(drop)
}

pub fn reclaim(api: &Api, volume: &Value) -> Result<()> {
    let handle = volume["spec"]["csi"]["volumeHandle"].as_str().context("the volume has no handle")?;
    let term = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0];
    match term["matchExpressions"][0]["values"][0].as_str() {
        Some(node) => {
            fs::remove_file(pool(node).join(handle)).ok();
            publish_capacity(api, node)?;
        }
        None => drop(fs::remove_dir_all(shared_folder(handle))),
    }
    api.delete(&format!("{VOLUMES}/{}", text(&volume["metadata"]["name"])), &json!({}))
}

pub(super) fn publish_capacity(api: &Api, node: &str) -> Result<()> {
    let capacities = format!("{STORAGE}/namespaces/kube-system/csistoragecapacities");
    let capacity = json!({
        "metadata": {"name": node},
        "storageClassName": LOCAL_CLASS,
        "nodeTopology": {"matchLabels": {TOPOLOGY: node}},
        "capacity": free_bytes(node).to_string(),
    });
    api.create(&capacities, &capacity)?;
    api.patch(&format!("{capacities}/{node}"), &capacity)
}

fn free_bytes(node: &str) -> u64 {
    let images = state::entries(&pool(node));
    POOL_BYTES.saturating_sub(images.iter().filter_map(|image| Some(image.metadata().ok()?.len())).sum())
}
