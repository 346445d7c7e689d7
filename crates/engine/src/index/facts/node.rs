use std::collections::BTreeMap;

use drover_model::{
    cluster::{Node, Taint},
    mounts,
};
use k8s_openapi::api::core::v1 as core;

use super::{each, indexed, meta, resources, text};

indexed!(core::Node => nodes: Node = node);

fn node(node: &core::Node) -> Node {
    let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
    let holding =
        || status.into_iter().flat_map(|status| each(&status.conditions)).filter(|c| c.status == "True");
    let addresses = status.into_iter().flat_map(|status| each(&status.addresses));
    let info = status.and_then(|status| status.node_info.as_ref());
    let taint = |taint: &core::Taint| Taint {
        key: taint.key.clone(),
        value: text(&taint.value),
        effect: taint.effect.clone(),
    };
    let lapse = status
        .into_iter()
        .flat_map(|status| each(&status.conditions))
        .find(|c| c.type_ == "Ready" && c.status != "True");
    let meta = meta(&node.metadata);
    let drivers = meta.annotation("csi.volume.kubernetes.io/nodeid");
    let drivers: BTreeMap<String, String> =
        drivers.and_then(|ids| serde_json::from_str(ids).ok()).unwrap_or_default();
    let handlers = status.into_iter().flat_map(|status| each(&status.runtime_handlers));
    let images =
        status.into_iter().flat_map(|status| each(&status.images)).flat_map(|image| each(&image.names));
    Node {
        meta,
        busybox_images: images.filter(|name| mounts::is_known_busybox(name)).cloned().collect(),
        csi_drivers: drivers.into_keys().collect(),
        runtime_handlers: handlers.filter_map(|handler| handler.name.clone()).collect(),
        offline_since: lapse.and_then(|condition| Some(condition.last_transition_time.as_ref()?.0)),
        ready: holding().any(|condition| condition.type_ == "Ready"),
        cordoned: spec.and_then(|spec| spec.unschedulable).unwrap_or(false),
        taints: spec.into_iter().flat_map(|spec| each(&spec.taints)).map(taint).collect(),
        pressures: holding()
            .map(|condition| condition.type_.clone())
            .filter(|name| name.ends_with("Pressure"))
            .collect(),
        addresses: addresses
            .filter(|address| address.type_.ends_with("IP"))
            .map(|a| a.address.clone())
            .collect(),
        architecture: info.map(|info| info.architecture.clone()).unwrap_or_default(),
        kubelet_version: info.map(|info| info.kubelet_version.clone()).unwrap_or_default(),
        allocatable: resources(status.and_then(|status| status.allocatable.as_ref())),
    }
}
