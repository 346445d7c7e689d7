//! Keeps folders on another machine at one recent moment of their source, in rounds.
//!
//! ```text
//! sender:   pass, pass ─ pause, pass, thaw ─ send ─ commit ═══╗
//! receiver: journal ──────────────────────────────── record ─ apply
//! ```
//!
//! Each folder has a connection of its own, and one more carries the commit of all. Neither end needs a controller.

mod contents;
mod line;
mod peer;
mod receiver;
mod record;
mod seed;
mod sender;
mod writers;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use receiver::receive;
pub use sender::send;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::error::{Context, Result};

/// What both ends are started with.
#[derive(clap::Args)]
pub struct End {
    /// A folder. Both ends name theirs in the same order
    #[arg(long = "dir", value_name = "DIR", required = true)]
    dirs: Vec<PathBuf>,
    /// Address and port, where [::]:PORT means all addresses
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    #[arg(long)]
    key_file: PathBuf,
    /// Both ends must have the same. A seal holds for this one and all before it
    #[arg(long)]
    epoch: u32,
    /// A JSON file, which is read again for each round
    #[arg(long, value_name = "FILE")]
    settings: PathBuf,
    /// Where it notes the other end's address, for after a restart
    #[arg(long, value_name = "FILE")]
    peer_file: PathBuf,
    /// The socket for `attach`
    #[arg(long, value_name = "SOCKET")]
    control: PathBuf,
}

#[derive(clap::Args)]
pub struct Pausing {
    /// Where the node's /sys/fs/cgroup is
    #[arg(long, value_name = "DIR")]
    cgroups: PathBuf,
    /// The socket of a `guard`, without which nothing is frozen
    #[arg(long, value_name = "SOCKET")]
    guard: PathBuf,
}

/// What a controller may change while both ends run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the other end listens.
    pub peer: Option<SocketAddr>,
    pub every_seconds: f64,
    pub pause_budget_seconds: f64,
    /// There is one for each folder.
    pub sources: Vec<Source>,
    /// A receiver that has no record yet takes its folders for one whole moment of this time, in nanoseconds since 1970.
    pub whole_at: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Under one id, only the same folder is mirrored.
    pub id: String,
    /// Where the first process of the machine sees the folder.
    pub host_path: PathBuf,
}

impl End {
    fn key(&self) -> Result<Key> {
        Key::read(&self.key_file).map(|key| key.for_epoch(self.epoch))
    }

    fn settings(&self) -> Result<Settings> {
        Settings::read(&self.settings)
    }
}

impl Settings {
    fn read(file: &Path) -> Result<Self> {
        std::fs::read(file)
            .and_then(|text| Ok(serde_json::from_slice(&text)?))
            .doing(|| format!("read {file:?}"))
    }
}
