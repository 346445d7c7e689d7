use drover_model::cluster::{
    Container, ContainerState, HostPort, Image, Labels, Owner, Pod, PodShape, PodTerm, Resources, Selector,
    Spread, Toleration,
};
use k8s_openapi::api::core::v1 as core;

use super::{
    each, equalities, indexed, is_spec_field_set_by, meta_without_annotations, node_terms, resources,
    selector, text, ties,
};

indexed!(core::Pod => pods: Pod = pod);

fn pod(pod: &core::Pod) -> Pod {
    let (no_spec, no_status) = (core::PodSpec::default(), core::PodStatus::default());
    let (spec, status) = (pod.spec.as_ref().unwrap_or(&no_spec), pod.status.as_ref().unwrap_or(&no_status));
    // Others' annotations can be large, and nothing reads them.
    let is_own = pod.metadata.namespace.as_deref() == Some(drover_model::names::NAMESPACE);
    let meta = if is_own { super::meta(&pod.metadata) } else { meta_without_annotations(&pod.metadata) };
    let condition = |name: &str| each(&status.conditions).find(|condition| condition.type_ == name);
    let owner = each(&pod.metadata.owner_references).find(|owner| owner.controller == Some(true));

    let mut shape = shape(&meta.namespace, meta.labels.clone(), spec);
    // The scheduler's binding has no field manager.
    shape.pinned_to = shape.pinned_to.filter(|_| is_spec_field_set_by(&pod.metadata, "nodeName", |_| true));
    let ephemeral = each(&spec.volumes).filter(|volume| volume.ephemeral.is_some());
    shape.claims.extend(ephemeral.map(|volume| format!("{}-{}", meta.name, volume.name)));

    let reports =
        [&status.container_statuses, &status.init_container_statuses, &status.ephemeral_container_statuses];
    let names = containers(spec).map(|c| &c.name).chain(each(&spec.ephemeral_containers).map(|c| &c.name));
    let report_on = |name: &String| reports.into_iter().flat_map(each).find(|report| report.name == *name);
    Pod {
        owner: owner.map(|o| Owner {
            api_version: o.api_version.clone(),
            kind: o.kind.clone(),
            name: o.name.clone(),
        }),
        node: spec.node_name.clone().filter(|name| !name.is_empty()),
        ip: status.pod_ip.clone().filter(|ip| !ip.is_empty()),
        host_ip: status.host_ip.as_ref().and_then(|address| address.parse().ok()),
        evicted: status.reason.as_deref() == Some("Evicted")
            || condition("DisruptionTarget").is_some_and(|condition| condition.status == "True"),
        finished: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")),
        ended_by_control_plane: condition("DisruptionTarget")
            .is_some_and(|c| c.reason.as_deref() == Some("DeletionByPodGC")),
        stopping_since: meta.deletion_timestamp.map(|deadline| {
            drover_model::units::after(
                deadline,
                -pod.metadata.deletion_grace_period_seconds.unwrap_or(0) as f64,
            )
        }),
        ready: condition("Ready").is_some_and(|condition| condition.status == "True"),
        containers: names.map(|name| container(name, report_on(name))).collect(),
        unschedulable: condition("PodScheduled").filter(|c| c.status == "False").map(|c| text(&c.message)),
        message: status.message.clone(),
        shape,
        meta,
    }
}

fn container(name: &str, report: Option<&core::ContainerStatus>) -> Container {
    let Some(report) = report else { return Container { name: name.into(), ..Container::default() } };
    let state = match &report.state {
        Some(core::ContainerState { running: Some(_), .. }) => ContainerState::Running,
        Some(core::ContainerState { terminated: Some(end), .. }) => {
            ContainerState::Terminated { exit_code: end.exit_code, message: text(&end.message) }
        }
        Some(core::ContainerState { waiting: Some(wait), .. }) => {
            ContainerState::Waiting { reason: text(&wait.reason), message: text(&wait.message) }
        }
        _ => ContainerState::Unreported,
    };
    let last_exit_code =
        report.last_state.as_ref().and_then(|last| Some(last.terminated.as_ref()?.exit_code));
    Container { name: name.into(), state, restarts: report.restart_count.unsigned_abs(), last_exit_code }
}

pub(super) fn containers(spec: &core::PodSpec) -> impl Iterator<Item = &core::Container> {
    spec.containers.iter().chain(each(&spec.init_containers))
}

