//! The end of a run: the faults stop, and the admin takes the ways out that Drover offers until all is in order.

use drover_model::{
    Key, Migration, Phase, Reason,
    cluster::{ClaimPhase, Pod, Volume},
    migration::{Control, Side},
    names,
    operations::drain::{self, Next},
};

use crate::{
    Rule, Simulation,
    clock::{self, SECOND, Time},
    trace::note,
    world::{
        api::{self, CLAIMS, SCHEDULES},
        driver,
        machines::NODES,
        provisioner::host_of,
        workloads::NAMESPACE,
    },
};

/// Longer than the longest time limit of any phase.
const PATIENCE: Time = 2400 * SECOND;

impl Simulation {
    /// Ends all faults, and runs until everything is in order. It is a violation if that never comes.
    pub fn settle(&mut self) {
        note!(self.world, "the faults end");
        self.end_faults();
        for key in Vec::from_iter(self.cluster().schedules.0.keys().cloned()) {
            self.world.api.delete(SCHEDULES, &key);
        }
        for key in Vec::from_iter(self.cluster().standbys.0.keys().cloned()) {
            let delay = self.world.dice.among(&[0, 40 * SECOND]);
            self.run_for(delay);
            self.world.api.delete(api::STANDBYS, &key);
        }
        let (began, mut retried) = (self.world.now(), Vec::new());
        while self.violation().is_none() {
            let waited = self.world.now() - began;
            self.run_for(SECOND + waited / 8);
            self.remove_ended_jobs();
            // In the first seconds, an engine may still be catching up with the faults.
            let is_calm = waited > 3 * SECOND;
            let has_acted = self.tend_nodes()
                | (is_calm && self.answer_records(&mut retried))
                | self.tend_workloads(waited);
            match self.checker.disorder(&self.world) {
                None if !has_acted => return,
                Some(disorder) if waited > PATIENCE => self.checker.fail(Rule::Progress, disorder),
                _ => {}
            }
        }
    }

    /// Each failed operation is retried once, or is cancelled.
    fn answer_records(&mut self, retried: &mut Vec<String>) -> bool {
        let waits = |it: &&Migration| {
            it.awaits_edit() || it.awaits_cutover() || it.status.phase == Phase::Failed && !it.is_active()
        };
        let mut has_acted = false;
        for record in Vec::from_iter(self.cluster().records().filter(waits).cloned()) {
            let Migration { meta, spec, status, .. } = &record;
            let is_first = !retried.contains(&meta.uid);
            let control = if record.awaits_edit() {
                self.edit_pin(self.world.workload_named(&spec.workload.name), &spec.target_node);
                continue;
            } else if record.awaits_cutover() {
                Control::Cutover
            } else if is_first && (status.true_copy == Side::Target || self.world.dice.one_in(2)) {
                retried.push(meta.uid.clone());
                Control::Retry
            } else {
                self.require_retry_worked(&record, is_first);
                Control::Cancel
            };
            has_acted |= !record.is_cancel_requested() && self.control(&meta.name, control).is_ok();
        }
        has_acted
    }

    /// After faults that pass, only the plan may refuse a retry, for what has changed since the first attempt.
    fn require_retry_worked(&mut self, record: &Migration, is_first: bool) {
        let Some(failure) =
            record.status.failure.as_ref().filter(|_| !is_first && !self.admin.has_lasting_damage)
        else {
            return;
        };
        use Reason::*;
        let is_refusal = matches!(
            failure.problem.reason,
            Locked
                | SameNode
                | Provisioning
                | BlockVolume
                | Cordoned
                | Pinned
                | LeftBehind
                | SourceReturned
                | NotFound
                | NotQuiet
                | ClaimHeld
                | Maintenance
                | ForeignArchive
        );
        let is_shared = self.cluster().volumes.all().any(Volume::is_networked);
        let is_refusal = is_refusal || is_shared && matches!(failure.problem.reason, NoLocalVolume | Invalid);
        let is_alone = self
            .cluster()
            .records()
            .all(|it| it.meta.creation_timestamp < record.meta.creation_timestamp || it == record);
        if !is_refusal && is_alone && !record.status.abandoned && !record.is_cancel_requested() {
            self.checker.fail(
                Rule::Progress,
                format!("The retry of {} fails: {}", record.meta.name, failure.problem.message),
            );
        }
    }

