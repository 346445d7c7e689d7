//! The workloads of a run, and the manifests that their owners apply.

use drover_model::{
    Key, Kind, Subject,
    cluster::{ClaimTemplate, Controller, HOSTNAME, HostMount, Pod, PodShape, Requirement, Selector},
};
use serde_json::json;

use super::{
    World,
    api::{self, CLAIMS, DEPLOYMENTS, Resource, SERVERS, STATEFUL_SETS, VOLUMES},
    disks::{Data, FULL_BYTES, FolderId},
    felis,
    machines::NODES,
    provisioner::{self, new_claim},
};
use crate::clock::Time;

pub const NAMESPACE: &str = "shop";
pub const CLAIM_BYTES: u64 = 1 << 30;
pub const HOST_FOLDER: &str = "/srv/uploads";

/// Every workload begins on the first node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spec {
    pub shape: Shape,
    pub pin: Option<Pin>,
    pub is_stopped: bool,
    /// How long it goes on writing once it is told to stop.
    pub save_time: Time,
    /// It also keeps data in a folder of its node, which no move copies.
    pub has_host_folder: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    StatefulSet,
    /// A StatefulSet with two claims.
    TwoClaims,
    /// A StatefulSet whose template asks for more than its claim has.
    GrownTemplate,
    Deployment,
    /// A Deployment whose manifest has a volume that was made by hand, and names it in the claim.
    HandMade {
        has_affinity: bool,
    },
    Felis {
        has_players: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Selector,
    NodeName,
}

pub struct Workload {
    pub spec: Spec,
    pub subject: Subject,
    /// As its manifest has them. A Felis server's later claims have other names.
    pub claims: Vec<Key>,
}

impl World {
    /// Returns the data of each of its claims.
    pub fn install(&mut self, spec: Spec) -> Vec<Data> {
        let index = self.workloads.len();
        let name = format!("app{index}");
        let (kind, claims) = match spec.shape {
            Shape::StatefulSet | Shape::GrownTemplate => (Kind::StatefulSet, vec![format!("data-{name}-0")]),
            Shape::TwoClaims => (Kind::StatefulSet, vec![format!("data-{name}-0"), format!("logs-{name}-0")]),
            Shape::Deployment | Shape::HandMade { .. } => (Kind::Deployment, vec![format!("{name}-data")]),
            Shape::Felis { .. } => (Kind::MinecraftServer, vec![format!("world-{name}-0")]),
        };
        let claims = Vec::from_iter(claims.into_iter().map(|claim| Key::new(NAMESPACE, claim)));
        self.workloads.push(Workload { spec, subject: Subject::new(kind, &name), claims: claims.clone() });
        let data = Vec::from_iter(claims.iter().map(|_| self.disks.new_root(FULL_BYTES)));
        for (key, data) in claims.iter().zip(&data) {
            if let Shape::HandMade { .. } = spec.shape {
                self.disks.make(0, &format!("/srv/{name}"), *data);
            } else {
                self.api.create(CLAIMS, new_claim(key, CLAIM_BYTES, None));
                provisioner::provision(self, &self.api.objects.claims.0[key].clone(), 0, *data);
            }
        }
        if let Shape::Felis { has_players } = spec.shape {
            felis::create_server(self, &name, NODES[0], !spec.is_stopped, has_players);
            return data;
        }
        let mut controller = new_controller(&name, kind == Kind::StatefulSet);
        let bytes = if spec.shape == Shape::GrownTemplate { 2 * CLAIM_BYTES } else { CLAIM_BYTES };
        match kind {
            Kind::Deployment => controller.template.claims = vec![claims[0].name.clone()],
            _ => controller
                .claim_templates
                .extend(claims.iter().map(|it| claim_template(&it.name[..4], bytes))),
        }
        let host_folder = HostMount { path: HOST_FOLDER.into(), kind: String::new(), writable: true };
        controller.template.host_mounts.extend(spec.has_host_folder.then_some(host_folder));
        controller.replicas = u32::from(!spec.is_stopped);
        self.api.create(self.controller_of(index).0, controller);
        self.pin(index, 0);
        self.apply_storage(index);
        data
    }

    /// Applies the claim and the volume that a Deployment's manifest has.
    pub fn apply_storage(&mut self, workload: usize) {
        let Workload { spec, subject, claims } = &self.workloads[workload];
        let mut claim = new_claim(&claims[0], CLAIM_BYTES, None);
        if let Shape::HandMade { has_affinity } = spec.shape {
            let path = format!("/srv/{}", subject.name);
            let mut volume = provisioner::new_volume(&subject.name, path, &claims[0], CLAIM_BYTES);
            volume.affinity = if has_affinity { provisioner::affinity_to(NODES[0]) } else { Vec::new() };
            (claim.volume, claim.volume_pinned_by_manifest) = (Some(subject.name.clone()), true);
            let key = volume.meta.key();
            match self.api.get(VOLUMES, &key) {
                None => _ = self.api.create(VOLUMES, volume),
                Some(found) if found.points_at(NAMESPACE, &claim.meta.name) => {}
                Some(_) => self.api.update(VOLUMES, &key, |found| found.claim = volume.claim),
            }
        }
        if subject.kind == Kind::Deployment {
            self.api.create(CLAIMS, claim);
        }
    }

