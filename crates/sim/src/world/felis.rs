//! Felis's operator. It follows the published behaviour, also where that is a trap: it never changes a StatefulSet's
//! claim templates, never deletes a StatefulSet, and ignores its own lock while the server is up.

use drover_model::{
    Key,
    cluster::{Labels, Managed},
    felis,
};
use serde_json::{Value, json};

use super::{
    World,
    api::{self, SERVERS, STATEFUL_SETS},
    workloads::{CLAIM_BYTES, NAMESPACE, claim_template, new_controller},
};
use crate::clock::{self, NEVER, SECOND, Time};

pub const LOCK: &str = "felis.lolicon.best/maintenance";
const NOTICE: Time = 30 * SECOND;

#[derive(Default)]
pub struct Memory {
    /// When the players were told of a stop.
    notice_at: Option<Time>,
}

pub(super) fn node_labels(node: &str) -> Labels {
    let marks = [("role", "worker"), ("identity", node), ("approved", "true")];
    marks.map(|(key, value)| (format!("felis.node-restriction.kubernetes.io/{key}"), value.into())).into()
}

pub(super) fn create_server(world: &mut World, name: &str, node: &str, is_running: bool, has_players: bool) {
    let state = if is_running { "Running" } else { "Stopped" };
    let spec = json!({ "desiredState": state, "nodeName": node, "rcon": { "enabled": has_players } });
    world.api.create(SERVERS, felis::managed(api::meta(&Key::new(NAMESPACE, name)), None, spec, json!({})));
}

/// Applies a merge patch. A change of the spec leaves the operator behind until it next runs.
pub fn patch(server: &mut Managed, patch: &Value) {
    let (mut meta, mut spec) = (server.meta.clone(), server.spec.clone());
    for (key, value) in patch["metadata"]["annotations"].as_object().into_iter().flatten() {
        match value.as_str() {
            Some(value) => meta.annotations.insert(key.clone(), value.into()),
            None => meta.annotations.remove(key),
        };
    }
    for (key, value) in patch["spec"].as_object().into_iter().flatten() {
        spec[key] = value.clone();
    }
    let is_behind = server.is_behind || spec != server.spec;
    *server = Managed { is_behind, ..felis::managed(meta, None, spec, server.status.take()) };
}

pub(super) fn run(world: &mut World) -> Time {
    let (objects, now) = (&world.api.objects, world.api.now);
    let Some(server) = objects.managed.all().next() else { return NEVER };
    let key = server.meta.key();
    let replicas = objects.stateful_sets.0.get(&key).map(|set| set.replicas);
    let pod = objects.pods.get(NAMESPACE, &format!("{}-0", key.name));
    let (is_up, is_ready) = (replicas > Some(0) || pod.is_some(), pod.is_some_and(|pod| pod.ready));
    let is_wanted = server.spec["desiredState"] == "Running";
    let is_locked = server.meta.annotation(LOCK).is_some_and(|lock| lock.starts_with("migration@"));

    if is_wanted || replicas != Some(1) || !is_ready || server.spec["rcon"]["enabled"] != true {
        world.operator.notice_at = None;
    } else if let told = *world.operator.notice_at.get_or_insert(now)
        && now < told + NOTICE
    {
        if server.status["stopNoticeAt"].is_null() {
            world.api.update(SERVERS, &key, |it| it.status["stopNoticeAt"] = json!(clock::timestamp(now)));
        }
        return told + NOTICE;
    }
    let phase = match (is_wanted, is_up) {
        (false, true) => "Stopping",
        (false, false) => "Stopped",
        (true, false) if is_locked => server.status["phase"].as_str().unwrap_or("Stopped"),
        (true, _) if is_ready => "Running",
        (true, _) => "Starting",
    };
    let is_shown =
        server.status["phase"] == phase && server.status["stopNoticeAt"].is_null() && !server.is_behind;
    let status = (!is_shown).then(|| json!({ "phase": phase, "ready": phase == "Running" }));
    if !is_wanted && replicas > Some(0) {
        world.api.update(STATEFUL_SETS, &key, |set| set.replicas = 0);
    } else if is_wanted && (is_up || !is_locked) && replicas != Some(1) {
        start(world, &key);
    }
    if let Some(status) = status {
        world.api.update(SERVERS, &key, |server| (server.status, server.is_behind) = (status, false));
    }
    NEVER
}

fn start(world: &mut World, key: &Key) {
    let server = &world.api.objects.managed.0[key];
    let mut wanted = new_controller(&key.name, true);
    let labels = [(felis::SERVER_LABEL, key.name.as_str()), ("felis.lolicon.best/component", "server")];
    wanted.template.labels.extend(labels.map(|(key, value)| (key.into(), value.into())));
    match server.spec["storage"]["claimName"].as_str() {
        Some(claim) => wanted.template.claims = vec![claim.into()],
        None => wanted.claim_templates = vec![claim_template("world", CLAIM_BYTES)],
    }
    match world.api.get(STATEFUL_SETS, key) {
        None => _ = world.api.create(STATEFUL_SETS, wanted),
        Some(_) => world.api.update(STATEFUL_SETS, key, |set| {
            set.replicas = 1;
            // A claim template takes the place of the pod's own volume of that name.
            if set.claim_templates.is_empty() {
                set.template = wanted.template;
            }
        }),
    }
}
