//! What an admin does with copies: restore one, recover a dead node from them, discard one, or take one into use.

use drover_model::{
    Key, Migration, MoveRequest, Reason, archive,
    cluster::ClaimPhase,
    copies::{self, Deleter, Usable},
    group, kept,
    migration::{Accept, MigrationSpec, Side},
    names, recovery, standby, units,
};

use super::requests::Result;
use crate::{
    Rule, Simulation,
    clock::{self, SECOND},
    engine::{client::problem, queries, volumes},
    trace::note,
    world::{
        api::{self, CLAIMS, VOLUMES},
        disks::{Data, Quality, Version},
        machines::{NODES, node_index},
        provisioner::{host_of, new_claim},
        workloads::{CLAIM_BYTES, NAMESPACE},
    },
};

impl Simulation {
    /// By claim: the data that an admin who asks for this spec agrees to go back to. Nobody means an empty folder.
    pub(super) fn versions_named_by(
        &self,
        spec: &MigrationSpec,
        workload: usize,
    ) -> Vec<(usize, Option<Version>)> {
        let newest = || (0..self.world.workloads[workload].claims.len()).map(|claim| (claim, None)).collect();
        let data = match (&spec.restore, &spec.restore_copy) {
            (Some(archive::Restore { archive: None, .. }), _) => return newest(),
            (None, Some(copy)) if standby::with_volume(self.cluster(), NAMESPACE, &copy.volume).is_some() => {
                return newest();
            }
            (Some(archive::Restore { archive: Some(id), .. }), _) => self.data_of_archive(id),
            (None, Some(copy)) => {
                let mut usable = self.usable(workload).into_iter();
                usable.find(|it| it.is_named(&copy.volume)).map(|it| self.data_of(&it)).unwrap_or_default()
            }
            (None, None) => Vec::new(),
        };
        let is_meant = |data: &Data| spec.restore.is_some() || self.world.disks.bytes(*data) > 0;
        data.iter()
            .enumerate()
            .filter(|(_, it)| is_meant(it))
            .map(|(claim, it)| (claim, Some(it.version)))
            .collect()
    }

    fn data_of_archive(&self, id: &str) -> Vec<Data> {
        self.world.store.archives.get(id).map(|archive| archive.data().collect()).unwrap_or_default()
    }

    fn data_of(&self, usable: &Usable) -> Vec<Data> {
        let (disks, volumes) = (&self.world.disks, &self.cluster().volumes);
        let folders = usable.volumes.iter().map(|name| disks.of_volume(volumes.named(name)?));
        // A promotion finishes the committed round first.
        let committed = |folder| {
            let (journal, index) =
                self.world.journal_of(folder).filter(|_| usable.copy.role == copies::Role::Standby)?;
            Some(journal.round.as_ref()?.data[index])
        };
        let data =
            folders.map(|it| it.map_or(Data::EMPTY, |it| committed(it).unwrap_or(disks.folders[it].data)));
        data.chain(self.data_of_archive(&usable.copy.id)).collect()
    }

    /// The copies in folders that the workload can be restored from.
    fn usable(&self, workload: usize) -> Vec<Usable> {
        let (cluster, now) = (self.cluster(), clock::timestamp(self.world.now()));
        let Ok(group) = group::resolve(cluster, NAMESPACE, &self.world.workloads[workload].subject) else {
            return Vec::new();
        };
        cluster
            .volumes
            .all()
            .filter_map(|volume| copies::named(cluster, &group, &volume.meta.name, now).ok())
            .collect()
    }

    pub(super) fn restore_any_copy(&mut self, workload: usize) -> Result {
        let usable = self.usable(workload);
        let Some(copy) = self.world.dice.pick(usable) else {
            return problem(Reason::NotFound, "There is no copy.");
        };
        self.require_told_if_torn(&copy);
        let request = copy.request(self.any_request(workload, None));
        self.migrate(&request).map(drop)
    }

    fn require_told_if_torn(&mut self, usable: &Usable) {
        if usable.copy.one_moment && self.data_of(usable).iter().any(|data| data.quality != Quality::Whole) {
            self.checker.fail(
                Rule::CopyShowsItsMoment,
                format!("{} is torn, and is offered as whole.", usable.copy.title()),
            );
        }
    }

