use drover_model::cluster::{Claim, ClaimPhase, ClaimRef, Class, Export, Volume, VolumePhase};
use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim},
    storage::v1::StorageClass,
};

use super::{LAST_APPLIED, each, indexed, is_spec_field_set_by, meta, node_terms, owner, resources, text};

indexed!(PersistentVolumeClaim => claims: Claim = claim);
indexed!(PersistentVolume => volumes: Volume = volume);
indexed!(StorageClass => classes: Class = class);

fn claim(claim: &PersistentVolumeClaim) -> Claim {
    let spec = claim.spec.clone().unwrap_or_default();
    let requests = resources(spec.resources.as_ref().and_then(|resources| resources.requests.as_ref()));
    let applied = claim.metadata.annotations.as_ref().and_then(|annotations| annotations.get(LAST_APPLIED));
    Claim {
        meta: meta(&claim.metadata),
        phase: match claim.status.as_ref().and_then(|status| status.phase.as_deref()) {
            Some("Bound") => ClaimPhase::Bound,
            Some("Lost") => ClaimPhase::Lost,
            _ => ClaimPhase::Pending,
        },
        volume: spec.volume_name.filter(|name| !name.is_empty()),
        requested_bytes: requests.get("storage").map_or(0, |bytes| bytes.ceil() as u64),
        owned_by_pod: each(&claim.metadata.owner_references).any(|owner| owner.kind == "Pod"),
        owner: owner(&claim.metadata),
        volume_pinned_by_manifest: applied.is_some_and(|manifest| manifest.contains("\"volumeName\""))
            || is_spec_field_set_by(&claim.metadata, "volumeName", |operation| operation == "Apply"),
    }
}

fn volume(volume: &PersistentVolume) -> Volume {
    let spec = volume.spec.clone().unwrap_or_default();
    Volume {
        meta: meta(&volume.metadata),
        phase: match volume.status.as_ref().and_then(|status| status.phase.as_deref()) {
            Some("Available") => VolumePhase::Available,
            Some("Bound") => VolumePhase::Bound,
            Some("Released" | "Failed") => VolumePhase::Released,
            _ => VolumePhase::Pending,
        },
        claim: spec.claim_ref.map(|claim| ClaimRef {
            namespace: text(&claim.namespace),
            name: text(&claim.name),
            uid: claim.uid.filter(|uid| !uid.is_empty()),
        }),
        path: spec.local.map(|local| local.path).or(spec.host_path.map(|host| host.path)),
        affinity: node_terms(spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref())),
        is_block: spec.volume_mode.as_deref() == Some("Block"),
        class: text(&spec.storage_class_name),
        reclaim_policy: spec.persistent_volume_reclaim_policy.unwrap_or_else(|| "Retain".into()),
        capacity_bytes: resources(spec.capacity.as_ref())
            .get("storage")
            .map_or(0, |bytes| bytes.ceil() as u64),
        access_modes: spec.access_modes.unwrap_or_default(),
        nfs: spec.nfs.map(|nfs| {
            let (read_only, mount_options) =
                (nfs.read_only == Some(true), spec.mount_options.unwrap_or_default());
            Box::new(Export { server: nfs.server, path: nfs.path, read_only, mount_options })
        }),
    }
}

fn class(class: &StorageClass) -> Class {
    let meta = meta(&class.metadata);
    let is_default = meta.annotation("storageclass.kubernetes.io/is-default-class") == Some("true");
    Class { meta, provisioner: class.provisioner.clone(), is_default }
}
