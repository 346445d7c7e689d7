//! The words for each row. The order of the cells is that of the labels in `pages::declared`.

use drover_model::Key;
use drover_model::declared::microservice::{State, Stuck};
use drover_model::declared::nfs::NfsPhase;
use drover_model::declared::placement::Network;
use drover_model::declared::shared::SharedWorkload;
use drover_model::view::declared::{MicroserviceView, NfsVolumeView, PlacedPod, PodState};

use crate::backend::listing::{Listed, Rank};
use crate::data::Line;
use crate::ui::Tone;

pub(super) fn microservice(service: &MicroserviceView) -> Line {
    let MicroserviceView { namespace, placement, status, .. } = service;
    let tone = match status.condition {
        State::Available => Tone::Good,
        State::Progressing if service.stuck == Some(Stuck::Unschedulable) => Tone::Warn,
        State::Progressing if service.stuck.is_some() => Tone::Bad,
        State::Progressing => Tone::Busy,
        State::Failure => Tone::Bad,
        State::Unknown => Tone::Plain,
    };
    let state = match service.stuck {
        None => format!("{:?}", status.condition),
        Some(Stuck::NodeOffline) => "Node offline".into(),
        Some(Stuck::Crashing) => "Crashing".into(),
        Some(Stuck::ImagePull) => "No image".into(),
        Some(Stuck::Unschedulable) => "Unschedulable".into(),
        Some(Stuck::PodsRefused) => "Pods refused".into(),
    };
    Line {
        key: Key::new(namespace, &service.name),
        href: format!("/microservices/{namespace}/{}", service.name),
        about: format!(
            "{} in {namespace}",
            service.kind.map_or("Microservice".into(), |kind| format!("{kind:?}"))
        ),
        tone,
        state,
        message: status.message.clone(),
        cells: vec![
            format!("{} of {}", status.ready_replicas, status.replicas),
            service.images.join("\n"),
            placement.exclusive_in_words().join("\n"),
            if placement.network == Some(Network::Host) { "host" } else { "pod" }.into(),
            placement.priority.map(|priority| priority.to_string()).unwrap_or_default(),
            status.revision.clone(),
        ],
    }
}

pub(super) fn nfs_volume(NfsVolumeView { namespace, name, spec, status, .. }: &NfsVolumeView) -> Line {
    let tone = match status.phase {
        NfsPhase::Bound => Tone::Good,
        NfsPhase::Conflict | NfsPhase::Failed => Tone::Bad,
        _ if !status.waiting_for.is_empty() => Tone::Warn,
        NfsPhase::Pending | NfsPhase::Replacing | NfsPhase::Deleting => Tone::Busy,
    };
    let access = spec
        .access_modes
        .iter()
        .map(|mode| format!("{mode:?}"))
        .chain(spec.read_only.then(|| "read only".into()));
    Line {
        key: Key::new(namespace, name),
        href: format!("/nfsvolumes/{namespace}/{name}"),
        about: format!("Shared claim in {namespace}"),
        tone,
        state: format!("{:?}", status.phase),
        message: status.message.clone(),
        cells: vec![
            format!("{}:{}", spec.server, spec.path),
            spec.capacity.to_string(),
            Vec::from_iter(access).join("\n"),
            spec.mount_options.join("\n"),
            status.volume.clone(),
        ],
    }
}

pub(super) fn pod(pod: &PlacedPod) -> Line {
    let tone = match pod.state {
        PodState::Ready => Tone::Good,
        PodState::Starting | PodState::Stopping => Tone::Busy,
        PodState::Pending | PodState::Evicted => Tone::Warn,
        PodState::Crashing | PodState::Stranded => Tone::Bad,
        PodState::Finished => Tone::Plain,
    };
    Line {
        key: Key::new("", &pod.name),
        href: String::new(),
        about: String::new(),
        tone,
        state: format!("{:?}", pod.state),
        message: pod.trouble.clone().unwrap_or_default(),
        cells: [&pod.node, &pod.host_address, &pod.pod_address]
            .map(|cell| cell.clone().unwrap_or_default())
            .into(),
    }
}

pub(in crate::backend) fn shared(workload: &SharedWorkload) -> Line {
    let SharedWorkload { namespace, kind, name, pods, ready_pods, .. } = workload;
    let (tone, state) = if ready_pods == pods { (Tone::Good, "Running") } else { (Tone::Warn, "Starting") };
    Line {
        key: Key::new(namespace, name),
        href: String::new(),
        about: format!("{kind} in {namespace}"),
        tone,
        state: state.into(),
        message: format!("{ready_pods} of {pods} ready"),
        cells: [&workload.nodes, &workload.claims]
            .map(|names| Vec::from_iter(names.iter().cloned()).join("\n"))
            .into(),
    }
}

impl Listed for Line {
    fn texts(&self) -> Vec<&str> {
        [&self.key.name, &self.about, &self.state]
            .into_iter()
            .chain(&self.cells)
            .map(String::as_str)
            .collect()
    }

    fn rank(&self, column: &str) -> Rank<'_> {
        match column {
            "name" => Rank::Text(&self.key.name),
            "state" => Rank::Text(&self.state),
            _ => Rank::Number(None),
        }
    }

    fn passes(&self, filter: &str) -> bool {
        match filter {
            "running" => self.tone == Tone::Good,
            "trouble" => matches!(self.tone, Tone::Warn | Tone::Bad),
            other => other.is_empty(),
        }
    }
}