    pub(super) fn lose_and_recover(&mut self, node: usize) -> Result {
        self.power_off(NODES[node]);
        self.run_until(50 * SECOND, |simulation| !simulation.cluster().is_online(NODES[node]));
        self.run_until(10 * SECOND, |simulation| !simulation.cluster().records().any(|it| it.is_active()));
        self.recover(NODES[node]).map(drop)
    }

    /// Confirms that the node is off, which this admin does only if it is, and recovers its workloads.
    pub fn recover(&mut self, node: &str) -> Result<Vec<String>> {
        if self.cluster().is_online(node) || !self.world.machines[node_index(node)].is_off {
            return Err(recovery::online(node));
        }
        note!(self.world, "admin: confirms that {node} is off");
        self.admin.has_lasting_damage = true;
        let is_given_up = !self.world.dice.one_in(4);
        self.world.api.update(api::NODES, &Key::new("", node), |node| {
            let marks = [names::CONFIRMED_OFF].into_iter().chain(is_given_up.then_some(names::GIVEN_UP));
            let confirmation = node.confirmation().unwrap_or_default();
            node.meta.annotations.extend(marks.map(|key| (key.into(), confirmation.clone())));
        });
        let mut names = Vec::new();
        for choice in recovery::choices(self.cluster(), node, &[], clock::timestamp(self.world.now()))? {
            let Some(chosen) = &choice.chosen else { continue };
            self.require_told_if_torn(chosen);
            let is_whole = |it: &&Usable| {
                !it.copy.superseded && it.copy.role != copies::Role::Staged && it.copy.one_moment
            };
            if let Some(whole) = choice.copies.iter().find(is_whole)
                && self.data_of(chosen).iter().any(|data| data.quality != Quality::Whole)
            {
                let what = format!(
                    "A recovery takes {}, which is torn, over {}.",
                    chosen.copy.title(),
                    whole.copy.title()
                );
                self.checker.fail(Rule::CopyShowsItsMoment, what);
            }
            let workload = self.world.workload_named(&choice.workload.name);
            let mut request = chosen.request(self.any_request(workload, Some(node_index(node))));
            request.recover();
            self.edit_pin(workload, request.target_node.as_deref().unwrap_or_default());
            names.push(self.migrate(&MoveRequest { accept: vec![Accept::LeftBehind], ..request })?);
        }
        Ok(names)
    }

    pub(super) fn discard_any(&mut self) -> Result {
        let Some(copy) = self.world.dice.pick(kept::list(&self.world.api.objects)) else {
            return problem(Reason::NotFound, "There is no kept copy.");
        };
        let even_if_last = self.world.dice.one_in(4);
        self.discard(&copy.volume, even_if_last)
    }

    /// Marks a kept copy for deletion, which an engine carries out.
    pub fn discard(&mut self, name: &str, even_if_last: bool) -> Result {
        let (mut view, now) = (self.cluster().clone(), clock::timestamp(self.world.now()));
        let volume = self.cluster().volumes.named(name);
        let Some((copy, folder)) =
            volume.and_then(|it| Some((kept::describe(&view, it)?, self.world.disks.of_volume(it))))
        else {
            return problem(Reason::NotFound, "There is no such kept copy.");
        };
        copy.in_use.clone().map_or(Ok(()), Err)?;
        let is_last = queries::is_last_copy(&self.world, &mut view, &copy.claim, name, Deleter::Anyone);
        if is_last && !even_if_last {
            return problem(Reason::LastCopy, "It is the last copy.");
        }
        note!(self.world, "admin: discards {name}{}", if is_last { ", though it is the last" } else { "" });
        self.checker.excuses.discarded.extend(folder);
        if let Some(folder) = folder.filter(|_| is_last) {
            self.checker.give_up(&self.world, folder);
        }
        self.world.api.update(VOLUMES, &Key::new("", name), |volume| {
            if volume.meta.label(names::KEPT_LABEL).is_none() {
                volumes::park(volume, &copy.parking(volume.meta.version(), now), now);
            }
            volumes::note(volume, names::DISCARD_AT, Some(units::after(now, -600.0)));
            volumes::note(volume, names::REQUESTED_BY, Some("admin"));
            volumes::note(volume, names::CLEARED, is_last.then_some("admin confirmed"));
            volumes::forget(volume, &[names::DELETION_BLOCKER]);
        });
        Ok(())
    }

