//! The admin, who asks for operations as the command line does, and answers when one waits.

mod copies;
pub mod requests;
mod settle;
mod standbys;

use drover_model::{
    Migration, MoveRequest, Phase,
    archive::Restore,
    migration::{Accept, Control, Storage},
};

use crate::{
    Simulation, Spec,
    clock::SECOND,
    trace::note,
    world::{
        classes, driver,
        machines::{NODES, node_index},
        store,
    },
};

/// What the admin remembers.
pub struct Admin {
    /// By workload: whether its owner wants it to run.
    pub wants_running: Vec<bool>,
    /// The folders that disks have lost, which the admin makes again if a workload needs them.
    pub lost_folders: Vec<(usize, String)>,
    /// Something has happened that a retry cannot be expected to get over.
    pub has_lasting_damage: bool,
}

/// Something to ask for. Its workload, its nodes and its options are left to chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wish {
    Move,
    Archive,
    Restore,
    RestoreCopy,
    /// The workload's node dies, if it has not already, and the admin recovers it.
    Recover,
    /// A move during which the workload's node dies.
    LoseNodeInMove,
    Drain,
    Discard,
    DeleteArchive,
    Schedule,
    Standby,
    /// The admin's own fencing powers the workload's node off, and taints it.
    Fence,
    /// Time passes, in which retentions run out and schedules come due.
    Linger,
}

impl Admin {
    pub fn new(workloads: &[Spec]) -> Self {
        let wants_running = workloads.iter().map(|spec| !spec.is_stopped).collect();
        Self { wants_running, lost_folders: Vec::new(), has_lasting_damage: false }
    }
}

impl Simulation {
    /// Returns whether the wish was taken up.
    pub(crate) fn ask_for(&mut self, wish: Wish) -> bool {
        let workload = self.any_workload();
        let home = self.world.home_of(workload).unwrap_or(0);
        let outcome = match wish {
            Wish::Move => self.ask_to_move(workload, home),
            Wish::Archive => {
                let stop = self.world.dice.one_in(2);
                self.archive(workload, stop).map(drop)
            }
            Wish::Restore => {
                let named = self.world.dice.pick(self.world.store.receipts().map(|it| it.id.clone()));
                let archive = named.filter(|_| self.world.dice.one_in(2));
                let restore = Some(Restore::new(store::address(), archive));
                let request = MoveRequest { restore, ..self.any_request(workload, None) };
                self.migrate(&request).map(drop)
            }
            Wish::RestoreCopy => self.restore_any_copy(workload),
            Wish::Recover => self.lose_and_recover(home),
            Wish::LoseNodeInMove => self.ask_to_move(workload, home).map(|()| {
                let steps = self.log.steps + self.world.dice.within(15..40);
                self.run_until(60 * SECOND, |simulation| simulation.log.steps >= steps);
                self.power_off(NODES[home]);
            }),
            Wish::Drain => self.drain(NODES[home]),
            Wish::Discard => self.discard_any(),
            Wish::DeleteArchive => self.delete_any_archive(),
            Wish::Schedule => {
                let (stop, keep) = (self.world.dice.one_in(4), self.world.dice.within(1..3) as u32);
                self.schedule(workload, stop, keep)
            }
            Wish::Standby => self.keep_any_standby(workload, home),
            Wish::Fence => {
                self.fence(NODES[home]);
                self.run_for(55 * SECOND);
                Ok(())
            }
            Wish::Linger => {
                let time = self.world.dice.within(10 * SECOND..50 * SECOND);
                self.run_for(time);
                Ok(())
            }
        };
        if let Err(problem) = &outcome {
            note!(self.world, "admin: {wish:?} is refused: {}", problem.message);
        }
        outcome.is_ok()
    }

    pub(crate) fn any_workload(&mut self) -> usize {
        self.world.dice.within(0..self.world.workloads.len() as u64) as usize
    }

