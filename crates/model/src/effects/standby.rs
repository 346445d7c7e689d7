//! Commands to a standby's movers.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use serde_json::json;

use crate::{cluster::Version, migration::Task};

/// Where each of a standby's movers listens for the other.
pub const STANDBY_PORT: u16 = 7742;

#[derive(Clone, Debug, PartialEq)]
pub enum StandbyCommand {
    /// Creates the pod, along with the key and the network policy that both pods share.
    CreateMover(Box<StandbyMover>),
    /// Gives the pod its program for good, and marks it as launched.
    LaunchMover(Version),
    /// Has the receiver in this pod take no further round, and finish the last. Gives `Sealed`.
    Seal(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct StandbyMover {
    pub name: String,
    pub task: Task,
    pub node: String,
    /// The standby's UID.
    pub owner: String,
    /// The journal's claim, which owns the pod.
    pub journal: Version,
    pub epoch: u32,
    pub folders: Vec<String>,
    /// There is one for each folder, or there are none.
    pub seeds: Vec<String>,
    pub tracks_writes: bool,
    pub settings: StandbySettings,
}

/// What can change without a new pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StandbySettings {
    pub peer: Option<IpAddr>,
    pub every_seconds: u64,
    pub pause_budget_seconds: f64,
    /// Each source's volume and path.
    pub sources: Vec<(String, String)>,
    pub whole_at: Option<Timestamp>,
}

impl StandbySettings {
    /// The file that the mover reads.
    pub fn text(&self) -> String {
        let sources =
            Vec::from_iter(self.sources.iter().map(|(id, path)| json!({ "id": id, "host_path": path })));
        let settings = json!({
            "peer": self.peer.map(|ip| SocketAddr::new(ip, STANDBY_PORT)),
            "every_seconds": self.every_seconds,
            "pause_budget_seconds": self.pause_budget_seconds,
            "sources": sources,
            "whole_at": self.whole_at.map(|time| time.as_nanosecond() as i64),
        });
        settings.to_string()
    }
}
