//! What is asked of a store in the same way, whether it holds tars or restic repositories.

use std::time::Duration;

use drover_model::{
    Problem, Reason,
    archive::{self, ArchivedVolume, Receipt},
};
use drover_mover::archive::Writer;
use futures::TryStreamExt;
use tokio::sync::mpsc;

use super::{
    blocking::{Chunks, blocking, interrupted, piped},
    outage::{PATIENCE, ride_out},
    part::{Part, Sink},
    restic::{Access, Depth, Locked, Reclaim, Repository},
    store_client::StoreClient,
};
use crate::Result;

/// How long a command, or a step that is tried again, waits for another's lock.
const BRIEFLY: Duration = Duration::from_secs(15);

/// An archive's removal that has what it needs to begin.
pub(super) struct Removal<'a> {
    client: &'a StoreClient,
    locked: Option<Locked>,
    reclaim: Reclaim,
}

impl StoreClient {
    pub(super) fn is_restic(&self) -> bool {
        self.password.is_some()
    }

    /// Says so if a bare URL leads to a named store's repository, whose archives it does not show.
    pub(super) async fn unnamed_repository(&self) -> Option<Problem> {
        let keys = self.own_folder().join("keys");
        let has_keys = !self.is_restic() && self.objects.list(Some(&keys)).try_next().await.ok()?.is_some();
        let message = format!(
            "This URL also has an encrypted repository of {}, which only a store's name reaches: see `drover stores`.",
            self.namespace
        );
        has_keys.then(|| {
            Problem::new(Reason::Store, message, "By its URL, archives are plain tars, and not encrypted.")
        })
    }

    /// Lists the ids of the namespace's archives, including those that have no receipt.
    pub(super) async fn ids(&self) -> Result<Vec<String>> {
        match self.is_restic() {
            true => Ok(self.snapshots().await?.into_iter().map(|(id, _)| id).collect()),
            false => self.folders_in(&self.own_folder()).await,
        }
    }

    /// Lists each id that has a receipt, with the receipt or with the reason why it is unusable.
    pub(super) async fn receipts(&self) -> Result<Vec<(String, Result<Receipt>)>> {
        if !self.is_restic() {
            return self.read_receipts(self.ids().await?).try_collect().await;
        }
        let mut found = Vec::from_iter(
            self.snapshots().await?.into_iter().filter_map(|(id, receipt)| Some((id, receipt?))),
        );
        found.sort_by(|(one, _), (other, _)| one.cmp(other));
        found.dedup_by(|(one, _), (other, _)| one == other);
        Ok(found)
    }

    pub(super) async fn receipt(&self, id: &str) -> Result<Option<Result<Receipt>>> {
        match self.is_restic() {
            true => {
                Ok(self.receipts().await?.into_iter().find(|(own, _)| own == id).map(|(_, receipt)| receipt))
            }
            false => self.tar_receipt(id).await,
        }
    }

    async fn snapshots(&self) -> Result<Vec<(String, Option<Result<Receipt>>)>> {
        self.check_folder()?;
        let Some(repository) = Repository::open(self).await? else { return Ok(Vec::new()) };
        Ok(repository.snapshots().await?.into_iter().map(|it| (it.archive, it.receipt)).collect())
    }

    /// Fails unless the repository is the one that the archive was put in.
    async fn lock_for(&self, receipt: &Receipt, access: Access, patience: Duration) -> Result<Locked> {
        let repository = Repository::open(self).await?.filter(|it| receipt.store_id == Some(it.id()));
        repository.ok_or_else(|| self.out_of_reach(&receipt.id))?.lock(access, patience).await
    }

    /// Checks that the store has all of the archive, without reading its data.
    pub(super) async fn check_present(&self, receipt: &Receipt) -> Result<()> {
        if !self.is_restic() {
            return self.check_sizes(receipt).await;
        }
        let (locked, receipt) = (self.lock_for(receipt, Access::Read, BRIEFLY).await?, receipt.clone());
        locked.run(move |repository| repository.check(&receipt, &Depth::Present, drop)).await
    }

    /// Reads the whole archive, and fails unless it matches its receipt. `read` is called with each piece's length.
    pub(super) async fn verify(&self, receipt: &Receipt, read: impl Fn(u64)) -> Result<()> {
        self.read_at(Depth::Whole, receipt, read).await
    }