    fn ask_to_move(&mut self, workload: usize, home: usize) -> requests::Result {
        let (mut request, dice) = (self.any_request(workload, Some(home)), &mut self.world.dice);
        request.outage_budget_seconds = dice.one_in(30).then_some(0.001);
        request.keep_source_seconds = dice.one_in(3).then(|| dice.among(&[0, 10, 40, 120]));
        request.track_writes = dice.one_in(4).then_some(true);
        request.archive_to = dice.one_in(10).then(store::address);
        // With kubectl, nothing is checked beforehand.
        if dice.one_in(6) { self.apply(&request) } else { self.migrate(&request) }.map(drop)
    }

    fn any_request(&mut self, workload: usize, not_to: Option<usize>) -> MoveRequest {
        let storage = self.any_storage(workload);
        let (dice, not_to) = (&mut self.world.dice, not_to.filter(|_| storage.is_unchanged()));
        let target = dice.pick((0..NODES.len()).filter(|node| Some(*node) != not_to)).unwrap_or(0);
        let accepted = [(Accept::LeftBehind, !dice.one_in(3)), (Accept::DisruptionBudget, dice.one_in(8))];
        let accept = accepted.into_iter().filter_map(|(it, is_accepted)| is_accepted.then_some(it)).collect();
        MoveRequest { hold: dice.one_in(8), accept, storage, ..self.request(workload, NODES[target]) }
    }

    /// Only a cluster with several classes sees changes of class and size.
    fn any_storage(&mut self, workload: usize) -> Storage {
        let is_felis = self.world.workloads[workload].subject.kind.is_managed();
        if self.cluster().classes.0.len() == 1 || is_felis || self.world.dice.one_in(4) {
            return Storage::default();
        }
        let (claims, dice) = (&self.world.workloads[workload].claims, &mut self.world.dice);
        let class = dice.among(&[
            None,
            Some(classes::PROVISIONED),
            Some(driver::CLASS),
            Some(driver::SHARED_CLASS),
            Some(classes::STATIC),
            Some(classes::STATIC),
        ]);
        // The checks take a record's first volume for the workload's first claim, so that one is never shared alone.
        let is_sized = claims.len() == 1 || class != Some(driver::SHARED_CLASS);
        let size = dice.among(&[None, None, Some("100Mi"), Some("2Gi")]).filter(|_| is_sized);
        let claim = (claims.len() > 1 && size.is_some()).then(|| claims[0].name.clone());
        Storage { class_name: class.map(Into::into), size: size.map(Into::into), claim, volume_name: None }
    }

    /// Watches the operations for a while, and answers most of those that wait or fail.
    pub(crate) fn attend(&mut self) {
        for _ in 0..3 {
            self.run_for(300);
            self.run_until(90 * SECOND, |simulation| !simulation.cluster().records().any(is_busy));
            let delay = self.world.dice.within(0..2 * SECOND);
            self.run_for(delay);
            let waits =
                |it: &&Migration| it.awaits_edit() || it.awaits_cutover() || it.status.phase == Phase::Failed;
            let Some(record) = self.world.dice.pick(self.world.api.objects.records().filter(waits)).cloned()
            else {
                if self.cluster().records().any(is_busy) { continue } else { return }
            };
            let control = match self.world.dice.within(0..6) {
                _ if record.awaits_edit() => {
                    self.edit_pin(
                        self.world.workload_named(&record.spec.workload.name),
                        &record.spec.target_node,
                    );
                    continue;
                }
                0..5 if record.awaits_cutover() => Control::Cutover,
                0..2 => Control::Retry,
                2..4 => Control::Cancel,
                _ => return,
            };
            let _ = self.control(&record.meta.name, control);
        }
    }

    pub fn edit_pin(&mut self, workload: usize, node: &str) {
        note!(self.world, "admin: pins app{workload} to {node}");
        self.world.pin(workload, node_index(node));
    }

    pub fn scale(&mut self, workload: usize, is_running: bool) {
        note!(self.world, "admin: {} app{workload}", if is_running { "starts" } else { "stops" });
        self.admin.wants_running[workload] = is_running;
        self.checker.ledgers[workload].was_scaled_down |= !is_running;
        self.world.scale(workload, is_running);
    }
}

/// Whether it goes on without an admin.
fn is_busy(record: &Migration) -> bool {
    let waits = record.status.phase == Phase::Synced && (record.awaits_edit() || record.awaits_cutover());
    record.is_active() && !waits
}