    pub(super) fn delete_any_archive(&mut self) -> Result {
        let mut view = self.cluster().clone();
        let stored = self.world.api.objects.records().filter_map(|it| Some((it, archive::good(it)?.clone())));
        let Some((record, receipt)) = self.world.dice.pick(stored) else {
            return problem(Reason::NotFound, "There is no archive.");
        };
        let (id, key, is_archive) = (&receipt.id, record.meta.key(), record.is_archive());
        self.world.store.receipt(id)?;
        if archive::restoring(&view, NAMESPACE, id).is_some() {
            return problem(Reason::InUse, "It is being restored.");
        }
        let mut claims = receipt.volumes.iter().map(|volume| Key::new(NAMESPACE, &volume.claim));
        if claims.any(|claim| queries::is_last_copy(&self.world, &mut view, &claim, id, Deleter::Anyone)) {
            return problem(Reason::LastCopy, "It is the last copy.");
        }
        note!(self.world, "admin: deletes the archive {id}");
        self.world.store.remove(id, self.world.api.now);
        self.checker.removed_archive(&self.world, id, self.world.now());
        self.world.api.update(api::records(is_archive), &key, |record| {
            record.meta.annotations.insert(names::ARCHIVE_DELETED.into(), "true".into());
        });
        if is_archive {
            self.delete_record(&key.name);
        }
        Ok(())
    }

    /// Gives a claim that has no volume the copy that is listed as its newest. That permits no step back.
    pub(super) fn adopt_newest_copy(&mut self, key: &Key) -> bool {
        let claim = self.world.api.get(CLAIMS, key);
        let is_free = claim.is_none_or(|claim| claim.phase == ClaimPhase::Pending);
        let mut listed = kept::list(self.cluster()).into_iter().filter(|copy| is_free && copy.claim == *key);
        let Some(copy) = listed.find(|copy| copy.newest) else { return false };
        self.give_volume(key, &copy.volume);
        true
    }

    /// Binds the claim of a workload that is stopped to another volume, as the manual shows.
    pub fn bind_by_hand(&mut self, workload: usize, volume: &str) {
        let folder =
            self.cluster().volumes.named(volume).and_then(|volume| self.world.disks.of_volume(volume));
        self.checker
            .excuses
            .permitted_starts
            .extend(folder.map(|it| self.world.disks.folders[it].data.version));
        self.give_volume(&self.world.claims_of(workload)[0], volume);
    }

    /// Takes the way out that an abandoned switch names, if it has left the workload's claims on two nodes.
    pub(super) fn reunite_claims(&mut self, workload: usize) -> bool {
        let claims = self.world.claims_of(workload);
        let volumes =
            claims.iter().filter_map(|key| self.cluster().volume_of(self.world.api.get(CLAIMS, key)?));
        let hosts = Vec::from_iter(volumes.map(host_of));
        let is_its = |it: &&Migration| {
            it.status.abandoned && self.world.workload_named(&it.spec.workload.name) == workload
        };
        let abandoned =
            self.cluster().migrations.all().find(is_its).filter(|_| hosts.first() != hosts.last());
        let Some(status) = abandoned.map(|record| record.status.clone()) else { return false };
        for (claim, volume) in claims.iter().zip(status.volumes) {
            let named = volume.target_volume.filter(|_| status.true_copy == Side::Target);
            self.give_volume(claim, &named.unwrap_or(volume.source_volume));
        }
        true
    }

    fn give_volume(&mut self, key: &Key, name: &str) {
        if let Some(old) = self.world.api.get(CLAIMS, key).and_then(|claim| claim.volume.clone()) {
            self.world.api.update(VOLUMES, &Key::new("", old), |old| old.reclaim_policy = "Retain".into());
        }
        note!(self.world, "admin: gives {key} the volume {name}");
        self.world.api.update(VOLUMES, &Key::new("", name), |volume| {
            volume.meta.labels.remove(names::KEPT_LABEL);
            volumes::point_at(volume, key, None);
        });
        self.world.api.update(CLAIMS, key, |claim| claim.meta.finalizers.clear());
        self.world.api.delete(CLAIMS, key);
        self.world.api.create(CLAIMS, new_claim(key, CLAIM_BYTES, Some(name.into())));
    }
}