    pub fn scale(&mut self, workload: usize, is_running: bool) {
        let (resource, key) = self.controller_of(workload);
        if self.is_wanted(workload) == is_running {
        } else if self.workloads[workload].subject.kind.is_managed() {
            let patch = json!({ "spec": { "desiredState": if is_running { "Running" } else { "Stopped" } } });
            self.api.update(SERVERS, &key, |server| felis::patch(server, &patch));
        } else {
            self.api.update(resource, &key, |controller| controller.replicas = u32::from(is_running));
        }
    }

    /// Whether its owner, or Drover in a Felis server's case, has asked for it to run.
    pub fn is_wanted(&self, workload: usize) -> bool {
        let (resource, key) = self.controller_of(workload);
        match self.api.get(SERVERS, &key) {
            Some(server) => server.spec["desiredState"] == "Running",
            None => self.api.get(resource, &key).is_some_and(|controller| controller.replicas > 0),
        }
    }

    /// Changes the node that a pinned workload names.
    pub fn pin(&mut self, workload: usize, node: usize) {
        let ((resource, key), Some(pin)) = (self.controller_of(workload), self.workloads[workload].spec.pin)
        else {
            return;
        };
        self.api.update(resource, &key, |Controller { template, .. }| match pin {
            Pin::Selector => {
                template.node_selector = Selector(vec![Requirement::equals(HOSTNAME, NODES[node])])
            }
            Pin::NodeName => template.pinned_to = Some(NODES[node].into()),
        });
    }

    /// A pod that names its node never meets the scheduler, so its owner has to say where a new volume goes.
    pub fn place_claim(&mut self, workload: usize, claim: &Key) {
        let (resource, key) = self.controller_of(workload);
        if let Some(node) = self.api.get(resource, &key).and_then(|it| it.template.pinned_to.clone()) {
            self.api.update(CLAIMS, claim, |it| {
                _ = it.meta.annotations.insert(provisioner::SELECTED_NODE.into(), node)
            });
        }
    }

    /// Whether its pin, if it has one, allows the node.
    pub fn may_run_on(&self, workload: usize, node: usize) -> bool {
        let (resource, key) = self.controller_of(workload);
        let both = self.api.get(resource, &key).zip(self.api.objects.nodes.named(NODES[node]));
        both.is_none_or(|(controller, node)| controller.template.allows(node))
    }

    fn controller_of(&self, workload: usize) -> (&'static Resource<Controller>, Key) {
        let Subject { kind, name } = &self.workloads[workload].subject;
        (if *kind == Kind::Deployment { DEPLOYMENTS } else { STATEFUL_SETS }, Key::new(NAMESPACE, name))
    }

    pub fn workload_of(&self, pod: &Pod) -> usize {
        self.workload_named(pod.meta.label("app").unwrap_or_default())
    }

    /// The workload whose name is part of this name.
    pub fn workload_named(&self, name: &str) -> usize {
        self.workloads
            .iter()
            .position(|it| name.contains(&it.subject.name))
            .expect("a workload of this world")
    }

    /// The claims that the workload's next pod would name.
    pub fn claims_of(&self, workload: usize) -> Vec<Key> {
        match self.api.get(SERVERS, &self.controller_of(workload).1) {
            Some(server) => vec![Key::new(NAMESPACE, &server.claim)],
            None => self.workloads[workload].claims.clone(),
        }
    }

    /// The folder of the volume that the claim names, bound or not.
    pub fn folder_of_claim(&self, claim: &Key) -> Option<FolderId> {
        self.disks.of_volume(self.api.objects.volume_of(self.api.get(CLAIMS, claim)?)?)
    }

    /// The node of the first node-local volume that one of the workload's claims names.
    pub fn home_of(&self, workload: usize) -> Option<usize> {
        let volume_of = |claim: &Key| self.api.objects.volume_of(self.api.get(CLAIMS, claim)?);
        let volumes = Vec::from_iter(self.claims_of(workload).iter().filter_map(volume_of));
        let volume = volumes.into_iter().min_by_key(|volume| volume.is_networked())?;
        Some(provisioner::host_of(volume).unwrap_or(0))
    }
}

pub(super) fn new_controller(name: &str, is_stateful_set: bool) -> Controller {
    Controller {
        meta: api::meta(&Key::new(NAMESPACE, name)),
        replicas: 1,
        template: PodShape { labels: [("app".into(), name.into())].into(), ..PodShape::default() },
        first_ordinal: is_stateful_set.then_some(0),
        ..Controller::default()
    }
}

pub(super) fn claim_template(name: &str, requested_bytes: u64) -> ClaimTemplate {
    ClaimTemplate { name: name.into(), class: None, requested_bytes, access_modes: Vec::new() }
}
