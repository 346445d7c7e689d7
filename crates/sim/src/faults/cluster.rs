//! The faults of nodes, disks, the store and Kubernetes's own controllers.

use drover_model::{
    Key,
    cluster::{HOSTNAME, PodShape, Requirement, Selector},
};

use super::{Fault, Mending};
use crate::{
    Shape, Simulation,
    clock::SECOND,
    trace::note,
    world::{
        Actor,
        api::{self, PODS},
        controllers::{new_pod, owner},
        disks::FolderId,
        felis,
        machines::{NODES, node_index},
        processes::{Role, Stage},
        workloads::NAMESPACE,
    },
};

impl Simulation {
    pub(super) fn disturb_cluster(&mut self, fault: Fault) -> Option<()> {
        let (now, world) = (self.world.now(), &mut self.world);
        match fault {
            Fault::NodeDies | Fault::NodeCutOff => {
                let node = self.any_busy_node().filter(|node| self.world.is_reachable(*node))?;
                let longest = self.world.dice.among(&[3, 30, 90, 400]) * SECOND;
                let delay = self.world.dice.within(1..longest);
                self.mend_after(delay, Mending::BringBack(node));
                if fault == Fault::NodeDies { self.power_off(NODES[node]) } else { self.cut_off(NODES[node]) }
            }
            Fault::NodeRemoved => {
                let off = (0..NODES.len()).filter(|node| world.machines[*node].is_off);
                let node = world
                    .dice
                    .pick(off.filter(|node| world.api.objects.nodes.named(NODES[*node]).is_some()))?;
                note!(world, "FAULT: the Node {} is deleted", NODES[node]);
                world.api.delete(api::NODES, &Key::new("", NODES[node]));
            }
            Fault::NodeReturns => {
                let silent = Vec::from_iter((0..NODES.len()).filter(|node| !world.is_reachable(*node)));
                let node = world.dice.pick(silent)?;
                world.bring_back(node);
            }
            Fault::ControllerStalls => {
                use Actor::*;
                let actor =
                    world.dice.among(&[Binder, Binder, Provisioner, Scheduler, Controllers, FelisOperator]);
                let until = self.lasting(45 * SECOND);
                note!(self.world, "FAULT: the {actor:?} stalls for {} ms", until - now);
                self.world.stall(actor, until);
            }
            Fault::MoverKilled => {
                let movers = world
                    .processes
                    .iter()
                    .filter(|it| matches!(it.role, Role::Mover { .. }) && it.is_running());
                let (name, uid) = world.dice.pick(movers.map(|it| (it.pod.name.clone(), it.uid.clone())))?;
                note!(world, "FAULT: {name} is killed");
                world.end_process(&uid, 137);
            }
            Fault::PodFailed => {
                let pods =
                    world.api.objects.pods.within(NAMESPACE).filter(|pod| pod.is_running() && !pod.finished);
                let key = world.dice.pick(pods.map(|pod| pod.meta.key()))?;
                note!(world, "FAULT: the control plane marks {} Failed", key.name);
                world.fail_pod(&key);
            }
            Fault::FolderVanishes | Fault::FolderEmptied => {
                let present = (0..world.disks.folders.len()).filter(|folder| world.disks.is_present(*folder));
                let folder = world.dice.pick(present)?;
                self.lose_folder(folder, fault == Fault::FolderEmptied);
            }
            Fault::DiskFills => {
                let (node, delay) = (self.any_busy_node()?, self.world.dice.within(SECOND..30 * SECOND));
                note!(self.world, "FAULT: the disk of {} is full", NODES[node]);
                self.world.machines[node].is_disk_full = true;
                self.mend_after(delay, Mending::FreeDisk(node));
            }
            Fault::StoreAway if world.api.objects.records().any(|it| it.spec.store().is_some()) => {
                note!(world, "FAULT: the store is away");
                world.store.away_since.get_or_insert(now);
                let delay = world.dice.within(SECOND..60 * SECOND);
                self.mend_after(delay, Mending::BringStoreBack);
            }
            Fault::ArchiveVanishes => {
                let present = world.store.archives.iter().filter(|(_, archive)| archive.gone_at > now);
                let id = world.dice.pick(present.map(|(id, _)| id.clone()))?;
                note!(world, "FAULT: the store loses {id}");
                world.store.remove(&id, now);
                self.admin.has_lasting_damage = true;
            }
            Fault::BudgetRefuses => {
                note!(world, "FAULT: a disruption budget refuses evictions");
                world.api.refuses_evictions_until = now + world.dice.within(SECOND..20 * SECOND);
            }
            Fault::JobRuns => {
                let workload = self.any_workload();
                // Felis starts no Job on a server whose maintenance lock is held.
                let is_locked =
                    self.cluster().managed.all().any(|it| it.meta.annotation(felis::LOCK).is_some());
                (!is_locked).then(|| self.run_job(workload))?;
            }
            _ => return None,
        }
        Some(())
    }

