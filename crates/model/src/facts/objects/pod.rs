use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{HostMount, Labels, Meta, Node, NodeTerm, Resources, Selector, Taint, Tie};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub meta: Meta,
    pub owner: Option<Owner>,
    pub node: Option<String>,
    pub ip: Option<String>,
    pub host_ip: Option<std::net::IpAddr>,
    /// The kubelet, the scheduler, a taint or the eviction API has evicted the pod.
    pub evicted: bool,
    pub shape: PodShape,
    /// Its phase is `Succeeded` or `Failed`, which alone proves nothing about its processes.
    pub finished: bool,
    /// The control plane, not the kubelet, ended it.
    pub ended_by_control_plane: bool,
    /// When its deletion was asked for, to the second.
    pub stopping_since: Option<Timestamp>,
    pub ready: bool,
    /// The list has every container in the spec, including init and ephemeral ones.
    pub containers: Vec<Container>,
    /// The scheduler's reason for leaving it without a node.
    pub unschedulable: Option<String>,
    /// Why the kubelet refused or evicted it.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

/// What a pod, or a template for one, asks of its node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodShape {
    pub labels: Labels,
    pub claims: Vec<String>,
    pub host_mounts: Vec<HostMount>,
    pub ties: Vec<Tie>,
    pub images: Vec<Image>,
    pub pull_secrets: Vec<String>,
    pub requests: Resources,
    pub host_ports: Vec<HostPort>,
    /// A `nodeName` that its creator, not the scheduler, chose.
    pub pinned_to: Option<String>,
    pub node_selector: Selector,
    pub node_affinity: Vec<NodeTerm>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    pub tolerations: Vec<Toleration>,
    pub grace_seconds: u64,
    /// The shortest timeout of its liveness and startup probes.
    pub probe_timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image {
    pub name: String,
    pub pull_policy: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostPort {
    pub port: u16,
    pub protocol: String,
    /// A port without an address is bound on all of them.
    pub address: Option<String>,
}

/// A required affinity or anti-affinity between pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodTerm {
    pub selector: Selector,
    /// This is `None` if a selector chooses the namespaces. All are then taken to match.
    pub namespaces: Option<Vec<String>>,
    pub topology_key: String,
}

/// A topology spread constraint that the scheduler enforces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spread {
    pub selector: Selector,
    pub topology_key: String,
    pub max_skew: usize,
}

/// An empty key or effect, or no value, matches any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toleration {
    pub key: String,
    pub value: Option<String>,
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: String,
    pub state: ContainerState,
    pub restarts: u32,
    /// How its previous run ended.
    pub last_exit_code: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ContainerState {
    #[default]
    Unreported,
    Waiting {
        reason: String,
        message: String,
    },
    Running,
    Terminated {
        exit_code: i32,
        message: String,
    },
}

impl Pod {
    pub fn is_on(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }

    pub fn is_live(&self) -> bool {
        !self.finished && !self.meta.is_deleting()
    }

    pub fn is_of_job(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == "Job")
    }

    /// Whether the pod has ended by itself, or will. A move lets such a pod finish, and never stops it.
    pub(crate) fn runs_its_course(&self) -> bool {
        self.is_of_job() || self.is_reported_stopped() && !self.meta.is_deleting()
    }

    pub fn is_running(&self) -> bool {
        self.containers.iter().any(|container| container.state == ContainerState::Running)
    }

    /// Whether the kubelet has reported that nothing in it runs or will run again.
    pub fn is_reported_stopped(&self) -> bool {
        let stopped = |container: &Container| match container.state {
            ContainerState::Terminated { .. } => true,
            ContainerState::Running => false,
            // The kubelet leaves a container that never started as it is.
            ContainerState::Waiting { .. } | ContainerState::Unreported => {
                !self.ended_by_control_plane && container.restarts == 0 && container.last_exit_code.is_none()
            }
        };
        self.finished && self.containers.iter().all(stopped)
    }

    /// Whether a container ended by SIGKILL.
    pub(crate) fn was_killed(&self) -> bool {
        self.containers.iter().any(|c| matches!(c.state, ContainerState::Terminated { exit_code: 137, .. }))
    }

    /// Why one of its images cannot be had.
    pub fn image_error(&self) -> Option<&str> {
        const REASONS: [&str; 4] =
            ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
        self.containers.iter().find_map(|container| match &container.state {
            ContainerState::Waiting { reason, message } if REASONS.contains(&reason.as_str()) => {
                Some(&**message)
            }
            _ => None,
        })
    }

    /// A container that keeps exiting, and its last exit code.
    pub fn crash(&self) -> Option<(&str, i32)> {
        self.containers.iter().find_map(|container| {
            let code = match &container.state {
                ContainerState::Waiting { reason, .. } if reason == "CrashLoopBackOff" => {
                    container.last_exit_code
                }
                ContainerState::Terminated { exit_code, .. } if container.restarts > 0 && *exit_code != 0 => {
                    Some(*exit_code)
                }
                _ => None,
            };
            Some((container.name.as_str(), code?))
        })
    }

    /// Why the pod is not Ready, if that is known.
    pub(crate) fn trouble(&self) -> Option<String> {
        let crash = self
            .crash()
            .map(|(name, code)| format!("The container {name} keeps exiting, last with code {code}."));
        let stopping = self.meta.is_deleting().then(|| "It is stopping.".to_owned());
        stopping
            .or(crash)
            .or(self.image_error().map(Into::into))
            .or(self.unschedulable.clone())
            .or(self.message.clone())
    }
}

impl PodShape {
    /// Whether its node name, selector and affinity let it onto the node.
    pub fn allows(&self, node: &Node) -> bool {
        self.pinned_to.as_ref().is_none_or(|name| *name == node.meta.name)
            && self.node_selector.matches(&node.meta.labels)
            && NodeTerm::any_allows(&self.node_affinity, node)
    }

    /// The host paths that it may write to.
    pub(crate) fn written_paths(&self) -> impl Iterator<Item = &String> {
        self.host_mounts.iter().filter(|mount| mount.writable).map(|mount| &mount.path)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| {
            (toleration.key.is_empty() || toleration.key == taint.key)
                && (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
        })
    }
}

impl HostPort {
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let same_address = self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.port == other.port && self.protocol == other.protocol && same_address
    }
}

impl PodTerm {
    pub fn matches(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace))
            && self.selector.matches(labels)
    }
}
