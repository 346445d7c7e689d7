//! The ConfigMap `local-path-config`, which says where each node keeps its volumes and how they are made.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use super::STORAGE;
use super::folder::clean;
use crate::api::{Api, text};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const NAME: &str = "local-path-config";
const OTHER_NODES: &str = "DEFAULT_PATH_FOR_NON_LISTED_NODES";
const PATIENCE_SECONDS: u64 = 120;

/// What applies to one storage class.
pub struct Config {
    pub places: Places,
    pub setup: String,
    pub teardown: String,
    /// How long a helper pod may take.
    pub patience: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(flatten)]
    places: Places,
    #[serde(default)]
    storage_class_configs: HashMap<String, Places>,
    #[serde(default)]
    cmd_timeout_seconds: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Places {
    node_path_map: Vec<NodePaths>,
    shared_file_system_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePaths {
    node: String,
    paths: Vec<String>,
}

pub fn install(api: &Api) -> Result<()> {
    let data = json!({
        "config.json": json!({"nodePathMap": [{"node": OTHER_NODES, "paths": [STORAGE]}]}).to_string(),
        "setup": r#"mkdir -m 0777 -p "$VOL_DIR" && chmod 700 "$VOL_DIR/..""#,
        "teardown": r#"rm -rf "$VOL_DIR""#,
    });
    api.create(CONFIG_MAPS, &json!({"metadata": {"name": NAME}, "data": data})).map(drop)
}

impl Config {
    /// Once any class has settings of its own, every class needs them.
    pub fn read(api: &Api, class: &str) -> Result<Self> {
        let map = api.get(&format!("{CONFIG_MAPS}/{NAME}"))?;
        let data = &map.with_context(|| format!("the ConfigMap {NAME} does not exist"))?["data"];
        let mut file: File = serde_json::from_str(text(&data["config.json"]))
            .with_context(|| format!("reading config.json in the ConfigMap {NAME}"))?;
        let places = match file.storage_class_configs.remove(class) {
            Some(places) => places,
            None if file.storage_class_configs.is_empty() => file.places,
            None => bail!("storageClassConfigs has no entry for the storage class {class:?}"),
        };
        ensure!(
            places.node_path_map.is_empty() == places.is_shared(),
            "exactly one of nodePathMap and sharedFileSystemPath must be set"
        );
        let seconds = Some(file.cmd_timeout_seconds).filter(|&seconds| seconds > 0);
        Ok(Self {
            places,
            setup: text(&data["setup"]).into(),
            teardown: text(&data["teardown"]).into(),
            patience: Duration::from_secs(seconds.unwrap_or(PATIENCE_SECONDS)),
        })
    }
}

impl Places {
    /// Whether every node sees the same folder, so that a volume belongs to none.
    pub fn is_shared(&self) -> bool {
        !self.shared_file_system_path.is_empty()
    }

    /// The folder for a node's next volume: the class's `nodePath`, or any one of those listed for the node.
    pub fn base(&self, node: &str, node_path: &str) -> Result<PathBuf> {
        if self.is_shared() {
            return Ok(clean(&self.shared_file_system_path));
        }
        let entry = |name| self.node_path_map.iter().find(|entry| entry.node == name);
        let entry = entry(node).or_else(|| entry(OTHER_NODES));
        let entry = entry.with_context(|| format!("config doesn't contain node {node}"))?;
        let mut paths: Vec<_> = entry.paths.iter().map(clean).collect();
        ensure!(!paths.is_empty(), "no local path available on node {node}");
        paths.retain(|path| node_path.is_empty() || path.as_os_str() == node_path);
        let chance = RandomState::new();
        let chosen = paths.into_iter().min_by_key(|path| chance.hash_one(path));
        chosen.with_context(|| format!("config doesn't contain path {node_path} on node {node}"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_node_has_its_own_paths_or_the_default_ones() {
        let places: Places = serde_json::from_value(json!({"nodePathMap": [
            {"node": OTHER_NODES, "paths": ["/default"]},
            {"node": "two-disks", "paths": ["/a/", "/b"]},
            {"node": "diskless", "paths": []},
        ]}))
        .unwrap();
        let base = |node, node_path| places.base(node, node_path).ok().map(|path| path.display().to_string());
        assert_eq!(base("other", "").unwrap(), "/default");
        assert_eq!(base("two-disks", "/a").unwrap(), "/a");
        let chosen: BTreeSet<_> = (0..100).flat_map(|_| base("two-disks", "")).collect();
        assert_eq!(Vec::from_iter(chosen), ["/a", "/b"]);
        assert_eq!((base("two-disks", "/default"), base("diskless", "")), (None, None));
    }
}
