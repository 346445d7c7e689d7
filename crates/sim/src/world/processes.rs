//! What really runs on the machines, whatever the API server says of it.

use drover_model::Key;

use super::{Actor, Event, World, disks::FolderId};
use crate::clock::Time;

pub struct Process {
    pub node: usize,
    pub pod: Key,
    /// Its pod's UID.
    pub uid: String,
    pub role: Role,
    pub stage: Stage,
    /// When it reaches its next stage.
    pub due: Time,
    /// In the order of its pod's claims. A process keeps the folders that it mounted, whatever becomes of their volumes.
    pub folders: Vec<FolderId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// With the workload's index.
    Workload(usize),
    /// It writes to the workload's claims for some seconds, and ends by itself.
    Job(usize),
    Mover {
        is_launched: bool,
        is_sealed: bool,
    },
    /// It only has its images pulled, and never runs.
    Pull,
    Wipe,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// The kubelet has checked its claims, and does not do so again.
    Mounted,
    /// It runs, and the API server has yet to hear of that.
    Started,
    Reported,
    Ready,
    /// It has been told to stop, and is saving.
    Stopping,
    /// The API server has yet to hear of its exit code.
    Exited(i32),
    Ended,
}

impl Process {
    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Started | Stage::Reported | Stage::Ready | Stage::Stopping)
    }

    /// The workload whose claims it writes to.
    pub fn writes_for(&self) -> Option<usize> {
        match self.role {
            Role::Workload(workload) | Role::Job(workload) => Some(workload),
            _ => None,
        }
    }
}

impl World {
    pub fn process(&self, uid: &str) -> Option<&Process> {
        self.processes.iter().find(|process| process.uid == uid)
    }

    pub fn process_mut(&mut self, uid: &str) -> Option<&mut Process> {
        self.processes.iter_mut().find(|process| process.uid == uid)
    }

    /// Ends a process at once. Its kubelet reports that a moment later.
    pub fn end_process(&mut self, uid: &str, exit_code: i32) {
        let due = self.api.now + self.dice.within(20..600);
        if let Some(process) = self.process_mut(uid).filter(|process| process.is_running()) {
            (process.stage, process.due) = (Stage::Exited(exit_code), due);
            let kubelet = Actor::Kubelet(process.node);
            self.wake(kubelet, due);
        }
    }

    /// Workloads write all the time. A write is simulated whenever something could tell the difference.
    pub fn let_processes_write(&mut self) {
        for index in 0..self.processes.len() {
            if self.processes[index].is_running() {
                self.write(index);
            }
        }
    }

    pub(super) fn write(&mut self, index: usize) {
        let process = &self.processes[index];
        let Some(workload) = process.writes_for().filter(|_| !self.is_frozen(&process.uid)) else { return };
        for (claim, &folder) in process.folders.iter().enumerate() {
            let before = self.disks.write(folder);
            let (process, after) = (process.uid.clone(), self.disks.folders[folder].data);
            self.events.push(Event::Wrote { process, workload, claim, folder, before, after });
        }
    }
}
