//! Carries out commands to a standby's movers.

use std::time::Duration;

use drover_model::{
    Key, Problem, Reason, Timestamp,
    cluster::Version,
    effects::{Outcome, STANDBY_PORT, StandbyCommand, StandbyMover},
    migration::Task,
    names,
    problem::sentence,
};
use drover_mover::events::{Event, Request};
use k8s_openapi::api::{
    core::v1::{Pod, Secret},
    networking::v1::NetworkPolicy,
};
use serde_json::{Value, json};

use super::reports::{Line, round_of};
use crate::{
    Engine, Result,
    pods::{self, DATA, HelperPod},
};

/// It is in memory, and both containers have it.
const RUN: &str = "/run/standby";
pub(crate) const CONTROL_SOCKET: &str = "/run/standby/control";
const JOURNAL: &str = "/journal";
const CGROUPS: &str = "/cgroups";
const COMMAND_LIMIT: Duration = Duration::from_secs(60);
/// A receiver may have a long round to finish.
const SEAL_LIMIT: Duration = Duration::from_secs(600);

pub(crate) async fn execute(engine: &Engine, command: &StandbyCommand) -> Result<Outcome> {
    match command {
        StandbyCommand::CreateMover(mover) => create(engine, mover).await.map(|()| Outcome::Done),
        StandbyCommand::LaunchMover(pod) => launch(engine, pod).await.map(|()| Outcome::Done),
        StandbyCommand::Seal(pod) => seal(engine, pod).await.map(Outcome::Sealed),
    }
}

async fn create(engine: &Engine, mover: &StandbyMover) -> Result<()> {
    let Version { key: Key { name, .. }, uid, .. } = &mover.journal;
    // `kubectl drain` refuses a pod that has no controller.
    let owners = json!([{ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "name": name, "uid": uid, "controller": true }]);
    let labels = json!({ names::MIGRATION_LABEL: mover.owner });
    let metadata =
        json!({ "namespace": names::NAMESPACE, "name": name, "labels": labels, "ownerReferences": owners });
    let key = drover_mover::Key::generate()
        .map_err(|error| Problem::new(Reason::Other, sentence(&error.message), "Try again."))?;
    engine
        .create_if_absent::<Secret>(
            &json!({ "metadata": metadata, "immutable": true, "stringData": { "key": key } }),
        )
        .await?;
    let own = json!({ "matchLabels": labels });
    let spec = json!({ "podSelector": own, "policyTypes": ["Ingress"], "ingress": [{ "from": [{ "podSelector": own }] }] });
    engine.create_if_absent::<NetworkPolicy>(&json!({ "metadata": metadata, "spec": spec })).await?;
    let mut pod = manifest(engine, mover);
    pod["metadata"]["ownerReferences"] = owners;
    engine.create_if_absent::<Pod>(&pod).await
}

