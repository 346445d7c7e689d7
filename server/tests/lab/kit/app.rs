//! Workloads that append numbered lines to each of their volumes, and then to a witness outside them.

use serde_json::{Value, json};

use super::{SOURCE, Space, eventually, witness::Witness};

/// A line is `NUMBER RUN NODE UPTIME`. Numbering goes on from what the volume holds, so a stale copy shows.
const WRITER: &str = r#"
[ "$CRASH_ON" != "$NODE" ] || exit 3
trap 'read told _ < /proc/uptime; stop=$((${told%.*} + ${SAVE_SECONDS:--1}))' TERM
set -- /data/*
log=${WRITER:-$HOSTNAME}.log
read run < /proc/sys/kernel/random/uuid
touch $1/$log
number=$(wc -l < $1/$log)
while true; do
  read now _ < /proc/uptime
  if [ -n "$stop" ] && [ ${now%.*} -gt $stop ]; then echo $run >> $1/saved; exit 0; fi
  number=$((number + 1))
  for volume; do echo "$number $run $NODE $now" >> $volume/$log; done
  if [ -e $1/pages ]; then
    read pages < $1/pages
    echo $number | dd of=$1/table bs=8k seek=$((number * 7919 % pages)) conv=notrunc,sync 2>/dev/null
  fi
  echo "$number $run $NODE $now" >> /witness/$log
  sleep 0.05
done"#;

/// A pod template that writes to `claims`. Its log is named after `writer`.
pub fn template(space: &Space, writer: &str, claims: &[&str]) -> Value {
    let volumes =
        claims.iter().map(|name| json!({ "name": name, "persistentVolumeClaim": { "claimName": name } }));
    let mounts = claims.iter().map(|name| json!({ "name": name, "mountPath": format!("/data/{name}") }));
    let witness = json!({ "name": "witness", "hostPath": { "path": space.folder() } });
    let node = json!({ "name": "NODE", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } });
    json!({
        "metadata": { "labels": { "app": writer } },
        "spec": {
            "containers": [{
                "name": "writer",
                "image": "busybox:1.37",
                "command": ["sh", "-ec", WRITER],
                "env": [{ "name": "WRITER", "value": writer }, node],
                "volumeMounts": Value::from_iter([json!({ "name": "witness", "mountPath": "/witness" })].into_iter().chain(mounts)),
            }],
            "volumes": Value::from_iter([witness].into_iter().chain(volumes)),
        },
    })
}

pub fn deployment(template: Value) -> Value {
    let labels = &template["metadata"]["labels"];
    let spec = json!({ "replicas": 1, "selector": { "matchLabels": labels }, "template": template });
    json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": labels["app"] }, "spec": spec })
}

/// The StatefulSet `db`. Each pod has the claim `data-db-N`, and a log named after itself.
pub fn stateful_set(space: &Space) -> Value {
    let mut set = deployment(template(space, "db", &["data"]));
    set["kind"] = json!("StatefulSet");
    // Older versions of Kubernetes require it.
    set["spec"]["serviceName"] = json!("db");
    set["spec"]["volumeClaimTemplates"] =
        json!([{ "metadata": { "name": "data" }, "spec": Space::claim("", "")["spec"] }]);
    let pod = &mut set["spec"]["template"]["spec"];
    pod["containers"][0]["env"][0]["value"] = json!("");
    pod["volumes"].as_array_mut().unwrap().pop();
    set
}

/// One writer, and the claim that it writes to.
pub struct App<'a> {
    pub space: &'a Space<'a>,
    pub claim: String,
    writer: String,
}

impl<'a> App<'a> {
    /// Waits until it writes.
    #[track_caller]
    pub fn running(space: &'a Space<'a>, writer: &str, claim: &str) -> Self {
        let app = Self { space, claim: claim.into(), writer: writer.into() };
        eventually(&format!("{writer} write"), || app.witness().len() > 2);
        let is_ready = |pod: &Value| pod["status"]["containerStatuses"][0]["ready"] == true;
        eventually(&format!("{writer} Ready"), || space.pods().iter().all(is_ready));
        app
    }

    /// `statefulset/db`, on the source.
    pub fn start(space: &'a Space<'a>) -> Self {
        Self::start_with(space, |_| {})
    }

    /// `change` is given the pod's spec.
    pub fn start_with(space: &'a Space<'a>, change: impl FnOnce(&mut Value)) -> Self {
        let mut set = stateful_set(space);
        change(&mut set["spec"]["template"]["spec"]);
        space.apply(&[&Space::claim("data-db-0", SOURCE), &set]);
        Self::running(space, "db-0", "data-db-0")
    }

    /// Sets one of the writer's options in a pod's spec: `SAVE_SECONDS` or `CRASH_ON`.
    pub fn set(pod: &mut Value, option: &str, value: &str) {
        pod["containers"][0]["env"].as_array_mut().unwrap().push(json!({ "name": option, "value": value }));
    }

    pub fn witness(&self) -> Witness {
        Witness::read(&format!("{}/{}.log", self.space.folder(), self.writer))
    }

    pub fn volume(&self) -> String {
        self.space.volume_of(&self.claim)
    }

    /// Runs a script in the folder that its claim has now.
    #[track_caller]
    pub fn in_volume(&self, script: &str) -> String {
        self.space.lab.in_volume(&self.volume(), script)
    }

    /// Adds data that never changes, with a checksum that every audit verifies.
    pub fn add_ballast(&self, mebibytes: u32) {
        self.in_volume(&format!("head -c {mebibytes}M /dev/urandom > ballast; cksum ballast > ballast.sum"));
    }

    /// It goes on writing on `node`, and has lost nothing.
    #[track_caller]
    pub fn assert_runs_on(&self, node: &str) {
        let before = self.witness().len();
        eventually(&format!("{} write on {node}", self.writer), || {
            let witness = self.witness();
            witness.len() > before && witness.node() == node
        });
        self.assert_whole_on(node);
    }

    /// Every witnessed line is in the claim's volume, which is on `node`, and there never were two writers.
    #[track_caller]
    pub fn assert_whole_on(&self, node: &str) {
        assert_eq!(self.space.lab.node_of(&self.volume()).as_deref(), Some(node));
        self.assert_whole();
    }

    #[track_caller]
    pub fn assert_whole(&self) {
        let witness = self.witness();
        let check = "[ ! -e ballast.sum ] || cksum ballast | cmp - ballast.sum";
        let stored = self.in_volume(&format!("{check}; find . -name {}.log -exec cat {{}} +", self.writer));
        if let Err(fault) = witness.audit(&stored) {
            panic!("{}: {fault}", self.writer);
        }
    }
}