pub(super) fn shape(namespace: &str, labels: Labels, spec: &core::PodSpec) -> PodShape {
    let affinity = spec.affinity.clone().unwrap_or_default();
    let terms = |terms: Option<Vec<core::PodAffinityTerm>>| {
        each(&terms).filter_map(|t| pod_term(namespace, t)).collect()
    };
    let node_affinity =
        affinity.node_affinity.and_then(|a| a.required_during_scheduling_ignored_during_execution);
    let enforced =
        each(&spec.topology_spread_constraints).filter(|spread| spread.when_unsatisfiable == "DoNotSchedule");
    let mut shape = PodShape {
        labels,
        claims: each(&spec.volumes)
            .filter_map(|v| Some(v.persistent_volume_claim.as_ref()?.claim_name.clone()))
            .collect(),
        host_mounts: ties::host_mounts(spec),
        ties: ties::ties(spec),
        images: containers(spec)
            .map(|c| Image { name: text(&c.image), pull_policy: text(&c.image_pull_policy) })
            .collect(),
        pull_secrets: each(&spec.image_pull_secrets).map(|secret| secret.name.clone()).collect(),
        requests: requests(spec),
        host_ports: containers(spec)
            .flat_map(|c| each(&c.ports))
            .filter_map(|port| host_port(spec, port))
            .collect(),
        pinned_to: spec.node_name.clone().filter(|name| !name.is_empty()),
        node_selector: Selector(equalities(&spec.node_selector).collect()),
        node_affinity: node_terms(node_affinity.as_ref()),
        affinity: terms(
            affinity.pod_affinity.and_then(|a| a.required_during_scheduling_ignored_during_execution),
        ),
        anti_affinity: terms(
            affinity.pod_anti_affinity.and_then(|a| a.required_during_scheduling_ignored_during_execution),
        ),
        spread: enforced.filter_map(spread).collect(),
        tolerations: each(&spec.tolerations).map(toleration).collect(),
        grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30).unsigned_abs(),
        probe_timeout_seconds: (spec.containers.iter().chain(each(&spec.init_containers)))
            .flat_map(|container| container.liveness_probe.iter().chain(&container.startup_probe))
            .map(|probe| probe.timeout_seconds.unwrap_or(1).unsigned_abs())
            .min(),
    };
    drover_model::platforms::unpin(&mut shape);
    shape
}

/// Adds up a pod's requests as the scheduler does: sidecars run beside everything after them, and other init
/// containers run alone.
fn requests(spec: &core::PodSpec) -> Resources {
    let requested = |given: &Option<core::ResourceRequirements>| {
        // In a template, a limit has not yet been copied to a missing request.
        let mut amounts = resources(given.as_ref().and_then(|given| given.limits.as_ref()));
        amounts.extend(resources(given.as_ref().and_then(|given| given.requests.as_ref())));
        amounts
    };
    let combine = |total: &mut Resources, more: Resources, how: fn(f64, f64) -> f64| {
        for (name, amount) in more {
            let held = total.entry(name).or_default();
            *held = how(*held, amount);
        }
    };
    let add = |a, b| a + b;
    let (mut total, mut peak) = (Resources::new(), Resources::new());
    for container in each(&spec.init_containers) {
        let mut running = total.clone();
        combine(&mut running, requested(&container.resources), add);
        if container.restart_policy.as_deref() == Some("Always") {
            total = running.clone();
        }
        combine(&mut peak, running, f64::max);
    }
    spec.containers.iter().for_each(|container| combine(&mut total, requested(&container.resources), add));
    combine(&mut total, peak, f64::max);
    total.extend(resources(spec.resources.as_ref().and_then(|whole_pod| whole_pod.requests.as_ref())));
    combine(&mut total, resources(spec.overhead.as_ref()), add);
    total.insert("pods".into(), 1.0);
    total
}

fn host_port(spec: &core::PodSpec, port: &core::ContainerPort) -> Option<HostPort> {
    let number = port
        .host_port
        .filter(|number| *number != 0)
        .or((spec.host_network == Some(true)).then_some(port.container_port))?;
    Some(HostPort {
        port: number.try_into().ok()?,
        protocol: port.protocol.clone().unwrap_or_else(|| "TCP".into()),
        address: port.host_ip.clone().filter(|address| !["", "0.0.0.0", "::"].contains(&address.as_str())),
    })
}

fn pod_term(namespace: &str, term: &core::PodAffinityTerm) -> Option<PodTerm> {
    let listed = term.namespaces.clone().filter(|listed| !listed.is_empty());
    Some(PodTerm {
        selector: selector(term.label_selector.as_ref()?),
        namespaces: term
            .namespace_selector
            .is_none()
            .then(|| listed.unwrap_or_else(|| vec![namespace.into()])),
        topology_key: term.topology_key.clone(),
    })
}

fn spread(spread: &core::TopologySpreadConstraint) -> Option<Spread> {
    Some(Spread {
        selector: selector(spread.label_selector.as_ref()?),
        topology_key: spread.topology_key.clone(),
        max_skew: spread.max_skew.try_into().ok()?,
    })
}

fn toleration(toleration: &core::Toleration) -> Toleration {
    let value = (toleration.operator.as_deref() != Some("Exists")).then(|| text(&toleration.value));
    Toleration { key: text(&toleration.key), value, effect: text(&toleration.effect) }
}
