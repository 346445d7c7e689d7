//! The new claim, and the one patch that hands it to the server.

use std::ops::ControlFlow::Continue;

use serde_json::{Value, json};

use super::server::{RUNNING, SERVER_LABEL};
use super::{lock, record, shutdown, takeover};
use crate::{
    Key,
    cluster::{Claim, Volume},
    effects::Write,
    migration::{Side, VolumeMove},
    steps::{
        context::{Context, Flow, act, wait},
        fence, parking, switch,
    },
    units,
};

/// Felis may have moved the server on since, so the record counts too, unless the old claim is back in use.
pub(super) fn is_committed(cx: &Context, volume: &VolumeMove) -> bool {
    cx.status.platform.as_ref().and_then(|state| takeover::find(cx, state)).is_some_and(|server| {
        let has_record =
            record::of(server).and_then(Result::ok).is_some_and(|it| it.id == record::id(cx.migration));
        server.claim == volume.claim_after() || has_record && server.claim != volume.claim
    })
}

pub(super) fn commit(cx: &Context, volume: &VolumeMove) -> Flow {
    // The server may have run on the new claim before it was deleted, so the target stays the true copy.
    if cx.status.platform.as_ref().is_some_and(|state| takeover::find(cx, state).is_none()) {
        switch::abandon(cx, Side::Target, "The server was deleted".into())?;
    }
    let (state, server) = takeover::check(cx)?;
    // The fence is lifted only after the commit, so this view of the server is out of date.
    if cx.source_volume(volume).is_some_and(|source| fence::is_lifted(cx, source)) {
        wait()?;
    }
    switch::check_source_is_still_fenced(cx, volume)?;
    switch::reserve_target(cx, volume)?;
    switch::await_reservations(cx)?;
    let key = Key::new(cx.namespace(), volume.claim_after());
    let Some(claim) = cx.cluster.claims.0.get(&key) else {
        return act(Write::CreateClaim {
            claim: key,
            manifest: volume.new_claim.clone().unwrap_or_default(),
        });
    };
    if claim.volume != volume.target_volume {
        cx.supersede(takeover::superseded(
            &format!("Something else made a claim named {}", key.name),
            state.resume,
        ))?;
    }
    if !cx.is_bound_to_target(volume) {
        cx.nudge(Write::NudgeClaim(claim.meta.version()))?;
    }
    shutdown::remove_stateful_set(cx)?;
    let mut patch = lock::releasing(server);
    patch["metadata"]["annotations"][record::RECORD] = json!(record::succeeded(cx.migration, state));
    patch["spec"] = placement(cx.target_node(), volume.claim_after());
    if state.resume {
        patch["spec"]["desiredState"] = json!(RUNNING);
    }
    act(server.patch(patch))
}

/// A claim that the server never got would count as a second world. Its volume is kept.
pub(super) fn withdraw_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let key = Key::new(cx.namespace(), volume.claim_after());
    if cx.status.true_copy == Side::Target || volume.target_claim.is_none() || cx.cluster.may_be_managed(&key)
    {
        return Continue(());
    }
    if let Some(target) =
        cx.target_volume(volume).filter(|target| target.points_at(&key.namespace, &key.name))
    {
        act(Write::Park(parking::describe(cx, volume, target, false)))?;
    }
    let is_its = |claim: &&Claim| {
        claim.volume.is_some() && claim.volume == volume.target_volume && !claim.meta.is_deleting()
    };
    match cx.cluster.claims.0.get(&key).filter(is_its) {
        Some(claim) => act(Write::DeleteClaim(claim.meta.version())),
        None => Continue(()),
    }
}

/// The part of a server's spec that a move changes.
pub fn placement(node: &str, claim: &str) -> Value {
    json!({ "nodeName": node, "storage": { "claimName": claim } })
}

/// The new claim has no owner, since Felis keeps a world when its server is deleted.
pub fn new_claim(server: &str, name: &str, old: &Claim, source: &Volume) -> Value {
    let storage = units::exact_quantity(old.requested_bytes);
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "namespace": old.meta.namespace, "name": name, "labels": { SERVER_LABEL: server } },
        "spec": { "accessModes": source.access_modes, "storageClassName": source.class, "resources": { "requests": { "storage": storage } } },
    })
}
