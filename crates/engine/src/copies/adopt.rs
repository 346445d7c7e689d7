//! Making a copy the true one, and giving a claim that has no volume a chosen one.

use std::time::Duration;

use drover_model::{
    Key, Kind, MoveRequest, Problem, Reason, Subject, Timestamp,
    cluster::{Claim, ClaimPhase, Volume},
    copies, group,
    kept::{self, KeptCopy},
    names, units,
};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde_json::json;

use super::sight;
use crate::{Engine, Result, access, api::only_if_unchanged, index::Indexed, migrations::claims};

const BINDING: Duration = Duration::from_secs(40);
/// How often to try reserving a volume. The PV controller writes to it too, which causes conflicts.
const TRIES: usize = 5;

/// How a kept copy becomes the true one.
#[derive(Clone, Debug, PartialEq)]
pub enum Adoption {
    /// The copy's claim is gone or has no volume, so it is bound to the copy's own volume.
    InPlace,
    /// A restore fills a new volume from the copy, and keeps the claim's present one. The problem is a
    /// warning to show first.
    Restore(Box<MoveRequest>, Option<Problem>),
}

/// Works out how to make `copy` the true one, and changes nothing. A new volume goes on the copy's own
/// node unless `target` names another.
pub fn adoption(engine: &Engine, copy: &KeptCopy, target: Option<&str>) -> Result<Adoption> {
    engine.read(|cluster| {
        let claim = cluster.claims.0.get(&copy.claim).filter(|claim| claim.phase != ClaimPhase::Pending);
        let Some(claim) = claim else {
            return match target.filter(|target| *target != copy.node) {
                None => Ok(Adoption::InPlace),
                Some(_) => {
                    let message = format!(
                        "The claim {} has no volume, and gets this one on {}.",
                        copy.claim, copy.node
                    );
                    Err(Problem::new(
                        Reason::Invalid,
                        message,
                        "Name no node, and move the workload afterwards.",
                    ))
                }
            };
        };
        let in_use = cluster.claim_in_use(claim);
        let subject = Subject::new(Kind::PersistentVolumeClaim, &in_use.meta.name);
        let group = group::resolve(cluster, &copy.claim.namespace, &subject)?;
        let usable = copies::named(cluster, &group, &copy.volume, Timestamp::now())?;
        let request =
            MoveRequest::new(group.namespace, group.subject(), Some(target.unwrap_or(&copy.node).into()));
        Ok(Adoption::Restore(Box::new(usable.request(request)), usable.warning()))
    })
}

/// Carries out [`Adoption::InPlace`], and returns what to tell the user.
pub async fn adopt(engine: &Engine, copy: &KeptCopy, by: &str) -> Result<String> {
    let KeptCopy { volume, claim, node, .. } = copy;
    let found = volume_named(engine, volume)?;
    if found.lock().is_some() {
        let message = format!("A move still holds the volume {volume}.");
        let remedy =
            format!("Find it with `drover migrations list -n {}`, and cancel it first.", claim.namespace);
        return Err(Problem::new(Reason::Locked, message, remedy));
    }
    check_presence_of(engine, copy).await?;
    protect_newer(engine, copy).await?;
    let shown =
        json!({ names::KEPT_AT: copy.kept_at, names::KEPT_INCOMPLETE: copy.incomplete.then_some("true") });
    let patch = json!({ "metadata": { "annotations": shown } });
    engine.patch_any_version::<PersistentVolume>(&found.meta.version(), patch).await?;
    let is_bound = give_volume(engine, claim, volume).await?;
    access::record_activity(
        engine,
        by,
        &claim.namespace,
        format!("Made the copy {volume} on {node} the true copy of {claim}."),
    )
    .await;
    Ok(match is_bound {
        true => format!("The claim {} is bound to the volume {volume} on {node}.", claim.name),
        false => format!(
            "The volume {volume} on {node} is reserved for the claim {claim}. Apply the workload. \
             Its claim must ask for at most {} of the class {:?}, and name no other volume.",
            units::bytes(found.capacity_bytes),
            found.class
        ),
    })
}

async fn check_presence_of(engine: &Engine, copy: &KeptCopy) -> Result<()> {
    let seen = sight::look_at_folder(engine, &copy.volume, &copy.node, &copy.path).await?;
    let is_empty = seen.files_and_bytes.is_some_and(|(files, _)| files == 0) && copy.bytes != Some(0);
    seen.fault.or(is_empty.then(|| "is empty".into())).map_or(Ok(()), |fault| {
        let message = format!("The copy {} on {} {fault}.", copy.volume, copy.node);
        Err(Problem::new(
            Reason::NoLocalVolume,
            message,
            "Check its node and its disk, or choose another copy.",
        ))
    })
}

/// Protects the copies that are newer than the adopted one: it cancels their retention, and gives them a
/// lineage of their own.
async fn protect_newer(engine: &Engine, adopted: &KeptCopy) -> Result<()> {
    let is_newer = |other: &&KeptCopy| other.claim == adopted.claim && other.kept_at > adopted.kept_at;
    for newer in engine.read(kept::list).iter().filter(is_newer) {
        let volume = volume_named(engine, &newer.volume)?;
        let mut annotations = json!({ names::LINEAGE: format!("after/{}", adopted.volume) });
        if kept::has_retention(&volume) {
            annotations[names::DISCARD_AT].take();
        }
        engine
            .patch::<PersistentVolume>(
                &volume.meta.version(),
                json!({ "metadata": { "annotations": annotations } }),
            )
            .await?;
    }
    Ok(())
}

