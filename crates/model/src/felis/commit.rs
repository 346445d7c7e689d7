//! The new claim, and the one patch that hands it to the server.

use std::ops::ControlFlow::Continue;

use serde_json::{Value, json};

use super::{
    RUNNING, SERVER_LABEL, Write,
    hold::{find, held, superseded},
    lock, record,
    steps::Felis,
};
use crate::{
    Key,
    cluster::{Claim, Volume},
    migration::{Side, VolumeMove},
    step::{Action, Context, Flow, Handling, act, switch},
};

/// Felis may have moved the server on since, so the record counts too, unless the old claim is back in use.
pub(super) fn is_committed(cx: &Context, volume: &VolumeMove) -> bool {
    cx.status.felis.as_ref().and_then(|hold| find(cx, hold)).is_some_and(|server| {
        let has_record =
            record::of(server).and_then(Result::ok).is_some_and(|it| it.id == record::id(cx.migration));
        server.active_claim() == *volume.claim_after() || has_record && server.active_claim() != volume.claim
    })
}

pub(super) fn commit(cx: &Context, volume: &VolumeMove) -> Flow {
    // Nothing tells whether it ran on the new claim before it went.
    if cx.status.felis.as_ref().is_some_and(|hold| find(cx, hold).is_none()) {
        switch::abandon(cx, Side::Target, "The server was deleted".into())?;
    }
    let (hold, server) = held(cx)?;
    switch::check_source_is_still_fenced(cx, volume)?;
    switch::reserve_target(cx, volume)?;
    switch::await_reservations(cx)?;
    let key = Key::new(cx.namespace(), volume.claim_after());
    let Some(claim) = cx.cluster.claims.0.get(&key) else {
        return act(Action::CreateClaim {
            claim: key,
            manifest: volume.new_claim.clone().unwrap_or_default(),
        });
    };
    if claim.volume != volume.target_volume {
        cx.supersede(superseded(&format!("Something else made a claim named {}", key.name), hold.resume))?;
    }
    if !switch::is_bound_to_target(cx, volume) {
        cx.nudge(Action::NudgeClaim(claim.meta.version()))?;
    }
    Felis.make_way(cx)?;
    let mut patch = lock::releasing(server);
    patch["metadata"]["annotations"][record::RECORD] = json!(record::succeeded(cx.migration, hold));
    patch["spec"] = placement(cx.target_node(), volume.claim_after());
    if hold.resume {
        patch["spec"]["desiredState"] = json!(RUNNING);
    }
    act(Action::Felis(Write::Patch(server.meta.version(), patch)))
}

/// A claim that the server never got would count as a second world. Its volume is kept.
pub(super) fn withdraw_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let key = Key::new(cx.namespace(), volume.claim_after());
    if cx.status.true_copy == Side::Target
        || volume.target_claim.is_none()
        || super::may_use(cx.cluster, &key)
    {
        return Continue(());
    }
    if let Some(target) = cx.target(volume).filter(|target| target.points_at(&key.namespace, &key.name)) {
        act(Action::Park(switch::parking(cx, volume, target, false)))?;
    }
    let is_its = |claim: &&Claim| {
        claim.volume.is_some() && claim.volume == volume.target_volume && !claim.meta.is_deleting()
    };
    match cx.cluster.claims.0.get(&key).filter(is_its) {
        Some(claim) => act(Action::DeleteClaim(claim.meta.version())),
        None => Continue(()),
    }
}

/// The part of a server's spec that a move changes.
pub fn placement(node: &str, claim: &str) -> Value {
    json!({ "nodeName": node, "storage": { "claimName": claim } })
}

/// It has no owner, since Felis keeps a world when its server is deleted.
pub fn new_claim(server: &str, name: &str, old: &Claim, source: &Volume) -> Value {
    let storage = crate::units::exact_quantity(old.requested_bytes);
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "namespace": old.meta.namespace, "name": name, "labels": { SERVER_LABEL: server } },
        "spec": { "accessModes": source.access_modes, "storageClassName": source.class, "resources": { "requests": { "storage": storage } } },
    })
}
