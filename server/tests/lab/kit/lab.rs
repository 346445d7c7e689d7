//! The running lab.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
    sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::Duration,
};

use serde_json::Value;

use super::{Outcome, await_some, eventually, items, text};

pub const SOURCE: &str = "worker-1";
pub const TARGET: &str = "worker-2";
const NODES: [&str; 3] = ["server-1", SOURCE, TARGET];
const STATE: &str = "/var/cache/drover/lab";
const FILLER: &str = "/var/lib/filler";

static TURN: RwLock<()> = RwLock::new(());
static API: LazyLock<(tokio::runtime::Runtime, kube::Client)> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let client = runtime.block_on(kube::Client::try_default()).unwrap();
    (runtime, client)
});

/// A test's turn on the lab. Every test takes one first.
pub struct Lab {
    _shared: Option<RwLockReadGuard<'static, ()>>,
    alone: Option<RwLockWriteGuard<'static, ()>>,
}

impl Lab {
    /// For a test that keeps to its namespace, and does not mind which engine acts.
    pub fn shared() -> Self {
        program();
        Self { _shared: Some(TURN.read().unwrap_or_else(PoisonError::into_inner)), alone: None }
    }

    /// For a test that touches nodes or the API server, or must have the only engine.
    pub fn alone() -> Self {
        program();
        Self { _shared: None, alone: Some(TURN.write().unwrap_or_else(PoisonError::into_inner)) }
    }

    /// A command that hangs is ended, and fails its test.
    pub fn attempt(&self, args: &[&str], input: &str) -> Outcome {
        let mut command = Command::new("timeout");
        command.args(["--foreground", "600", &program()]);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Outcome::new(args.join(" "), child.wait_with_output().unwrap())
    }

