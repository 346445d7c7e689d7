//! What a standby's folders hold, on disk. Replacing this file is what commits a round, and what seals.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::exact_time;
use crate::error::{Context, Error, Result};
use crate::events::Round;
use crate::receive::Progress;

/// It covers the journals too.
const FORMAT: u32 = 1;
const FILE: &str = "record.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// With none, the folders may be torn.
    round: Option<Round>,
    /// The round's moment by this machine's clock.
    moment_here: i64,
    /// For each folder, while the round is committed and not yet applied.
    pub unapplied: Vec<Progress>,
    /// No round of this epoch, or of an earlier one, is taken any more.
    pub sealed_epoch: Option<u32>,
    /// The source has looked emptied since the round. A sender that restarts must not forget that.
    pub was_lost: bool,
}

impl Record {
    pub fn new() -> Self {
        Self {
            format: FORMAT,
            round: None,
            moment_here: 0,
            unapplied: Vec::new(),
            sealed_epoch: None,
            was_lost: false,
        }
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let text = match fs::read(dir.join(FILE)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            text => text,
        };
        let record = text.and_then(|text| Ok(serde_json::from_slice::<Self>(&text)?));
        match record.doing(|| "read the standby's record".into())? {
            record if record.format == FORMAT => Ok(Some(record)),
            _ => Err(Error::other("the standby's record is from a later version; upgrade")),
        }
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let write = || {
            let draft = dir.join("draft.json");
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_all()?;
            fs::rename(draft, dir.join(FILE))?;
            File::open(dir)?.sync_all()
        };
        write().doing(|| "write the standby's record".into())
    }

    pub fn round(&self) -> Option<Round> {
        let age_seconds = (exact_time() - self.moment_here).max(0) as f64 / 1e9;
        self.round.clone().map(|round| Round { age_seconds, ..round })
    }

    pub fn set_round(&mut self, round: Option<Round>) {
        self.moment_here = exact_time() - round.as_ref().map_or(0, |round| (round.age_seconds * 1e9) as i64);
        self.round = round;
    }
}
