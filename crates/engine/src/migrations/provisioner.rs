//! Where local-path-provisioner puts a node's volumes, and giving a new folder its workload's name.

use std::{path::Path, time::Duration};

use drover_model::{Key, Problem, Reason, cluster::Pod, names};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolume};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    Engine, Result,
    pods::{self, DATA, Folder, HelperPod},
};

/// Where k3s and the provisioner's own manifest put its settings.
const CONFIG_NAMESPACES: [&str; 2] = ["kube-system", "local-path-storage"];
const LIMIT: Duration = Duration::from_secs(20);

/// Arguments: the base, the folder, and the names to choose from. It prints the folder's name afterwards, also when
/// it is repeated. A folder that has anything in it, or that is a file system of its own, is left as it is.
const RENAME: &str = r#"cd "$1"; old=$2; found=$2; shift 2
is_empty() { [ -d "$1" ] && [ ! -L "$1" ] && [ -z "$(ls -A "$1")" ]; }
for new; do
  if [ ! -e "$old" ]; then
    if is_empty "$new"; then found=$new; fi
  elif is_empty "$old" && [ "$(stat -c %d "$old")" = "$(stat -c %d .)" ] && [ ! -e "$new" ] && [ ! -L "$new" ]; then
    if mkdir -p "$(dirname "$new")" && mv "$old" "$new"; then
      rmdir -p "$(dirname "$old")" || true
      found=$new; break
    fi 2>/dev/null
  fi
done
echo "$found""#;

/// Returns the provisioner's folders for a node, or `None` if its settings cannot be read or name no folders
/// by node.
pub(crate) async fn configured_folders(engine: &Engine, class: &str, node: &str) -> Option<Vec<String>> {
    for namespace in CONFIG_NAMESPACES {
        if let Ok(map) = engine.get::<ConfigMap>(&Key::new(namespace, "local-path-config")).await {
            return folders_in(&serde_json::from_str(map.data?.get("config.json")?).ok()?, class, node);
        }
    }
    None
}

/// Renames a new folder after its workload, and returns its path.
pub(crate) async fn name_folder(engine: &Engine, node: &str, path: &str, names: &[String]) -> Result<String> {
    let holds_all = |base: &&Path| names.iter().all(|name| Path::new(name).starts_with(base));
    let Some(base) = Path::new(path).ancestors().skip(1).find(holds_all).and_then(Path::to_str) else {
        return Ok(path.into());
    };
    let within = |path: &str| format!("./{}", path[base.len()..].trim_start_matches('/'));
    let choices: Vec<_> = [path].into_iter().chain(names.iter().map(String::as_str)).collect();
    let relative: Vec<_> = choices.iter().map(|choice| within(choice)).collect();
    let arguments: Vec<_> = [DATA].into_iter().chain(relative.iter().map(String::as_str)).collect();
    let pod = HelperPod::new(engine, "name", node).mounting(Folder::Existing(base));
    let rename =
        |pod: Pod| async move { pods::exec(engine, &pod.meta.name, RENAME, &arguments, &[], LIMIT).await };
    let printed = pods::with_pod(engine, pod, rename).await?;
    let chosen = choices.into_iter().find(|choice| within(choice) == printed.trim_end());
    chosen.map(Into::into).ok_or_else(|| {
        let message = format!("The new folder on {node} could not be named: {printed:?}.");
        Problem::new(Reason::Provisioning, message, "Check that node's disk, then retry.")
    })
}

/// Creates a second PersistentVolume for the folder. Its `claimRef` has a UID that no claim has, so nothing
/// can bind to it.
pub(crate) async fn create_twin(
    engine: &Engine,
    holder: &str,
    like: &str,
    name: &str,
    path: &str,
    reclaim_policy: &str,
) -> Result<()> {
    let original = engine.get::<PersistentVolume>(&Key::new("", like)).await?;
    let (mut spec, mut annotations) = (json!(original.spec), json!(original.annotations()));
    let source = if spec["hostPath"].is_null() { "local" } else { "hostPath" };
    spec[source]["path"] = json!(path);
    spec["persistentVolumeReclaimPolicy"] = json!("Retain");
    (spec["claimRef"]["uid"], spec["claimRef"]["resourceVersion"]) = (json!(holder), Value::Null);
    annotations[names::LOCK] = json!(holder);
    annotations[names::RECLAIM_POLICY] = json!(reclaim_policy);
    annotations[names::HANDLED] = json!("true");
    let metadata = json!({ "name": name, "labels": original.labels(), "annotations": annotations });
    engine.create_if_absent::<PersistentVolume>(&json!({ "metadata": metadata, "spec": spec })).await
}

fn folders_in(config: &Value, class: &str, node: &str) -> Option<Vec<String>> {
    let own = config["storageClassConfigs"].get(class).unwrap_or(config);
    let entries = own["nodePathMap"].as_array().filter(|entries| !entries.is_empty())?;
    let entry = |name: &str| entries.iter().find(|entry| entry["node"] == name);
    let entry = entry(node).or_else(|| entry("DEFAULT_PATH_FOR_NON_LISTED_NODES"));
    Some(entry.and_then(|entry| serde_json::from_value(entry["paths"].clone()).ok()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    #[test]
    fn a_node_has_its_own_folders_or_the_default_ones() {
        let others = json!({ "node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/default"] });
        let config = json!({
            "nodePathMap": [others, { "node": "a", "paths": ["/ssd"] }, { "node": "b", "paths": [] }],
            "storageClassConfigs": { "shared": { "sharedFileSystemPath": "/nfs" } },
        });
        let found = ["a", "b", "c"].map(|node| folders_in(&config, "local-path", node).unwrap());
        assert_eq!(found, [vec!["/ssd"], vec![], vec!["/default"]]);
        assert_eq!(folders_in(&config, "shared", "a"), None);
    }

    #[test]
    fn a_rename_takes_no_folder_that_exists_and_can_be_repeated() {
        let base = tempfile::tempdir().unwrap();
        ["system/staging", "shop/data/kept", "full/file"]
            .iter()
            .for_each(|it| fs::create_dir_all(base.path().join(it)).unwrap());
        let rename = |old: &str| {
            let mut command = Command::new("sh");
            command.args(["-ec", RENAME, "sh"]).arg(base.path()).args([old, "./shop/data", "./shop/data-1"]);
            String::from_utf8(command.output().unwrap().stdout).unwrap()
        };
        assert_eq!(rename("./full"), "./full\n");
        assert_eq!([rename("./system/staging"), rename("./system/staging")], ["./shop/data-1\n"; 2]);
        assert!(base.path().join("shop/data/kept").exists() && !base.path().join("system").exists());
    }
}
