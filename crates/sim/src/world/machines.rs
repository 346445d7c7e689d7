//! The machines behind the nodes: their power, their links and the room on their disks.

use super::{World, nodes};
use crate::{clock::Time, trace::note};

pub const NODES: [&str; 3] = ["a", "b", "c"];

#[derive(Default)]
pub struct Machine {
    pub is_off: bool,
    /// Its processes go on, but nothing reaches it.
    pub is_cut_off: bool,
    /// When it last went out of reach.
    pub silent_since: Time,
    /// When it last came back.
    pub back_since: Time,
    pub is_disk_full: bool,
}

pub fn node_index(name: &str) -> usize {
    NODES.iter().position(|node| *node == name).expect("a node of this world")
}

impl World {
    pub fn is_reachable(&self, node: usize) -> bool {
        !self.machines[node].is_off && !self.machines[node].is_cut_off
    }

    /// Whether a copy's node, or shared storage, can be looked at.
    pub fn answers(&self, place: &str) -> bool {
        place == drover_model::names::SHARED_STORAGE || self.is_reachable(node_index(place))
    }

    /// Its processes end at once. What they had written stays.
    pub fn power_off(&mut self, node: usize) {
        self.let_processes_write();
        self.fall_silent(node).is_off = true;
        self.processes.retain(|process| process.node != node);
    }

    pub fn cut_off(&mut self, node: usize) {
        self.fall_silent(node).is_cut_off = true;
    }

    /// Boots the machine and mends its link. Its kubelet registers it again if its Node was deleted.
    pub fn bring_back(&mut self, node: usize) {
        if !self.is_reachable(node) {
            note!(self, "node {} is back", NODES[node]);
            (self.machines[node].is_off, self.machines[node].is_cut_off) = (false, false);
            self.machines[node].back_since = self.now();
            nodes::register(self, node);
            self.wake_all();
        }
    }

    fn fall_silent(&mut self, node: usize) -> &mut Machine {
        if self.is_reachable(node) {
            self.machines[node].silent_since = self.now();
        }
        self.wake_all();
        &mut self.machines[node]
    }
}
