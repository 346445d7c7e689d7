//! Makes a volume for a claim, and removes one that was released.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::config::Config;
use super::folder::{self, clean};
use super::helper::{self, Action};
use super::{NAME, PROVISION};
use crate::api::{Api, items, text};

const VOLUMES: &str = "/api/v1/persistentvolumes";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn is_wanted(claim: &Value) -> bool {
    annotation(claim, "volume.kubernetes.io/storage-provisioner") == Some(NAME)
        && claim["spec"]["volumeName"].is_null()
}

pub fn is_abandoned(volume: &Value) -> bool {
    annotation(volume, PROVISIONED_BY) == Some(NAME)
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["metadata"]["deletionTimestamp"].is_null()
}

pub fn provision(api: &Api, claim: &Value) -> Result<()> {
    let name = format!("pvc-{}", text(&claim["metadata"]["uid"]));
    if api.get(&format!("{VOLUMES}/{name}"))?.is_some() {
        return Ok(());
    }
    let class_name = text(&claim["spec"]["storageClassName"]);
    let class = api.get(&format!("/apis/storage.k8s.io/v1/storageclasses/{class_name}"))?;
    let class = class.with_context(|| format!("StorageClass {class_name:?} does not exist"))?;
    let node = annotation(claim, "volume.kubernetes.io/selected-node");
    if node.is_none() && class["volumeBindingMode"] == "WaitForFirstConsumer" {
        return Ok(());
    }
    PROVISION.report(api, claim, "Normal", "Provisioning", &format!("Provisioning volume {name}"));
    create(api, &name, claim, &class, node)
        .with_context(|| format!("failed to provision volume with StorageClass {class_name:?}"))?;
    PROVISION.report(api, claim, "Normal", "ProvisioningSucceeded", &format!("Provisioned volume {name}"));
    Ok(())
}

fn create(api: &Api, name: &str, claim: &Value, class: &Value, node: Option<&str>) -> Result<()> {
    let (spec, parameters) = (&claim["spec"], &class["parameters"]);
    let config = Config::read(api, text(&class["metadata"]["name"]))?;
    ensure!(spec["volumeMode"] != "Block", "block volumes are not supported");
    let affinity = if config.places.is_shared() {
        Value::Null
    } else {
        ensure!(spec["selector"].is_null(), "a claim with a selector is not supported");
        let is_single_node = |mode: &Value| mode == "ReadWriteOnce" || mode == "ReadWriteOncePod";
        ensure!(
            items(&spec["accessModes"]).iter().all(is_single_node),
            "only ReadWriteOnce and ReadWriteOncePod are supported"
        );
        affinity(api, node.context("no node was selected")?, text(&parameters["nodeAffinityKey"]))?
    };
    let node = node.unwrap_or_default();

    // Nothing checks that the folder is new: a pattern can give two volumes the same one.
    let base = config.places.base(node, text(&parameters["nodePath"]))?;
    let path = clean(format!("{}/{}", base.display(), folder::name(name, claim, class)?));
    helper::run(api, &config, Action::Create, name, node, &path)?;

    let volume_type = annotation(claim, "volumeType").or(annotation(class, "defaultVolumeType"));
    let (source_field, source) = match volume_type.unwrap_or("hostPath").to_lowercase().as_str() {
        "local" => ("local", json!({"path": path})),
        "hostpath" => ("hostPath", json!({"path": path, "type": "DirectoryOrCreate"})),
        other => bail!("{other:?} is not a volume type"),
    };
    let volume = json!({
        "metadata": {
            "name": name,
            "annotations": {PROVISIONED_BY: NAME, "local.path.provisioner/selected-node": node},
        },
        "spec": {
            source_field: source,
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": PROVISION.reference(claim),
            "nodeAffinity": affinity,
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "storageClassName": class["metadata"]["name"],
            "volumeMode": "Filesystem",
        },
    });
    api.create(VOLUMES, &volume).map(drop)
}

fn affinity(api: &Api, node_name: &str, key: &str) -> Result<Value> {
    let node = api.get(&format!("/api/v1/nodes/{node_name}"))?;
    let node = node.with_context(|| format!("node {node_name:?} not found"))?;
    let key = if key.is_empty() { "kubernetes.io/hostname" } else { key };
    let value = node["metadata"]["labels"][key].as_str().unwrap_or(node_name);
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    Ok(json!({"required": {"nodeSelectorTerms": [term]}}))
}

/// Removes whatever is at the volume's path, whoever made the volume and whoever else uses the folder.
/// If the volume's node no longer exists, the volume goes and its files stay.
pub fn reclaim(api: &Api, volume: &Value) -> Result<()> {
    let (name, spec) = (text(&volume["metadata"]["name"]), &volume["spec"]);
    let config = Config::read(api, text(&spec["storageClassName"]))?;
    let path = spec["local"]["path"].as_str().or(spec["hostPath"]["path"].as_str());
    let path = clean(path.context("the volume has no path")?);
    let node = if config.places.is_shared() { "" } else { node_of(spec)? };
    if node.is_empty() || api.get(&format!("/api/v1/nodes/{node}"))?.is_some() {
        helper::run(api, &config, Action::Delete, name, node, &path)?;
    }
    api.delete(&format!("{VOLUMES}/{name}"), &json!({}))
}

/// The value of the first `In` expression is taken for a node's name, whichever label it is of.
fn node_of(spec: &Value) -> Result<&str> {
    let terms = items(&spec["nodeAffinity"]["required"]["nodeSelectorTerms"]);
    let mut expressions = terms.iter().flat_map(|term| items(&term["matchExpressions"]));
    match expressions.find(|it| it["operator"] == "In").map(|it| items(&it["values"])) {
        Some([node]) => Ok(text(node)),
        _ => bail!("the volume's affinity must name exactly one node"),
    }
}