/// Reserves a volume for a claim that has none. Returns whether the claim exists, and so is now bound.
pub(crate) async fn give_volume(engine: &Engine, key: &Key, name: &String) -> Result<bool> {
    let mut tries = 1..TRIES;
    let claim = loop {
        match reserve(engine, key, name).await {
            Err(problem) if problem.reason == Reason::Conflict && tries.next().is_some() => {}
            outcome => break outcome?,
        }
    };
    let Some(claim) = claim else { return Ok(false) };
    let facts = claim.fact();
    let version = facts.meta.version();
    // A claim's volume cannot be changed once it is named.
    if facts.volume.as_ref().is_some_and(|named| named != name) {
        engine.delete::<PersistentVolumeClaim>(&version, only_if_unchanged(&version)).await?;
        await_claim(engine, key, |claim| claim.is_none_or(|it| it.meta.uid != version.uid)).await?;
        let successor = claims::successor(&claim, name, None);
        let created =
            engine.create::<PersistentVolumeClaim>(&claims::for_creation(successor.clone())).await?;
        engine
            .patch_any_version::<PersistentVolumeClaim>(
                &created.fact().meta.version(),
                claims::metadata_patch(successor),
            )
            .await?;
    } else {
        let patch = json!({ "metadata": { "annotations": { names::NUDGE: Timestamp::now() } }, "spec": { "volumeName": name } });
        engine.patch_any_version::<PersistentVolumeClaim>(&version, patch).await?;
    }
    let is_bound = |claim: &Claim| claim.phase == ClaimPhase::Bound && claim.volume.as_ref() == Some(name);
    await_claim(engine, key, |claim| claim.is_some_and(is_bound)).await.map(|()| true)
}

/// Points the volume's `claimRef` at the claim. Returns the claim, if it exists.
async fn reserve(engine: &Engine, key: &Key, name: &String) -> Result<Option<PersistentVolumeClaim>> {
    let volume = engine.get::<PersistentVolume>(&Key::new("", name)).await?.fact();
    if volume.meta.annotation(names::CLEARED).is_some() || volume.meta.is_deleting() {
        return Err(Problem::new(
            Reason::WrongPhase,
            format!("The copy {name} is being deleted."),
            "Choose another.",
        ));
    }
    let claim = match engine.get::<PersistentVolumeClaim>(key).await {
        Err(problem) if problem.reason == Reason::NotFound => None,
        found => Some(found?),
    };
    let mut patch = unparked(key);
    if let Some((spec, facts)) = claim.as_ref().and_then(|claim| Some((claim.spec.as_ref()?, claim.fact()))) {
        if volume.claim_uid() == Some(&facts.meta.uid) {
            return Ok(claim);
        }
        if facts.phase != ClaimPhase::Pending {
            return Err(Problem::new(
                Reason::Conflict,
                format!("The claim {key} has just got a volume."),
                "Repeat this.",
            ));
        }
        patch["spec"]["storageClassName"] = json!(spec.storage_class_name);
        patch["spec"]["accessModes"] = json!(spec.access_modes);
        patch["spec"]["capacity"]["storage"] =
            json!(units::exact_quantity(volume.capacity_bytes.max(facts.requested_bytes)));
    }
    engine.patch::<PersistentVolume>(&volume.meta.version(), patch).await.map(|_| claim)
}

async fn await_claim(engine: &Engine, key: &Key, holds: impl Fn(Option<&Claim>) -> bool) -> Result<()> {
    let reached = engine.wait_for(|cluster| holds(cluster.claims.0.get(key)).then_some(()));
    tokio::time::timeout(BINDING, reached).await.map_err(|_| {
        let remedy = format!(
            "See why with `kubectl describe pvc -n {} {}`, and repeat this.",
            key.namespace, key.name
        );
        Problem::new(Reason::Unbound, format!("The claim {key} did not get its volume."), remedy)
    })
}

pub(super) fn volume_named(engine: &Engine, name: &str) -> Result<Volume> {
    let gone =
        || Problem::new(Reason::NotFound, format!("The volume {name} has just been deleted."), "Look again.");
    engine.read(|cluster| cluster.volumes.named(name).cloned()).ok_or_else(gone)
}

fn unparked(claim: &Key) -> serde_json::Value {
    let marks = [
        names::KEPT_CLAIM,
        names::KEPT_BY,
        names::KEPT_BOUND,
        names::DISCARD_AT,
        names::DELETION_BLOCKER,
        names::REQUESTED_BY,
    ];
    let mut annotations = serde_json::Value::from_iter(marks.map(|key| (key, ())));
    annotations[names::HANDLED] = json!("true");
    json!({
        "metadata": { "labels": { names::KEPT_LABEL: null }, "annotations": annotations },
        "spec": { "claimRef": { "namespace": claim.namespace, "name": claim.name, "uid": null, "resourceVersion": null } },
    })
}
