//! Carries out commands to an operation's movers.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use drover_model::{
    Key, Migration, Problem, Reason,
    cluster::{Image, Mount, Pod},
    effects::{MoverCommand, Outcome},
    migration::Task,
    names,
};
use k8s_openapi::api::{core::v1 as core, networking::v1::NetworkPolicy};
use kube::{Api, api::LogParams};
use serde_json::{Value, json};

use crate::{
    Engine, Result, error,
    migrations::{self, Passes},
    pods::{self, HelperPod, MOVER, PLACE, SOCKETS, SPOOL},
};

const PORT: u16 = 7741;
pub(crate) const CONTROL_SOCKET: &str = "/drover/control";
const KEY_FILE: &str = "/drover/key";
const COMMAND_LIMIT: Duration = Duration::from_secs(20);
const LOG_LINES: i64 = 12;

pub(super) struct Movers<'a> {
    pub engine: &'a Engine,
    pub migration: &'a Migration,
}

impl Movers<'_> {
    pub(super) async fn execute(&self, command: &MoverCommand, passes: &mut Passes) -> Result<Outcome> {
        match command {
            MoverCommand::Create { volume, task, node, mount } => {
                self.create(*volume, *task, node, mount).await?
            }
            MoverCommand::Launch { volume, task, uid, has_peer } => {
                self.launch(*volume, *task, uid, *has_peer).await?
            }
            MoverCommand::StartPass { number, kind } => {
                passes.start(self.engine, self.migration, *number, *kind)
            }
            MoverCommand::PullImages { pod, images, secrets } => {
                self.pull_images(pod, images, secrets).await?
            }
            MoverCommand::RenameFolder { path, names, .. } => {
                return migrations::name_folder(self.engine, &self.migration.spec.target_node, path, names)
                    .await
                    .map(Outcome::Renamed);
            }
        }
        Ok(Outcome::Done)
    }

    async fn create(&self, volume: usize, task: Task, node: &str, mount: &Mount) -> Result<()> {
        if task == Task::Receive {
            self.engine.create_if_absent::<NetworkPolicy>(&self.network_policy(volume)?).await?;
        }
        let pod = self
            .pod(task, node)
            .named(&task.pod_name(self.migration, volume))
            .labelled(names::VOLUME_LABEL, &volume.to_string());
        let mut pod = pod.reaching(self.engine, mount, task == Task::Receive).await?;
        if matches!(task, Task::Send | Task::Receive | Task::Seed) {
            pod = pod.seeing_all_attributes();
        }
        if self.tracks_writes(task) {
            pod = pod.privileged();
        }
        if task == Task::Send && self.migration.spec.archive_to.is_some() {
            pod = pod.with_scratch(SPOOL);
        }
        let is_local = self.migration.sending_node() == self.migration.spec.target_node;
        if is_local && matches!(task, Task::Send | Task::Receive) {
            pod = pod.with_sockets();
        }
        self.engine.create_if_absent::<core::Pod>(&pod.manifest()).await
    }

    fn tracks_writes(&self, task: Task) -> bool {
        task == Task::Send && self.migration.status.tracking.is_some()
    }

    async fn pull_images(&self, name: &str, images: &[Image], secrets: &[String]) -> Result<()> {
        let mut copies = Vec::new();
        for (number, secret) in secrets.iter().enumerate() {
            let copy = format!("{name}-{number}");
            error::unless(Reason::NotFound, self.copy_pull_secret(secret, &copy).await)?;
            copies.push(json!({ "name": copy }));
        }
        let container = |(number, image): (usize, &Image)| {
            json!({
                "name": format!("image-{number}"),
                "image": image.name,
                "imagePullPolicy": image.pull_policy,
                "command": [format!("/only-pulled-{}", self.migration.meta.uid)],
                "securityContext": { "runAsUser": 65534, "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
            })
        };
        let mut pod = self.pod(Task::Pull, &self.migration.spec.target_node).named(name).manifest();
        pod["spec"]["containers"] = images.iter().enumerate().map(container).collect();
        pod["spec"]["imagePullSecrets"] = json!(copies);
        self.engine.create_if_absent::<core::Pod>(&pod).await
    }

    /// Gives the pod its program, its key and its arguments. The key is made in the receiver, and stored nowhere else but in the senders.
    async fn launch(&self, volume: usize, task: Task, uid: &str, has_peer: bool) -> Result<()> {
        let pod = Some(self.find(task, volume)?)
            .filter(|pod| pod.meta.uid == uid)
            .ok_or_else(|| gone("A mover"))?;
        pods::install_mover(self.engine, &pod).await?;
        // With a store at the other end, each pass is a command of its own.
        if !has_peer {
            return Ok(());
        }
        let receiver = self.find(Task::Receive, volume)?;
        // An engine of an earlier version may have made either pod.
        let has_sockets = |pod: &Pod| pod.shape.host_mounts.iter().any(|mount| mount.path == SOCKETS);
        let socket = (has_sockets(&receiver)
            && has_sockets(&self.find(Task::Send, volume).unwrap_or_default()))
        .then(|| format!("unix:{SOCKETS}/{}", receiver.meta.name));
        let (write_key, key, arguments) = if task == Task::Receive {
            let arguments =
                format!("receive --exclusive --listen {}", socket.unwrap_or(format!("[::]:{PORT}")));
            (format!("{MOVER} keygen"), String::new(), arguments)
        } else {
            let key = pods::exec(
                self.engine,
                &receiver.meta.name,
                &format!("cat {KEY_FILE}"),
                &[],
                &[],
                COMMAND_LIMIT,
            )
            .await?;
            let address: IpAddr =
                receiver.ip.and_then(|ip| ip.parse().ok()).ok_or_else(|| gone("The receiver's address"))?;
            let arguments = format!(
                "send --control {CONTROL_SOCKET} --to {}",
                socket.unwrap_or(SocketAddr::new(address, PORT).to_string())
            );
            (format!("head -c {}", key.len()), key, arguments)
        };
        // A link never replaces a file, so a second launch changes nothing.
        let script = format!(
            r#"[ "$POD_UID" = "$1" ]; umask 077; cd /drover
            {write_key} > key.$$; [ -s key.$$ ]; ln key.$$ {KEY_FILE} 2>/dev/null || true
            echo "$2 {PLACE}" > arguments.$$; ln arguments.$$ arguments 2>/dev/null || true
            rm key.$$ arguments.$$"#
        );
        let tracking = if self.tracks_writes(task) { " --track-writes" } else { "" };
        let arguments = format!("{arguments} --key-file {KEY_FILE}{tracking}");
        pods::exec(self.engine, &pod.meta.name, &script, &[uid, &arguments], key.as_bytes(), COMMAND_LIMIT)
            .await
            .map(drop)
    }

    /// The end of each mover's log, as far as its node answers promptly.
    pub(super) async fn log(&self) -> Vec<String> {
        let pods = Api::<core::Pod>::namespaced(self.engine.client(), names::NAMESPACE);
        let params =
            LogParams { tail_lines: Some(LOG_LINES), limit_bytes: Some(8192), ..LogParams::default() };
        let read = |name: &String| {
            let (name, pods, params) = (name.clone(), &pods, &params);
            async move {
                let log = error::within(Duration::from_secs(1), "read a log", pods.logs(&name, params))
                    .await
                    .unwrap_or_default();
                log.lines().map(|line| format!("{name}: {line}")).collect::<Vec<_>>()
            }
        };
        let movers = self.migration.status.volumes.iter().flat_map(|volume| &volume.movers);
        futures::future::join_all(movers.map(|mover| read(&mover.pod))).await.concat()
    }

    fn pod(&self, task: Task, node: &str) -> HelperPod {
        HelperPod::new(self.engine, task.word(), node)
            .labelled(names::MIGRATION_LABEL, &self.migration.meta.uid)
    }

    fn find(&self, task: Task, volume: usize) -> Result<Pod> {
        let name = task.pod_name(self.migration, volume);
        self.engine
            .read(|cluster| cluster.pods.get(names::NAMESPACE, &name).cloned())
            .ok_or_else(|| gone(&name))
    }

    /// Metadata for an object that Kubernetes removes along with the staging claim.
    fn owned_by_staging_claim(&self, volume: usize, name: &str) -> Result<Value> {
        let claim = &self.migration.status.volumes[volume].staging_claim;
        let uid =
            self.engine.read(|cluster| Some(cluster.claims.get(names::NAMESPACE, claim)?.meta.uid.clone()));
        let owner = json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": claim, "uid": uid.ok_or_else(|| gone(claim))? });
        let labels = json!({ names::MIGRATION_LABEL: self.migration.meta.uid });
        Ok(
            json!({ "namespace": names::NAMESPACE, "name": name, "labels": labels, "ownerReferences": [owner] }),
        )
    }

    fn network_policy(&self, volume: usize) -> Result<Value> {
        let pods_doing = |tasks: &[Task]| {
            json!({
                "matchLabels": { names::MIGRATION_LABEL: self.migration.meta.uid, names::VOLUME_LABEL: volume.to_string() },
                "matchExpressions": [{ "key": names::TASK_LABEL, "operator": "In", "values": Vec::from_iter(tasks.iter().map(|task| task.word())) }],
            })
        };
        let from_senders = json!({ "from": [{ "podSelector": pods_doing(&[Task::Send, Task::Seed]) }], "ports": [{ "port": PORT }] });
        Ok(json!({
            "metadata": self.owned_by_staging_claim(volume, &format!("receive-{}-{volume}", self.migration.short_uid()))?,
            "spec": { "podSelector": pods_doing(&[Task::Receive]), "policyTypes": ["Ingress"], "ingress": [from_senders] },
        }))
    }

    async fn copy_pull_secret(&self, name: &str, copy: &str) -> Result<()> {
        let secret = self.engine.get::<core::Secret>(&Key::new(&self.migration.meta.namespace, name)).await?;
        if !secret.type_.as_deref().is_some_and(|kind| kind.starts_with("kubernetes.io/docker")) {
            return Ok(());
        }
        let manifest = json!({ "metadata": self.owned_by_staging_claim(0, copy)?, "type": secret.type_, "data": secret.data });
        self.engine.create_if_absent::<core::Secret>(&manifest).await
    }
}

fn gone(what: &str) -> Problem {
    Problem::new(Reason::NotFound, format!("{what} is gone."), "Retry the move.")
}
