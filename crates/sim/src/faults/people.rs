//! What admins, GitOps tools and Felis do at the worst moment.

use drover_model::{Key, Migration, Phase, migration::Control};
use serde_json::json;

use super::{Fault, Mending};
use crate::{
    Shape, Simulation,
    admin::Wish,
    clock::SECOND,
    trace::note,
    world::{
        api::{self, CLAIMS, SERVERS, VOLUMES},
        felis,
        machines::NODES,
        workloads::NAMESPACE,
    },
};

impl Simulation {
    pub(super) fn interfere(&mut self, fault: Fault) -> Option<()> {
        let workload = self.any_workload();
        let (spec, world) = (self.world.workloads[workload].spec, &mut self.world);
        let is_felis = matches!(spec.shape, Shape::Felis { .. });
        match fault {
            Fault::GitOpsApplies if !is_felis => self.apply_manifests(workload),
            Fault::Reinstall if !is_felis => {
                let delay = world.dice.within(1..20 * SECOND);
                self.uninstall(workload);
                self.mend_after(delay, Mending::Apply(workload));
            }
            Fault::PodDeleted | Fault::PodForceDeleted => {
                let key =
                    world.dice.pick(world.api.objects.pods.within(NAMESPACE).map(|pod| pod.meta.key()))?;
                note!(world, "FAULT: {fault:?}: {}", key.name);
                if fault == Fault::PodDeleted {
                    world.api.delete_pod(&key)
                } else {
                    world.api.delete_pod_at_once(&key)
                }
            }
            Fault::Scale => self.scale(workload, !self.admin.wants_running[workload]),
            // The pin of a volume with no node affinity is all that keeps its pod off other nodes' folders.
            Fault::PinEdited
                if spec.pin.is_some() && spec.shape != (Shape::HandMade { has_affinity: false }) =>
            {
                let node = self.any_busy_node()?;
                self.edit_pin(workload, NODES[node]);
                self.admin.has_lasting_damage = true;
            }
            Fault::Cordon => {
                let node = NODES[self.any_busy_node()?];
                note!(self.world, "FAULT: node {node} is cordoned");
                self.world.api.update(api::NODES, &Key::new("", node), |node| node.cordoned = true);
            }
            Fault::FenceLiftedByHand => self.lift_fence(workload)?,
            Fault::FelisTakesOver => {
                let server =
                    world.api.objects.managed.all().find(|it| it.meta.annotation(felis::LOCK).is_some())?;
                let (key, patch) =
                    (server.meta.key(), json!({ "metadata": { "annotations": { felis::LOCK: null } } }));
                note!(world, "FAULT: the maintenance lock of {} is removed", key.name);
                world.api.update(SERVERS, &key, |server| felis::patch(server, &patch));
                self.checker.ledgers[world.workload_named(&key.name)].was_taken_over = true;
            }
            Fault::Cancel => {
                self.steer_any(Control::Cancel, |it| !it.is_settled() || it.status.is_resumable())?
            }
            Fault::Retry => self.steer_any(Control::Retry, |it| it.status.phase == Phase::Failed)?,
            Fault::Cutover => self.steer_any(Control::Cutover, Migration::is_active)?,
            Fault::DeleteRecord => {
                let name = world.dice.pick(world.api.objects.records().map(|it| it.meta.name.clone()))?;
                self.delete_record(&name);
            }
            Fault::Discard => self.ask_for(Wish::Discard).then_some(())?,
            Fault::DeleteArchive => self.ask_for(Wish::DeleteArchive).then_some(())?,
            Fault::DeleteStandby => self.delete_any_standby().ok()?,
            Fault::AnotherOperation => {
                use Wish::*;
                let wish = world.dice.among(&[Move, Move, Archive, Restore, RestoreCopy, Drain]);
                if !self.ask_for(wish) {
                    let node = self.world.dice.among(&NODES);
                    self.apply(&self.request(workload, node)).ok()?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn steer_any(&mut self, control: Control, is_chosen: fn(&Migration) -> bool) -> Option<()> {
        let chosen = self.world.api.objects.records().filter(|record| is_chosen(record));
        let name = self.world.dice.pick(chosen.map(|record| record.meta.name.clone()))?;
        self.edit_record(&name, control);
        Some(())
    }

    pub fn apply_manifests(&mut self, workload: usize) {
        note!(self.world, "FAULT: the manifests of app{workload} are applied");
        self.world.apply_storage(workload);
        self.scale(workload, true);
    }

    /// Stops the workload, and deletes its claims and any volume that its manifest has.
    pub fn uninstall(&mut self, workload: usize) {
        note!(self.world, "FAULT: app{workload} and its claims are deleted");
        self.scale(workload, false);
        self.checker.ledgers[workload].was_reinstalled = true;
        self.checker.ledgers[workload].tampered_at = Some(self.world.now());
        self.admin.has_lasting_damage = true;
        for key in self.world.claims_of(workload) {
            let volume = self.world.api.get(CLAIMS, &key).and_then(|claim| self.cluster().volume_of(claim));
            // An operation that is ending is about to give the volume its own policy back.
            let is_protected = |it: &Migration| {
                it.is_active()
                    && it.status.ending.is_none()
                    && it.status.phase < Phase::Starting
                    && !it.is_archive()
            };
            let holder = self
                .cluster()
                .records()
                .find(|it| volume.is_some_and(|volume| volume.lock() == Some(&it.meta.uid)));
            if let Some(folder) =
                self.world.folder_of_claim(&key).filter(|_| !holder.is_some_and(is_protected))
            {
                self.checker.release(folder);
            }
            self.world.api.delete(CLAIMS, &key);
        }
        self.world.api.delete(VOLUMES, &Key::new("", &self.world.workloads[workload].subject.name));
    }

    /// Puts the claims' UIDs back, as the manual shows for when no engine runs.
    pub fn lift_fence(&mut self, workload: usize) -> Option<()> {
        let objects = &self.world.api.objects;
        let fenced = |key: &Key| {
            let (claim, volume) =
                objects.claims.0.get(key).and_then(|it| Some((it, objects.volume_of(it)?)))?;
            let is_fenced = volume.points_at(NAMESPACE, &key.name) && volume.claim_uid().is_none();
            is_fenced.then(|| (volume.meta.key(), claim.meta.uid.clone()))
        };
        // The manual forbids this once the target is the true copy.
        let is_too_late = objects.records().any(|it| it.status.phase == Phase::Switching);
        let fenced: Option<Vec<_>> = self.world.claims_of(workload).iter().map(fenced).collect();
        for (volume, uid) in fenced.filter(|_| !is_too_late)? {
            note!(self.world, "FAULT: the fence on {volume} is lifted by hand");
            self.world
                .api
                .update(VOLUMES, &volume, |it| it.claim.iter_mut().for_each(|it| it.uid = Some(uid.clone())));
        }
        self.checker.ledgers[workload].was_unfenced_by_hand = true;
        self.checker.ledgers[workload].tampered_at = Some(self.world.now());
        Some(())
    }
}
