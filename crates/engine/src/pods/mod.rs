//! The pods that Drover runs in its own namespace, and commands in them.

mod exec;
mod host;
mod probe;
mod program;
mod view;

use drover_model::{Cluster, cluster::Mount, mounts, names};
pub(crate) use exec::{Session, exec, not_started, open_bulk_session, open_in_workload, open_session};
pub(crate) use host::probe_host;
pub(crate) use probe::{
    ensure_pod, probe_abilities, probe_disk, probe_folder_id, probe_size, probe_volume, start_pod, with_pod,
};
pub(crate) use program::{LAUNCH_FOR_GOOD, MOVER, PLACE, install_mover, measure};
use serde_json::{Value, json};

use crate::{Engine, Result};

/// Where a helper pod sees its folder.
pub(crate) const DATA: &str = "/data";

/// Where the sender of an archive keeps what it has read and has yet to deliver.
pub(crate) const SPOOL: &str = "/spool";

/// Where movers on one node have their sockets, on the node and in their pods.
pub(crate) const SOCKETS: &str = "/run/drover";
const KUBELET_PODS: &str = "/var/lib/kubelet/pods";

/// How many of Drover's pods may arrive on a node at once.
const PODS_AT_ONCE: f64 = 8.0;

/// The one folder that a pod is trusted with.
pub(crate) enum Folder<'a> {
    ReadOnly(&'a str),
    /// Read-only, and made if it is missing.
    StorageRoot(&'a str),
    Writable(&'a str),
    /// Writable, and never made, since its disk may not be mounted.
    Existing(&'a str),
    Claim(&'a str),
}

/// A pod with no service-account token that runs once, on a given node whatever its taints.
pub(crate) struct HelperPod(Value);

impl HelperPod {
    /// Makes a pod that idles until it is given a script, or the mover and its arguments.
    pub(crate) fn new(engine: &Engine, task: &str, node: &str) -> Self {
        let container = json!({
            "name": "main",
            "image": image_for(engine, node),
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", program::AWAIT_LAUNCH],
            "env": [{ "name": "POD_UID", "valueFrom": { "fieldRef": { "fieldPath": "metadata.uid" } } }],
            "volumeMounts": [{ "name": "drover", "mountPath": program::HOME }],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "runAsUser": 0,
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                // Where SELinux enforces, no other type may read another pod's files.
                "seLinuxOptions": { "type": "spc_t" },
            },
        });
        Self(json!({
            "metadata": {
                "namespace": names::NAMESPACE,
                "generateName": format!("{task}-"),
                "labels": { names::TASK_LABEL: task, "sidecar.istio.io/inject": "false" },
                "annotations": { "linkerd.io/inject": "disabled" },
            },
            "spec": {
                "nodeName": node,
                "priorityClassName": engine.read(|cluster| priority_class(cluster, node)),
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": 2,
                "tolerations": [{ "operator": "Exists" }],
                "containers": [container],
                // In memory, so that the key is on no disk, and a full disk does not stop the mover.
                "volumes": [{ "name": "drover", "emptyDir": { "medium": "Memory" } }],
            },
        }))
    }

    pub(crate) fn named(mut self, name: &str) -> Self {
        self.0["metadata"]["generateName"] = Value::Null;
        self.0["metadata"]["name"] = json!(name);
        self
    }

    pub(crate) fn labelled(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = json!(value);
        self
    }

    pub(crate) fn annotated(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = json!(value);
        self
    }

    /// Has it run the mover with these arguments once it is launched, and again whenever that ends or its node restarts.
    pub(crate) fn lasting(mut self, arguments: &str) -> Self {
        self.0["spec"]["restartPolicy"] = json!("Always");
        self.0["spec"]["volumes"][0]["emptyDir"] = json!({});
        self.0["spec"]["containers"][0]["command"] = program::lasting_command(arguments);
        self
    }

    /// Adds a second container like the first to a lasting pod. It has the program, and the volumes at these paths.
    pub(crate) fn with_companion(mut self, name: &str, arguments: &str, paths: &[&str]) -> Self {
        let mut container = self.0["spec"]["containers"][0].clone();
        (container["name"], container["command"]) = (json!(name), program::lasting_command(arguments));
        let is_kept =
            |mount: &Value| paths.iter().chain([&program::HOME]).any(|path| mount["mountPath"] == *path);
        container["volumeMounts"].as_array_mut().into_iter().for_each(|mounts| mounts.retain(is_kept));
        push(&mut self.0["spec"]["containers"], container);
        self
    }

    /// Mounts `source` at `path`, and names the volume after that.
    pub(crate) fn with_volume(mut self, path: &str, mut source: Value, is_read_only: bool) -> Self {
        let name = path[1..].replace('/', "-");
        source["name"] = json!(name);
        push(&mut self.0["spec"]["volumes"], source);
        let mount = json!({ "name": name, "mountPath": path, "readOnly": is_read_only });
        push(&mut self.0["spec"]["containers"][0]["volumeMounts"], mount);
        self
    }

    pub(crate) fn seeing_node_processes(mut self) -> Self {
        self.0["spec"]["hostPID"] = json!(true);
        self
    }

    pub(crate) fn running(mut self, script: &str) -> Self {
        self.0["spec"]["containers"][0]["command"][2] = json!(script);
        self
    }

    /// Leaves it only the right to read any owner's files, and has it sleep between commands.
    pub(crate) fn only_reading(mut self) -> Self {
        self.0["spec"]["containers"][0]["securityContext"]["capabilities"] =
            json!({ "drop": ["ALL"], "add": ["DAC_OVERRIDE"] });
        self.running("trap 'exit 143' TERM; sleep 300 & wait")
    }

    pub(crate) fn mounting(mut self, folder: Folder) -> Self {
        let host = |path, kind| json!({ "name": "data", "hostPath": { "path": path, "type": kind } });
        let (volume, read_only) = match folder {
            Folder::ReadOnly(path) => (host(path, "Directory"), true),
            Folder::StorageRoot(path) => (host(path, "DirectoryOrCreate"), true),
            Folder::Writable(path) => (host(path, "DirectoryOrCreate"), false),
            Folder::Existing(path) => (host(path, "Directory"), false),
            Folder::Claim(name) => {
                (json!({ "name": "data", "persistentVolumeClaim": { "claimName": name } }), false)
            }
        };
        let mount = json!({ "name": "data", "mountPath": DATA, "readOnly": read_only });
        push(&mut self.0["spec"]["volumes"], volume);
        push(&mut self.0["spec"]["containers"][0]["volumeMounts"], mount);
        self
    }

    /// Gives the pod a volume's data. For a view, the pod must have its name, and this makes the view.
    pub(crate) async fn reaching(
        mut self,
        engine: &Engine,
        mount: &Mount,
        is_writable: bool,
    ) -> Result<Self> {
        let path = match mount {
            Mount::HostPath(path) => path.clone(),
            Mount::Borrowed { pod_uid, volume } => {
                format!("{KUBELET_PODS}/{pod_uid}/volumes/kubernetes.io~csi/{volume}/mount")
            }
            Mount::View(volume) => {
                let metadata = self.0["metadata"].clone();
                let is_block = view::create(engine, volume, &metadata).await?;
                // The driver mounts it writable in any case, or the workload could not mount the same file system.
                self = self.mounting(Folder::Claim(metadata["name"].as_str().unwrap_or_default()));
                let container = &mut self.0["spec"]["containers"][0];
                container["volumeMounts"][1]["readOnly"] = json!(!is_writable);
                if is_block {
                    container["volumeMounts"].as_array_mut().and_then(Vec::pop);
                    container["volumeDevices"] = json!([{ "name": "data", "devicePath": DATA }]);
                }
                return Ok(self);
            }
        };
        Ok(self.mounting(if is_writable { Folder::Existing(&path) } else { Folder::ReadOnly(&path) }))
    }

    /// The kernel shows `trusted.*` attributes only to this capability.
    pub(crate) fn seeing_all_attributes(mut self) -> Self {
        self.0["spec"]["containers"][0]["securityContext"]["capabilities"] = json!({ "add": ["SYS_ADMIN"] });
        self
    }

    /// A runtime's AppArmor profile lets no other trace the block layer, or write to a cgroup.
    pub(crate) fn privileged(mut self) -> Self {
        let context = &mut self.0["spec"]["containers"][0]["securityContext"];
        (context["privileged"], context["allowPrivilegeEscalation"]) = (json!(true), json!(true));
        self
    }

    pub(crate) fn with_sockets(self) -> Self {
        self.with_volume(
            SOCKETS,
            json!({ "hostPath": { "path": SOCKETS, "type": "DirectoryOrCreate" } }),
            false,
        )
    }

    /// Gives it a folder on the kubelet's disk, which goes with the pod.
    pub(crate) fn with_scratch(self, path: &str) -> Self {
        self.with_volume(path, json!({ "emptyDir": {} }), false)
    }

    pub(crate) fn manifest(self) -> Value {
        self.0
    }
}

pub(crate) fn image_for(engine: &Engine, node: &str) -> String {
    let chosen = engine.0.settings.mover_image.clone();
    chosen.unwrap_or_else(|| engine.read(|cluster| mounts::image_for(cluster, node).into()))
}

/// Chooses a helper pod's priority class. Only a critical pod starts under disk pressure and is never
/// evicted. But a kubelet at its pod limit evicts another pod to admit it, so on a nearly full node the
/// helper is not critical.
fn priority_class(cluster: &Cluster, node: &str) -> Option<&'static str> {
    let limit = cluster.nodes.named(node)?.allocatable.get("pods")?;
    let running = cluster.pods.all().filter(|pod| pod.is_on(node) && !pod.finished).count();
    (running as f64 + PODS_AT_ONCE <= *limit).then_some("system-node-critical")
}

fn push(list: &mut Value, item: Value) {
    if let Value::Array(items) = list {
        items.push(item);
    }
}
