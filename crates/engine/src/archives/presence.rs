//! Telling an archive that is gone from one whose store is out of reach.
//!
//! A disk that is not mounted looks like an empty store, and may even take new archives. So an absence proves
//! nothing, unless the store still has an archive that was beside the missing one.

use drover_model::{
    Problem, Reason,
    archive::{self, Receipt},
};
use futures::TryStreamExt;

use super::{outage::is_outage, restic::Repository, store_client::StoreClient};
use crate::{Result, access::random_key};

impl StoreClient {
    /// Returns the store's id for a new receipt: the id in any existing receipt, or else a new random one.
    pub(super) async fn store_id(&self) -> Result<String> {
        let found = async {
            let mut receipts = self.read_receipts(self.ids().await?);
            while let Some((_, receipt)) = receipts.try_next().await? {
                if let Some(id) = receipt.ok().and_then(|it| it.store_id) {
                    return Ok(Some(id));
                }
            }
            Ok(None)
        };
        match found.await {
            Err(problem) if is_outage(&problem) => Err(problem),
            // A store that forbids listing can still take archives.
            found => Ok(found.ok().flatten().unwrap_or_else(|| random_key()[..16].into())),
        }
    }

    /// Returns the archive's receipt from the cluster's record, not from the store.
    pub(super) fn recorded(&self, id: &str) -> Option<&Receipt> {
        self.records.iter().filter_map(archive::receipt_of).find(|receipt| receipt.id == id)
    }

    /// Whether the store has anything left of the archive. Fails if it has nothing and may not be the store
    /// that the archive was put in.
    pub(super) async fn has_trace_of(&self, receipt: &Receipt) -> Result<bool> {
        if self.ids().await?.contains(&receipt.id) {
            return Ok(true);
        }
        let is_same_store = match self.is_restic() {
            true => Repository::open(self).await?.is_some_and(|it| receipt.store_id == Some(it.id())),
            false => is_its_store(receipt, &self.receipts().await?),
        };
        match is_same_store {
            true => Ok(false),
            false => Err(self.out_of_reach(&receipt.id)),
        }
    }

    /// Returns a warning if the listing lacks recorded archives, and this may not be the store that they were
    /// put in.
    pub(super) fn doubt(&self, listed: &[(String, Result<Receipt>)]) -> Option<Problem> {
        let recorded =
            self.records.iter().filter_map(archive::good).filter(|it| it.namespace == self.namespace);
        let mut unseen = recorded.filter(|it| listed.iter().all(|(id, _)| *id != it.id));
        unseen.find(|it| !is_its_store(it, listed)).map(|it| self.out_of_reach(&it.id))
    }

    pub(super) fn out_of_reach(&self, id: &str) -> Problem {
        let (doubt, check) = match self.folder {
            Some(_) => ("its disk may not be mounted", "Mount it, or run this where the engine runs."),
            None => (
                "it may be another server's bucket, or a new one",
                "Check the endpoint and the server's disks.",
            ),
        };
        let message =
            format!("The archive {id} is out of reach: {} shows no trace of it, so {doubt}.", self.url);
        let forget = format!("drover archive delete {id} -n {} --forget", self.namespace);
        Problem::new(Reason::Store, message, format!("{check} If it is really gone, run `{forget}`."))
    }
}

fn is_its_store(receipt: &Receipt, listed: &[(String, Result<Receipt>)]) -> bool {
    let mut present = listed.iter().filter_map(|(_, receipt)| receipt.as_ref().ok());
    receipt.store_id.is_some() && present.any(|it| it.store_id == receipt.store_id)
}