    /// The same for a new archive. What it shares with the workload's last one was read back with that, and is read
    /// again only while any archive in the repository is known to be damaged.
    pub(super) async fn read_back(&self, receipt: &Receipt, read: impl Fn(u64)) -> Result<()> {
        let good: Option<Vec<_>> = self.records.iter().map(archive::good).collect();
        let own = good
            .into_iter()
            .flatten()
            .filter(|it| it.workload == receipt.workload && it.store_id == receipt.store_id);
        let last = own.max_by_key(|it| it.taken_at).cloned().map(Box::new);
        self.read_at(Depth::NewSince(last), receipt, read).await
    }

    /// Reads what `keeper` has and `doomed` lacks. Unless that is whole, `doomed` may be the last good archive.
    /// Tars share nothing, so each has been read back whole.
    pub(super) async fn check_successor(&self, keeper: &Receipt, doomed: &Receipt) -> Result<()> {
        match self.is_restic() {
            true => self.read_at(Depth::NewSince(Some(doomed.clone().into())), keeper, drop).await,
            false => Ok(()),
        }
    }

    async fn read_at(&self, depth: Depth, receipt: &Receipt, read: impl Fn(u64)) -> Result<()> {
        if !self.is_restic() {
            return self.verify_tars(receipt, read).await;
        }
        let locked = ride_out(|| self.lock_for(receipt, Access::Read, PATIENCE)).await?;
        let (receipt, (tell, mut lengths)) = (receipt.clone(), mpsc::unbounded_channel());
        let checking =
            locked.run(move |repository| repository.check(&receipt, &depth, |len| _ = tell.send(len)));
        let relaying = async {
            while let Some(len) = lengths.recv().await {
                read(len);
            }
        };
        tokio::join!(checking, relaying).0
    }

    pub(super) async fn write_receipt(&self, receipt: &Receipt) -> Result<()> {
        if !self.is_restic() {
            return self.write_tar_receipt(receipt).await;
        }
        // The step is repeated for as long as a store may be away.
        let locked =
            self.lock_for(receipt, Access::Write, BRIEFLY).await.map_err(|problem| match problem.reason {
                Reason::InUse => Problem { reason: Reason::StoreUnavailable, ..problem },
                _ => problem,
            })?;
        let receipt = receipt.clone();
        locked.run(move |repository| repository.save_receipt(&receipt)).await
    }

    /// Gives the sink a part of an archive, and finishes it.
    pub(super) async fn read_part(&self, receipt: &Receipt, part: Part, mut sink: impl Sink) -> Result<()> {
        let (client, own) = (self.clone(), receipt.clone());
        if !self.is_restic() {
            return blocking(move || {
                part.read_from_tar(&client, &own, &mut sink).and_then(|()| sink.finish())
            })
            .await;
        }
        let locked = ride_out(|| self.lock_for(receipt, Access::Read, PATIENCE)).await?;
        locked
            .run(move |repository| repository.export(&own, &part, &mut sink).and_then(|()| sink.finish()))
            .await
    }

    /// Makes a compressed tar of a volume in a repository.
    pub(super) fn export_tar(&self, receipt: &Receipt, volume: &ArchivedVolume) -> Chunks {
        let part = Part { volume: volume.clone(), path: Vec::new(), is_listing: false };
        let (client, receipt) = (self.clone(), receipt.clone());
        piped(|pipe| async move {
            let encoder =
                zstd::Encoder::new(pipe, 1).and_then(|mut it| it.include_checksum(true).map(|()| it));
            client.read_part(&receipt, part, Writer::new(encoder.map_err(|cause| interrupted(&cause))?)).await
        })
    }

    pub(super) async fn begin_removal(&self, reclaim: Reclaim) -> Result<Removal<'_>> {
        let access = if reclaim == Reclaim::Nothing { Access::Write } else { Access::Exclusive };
        self.check_folder()?;
        let repository = if self.is_restic() { Repository::open(self).await? } else { None };
        let locked = match repository {
            Some(repository) => Some(repository.lock(access, BRIEFLY).await?),
            None => None,
        };
        Ok(Removal { client: self, locked, reclaim })
    }
}

impl Removal<'_> {
    /// Returns why the archive's data still takes up room, if it does.
    pub(super) async fn remove(self, id: &str) -> Result<Option<Problem>> {
        let (own, reclaim) = (id.to_owned(), self.reclaim);
        match self.locked {
            Some(locked) => locked.run(move |repository| repository.remove_archive(&own, reclaim)).await,
            None if self.client.is_restic() => Ok(None),
            None => self.client.remove_tars(id).await.map(|()| None),
        }
    }
}
