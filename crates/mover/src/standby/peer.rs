//! Where the other end listens. A pod has a new address after its node has restarted, and no controller may be there to say so.

use std::fs::{self, File};
use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::{End, Settings};
use crate::threads::lock;

pub struct Peer {
    settings: PathBuf,
    file: PathBuf,
    heard: Mutex<Option<Heard>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Heard {
    ip: IpAddr,
    /// What the settings said then. Another address in them is later news.
    told: Option<SocketAddr>,
}

impl Peer {
    pub fn of(end: &End) -> Self {
        let heard = fs::read(&end.peer_file).ok().and_then(|text| serde_json::from_slice(&text).ok());
        Self { settings: end.settings.clone(), file: end.peer_file.clone(), heard: Mutex::new(heard) }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        let told = self.told()?;
        let heard = lock(&self.heard).filter(|heard| heard.told == Some(told));
        Some(SocketAddr::new(heard.map_or(told.ip(), |heard| heard.ip), told.port()))
    }

    /// Notes where a connection with the key has come from.
    pub fn hear(&self, ip: IpAddr) {
        let heard = Heard { ip: ip.to_canonical(), told: self.told() };
        if lock(&self.heard).replace(heard) != Some(heard) {
            // Without the file, only a restart of this end has to wait for a controller.
            let _ = File::create(&self.file).and_then(|mut file| {
                file.write_all(&serde_json::to_vec(&heard)?)?;
                file.sync_all()
            });
        }
    }

    fn told(&self) -> Option<SocketAddr> {
        Settings::read(&self.settings).ok()?.peer
    }
}
