use drover_model::{
    cluster::{Claim, ClaimPhase, ClaimRef, Class, Driver, Export, NodeTerm, Selector, Volume, VolumePhase},
    names,
};
use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec},
    storage::v1::{CSIDriver, StorageClass},
};

use super::{
    LAST_APPLIED, each, indexed, is_spec_field_set_by, meta, node_terms, owner, requirement, resources, text,
};
use crate::api::FIELD_MANAGER;

indexed!(PersistentVolumeClaim => claims: Claim = claim);
indexed!(PersistentVolume => volumes: Volume = volume);
indexed!(StorageClass => classes: Class = class);
indexed!(CSIDriver => drivers: Driver = driver);

fn driver(driver: &CSIDriver) -> Driver {
    Driver { meta: meta(&driver.metadata), attaches: driver.spec.attach_required != Some(false) }
}

fn claim(claim: &PersistentVolumeClaim) -> Claim {
    let spec = claim.spec.clone().unwrap_or_default();
    let requests = resources(spec.resources.as_ref().and_then(|resources| resources.requests.as_ref()));
    Claim {
        meta: meta(&claim.metadata),
        phase: match claim.status.as_ref().and_then(|status| status.phase.as_deref()) {
            Some("Bound") => ClaimPhase::Bound,
            Some("Lost") => ClaimPhase::Lost,
            _ => ClaimPhase::Pending,
        },
        volume: spec.volume_name.filter(|name| !name.is_empty()),
        requested_bytes: requests.get("storage").map_or(0, |bytes| bytes.ceil() as u64),
        class: spec.storage_class_name.unwrap_or_default(),
        access_modes: spec.access_modes.unwrap_or_default(),
        selector: spec.selector.as_ref().map(super::selector),
        owned_by_pod: each(&claim.metadata.owner_references).any(|owner| owner.kind == "Pod"),
        owner: owner(&claim.metadata),
        volume_pinned_by_manifest: names_its_volume(claim),
    }
}

fn names_its_volume(claim: &PersistentVolumeClaim) -> bool {
    let annotation = |key: &str| claim.metadata.annotations.as_ref()?.get(key);
    // Helm 3 leaves no manifest, but the binder marks a claim whose volume it has chosen itself.
    let was_chosen = annotation("pv.kubernetes.io/bound-by-controller").is_some();
    annotation(names::NAMES_VOLUME).is_some()
        || annotation(LAST_APPLIED).is_some_and(|manifest| {
            manifest.contains("\"volumeName\":\"") && !manifest.contains("\"volumeName\":\"\"")
        })
        || is_spec_field_set_by(&claim.metadata, "volumeName", |author| {
            author.operation.as_deref() == Some("Apply")
                || !was_chosen && author.manager.as_deref() != Some(FIELD_MANAGER)
        })
}

fn volume(volume: &PersistentVolume) -> Volume {
    let (spec, meta) = (volume.spec.clone().unwrap_or_default(), meta(&volume.metadata));
    // A view is no volume of its own, so no rule may take it for a second user of the data.
    if meta.label(names::TASK_LABEL) == Some(names::VIEW_TASK) {
        return Volume { meta, reclaim_policy: "Retain".into(), ..Volume::default() };
    }
    let is_shared = spec.node_affinity.is_none()
        && meta.annotation(names::SHARED).is_some_and(|it| it.eq_ignore_ascii_case("true"));
    Volume {
        meta,
        handle: handle(&spec, is_shared),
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
        is_host_path: spec.host_path.is_some(),
        csi_driver: spec.csi.map(|csi| csi.driver),
        phase_since: volume
            .status
            .as_ref()
            .and_then(|status| Some(status.last_phase_transition_time.as_ref()?.0)),
        path: spec
            .local
            .map(|local| local.path)
            .or(spec.host_path.map(|host| host.path))
            .filter(|_| !is_shared),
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

/// csi-driver-nfs and its like name the export in attributes. Two handles may differ and still mean one export.
fn handle(spec: &PersistentVolumeSpec, is_shared: bool) -> Option<String> {
    let export = |server: &str, path: &str| format!("{}:{path}", server.to_lowercase());
    let of_driver = spec.csi.as_ref().map(|csi| {
        let attribute = |key: &str| csi.volume_attributes.as_ref()?.get(key);
        match (attribute("server"), attribute("share"), attribute("subdir").or(attribute("subDir"))) {
            (Some(server), Some(share), None) => export(server, share),
            (Some(server), Some(share), Some(folder)) => {
                export(server, &format!("{}/{folder}", share.trim_end_matches('/')))
            }
            _ => format!("{}/{}", csi.driver, csi.volume_handle),
        }
    });
    let mounted = spec.host_path.as_ref().filter(|_| is_shared).map(|host| host.path.clone());
    of_driver.or(spec.nfs.as_ref().map(|nfs| export(&nfs.server, &nfs.path))).or(mounted)
}

fn class(class: &StorageClass) -> Class {
    let meta = meta(&class.metadata);
    let is_default = meta.annotation("storageclass.kubernetes.io/is-default-class") == Some("true");
    let topologies = each(&class.allowed_topologies).map(|term| {
        let labels = each(&term.match_label_expressions)
            .map(|it| requirement(&it.key, "In", &Some(it.values.clone())));
        NodeTerm { labels: Selector(labels.collect()), fields: Vec::new() }
    });
    Class {
        meta,
        provisioner: class.provisioner.clone(),
        is_default,
        reclaim_policy: class.reclaim_policy.clone().unwrap_or_else(|| "Delete".into()),
        topologies: topologies.collect(),
        waits_for_pod: class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"),
        node_path: class.parameters.as_ref().and_then(|parameters| parameters.get("nodePath").cloned()),
    }
}
