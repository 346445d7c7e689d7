//! Finds, among a pod's volumes and fields, all that may be different on another node.

use drover_model::cluster::{HostMount, Tie};
use k8s_openapi::api::core::v1 as core;
use serde_json::json;

use super::{each, pod::containers, text};

/// The kubelet allows these on every node.
const SAFE_SYSCTLS: [&str; 10] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_syncookies",
];

pub(super) fn host_mounts(spec: &core::PodSpec) -> Vec<HostMount> {
    let mount = |volume: &core::Volume| {
        let host = volume.host_path.as_ref()?;
        let mounts = containers(spec).flat_map(|container| each(&container.volume_mounts));
        // The kubelet ignores a volume that no container mounts.
        let writable = mounts
            .filter(|mount| mount.name == volume.name)
            .map(|mount| mount.read_only != Some(true))
            .max()?;
        Some(HostMount { path: host.path.clone(), kind: text(&host.type_), writable })
    };
    each(&spec.volumes).filter_map(mount).collect()
}

pub(super) fn ties(spec: &core::PodSpec) -> Vec<Tie> {
    let is_set = |flag: Option<bool>| flag == Some(true);
    let own = || containers(spec).flat_map(|container| &container.security_context);
    let whole = || spec.security_context.iter();
    let seccomp = whole().flat_map(|it| &it.seccomp_profile).chain(own().flat_map(|it| &it.seccomp_profile));
    let armor =
        whole().flat_map(|it| &it.app_armor_profile).chain(own().flat_map(|it| &it.app_armor_profile));
    let profiles =
        seccomp.flat_map(|it| &it.localhost_profile).chain(armor.flat_map(|it| &it.localhost_profile));
    let sysctls = whole().flat_map(|it| each(&it.sysctls)).map(|sysctl| &sysctl.name);
    let has_access = is_set(spec.host_pid) || is_set(spec.host_ipc) || own().any(|it| is_set(it.privileged));

    let mut ties: Vec<_> = each(&spec.volumes).filter_map(volume_tie).collect();
    ties.extend(spec.runtime_class_name.clone().map(Tie::RuntimeClass));
    ties.extend(each(&spec.resource_claims).map(|claim| Tie::ResourceClaim(claim.name.clone())));
    ties.extend(is_set(spec.host_network).then_some(Tie::HostNetwork));
    ties.extend(has_access.then_some(Tie::HostAccess));
    ties.extend(profiles.cloned().map(Tie::Profile));
    ties.extend(sysctls.filter(|name| !SAFE_SYSCTLS.contains(&name.as_str())).cloned().map(Tie::Sysctl));
    ties.extend(spec.scheduler_name.clone().filter(|name| name != "default-scheduler").map(Tie::Scheduler));
    ties.extend(each(&spec.scheduling_gates).map(|gate| Tie::SchedulingGate(gate.name.clone())));
    ties.extend(spec.os.as_ref().map(|os| Tie::Os(os.name.clone())));
    ties
}

/// Any volume source that is not known to be harmless is reported.
fn volume_tie(volume: &core::Volume) -> Option<Tie> {
    use core::Volume;
    match volume {
        Volume { persistent_volume_claim: Some(_), .. }
        | Volume { ephemeral: Some(_), .. }
        | Volume { host_path: Some(_), .. }
        | Volume { config_map: Some(_), .. }
        | Volume { secret: Some(_), .. }
        | Volume { projected: Some(_), .. }
        | Volume { downward_api: Some(_), .. }
        | Volume { image: Some(_), .. } => None,
        Volume { empty_dir: Some(_), .. } | Volume { git_repo: Some(_), .. } => {
            Some(Tie::Scratch(volume.name.clone()))
        }
        Volume { csi: Some(csi), .. } => Some(Tie::Driver(csi.driver.clone())),
        _ => {
            let source = json!(volume).as_object()?.keys().find(|key| *key != "name").cloned();
            Some(Tie::Attached { name: volume.name.clone(), source: source.unwrap_or("unknown".into()) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_source_of_a_volume_is_harmless_or_named() {
        let volumes = json!([
            { "name": "a", "configMap": {} },
            { "name": "b", "emptyDir": {} },
            { "name": "c", "iscsi": { "iqn": "q", "lun": 1, "targetPortal": "p" } },
            { "name": "d", "csi": { "driver": "vault" } },
            { "name": "e", "hostPath": { "path": "/e" } },
            { "name": "unused", "hostPath": { "path": "/unused" } },
            { "name": "f", "fromALaterKubernetes": {} },
        ]);
        let main =
            json!({ "name": "main", "volumeMounts": [{ "name": "e", "mountPath": "/e", "readOnly": true }] });
        let spec = serde_json::from_value(json!({ "containers": [main], "volumes": volumes })).unwrap();
        let attached = |name: &str, source: &str| Tie::Attached { name: name.into(), source: source.into() };
        assert_eq!(
            ties(&spec),
            [
                Tie::Scratch("b".into()),
                attached("c", "iscsi"),
                Tie::Driver("vault".into()),
                attached("f", "unknown")
            ]
        );
        assert_eq!(host_mounts(&spec), [HostMount { path: "/e".into(), ..HostMount::default() }]);
    }
}
