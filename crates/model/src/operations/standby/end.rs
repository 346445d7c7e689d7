//! Letting go of a standby's volumes. They become kept copies, so the one decision behind every deletion applies.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{Flow, Keeping, act, begin, movers, volumes, wait};
use crate::{
    Key, Reason,
    cluster::ClaimPhase,
    effects::{StandbyCommand, Write},
    kept::Parking,
    migration::{Task, VolumeMove},
    names, standby,
};

/// Continues if the standby is to go on with the volumes that it has.
pub(super) fn if_due(cx: &Keeping) -> Flow {
    let (cluster, parts, namespace) = (cx.cluster, &cx.status.volumes, &cx.standby.meta.namespace);
    if let Some(is_unwanted) = cx.status.discards_volumes {
        return run(cx, is_unwanted);
    }
    if cx.standby.meta.is_deleting() {
        return resolve(cx, cx.standby.meta.annotation(names::KEEP_COPY).is_none());
    }
    // The record may be newer than this engine's view of volumes.
    let is_lost = |part: &VolumeMove| {
        let is_new = |name: &String| {
            cluster.volumes.named(name).is_none()
                && cluster.claims.get(names::NAMESPACE, &part.staging_claim).is_some()
        };
        part.target_volume
            .as_ref()
            .is_some_and(|name| standby::volume(cluster, part).is_none() && !is_new(name))
    };
    let is_journal_going = cluster
        .claims
        .get(names::NAMESPACE, &cx.standby.journal_claim())
        .is_some_and(|it| it.meta.is_deleting());
    if cx.status.promoted_by.is_some()
        || is_journal_going
        || parts.iter().any(is_lost)
        || cluster.is_removed(&cx.status.node)
    {
        return resolve(cx, false);
    }
    // A claim is gone for a moment in every switch.
    let is_about_it = |volume: &VolumeMove| parts.iter().any(|part| part.claim == volume.claim);
    if cluster
        .migrations
        .within(namespace)
        .any(|it| it.is_disrupting() && it.status.volumes.iter().any(is_about_it))
    {
        wait()?;
    }
    // Other data, such as a restore's, must not be mirrored over what may be the newest copy.
    let source = |part: &VolumeMove| {
        let claim =
            cluster.claims.get(namespace, &part.claim).filter(|claim| claim.phase != ClaimPhase::Pending);
        claim.filter(|claim| volumes::has_moved(cx, part, claim)).map(|claim| cluster.volume_of(claim))
    };
    let Some(sources) = parts.iter().map(source).collect::<Option<Vec<_>>>() else {
        return resolve(cx, false);
    };
    // While the source is away, this may be the only copy to fail over to.
    match sources[0].and_then(|volume| cluster.home_of(volume)).filter(|home| cluster.is_online(home)) {
        // The movers have not seen what has come to their node, so the standby may have what that lacks.
        Some(home) if home == cx.status.node => resolve(cx, false),
        Some(home) if begin::wanted_node(cx, home).is_some_and(|node| node != cx.status.node) => {
            resolve(cx, true)
        }
        _ => Continue(()),
    }
}

/// Records the end, so that all volumes fare alike. They are discarded only if the receiver knows of no loss at the source.
fn resolve(cx: &Keeping, may_discard: bool) -> Flow {
    let (cluster, standby) = (cx.cluster, cx.standby);
    let report = standby::report(cluster, standby);
    let is_up = standby::pod(cluster, standby, Task::Receive).is_some_and(|pod| standby::is_up(cluster, pod));
    if may_discard && is_up && report.is_none() && cx.has_just_come() {
        wait()?;
    }
    let has_no_loss = |report: &standby::Report| {
        report.trouble.as_ref().is_none_or(|it| it.reason != Reason::NoLocalVolume)
    };
    // A folder that was never filled is of no use.
    let is_unfilled = standby::last_round(cluster, standby).is_none()
        && standby.meta.annotation(names::KEEP_COPY).is_none();
    let discards = is_unfilled || may_discard && report.is_some_and(has_no_loss);
    cx.record(|status| status.discards_volumes = Some(discards))
}

/// `is_unwanted` has the copies deleted as soon as a better one is seen.
fn run(cx: &Keeping, is_unwanted: bool) -> Flow {
    let round = standby::last_round(cx.cluster, cx.standby);
    for (index, part) in cx.status.volumes.iter().enumerate() {
        let is_own = |volume: &&crate::cluster::Volume| {
            let is_recorded = Some(&volume.meta.uid) == part.target_volume_uid.as_ref();
            volume.points_at(names::NAMESPACE, &part.staging_claim)
                && (is_recorded || volume.lock() == Some(&cx.standby.meta.uid))
        };
        let Some(volume) = cx.cluster.volumes.all().find(is_own) else { continue };
        let whole_at = seal(cx)?;
        act(Write::Park(Parking {
            volume: volume.meta.version(),
            claim: Key::new(&cx.standby.meta.namespace, &part.claim),
            migration: format!("standby-{}", cx.standby.stem()),
            bytes: round.and_then(|round| round.bytes.get(index).copied()),
            incomplete: whole_at.is_none(),
            moment: whole_at.or(round.map(|round| round.moment)).unwrap_or(volume.began_at()),
            is_unwanted,
        }))?;
    }
    if let Some(volume) = cx.cluster.volumes.all().find(|volume| volume.lock() == Some(&cx.standby.meta.uid))
    {
        act(Write::Unlock { volume: volume.meta.version(), reclaim_policy: None })?;
    }
    cx.record(|status| {
        (status.volumes, status.last_round) = (Vec::new(), None);
        (status.whole_at, status.discards_volumes) = (None, None);
    })
}

/// Has the receiver finish its committed round, and continues with that round's moment. There is none if the folders may be torn.
fn seal(cx: &Keeping) -> Flow<Option<Timestamp>> {
    let (cluster, node) = (cx.cluster, &cx.status.node);
    let receiver = standby::pod(cluster, cx.standby, Task::Receive);
    if let Some((_, moment)) =
        cx.observed.sealed.as_ref().filter(|(pod, _)| receiver.is_some_and(|it| it.meta.name == *pod))
    {
        return Continue(*moment);
    }
    let is_up = receiver.is_some_and(|pod| standby::is_up(cluster, pod));
    let has_failed = cx.observed.obstacle.as_ref().is_some_and(|obstacle| obstacle.is_lasting);
    // An admin who deletes a standby does not wait for its node.
    let is_hopeless = cluster.is_removed(node)
        || standby::last_round(cluster, cx.standby).is_none() && !is_up
        || cx.status.volumes.iter().any(|part| standby::volume(cluster, part).is_none()) && !is_up
        || cx.standby.meta.is_deleting() && (!is_up || has_failed);
    if is_hopeless {
        return Continue(None);
    }
    match receiver.filter(|_| is_up) {
        Some(pod) => act(StandbyCommand::Seal(pod.meta.name.clone())),
        None => {
            movers::keep_receiver(cx)?;
            wait()
        }
    }
}

/// Deletes the pods and the claims of earlier volumes. Kubernetes keeps the journal until its receiver has gone.
pub(super) fn remove_helpers(cx: &Keeping) -> Flow {
    movers::remove(cx, |_| true)?;
    volumes::remove_claims(cx, |_| true)
}
