//! What must hold once the faults have ended and an admin has taken every way out.

use drover_model::{kept, names};

use super::Checker;
use crate::{
    clock,
    world::{World, felis, machines::NODES, processes::Role},
};

impl Checker {
    /// The first thing that is not yet in order.
    pub fn disorder(&self, world: &World) -> Option<String> {
        let objects = &world.api.objects;
        let is_open = |it: &&drover_model::Migration| {
            !it.is_settled() || it.status.is_resumable() || it.status.fenced || it.meta.is_deleting()
        };
        if let Some(record) = objects.records().find(is_open) {
            return Some(format!(
                "{} stays {:?}: {}",
                record.meta.name, record.status.phase, record.status.message
            ));
        }
        if let Some(standby) = objects.standbys.all().next() {
            return Some(format!("The standby {} stays: {}", standby.meta.name, standby.status.message));
        }
        let pods = objects.pods.within(names::NAMESPACE).map(|pod| &pod.meta);
        if let Some(helper) =
            pods.chain(objects.claims.within(names::NAMESPACE).map(|claim| &claim.meta)).next()
        {
            return Some(format!("{} is left in Drover's namespace.", helper.name));
        }
        let volumes = objects.volumes.all().filter(|it| it.lock().is_some()).map(|it| &it.meta);
        let pods = objects.pods.all().map(|it| &it.meta).filter(|it| it.has_finalizer(names::FINALIZER));
        let servers =
            objects.managed.all().map(|it| &it.meta).filter(|it| it.annotation(felis::LOCK).is_some());
        let nodes = objects.nodes.all().map(|it| &it.meta).filter(|it| it.annotation(names::DRAIN).is_some());
        if let Some(held) = volumes.chain(pods).chain(servers).chain(nodes).next() {
            return Some(format!("Drover does not let go of {}.", held.name));
        }
        (0..world.workloads.len())
            .find_map(|workload| self.outage(world, workload))
            .or_else(|| stray_copy(world))
    }

    fn outage(&self, world: &World, workload: usize) -> Option<String> {
        let mut running =
            world.processes.iter().filter(|it| it.role == Role::Workload(workload) && it.is_running());
        let has_pod = |uid: &String| {
            world.api.objects.pods.all().any(|pod| pod.meta.uid == *uid && pod.ready && pod.is_live())
        };
        let Some(process) = running.find(|it| has_pod(&it.uid) && !self.written_off.contains(&it.uid)) else {
            return (!self.ledgers[workload].is_forfeit).then(|| format!("app{workload} stays down."));
        };
        let server =
            world.api.objects.managed.all().find(|it| world.workload_named(&it.meta.name) == workload);
        let is_misplaced = server.is_some_and(|server| server.spec["nodeName"] != NODES[process.node]);
        is_misplaced.then(|| format!("The server app{workload} names another node than its world is on."))
    }
}

/// Every volume with data must be in use or be listed for the admin, and one that is due must go or say why not.
fn stray_copy(world: &World) -> Option<String> {
    let (objects, now) = (&world.api.objects, clock::timestamp(world.now()));
    let listed = kept::list_at(objects, now);
    let is_overdue = |copy: &&kept::KeptCopy| {
        copy.discard_at.is_some_and(|at| at <= now)
            && copy.deletion_blocker.is_none()
            && copy.in_use.is_none()
    };
    if let Some(copy) = listed.iter().find(is_overdue) {
        return Some(format!("The copy {} is due, and is neither deleted nor held back.", copy.volume));
    }
    let claims = (0..world.workloads.len()).flat_map(|workload| world.claims_of(workload));
    let in_use = Vec::from_iter(claims.filter_map(|claim| world.folder_of_claim(&claim)));
    let is_stray = |volume: &&drover_model::cluster::Volume| {
        let folder =
            world.disks.of_volume(volume).filter(|it| world.disks.bytes(world.disks.folders[*it].data) > 0);
        // A volume that Drover has never handled is its owner's to keep track of.
        folder.is_some_and(|it| !in_use.contains(&it))
            && volume.is_handled()
            && listed.iter().all(|copy| copy.volume != volume.meta.name)
    };
    objects
        .volumes
        .all()
        .find(is_stray)
        .map(|volume| format!("The volume {} has data, and is not listed.", volume.meta.name))
}
