//! Carries out writes. Each has the condition and the result of its namesake in the real engine's `executors/writes.rs`.

use drover_model::{
    Key, Reason,
    cluster::{Claim, HostMount, Meta, Pod, PodShape, Taint},
    effects::{self, Outcome, Write},
    names,
    operations::tidy::WIPE_TASK,
    recovery, stale,
};
use serde_json::Value;

use super::{
    Act,
    client::{
        Client,
        Condition::{SameUid, SameVersion},
        Result, problem, unless,
    },
    volumes,
};
use crate::{
    clock,
    world::{
        api::{self, CLAIMS, MIGRATIONS, NODES, PODS, SERVERS, STANDBYS, STATEFUL_SETS},
        controllers::new_pod,
        felis,
        provisioner::{SELECTED_NODE, new_claim},
    },
};

pub fn execute(client: &mut Client, write: &Write) -> Result {
    let now = client.world.now();
    match write {
        Write::SetRecordFinalizer { record, is_archive, is_wanted } => {
            let resource = api::records(*is_archive);
            client
                .patch(resource, &record.version(), SameVersion, |it| set_finalizer(&mut it.meta, *is_wanted))
        }
        Write::SetStandbyFinalizer { standby, is_wanted } => {
            client.patch(STANDBYS, &standby.version(), SameVersion, |it| {
                set_finalizer(&mut it.meta, *is_wanted)
            })
        }
        Write::DeleteMigration(record) => client.delete(MIGRATIONS, record, SameVersion),
        Write::GuardStaleFolders => {
            let folders = stale::all(client.view);
            client.world.api.guarded.clone_from(&folders);
            client.world.wake(crate::world::Actor::Binder, now + 1);
            effects::remember(client.view, &Outcome::Guarded(folders));
            Ok(())
        }

        Write::CreateStagingClaim { name, owner, node, class, bytes, volume_name, is_block, .. } => {
            let mut claim = new_claim(&Key::new(names::NAMESPACE, name), *bytes, volume_name.clone());
            claim.class.clone_from(class);
            claim
                .meta
                .annotations
                .extend(is_block.then(|| (crate::world::driver::DEVICE.into(), "true".into())));
            claim.meta.labels.insert(names::MIGRATION_LABEL.into(), owner.clone());
            claim.meta.annotations.insert(SELECTED_NODE.into(), node.clone());
            client.create_if_absent(CLAIMS, claim);
            Ok(())
        }
        Write::CreateClaim { claim, manifest } => {
            client.create_if_absent(CLAIMS, claim_from(claim, manifest)?);
            Ok(())
        }
        Write::CopyClaimMetadata { claim, manifest } => {
            let recorded = claim_from(&claim.key, manifest)?;
            client.patch(CLAIMS, claim, SameUid, |claim| {
                claim.meta.annotations.remove(names::NUDGE);
                claim.volume_pinned_by_manifest |= recorded.volume_pinned_by_manifest;
            })
        }
        Write::NudgeClaim(claim) => client.patch(CLAIMS, claim, SameUid, |claim| {
            claim.meta.annotations.insert(names::NUDGE.into(), now.to_string());
        }),
        Write::DeleteClaim(claim) => client.delete(CLAIMS, claim, SameUid),
        Write::DeleteUnchangedClaim(claim) => client.delete(CLAIMS, claim, SameVersion),
        Write::RemoveClaimFinalizers(claim) => {
            client.patch(CLAIMS, claim, SameVersion, |it| it.meta.finalizers.clear())
        }

        Write::AddPodFinalizer(pod) => {
            client.patch(PODS, &pod.version(), SameVersion, |pod| set_finalizer(&mut pod.meta, true))
        }
        Write::RemovePodFinalizer(pod) => {
            client.patch(PODS, &pod.version(), SameVersion, |pod| set_finalizer(&mut pod.meta, false))
        }
        Write::AnnotatePod(pod, notes) => {
            client.patch(PODS, pod, SameUid, |it| it.meta.annotations.extend(notes.clone()))
        }
        Write::Evict(pod) => {
            if client.find(PODS, pod, SameVersion)?.ready && now < client.world.api.refuses_evictions_until {
                return problem(Reason::DisruptionBudget, "A disruption budget refuses the eviction.");
            }
            client.world.api.delete_pod(&pod.key);
            client.audit("create", "pods/eviction", &pod.key, SameVersion);
            client.did(Act::Stopped { pod: pod.uid.clone() });
            Ok(())
        }
        Write::DeletePod(pod) => client.delete_pod(pod, SameUid, true),
        Write::RemoveStoppedPod(pod) => unless(Reason::Conflict, client.delete_pod(pod, SameUid, false)),
        Write::ReplacePod(pod) => client.delete_pod(pod, SameVersion, true),
        Write::Bind { pod, node } => {
            let found = client.find(PODS, pod, SameUid)?;
            if found.node.is_some() || found.meta.is_deleting() {
                return problem(Reason::Conflict, "The pod already has a node.");
            }
            client
                .world
                .api
                .update(PODS, &pod.key, |pod| (pod.node, pod.unschedulable) = (Some(node.clone()), None));
            client.audit("create", "pods/binding", &pod.key, SameUid);
            Ok(())
        }
        Write::CreateWipePod { pod, node, path } => {
            client.create_if_absent(PODS, helper_pod(pod, WIPE_TASK, node, Some(path)));
            Ok(())
        }

        // This world's controllers have no back-off to cut short.
        Write::NudgeController { .. } => Ok(()),
        Write::DeleteStatefulSet(set) => {
            let found = client.find(STATEFUL_SETS, set, SameVersion).map(drop);
            if found.is_ok() {
                let foreground = vec!["foregroundDeletion".into()];
                client.world.api.update(STATEFUL_SETS, &set.key, |set| set.meta.finalizers = foreground);
                client.delete(STATEFUL_SETS, set, SameUid)?;
            }
            unless(Reason::NotFound, found)
        }
        Write::PatchManaged { workload, patch, if_idle } => {
            let is_job = |pod: &Pod| {
                pod.is_of_job() && !pod.finished && pod.meta.label("app") == Some(&workload.key.name)
            };
            if *if_idle && client.world.api.objects.pods.all().any(is_job) {
                return problem(Reason::Maintenance, "A Job holds the maintenance lock.");
            }
            client.patch(SERVERS, workload, SameVersion, |server| felis::patch(server, patch))?;
            client.did(Act::PatchedServer { patch: patch.clone() });
            Ok(())
        }

        Write::TakeOutOfService { node, .. } => take_out_of_service(client, node),
        Write::EndDrain(node) => client.patch(NODES, node, SameVersion, |node| {
            node.meta.annotations.remove(names::DRAIN);
        }),
        write => volumes::execute(client, write),
    }
}