    /// A node that a workload or an operation has to do with.
    pub(super) fn any_busy_node(&mut self) -> Option<usize> {
        let targets = self.cluster().migrations.all().map(|record| node_index(&record.spec.target_node));
        let homes = (0..self.world.workloads.len()).filter_map(|workload| self.world.home_of(workload));
        let standbys = self.cluster().standbys.all().map(|standby| node_index(&standby.spec.node));
        let nodes = Vec::from_iter(homes.chain(targets).chain(standbys).chain([0]));
        self.world.dice.pick(nodes)
    }

    pub fn power_off(&mut self, node: &str) {
        note!(self.world, "FAULT: node {node} dies");
        self.world.power_off(node_index(node));
    }

    pub fn cut_off(&mut self, node: &str) {
        note!(self.world, "FAULT: node {node} is cut off");
        self.world.cut_off(node_index(node));
    }

    pub fn bring_back(&mut self, node: &str) {
        self.world.bring_back(node_index(node));
    }

    /// Loses the folder of the volume that the workload's first claim names.
    pub fn lose_true_copy(&mut self, workload: usize, leaves_empty_folder: bool) {
        if let Some(folder) = self.world.folder_of_claim(&self.world.claims_of(workload)[0]) {
            self.lose_folder(folder, leaves_empty_folder);
        }
    }

    /// Renames the workload's first folder, puts a copy of it at its path, and restarts the workload on that.
    /// A mover keeps the renamed folder.
    pub fn swap_true_copy(&mut self, workload: usize) {
        let world = &mut self.world;
        let Some(folder) = world.folder_of_claim(&world.claims_of(workload)[0]) else { return };
        note!(world, "FAULT: {} is swapped for a copy", world.disks.describe(folder));
        world.processes.retain(|it| it.writes_for() != Some(workload));
        let old = &mut world.disks.folders[folder];
        let (node, path, data) = (old.node, old.path.clone(), old.data);
        old.path.push_str(".old");
        world.disks.make(node, &path, data);
        self.admin.has_lasting_damage = true;
        world.wake_all();
    }

    /// A workload that runs on the folder crashes, and its kubelet starts it again if it can.
    fn lose_folder(&mut self, folder: FolderId, leaves_empty_folder: bool) {
        let world = &mut self.world;
        let what = if leaves_empty_folder { "is emptied" } else { "vanishes" };
        note!(world, "FAULT: {} {what}", world.disks.describe(folder));
        let mut claims = (0..world.workloads.len()).flat_map(|workload| world.claims_of(workload));
        let is_true = claims.any(|claim| world.folder_of_claim(&claim) == Some(folder))
            || self.checker.has_latest_writes(world, folder);
        let lost = &mut world.disks.folders[folder];
        lost.gone_at = world.api.now;
        let (node, path, is_sealed) = (lost.node, lost.path.clone(), lost.is_sealed);
        world.processes.retain(|it| {
            !it.folders.contains(&folder) || it.writes_for().is_none() || it.stage == Stage::Ended
        });
        if leaves_empty_folder {
            let data = world.disks.new_root(0);
            let empty = world.disks.make(node, &path, data);
            world.disks.folders[empty].is_sealed = is_sealed;
            self.checker.replace_folder(folder, empty);
            self.checker.excuses.permitted_starts.extend((is_true || is_sealed).then_some(data.version));
        }
        self.admin.lost_folders.push((node, path));
        self.admin.has_lasting_damage = true;
        world.wake_all();
    }

    pub fn run_job(&mut self, workload: usize) {
        let claims = self.world.claims_of(workload).into_iter().map(|claim| claim.name).collect();
        let app = self.world.workloads[workload].subject.name.clone();
        let key = Key::new(NAMESPACE, format!("job-{}", self.world.now()));
        note!(self.world, "FAULT: {} wants the claims of {app}", key.name);
        // With no node affinity on its volume, only a selector keeps a pod where the data is.
        let home = self
            .world
            .home_of(workload)
            .filter(|_| self.world.workloads[workload].spec.shape == Shape::HandMade { has_affinity: false });
        let node_selector =
            Selector(Vec::from_iter(home.map(|node| Requirement::equals(HOSTNAME, NODES[node]))));
        let shape =
            PodShape { claims, node_selector, labels: [("app".into(), app)].into(), ..PodShape::default() };
        self.world.api.create(PODS, new_pod(&key, owner("Job", &key.name), shape));
    }
}
