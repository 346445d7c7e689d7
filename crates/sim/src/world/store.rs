//! The store that archives are kept in.

use std::collections::BTreeMap;

use drover_model::{Problem, Reason, archive::Receipt};

use super::disks::Data;
use crate::clock::{NEVER, Time};

pub const URL: &str = "file:///archives";

#[derive(Default)]
pub struct Store {
    /// By id. One that has been removed stays here, so that the checks can tell when it went.
    pub archives: BTreeMap<String, Archive>,
    pub away_since: Option<Time>,
}

pub struct Archive {
    /// By name. A pass that is repeated writes files with other names.
    pub files: BTreeMap<String, Data>,
    pub receipt: Option<Receipt>,
    pub gone_at: Time,
}

pub fn address() -> drover_model::archive::Store {
    drover_model::archive::Store::at(URL)
}

impl Archive {
    /// The data of each claim, if it has a receipt.
    pub fn data(&self) -> impl Iterator<Item = Data> {
        self.receipt
            .iter()
            .flat_map(|it| &it.volumes)
            .filter_map(|volume| self.files.get(&volume.file).copied())
    }
}

impl Store {
    pub fn reach(&self) -> Result<(), Problem> {
        match self.away_since {
            Some(_) => Err(Problem::new(Reason::StoreUnavailable, "The store is away.", "")),
            None => Ok(()),
        }
    }

    pub fn put(&mut self, id: &str, file: &str, data: Data) {
        let empty = || Archive { files: BTreeMap::new(), receipt: None, gone_at: NEVER };
        let archive = self.archives.entry(id.into()).or_insert_with(empty);
        if archive.gone_at != NEVER {
            *archive = empty();
        }
        archive.files.insert(file.into(), data);
    }

    /// The data in the files that the receipt names.
    pub fn read(&self, receipt: &Receipt) -> Result<Vec<Data>, Problem> {
        self.reach()?;
        let files = self.archives.get(&receipt.id).filter(|it| it.gone_at == NEVER).map(|it| &it.files);
        let data: Option<_> =
            receipt.volumes.iter().map(|volume| files?.get(&volume.file).copied()).collect();
        data.ok_or_else(|| receipt.damaged("a file is missing"))
    }

    pub fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.archives.values().filter(|it| it.gone_at == NEVER).filter_map(|it| it.receipt.as_ref())
    }

    pub fn receipt(&self, id: &str) -> Result<&Receipt, Problem> {
        self.reach()?;
        let found = self.receipts().find(|receipt| receipt.id == id);
        found.ok_or_else(|| Problem::new(Reason::NotFound, format!("The store has no archive {id}."), ""))
    }

    pub fn remove(&mut self, id: &str, now: Time) {
        if let Some(archive) = self.archives.get_mut(id) {
            archive.gone_at = archive.gone_at.min(now);
        }
    }
}
