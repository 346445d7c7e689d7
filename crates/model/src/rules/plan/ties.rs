//! What a workload takes from its node beside its claims. Each such thing blocks, or is named.

use std::collections::{BTreeMap, BTreeSet};

use super::{Findings, PlannedVolume, pins};
use crate::{
    Cluster, OperationKind, Problem, Reason,
    cluster::{Content, HostMount, Node, PodShape, Tie},
    group::Group,
};

pub(super) struct Ties<'a> {
    cluster: &'a Cluster,
    group: &'a Group<'a>,
    shapes: Vec<&'a PodShape>,
    /// The mounts are keyed by path. One is writable, or must exist, if any pod says so.
    mounts: BTreeMap<&'a str, &'a HostMount>,
    ties: BTreeSet<Tie>,
}

/// What one target lacks.
#[derive(Default)]
pub(super) struct Lacks {
    pub blockers: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl<'a> Ties<'a> {
    pub(super) fn of(cluster: &'a Cluster, group: &'a Group<'a>) -> Self {
        let shapes: Vec<_> =
            group.shapes().chain(group.cron_jobs(cluster).map(|cron| &cron.template)).collect();
        let mut mounts: Vec<_> = shapes.iter().flat_map(|shape| &shape.host_mounts).collect();
        mounts.sort_by_key(|mount| (mount.writable, mount.must_exist()));
        let others = shapes.iter().flat_map(|shape| &shape.claims).filter(|claim| !group.has_claim(claim));
        let drivers = others.filter_map(|claim| {
            cluster.volume_of(cluster.claims.get(group.namespace, claim)?)?.csi_driver.clone()
        });
        let ties = shapes
            .iter()
            .flat_map(|shape| shape.ties.iter().cloned())
            .chain(drivers.map(Tie::Driver))
            .collect();
        Self {
            cluster,
            group,
            mounts: mounts.into_iter().map(|it| (it.path.as_str(), it)).collect(),
            ties,
            shapes,
        }
    }

    pub(super) fn host_paths(&self) -> Vec<String> {
        self.mounts.keys().map(|path| (*path).into()).collect()
    }

    /// What holds on every target, and needs no decision.
    pub(super) fn notes(&self) -> Vec<String> {
        let paths = self.mounts.values().map(|mount| {
            let verb = if mount.writable { "writes to" } else { "reads" };
            format!("It {verb} the host path {}, which is not copied.", mount.path)
        });
        let ties = self.ties.iter().filter_map(|tie| match tie {
            Tie::Scratch(name) => Some(format!("Its emptyDir {name} starts empty, as in any new pod.")),
            Tie::Driver(driver) => {
                Some(format!("Its volume of the CSI driver {driver} is mounted anew, and not copied."))
            }
            Tie::RuntimeClass(class) => {
                Some(format!("It needs the runtime of the class {class} on the new node."))
            }
            Tie::HostAccess => {
                Some("It has access to the node's own devices or processes, and gets the new node's.".into())
            }
            _ => None,
        });
        let ports: BTreeSet<_> =
            self.shapes.iter().flat_map(|shape| &shape.host_ports).map(|it| it.port).collect();
        let ports =
            ports.into_iter().map(|port| format!("Its host port {port} goes to the new node's address."));
        let others: BTreeSet<_> = self
            .shapes
            .iter()
            .flat_map(|shape| &shape.claims)
            .filter(|it| !self.group.has_claim(it))
            .collect();
        let others = others
            .into_iter()
            .map(|claim| format!("The claim {claim} is not part of the move, and stays as it is."));
        let jobs = self.group.cron_jobs(self.cluster).map(|cron| {
            format!("The CronJob {} shares a claim. The cutover waits for any job that runs.", cron.meta.name)
        });
        paths.chain(ties).chain(ports).chain(others).chain(jobs).collect()
    }

    /// What Drover cannot check on any target.
    pub(super) fn warnings(&self, operation: OperationKind, source: &str) -> Vec<Problem> {
        let uncopied = self.mounts.values().filter(|mount| mount.may_hold_data()).filter_map(
            |HostMount { path, .. }| {
                let message = if operation.presumes_source_dead() {
                    format!("What the workload keeps in the host folder {path} stays on {source}.")
                } else if !operation.has_target() {
                    format!("The host folder {path} is not in the archive.")
                } else {
                    return None;
                };
                Some(Problem::new(
                    Reason::LeftBehind,
                    message,
                    "Put that folder in a claim to have it covered.",
                ))
            },
        );
        let unchecked = self.ties.iter().filter(|_| operation.has_target()).filter_map(|tie| {
            let need = match tie {
                Tie::Attached { name, source } => format!("must be able to mount its {source} volume {name}"),
                Tie::ResourceClaim(name) => format!("must have the devices of its resource claim {name}"),
                Tie::HostNetwork => {
                    "has another address than the one at which its clients reach it now".into()
                }
                Tie::Profile(name) => format!("must have its security profile {name}"),
                Tie::Sysctl(name) => format!("must allow its sysctl {name}"),
                Tie::Scheduler(name) => format!("must be chosen by its scheduler {name}"),
                Tie::SchedulingGate(name) => {
                    format!("gets its pod only once the scheduling gate {name} is lifted")
                }
                Tie::Scratch(_) | Tie::Driver(_) | Tie::RuntimeClass(_) | Tie::HostAccess | Tie::Os(_) => {
                    return None;
                }
            };
            Some(Problem::new(
                Reason::MissingOnTarget,
                format!("The workload's new node {need}."),
                "Drover cannot check that.",
            ))
        });
        uncopied.chain(unchecked).collect()
    }

    pub(super) fn lacks(&self, source: &str, target: &Node, findings: &Findings) -> Lacks {
        let mut lacks = Lacks::default();
        let name = &target.meta.name;
        if name == source {
            return lacks;
        }
        for mount in self.mounts.values() {
            let content = |node: &str| findings.hosts.get(node)?.get(&mount.path).copied();
            if let Some(there) = content(name) {
                lacks.compare(mount, (source, content(source)), (name, there));
            }
        }
        lacks.blockers.extend(self.needs(self.cluster.nodes.named(source), target).into_iter().map(|need| {
            Problem::new(
                Reason::MissingOnTarget,
                format!("{name} lacks {need}."),
                "Provide it there, or choose another node.",
            )
        }));
        for cron in self.group.cron_jobs(self.cluster) {
            lacks.warnings.extend(self.stranding(&cron.template, target).map(|cause| {
                let message = format!(
                    "The jobs of the CronJob {} could not run on {name}, because of {cause}.",
                    cron.meta.name
                );
                Problem::new(Reason::Affinity, message, "Change the CronJob, or its jobs will stay Pending.")
            }));
        }
        lacks
    }

    fn needs(&self, source: Option<&Node>, target: &Node) -> Vec<String> {
        let only_source_has = |list: fn(&Node) -> &Vec<String>, name| {
            source.is_some_and(|source| list(source).contains(name)) && !list(target).contains(name)
        };
        let ties = self.ties.iter().filter_map(|tie| match tie {
            Tie::Driver(driver) if only_source_has(|node| &node.csi_drivers, driver) => {
                Some(format!("the CSI driver {driver}"))
            }
            Tie::RuntimeClass(class)
                if !target.runtime_handlers.is_empty()
                    && only_source_has(|node| &node.runtime_handlers, class) =>
            {
                Some(format!("the runtime {class}"))
            }
            Tie::Os(os) if target.meta.label("kubernetes.io/os").is_some_and(|own| own != os) => {
                Some(format!("the operating system {os}"))
            }
            _ => None,
        });
        let addresses: BTreeSet<_> =
            self.shapes.iter().flat_map(|shape| &shape.host_ports).flat_map(|port| &port.address).collect();
        let addresses =
            addresses.into_iter().filter(|address| only_source_has(|node| &node.addresses, address));
        ties.chain(addresses.map(|address| format!("the address {address}, to which a host port is bound")))
            .collect()
    }

    fn stranding(&self, job: &PodShape, target: &Node) -> Option<String> {
        let staying = job.claims.iter().filter(|claim| !self.group.has_claim(claim));
        let is_elsewhere = |claim: &&String| {
            let volume = self
                .cluster
                .claims
                .get(self.group.namespace, claim)
                .and_then(|claim| self.cluster.volume_of(claim));
            volume.is_some_and(|volume| !volume.reaches(target))
        };
        (pins::other_objection(job, target))
            .or_else(|| {
                staying.into_iter().find(is_elsewhere).map(|claim| format!("its other claim {claim}"))
            })
            .or_else(|| {
                target
                    .taints
                    .iter()
                    .find(|taint| taint.repels() && !job.tolerates(taint))
                    .map(|taint| format!("the taint {taint}"))
            })
    }
}

impl Lacks {
    /// The source's content is unknown if that node is dead.
    fn compare(
        &mut self,
        mount: &HostMount,
        (source, here): (&str, Option<Content>),
        (target, there): (&str, Content),
    ) {
        let path = &mount.path;
        let copy_it =
            format!("Copy it to {target} or put it in a claim, or accept LeftBehind to go without it.");
        match (here, there) {
            (Some(Content::Data), Content::Absent | Content::Empty) => {
                let state = if there == Content::Absent { "absent" } else { "empty" };
                let message =
                    format!("The host path {path} has content on {source}, and is {state} on {target}.");
                self.blockers.push(Problem::new(Reason::LeftBehind, message, copy_it));
            }
            (Some(Content::Special), Content::Absent | Content::Empty | Content::Data) => {
                let message = format!(
                    "The host path {path} is a device or a socket on {source}, and {target} has none there."
                );
                self.blockers.push(Problem::new(
                    Reason::LeftBehind,
                    message,
                    "Provide it there, or accept LeftBehind to go without it.",
                ));
            }
            (Some(Content::Data), _) if mount.may_hold_data() => {
                let message = format!(
                    "The host path {path} has content on both {source} and {target}, and the workload will see the one on {target}."
                );
                self.warnings.push(Problem::new(
                    Reason::LeftBehind,
                    message,
                    "Unless it is one shared mount, check that it is what the workload needs.",
                ));
            }
            _ => {}
        }
        if there == Content::Absent && mount.must_exist() {
            let message =
                format!("{target} has no {path}, and the kubelet starts no pod without that {}.", mount.kind);
            self.blockers.push(Problem::new(
                Reason::MissingOnTarget,
                message,
                "Create it there, or choose another node.",
            ));
        }
    }
}

/// Another node with files at the path of a volume that names no node may have the very same ones, or newer ones.
pub(super) fn rival(volume: &PlannedVolume, source: &str, findings: &Findings) -> Option<Problem> {
    let path = Some(&volume.path).filter(|_| volume.lacks_affinity)?;
    let (node, _) = findings
        .hosts
        .iter()
        .find(|(node, paths)| *node != source && paths.get(path) == Some(&Content::Data))?;
    let message = format!(
        "The volume {} has no node affinity, and {node} has content at {path} too: it may be one shared mount, or the pod has run there.",
        volume.volume
    );
    let remedy = format!(
        "If it is shared, have it left alone with `kubectl annotate pv {} {}=true`. Otherwise keep the right data on {source}, and rename the folder on {node}.",
        volume.volume,
        crate::names::SHARED
    );
    Some(Problem::new(Reason::SharedFolder, message, remedy))
}
