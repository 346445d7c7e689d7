//! An archive is a snapshot with its id in a tag, and its receipt as the description.
//!
//! Until it has been read back, a snapshot with no receipt keeps its data from being pruned.

use drover_model::{
    Problem, Reason,
    archive::{Receipt, choice::UNREADABLE},
};
use futures::{StreamExt, TryStreamExt, stream};
use rustic_core::{FileType, Id, LimitOption, PruneOptions, jiff::tz::TimeZone, repofile::SnapshotFile};
use serde::Deserialize;

use super::{Repository, files::PACKS};
use crate::Result;

const SNAPSHOTS: &str = FileType::Snapshot.dirname();
const ID_TAG: &str = "drover-archive=";
const READS_AT_ONCE: usize = 16;

pub(in crate::archives) struct Snapshot {
    file: Id,
    /// The id of its archive.
    pub archive: String,
    tree: Id,
    /// It is absent while the archive is unfinished.
    pub receipt: Option<Result<Receipt>>,
}

#[derive(Deserialize)]
struct Stored {
    tree: Id,
    tags: Option<Vec<String>>,
    description: Option<String>,
}

/// How much of the data that only removed snapshots had is erased.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::archives) enum Reclaim {
    /// It is left for a later pruning, so that other archives can go on meanwhile.
    Nothing,
    /// All but what is too little to be worth rewriting its packs.
    Most,
    All,
}

impl Repository {
    /// Snapshots that Drover did not take are left out.
    pub(in crate::archives) async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let read = |(file, _): (Id, u64)| async move {
            Ok::<_, Problem>(
                self.files.read(SNAPSHOTS, &file).await?.and_then(|sealed| self.describe(file, &sealed)),
            )
        };
        let listed = stream::iter(self.files.list(SNAPSHOTS).await?);
        let found: Vec<_> = listed.map(read).buffer_unordered(READS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    fn describe(&self, file: Id, sealed: &[u8]) -> Option<Snapshot> {
        let Some(Stored { tree, tags, description }) = self.cipher.open_json(sealed) else {
            let archive = format!("{UNREADABLE}{file}");
            let message = format!("The snapshot {file} in {} cannot be read.", self.files.address());
            let remedy = format!("Put its file back, or run `drover archive delete {archive}` with --store.");
            let receipt = Some(Err(Problem::new(Reason::DamagedArchive, message, remedy)));
            return Some(Snapshot { file, archive, tree: Id::default(), receipt });
        };
        let archive = tags?.iter().find_map(|tag| tag.strip_prefix(ID_TAG))?.to_owned();
        let receipt =
            description.map(|text| Receipt::parse(text.as_bytes(), &self.files.client.namespace, &archive));
        Some(Snapshot { file, archive, tree, receipt })
    }

    /// It blocks, as all that follows does.
    pub(in crate::archives) fn save_unfinished(
        &self,
        receipt: &Receipt,
        claims: &[String],
        tree: Id,
    ) -> Result<()> {
        self.save(receipt, claims, tree, None)
    }

    /// Gives the archive its receipt, and removes what other tries at it have left.
    pub(in crate::archives) fn save_receipt(&self, receipt: &Receipt) -> Result<()> {
        let (tree, own) = (tree_of(receipt)?, self.snapshots_of(&receipt.id)?);
        if !own.iter().any(|snapshot| snapshot.tree == tree) {
            return Err(receipt.damaged("something has removed its snapshot"));
        }
        if !own.iter().any(|snapshot| snapshot.tree == tree && snapshot.receipt.is_some()) {
            let claims = Vec::from_iter(receipt.volumes.iter().map(|volume| volume.file.clone()));
            self.save(receipt, &claims, tree, Some(serde_json::json!(receipt).to_string()))?;
        }
        // They only take up room, and a store may forbid deleting.
        let _ =
            self.remove(own.iter().filter(|snapshot| snapshot.tree != tree || snapshot.receipt.is_none()));
        Ok(())
    }

    fn save(
        &self,
        receipt: &Receipt,
        claims: &[String],
        tree: Id,
        description: Option<String>,
    ) -> Result<()> {
        let mut snapshot = SnapshotFile {
            time: receipt.taken_at.to_zoned(TimeZone::UTC),
            program_version: format!("drover {}", env!("CARGO_PKG_VERSION")),
            tree: tree.into(),
            hostname: receipt.workload.to_string(),
            ..SnapshotFile::default()
        };
        claims.iter().for_each(|claim| snapshot.paths.add(format!("/{claim}")));
        snapshot.tags.add(format!("{ID_TAG}{}", receipt.id));
        let state = if description.is_none() { Some("unfinished") } else { receipt.live.then_some("live") };
        state.into_iter().for_each(|tag| snapshot.tags.add(tag.into()));
        snapshot.description = description;
        self.rustic
            .save_snapshots(vec![snapshot])
            .map_err(|error| self.files.explain("write a snapshot to", &error))
    }

    /// The lock must be exclusive unless nothing is reclaimed. Returns why the archive's data stays, if it does.
    pub(in crate::archives) fn remove_archive(&self, id: &str, reclaim: Reclaim) -> Result<Option<Problem>> {
        self.remove(self.snapshots_of(id)?.iter())?;
        Ok(self.reclaim(reclaim).err())
    }

    fn reclaim(&self, reclaim: Reclaim) -> Result<()> {
        let unused_percent = match reclaim {
            Reclaim::Nothing => return Ok(()),
            Reclaim::Most => 10,
            Reclaim::All => 0,
        };
        // Of two copies of a blob, a pruning could keep the damaged one.
        let (suspects, packs) = (self.suspects()?, self.files.wait(self.files.list(PACKS))?);
        if let Some((pack, _)) = packs.iter().find(|(id, _)| suspects.contains(id)) {
            let message =
                format!("No data is erased in {} while it has a damaged pack.", self.files.address());
            return Err(Problem::new(
                Reason::Store,
                message,
                format!("Run `restic repair packs {}` there.", pack.to_hex().as_str()),
            ));
        }
        // Packs are deleted only after the index that no longer names them has been written.
        let options = PruneOptions::default()
            .instant_delete(true)
            .max_repack(LimitOption::Unlimited)
            .max_unused(LimitOption::Percentage(unused_percent));
        let pruned = self.rustic.prune_plan(&options).and_then(|plan| self.rustic.prune(&options, plan));
        pruned.map_err(|error| self.files.explain("erase unused data in", &error))
    }

    fn snapshots_of(&self, id: &str) -> Result<Vec<Snapshot>> {
        Ok(self.files.wait(self.snapshots())?.into_iter().filter(|snapshot| snapshot.archive == id).collect())
    }

    fn remove<'a>(&self, mut snapshots: impl Iterator<Item = &'a Snapshot>) -> Result<()> {
        snapshots.try_for_each(|snapshot| self.files.wait(self.files.remove(SNAPSHOTS, &snapshot.file)))
    }
}

/// Every volume's digest is the id of the snapshot's tree.
pub(super) fn tree_of(receipt: &Receipt) -> Result<Id> {
    let id = receipt.volumes.first().and_then(|volume| volume.sha256.parse().ok());
    id.ok_or_else(|| receipt.damaged("its receipt names no tree"))
}