    /// Runs `drover-lab` with the words of `line`.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.attempt(&line.split_whitespace().collect::<Vec<_>>(), "").ok()
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.run(&format!("kubectl {line}"))
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) {
        self.attempt(&["kubectl", "apply", "-f", "-"], &object.to_string()).ok();
    }

    #[track_caller]
    pub fn shell(&self, node: &str, script: &str) -> String {
        self.attempt(&["node", node, "--", "bash", "-eo", "pipefail", "-c", script], "").ok()
    }

    /// Runs a script on a node until the result is dropped.
    pub fn background(&self, node: &str, script: &str) -> Background {
        let script = format!("set -m; ({script}) </dev/null & cat >/dev/null; kill -- -$!");
        let mut command = Command::new(program());
        command.args(["node", node, "--", "bash", "-c", &script]).stdin(Stdio::piped());
        Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// The object or list at an API path, if it exists. It waits for an API server that is starting.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        let (runtime, client) = &*API;
        await_some(&format!("an answer for {path}"), || {
            let request = client.request::<Value>(http::Request::get(path).body(Vec::new()).unwrap());
            match runtime.block_on(async { tokio::time::timeout(Duration::from_secs(5), request).await }) {
                Ok(Ok(found)) => Some(Some(found)),
                Ok(Err(kube::Error::Api(status))) if status.code == 404 => Some(None),
                _ => None,
            }
        })
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.find(path).unwrap_or_else(|| panic!("there is no {path}"))
    }

    /// Creates an object, or with `PATCH` merges into one. Returns whether the API server took it.
    pub fn write(method: &str, path: &str, body: &Value) -> bool {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", kind);
        API.0.block_on(API.1.request::<Value>(request.body(body.to_string().into_bytes()).unwrap())).is_ok()
    }

    /// As [`find`](Self::find), but it asks once, and from any thread.
    pub fn peek(path: &str) -> Option<Value> {
        API.0.block_on(API.1.request(http::Request::get(path).body(Vec::new()).unwrap())).ok()
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.find(path).map(|list| items(&list["items"])).unwrap_or_default()
    }

    pub fn volume(&self, name: &str) -> Option<Value> {
        self.find(&format!("/api/v1/persistentvolumes/{name}"))
    }

    /// A volume on shared storage has none.
    pub fn node_of(&self, volume: &str) -> Option<String> {
        let terms = &self.volume(volume)?["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
        terms[0]["matchExpressions"][0]["values"][0].as_str().map(Into::into)
    }

    /// The node and the folder of a node-local volume.
    #[track_caller]
    pub fn place_of(&self, volume: &str) -> (String, String) {
        let spec = &self.volume(volume).unwrap_or_else(|| panic!("the volume {volume} is gone"))["spec"];
        let node =
            &spec["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"][0];
        (text(node), text(&spec.get("local").unwrap_or(&spec["hostPath"])["path"]))
    }

    /// Runs a script in a volume's folder.
    #[track_caller]
    pub fn in_volume(&self, volume: &str, script: &str) -> String {
        let spec = &self.volume(volume).unwrap_or_else(|| panic!("the volume {volume} is gone"))["spec"];
        let Some(handle) = spec["csi"]["volumeHandle"].as_str() else {
            let (node, folder) = self.place_of(volume);
            return self.shell(&node, &format!("cd {folder}; {script}"));
        };
        let Some(node) = self.node_of(volume) else {
            return self.shell(SOURCE, &format!("cd {STATE}/csi/shared/{handle}; {script}"));
        };
        // The driver does not see a mount in another namespace. A raw device is shown as the one file in a folder.
        let device = format!("$(losetup --find --show --nooverlap {STATE}/nodes/{node}/volumes/{handle})");
        let enter = match spec["volumeMode"] == "Block" {
            true => format!("mount -t tmpfs none /mnt; ln -s {device} /mnt/device"),
            false => format!("mount {device} /mnt"),
        };
        let script = format!("{enter}; cd /mnt; {script}");
        self.attempt(
            &["node", &node, "--", "unshare", "--mount", "bash", "-eo", "pipefail", "-c", &script],
            "",
        )
        .ok()
    }

    /// For an output that is too large to hold.
    pub fn kubectl_unread(&self, line: &str) {
        let status =
            Command::new(program()).arg("kubectl").args(line.split(' ')).stdout(Stdio::null()).status();
        assert!(status.unwrap().success(), "kubectl {line}");
    }

    /// Starts a node, and waits until it is Ready, untainted and answers.
    pub fn boot(&self, node: &str) {
        self.run(&format!("start {node}"));
        self.await_node(node);
    }

    pub fn await_node(&self, node: &str) {
        eventually(&format!("{node} back"), || {
            let object = self.get(&format!("/api/v1/nodes/{node}"));
            let is_ready = |c: &Value| c["type"] == "Ready" && c["status"] == "True";
            let is_outage = |taint: &Value| {
                ["not-ready", "unreachable"].iter().any(|end| text(&taint["key"]).ends_with(end))
            };
            items(&object["status"]["conditions"]).iter().any(is_ready)
                && !items(&object["spec"]["taints"]).iter().any(is_outage)
                && self.find(&format!("/api/v1/nodes/{node}/proxy/runningpods/")).is_some()
        });
    }

    /// For a benchmark. The workers' disks are files on the host, which would otherwise cache all their data a second
    /// time, and evict Kubernetes's own programs for it.
    pub fn with_direct_disks() -> Self {
        let lab = Self::alone();
        for node in [super::SOURCE, super::TARGET] {
            lab.shell(node, "losetup --direct-io=on $(findmnt -no SOURCE -M /var/lib | tail -1)");
        }
        lab
    }

    pub fn fill_disk(&self, node: &str) {
        let grow = format!("fallocate -o $(stat -c %s {FILLER}) -l $size {FILLER} 2>/dev/null");
        self.shell(
            node,
            &format!("touch {FILLER}; for size in 1G 16M 256K 4K; do while {grow}; do :; done; done"),
        );
    }

    pub fn free_disk(&self, node: &str) {
        self.shell(node, &format!("rm -f {FILLER}"));
    }
}

/// A test that fails half way must not leave the others a broken lab.
impl Drop for Lab {
    fn drop(&mut self) {
        for node in NODES.into_iter().filter(|_| self.alone.is_some() && std::thread::panicking()) {
            self.attempt(&["start", node], "");
            self.attempt(&["link", node, "up"], "");
            self.attempt(&["node", node, "--", "rm", "-f", FILLER], "");
            self.attempt(
                &["kubectl", "patch", "node", node, "-p", r#"{"spec":{"taints":[],"unschedulable":false}}"#],
                "",
            );
        }
    }
}

pub struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends the script.
        let _ = self.0.wait();
    }
}

fn program() -> String {
    std::env::var("DROVER_LAB").expect("no lab is running: run these tests with `make test-lab`")
}