fn manifest(engine: &Engine, mover: &StandbyMover) -> Value {
    let StandbyMover { name, task, node, owner, journal, epoch, folders, seeds, tracks_writes, settings } =
        mover;
    let host = |path: &str| json!({ "hostPath": { "path": path, "type": "Directory" } });
    let annotation = json!({ "fieldPath": format!("metadata.annotations['{}']", names::SETTINGS) });
    let mut pod = HelperPod::new(engine, task.word(), node)
        .named(name)
        .labelled(names::MIGRATION_LABEL, owner)
        .annotated(names::SETTINGS, &settings.text())
        .with_volume(RUN, json!({ "emptyDir": { "medium": "Memory" } }), false)
        .with_volume(
            "/key",
            json!({ "secret": { "secretName": journal.key.name, "defaultMode": 0o400 } }),
            true,
        )
        .with_volume(
            "/settings",
            json!({ "downwardAPI": { "items": [{ "path": "json", "fieldRef": annotation }] } }),
            true,
        );
    let mut arguments = format!(
        "standby-{} --listen [::]:{STANDBY_PORT} --key-file /key/key --epoch {epoch} --settings /settings/json --peer-file /drover/peer --control {CONTROL_SOCKET}",
        task.word()
    );
    for (flag, parent, paths, is_read_only) in
        [("--dir", DATA, folders, *task == Task::Send), ("--seed", "/seeds", seeds, true)]
    {
        for (index, path) in paths.iter().enumerate() {
            pod = pod.with_volume(&format!("{parent}/{index}"), host(path), is_read_only);
            arguments += &format!(" {flag} {parent}/{index}");
        }
    }
    if *task == Task::Receive {
        let pod = pod.with_volume(
            JOURNAL,
            json!({ "persistentVolumeClaim": { "claimName": journal.key.name } }),
            false,
        );
        return pod.seeing_all_attributes().lasting(&format!("{arguments} --journal {JOURNAL}")).manifest();
    }
    if *tracks_writes {
        (pod, arguments) = (pod.annotated(names::TRACKS_WRITES, "true"), arguments + " --track-writes");
    }
    pod.with_volume(CGROUPS, host("/sys/fs/cgroup"), false)
        .privileged()
        .seeing_node_processes()
        .lasting(&format!("{arguments} --cgroups {CGROUPS} --guard {RUN}/thaw-guard"))
        .with_companion("guard", &format!("guard --socket {RUN}/thaw-guard"), &[RUN, CGROUPS])
        .manifest()
}

async fn launch(engine: &Engine, version: &Version) -> Result<()> {
    let found = engine
        .read(|cluster| cluster.pods.0.get(&version.key).filter(|pod| pod.meta.uid == version.uid).cloned());
    let pod = found
        .ok_or_else(|| Problem::new(Reason::Conflict, "The standby's pod was replaced.", "Try again."))?;
    pods::install_mover(engine, &pod).await?;
    pods::exec(engine, &pod.meta.name, pods::LAUNCH_FOR_GOOD, &[], &[], COMMAND_LIMIT).await?;
    let patch = json!({ "metadata": { "annotations": { names::LAUNCHED: "true" } } });
    engine.patch_any_version::<Pod>(version, patch).await.map(drop)
}

async fn seal(engine: &Engine, pod: &str) -> Result<Option<Timestamp>> {
    let failed = |cause: &str| {
        Problem::new(
            Reason::MoverFailed,
            format!("The standby could not be sealed: {}", sentence(cause)),
            "Mend that.",
        )
    };
    let mut line = Line::open(engine, pod).await?;
    line.ask(&Request { seal: true, ..Request::default() }).await?;
    loop {
        match line.hear(SEAL_LIMIT).await? {
            Some(Event::PassDone(done)) => return Ok(done.round.map(|round| round_of(&round).moment)),
            Some(Event::Error(failure)) => return Err(failed(&failure.message)),
            Some(_) => {}
            None => return Err(failed("its receiver does not answer")),
        }
    }
}

#[cfg(test)]
mod tests {
    use drover_model::effects::StandbySettings;
    use drover_mover::standby::{Settings, Source};

    #[test]
    fn the_mover_reads_the_settings_that_the_model_writes() {
        let written = StandbySettings {
            peer: "fd00::7".parse().ok(),
            every_seconds: 5,
            pause_budget_seconds: 0.75,
            sources: vec![("pv".into(), "/srv/my \"db\"".into())],
            whole_at: "2027-01-15T08:00:00.000000001Z".parse().ok(),
        };
        let read = Settings {
            peer: "[fd00::7]:7742".parse().ok(),
            every_seconds: 5.0,
            pause_budget_seconds: 0.75,
            sources: vec![Source { id: "pv".into(), host_path: "/srv/my \"db\"".into() }],
            whole_at: Some(1_800_000_000_000_000_001),
        };
        assert_eq!(serde_json::from_str::<Settings>(&written.text()).unwrap(), read);
    }
}