    /// Approves the nodes that are back, and uncordons those whose drain has ended or needs an admin.
    fn tend_nodes(&mut self) -> bool {
        let (cluster, now) = (self.cluster(), clock::timestamp(self.world.now()));
        let needs_admin = cluster.nodes.all().filter(|node| match node.meta.annotation(names::DRAIN) {
            Some(_) if node.taints.is_empty() => {
                node.cordoned && drain::describe(cluster, node, now).next() == Next::Stuck
            }
            _ => node.cordoned || !node.taints.is_empty(),
        });
        let keys = Vec::from_iter(needs_admin.map(|node| node.meta.key()));
        for key in &keys {
            note!(self.world, "admin: approves and uncordons {key}");
            self.world.api.update(api::NODES, key, |node| (node.cordoned, node.taints) = (false, Vec::new()));
        }
        !keys.is_empty()
    }

    /// Once no operation has a workload, its owner sees to it that it can run.
    fn tend_workloads(&mut self, waited: Time) -> bool {
        let mut has_acted = false;
        for workload in 0..self.world.workloads.len() {
            let records = || {
                self.cluster()
                    .records()
                    .filter(|it| self.world.workload_named(&it.spec.workload.name) == workload)
            };
            let is_held =
                records().any(|it| it.status.fenced || it.is_active() && it.status.phase != Phase::Starting);
            let ledger = &self.checker.ledgers[workload];
            let was_taken_over = ledger.was_taken_over || ledger.was_unfenced_by_hand;
            let is_tidy = records().all(|it| it.is_settled());
            let is_deleted =
                |key: &Key| self.world.api.get(CLAIMS, key).is_some_and(|claim| claim.meta.is_deleting());
            if is_held {
                continue;
            } else if ledger.was_reinstalled && self.world.claims_of(workload).iter().any(is_deleted) {
                self.scale(workload, false);
                has_acted = true;
                continue;
            }
            if !self.world.is_wanted(workload) && is_tidy {
                if self.admin.wants_running[workload] && !was_taken_over {
                    self.checker
                        .fail(Rule::Progress, format!("Drover has stopped app{workload}, and leaves it so."));
                }
                self.scale(workload, true);
                has_acted = true;
            }
            if self.checker.ledgers[workload].was_reinstalled {
                self.world.apply_storage(workload);
            }
            has_acted |= is_tidy && self.reunite_claims(workload);
            if let Some(home) =
                self.world.home_of(workload).filter(|home| !self.world.may_run_on(workload, *home))
            {
                self.edit_pin(workload, NODES[home]);
                has_acted = true;
            }
            for claim in self.world.claims_of(workload) {
                let is_pending =
                    self.world.api.get(CLAIMS, &claim).is_none_or(|it| it.phase == ClaimPhase::Pending);
                has_acted |= self.remake_lost_folder(&claim);
                if is_pending && is_tidy {
                    self.world.place_claim(workload, &claim);
                }
                has_acted |= is_pending && is_tidy && waited > 20 * SECOND && self.adopt_newest_copy(&claim);
            }
        }
        has_acted
    }

    /// Kubernetes keeps a deleted claim for any pod that names it, even one of a Job that has ended.
    fn remove_ended_jobs(&mut self) {
        let is_switching = self.cluster().records().any(Migration::is_disrupting);
        let is_deleted = |name: &String| {
            self.cluster().claims.get(NAMESPACE, name).is_some_and(|it| it.meta.is_deleting())
        };
        let is_in_the_way =
            |pod: &&Pod| pod.is_of_job() && !is_switching && pod.shape.claims.iter().any(is_deleted);
        for pod in Vec::from_iter(self.cluster().pods.all().filter(is_in_the_way).map(|pod| pod.meta.key())) {
            self.world.api.delete_pod(&pod);
        }
    }

    fn remake_lost_folder(&mut self, claim: &Key) -> bool {
        let volume = self.world.api.get(CLAIMS, claim).and_then(|claim| self.cluster().volume_of(claim));
        let place = volume.and_then(|it| Some((host_of(it).unwrap_or(0), it.location()?.clone())));
        let is_lost = |place: &(usize, String)| {
            let is_it = |lost: &(usize, String)| {
                lost == place || lost.1 == place.1 && lost.1.starts_with(driver::SHARED)
            };
            self.admin.lost_folders.iter().any(is_it) && self.world.disks.find(place.0, &place.1).is_none()
        };
        let Some((node, path)) = place.filter(is_lost) else { return false };
        note!(self.world, "admin: makes the lost folder {path} again");
        let data = self.world.disks.new_root(0);
        self.checker.excuses.permitted_starts.push(data.version);
        self.world.disks.make(node, &path, data);
        self.world.wake_all();
        true
    }
}