/// The real engine reads the node afresh, and patches that version.
fn take_out_of_service(client: &mut Client, name: &str) -> Result {
    let now = clock::timestamp(client.world.now());
    let node = client.world.api.objects.node(name)?;
    if !node.is_confirmed_off() {
        return Err(recovery::unconfirmed(name));
    }
    client.patch(NODES, &node.meta.version(), SameVersion, |node| {
        let taints = [(recovery::OUT_OF_SERVICE_TAINT, "NoExecute"), (names::QUARANTINE_TAINT, "NoSchedule")];
        node.taints = taints
            .map(|(key, effect)| Taint { key: key.into(), value: String::new(), effect: effect.into() })
            .into();
        node.meta.annotations.insert(names::OUT_OF_SERVICE.into(), now.to_string());
    })
}

fn set_finalizer(meta: &mut Meta, is_wanted: bool) {
    meta.finalizers.retain(|name| name != names::FINALIZER);
    meta.finalizers.extend(is_wanted.then(|| names::FINALIZER.into()));
}

fn claim_from(key: &Key, manifest: &str) -> Result<Claim> {
    let Ok(manifest) = serde_json::from_str::<Value>(manifest) else {
        return problem(Reason::Invalid, "The record of the claim is damaged.");
    };
    let (metadata, spec) = (&manifest["metadata"], &manifest["spec"]);
    let bytes = spec["resources"]["requests"]["storage"].as_str().and_then(drover_model::units::quantity);
    let mut claim =
        new_claim(key, bytes.unwrap_or_default() as u64, spec["volumeName"].as_str().map(Into::into));
    if let Some(class) = spec["storageClassName"].as_str() {
        claim.class = class.into();
    }
    claim.meta.labels = serde_json::from_value(metadata["labels"].clone()).unwrap_or_default();
    claim.volume_pinned_by_manifest = metadata["annotations"][names::NAMES_VOLUME].is_string();
    Ok(claim)
}

pub fn helper_pod(name: &str, task: &str, node: &str, path: Option<&String>) -> Pod {
    let mount =
        path.map(|path| HostMount { path: path.clone(), kind: String::new(), writable: task != "send" });
    let shape = PodShape { host_mounts: Vec::from_iter(mount), ..PodShape::default() };
    let mut pod = new_pod(&Key::new(names::NAMESPACE, name), None, shape);
    pod.meta.labels.insert(names::TASK_LABEL.into(), task.into());
    Pod { node: Some(node.into()), ..pod }
}
