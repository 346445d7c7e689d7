//! Seeing that a copy is really there, which every deletion waits for.

use drover_model::{
    Key, Migration, Problem, Reason, Timestamp, archive,
    cluster::Inspection,
    copies::{self, CopyLocation, Deleter, Verdict},
    effects::{self, Outcome},
};

use crate::{Engine, Result, migrations::is_passing};

impl Engine {
    /// Why the claim's copy `id` must not be deleted, by looks that are all made now.
    pub(crate) async fn objection(&self, claim: &Key, id: &str, deleter: Deleter) -> Result<Option<Problem>> {
        self.0.index.write(|cluster| cluster.inspections.clear());
        loop {
            match self.read(|cluster| copies::may_delete(cluster, claim, id, deleter, Timestamp::now())) {
                Verdict::Safe(_) => return Ok(None),
                Verdict::Last(problem) => return Ok(Some(problem)),
                Verdict::Inspect(location) => drop(self.inspect(&location).await?),
            }
        }
    }

    /// Notes in the index what is there. Fails only if the API server is in the way, which says nothing of the copy.
    pub(crate) async fn inspect(&self, location: &CopyLocation) -> Result<Outcome> {
        let seen = match location {
            CopyLocation::Folder { node, path, .. } => self.look_at_folder(node, path).await?,
            CopyLocation::Archive { record, .. } => match self.look_at_archive(record).await {
                Ok(()) => Inspection::default(),
                Err(problem) => {
                    unseen(format!("could not be seen ({})", problem.message.trim_end_matches('.')))
                }
            },
        };
        let outcome = Outcome::Inspected(location.id().into(), Inspection { at: Timestamp::now(), ..seen });
        self.0.index.write(|cluster| effects::remember(cluster, &outcome));
        Ok(outcome)
    }

    pub(super) async fn look_at_folder(&self, node: &str, path: &str) -> Result<Inspection> {
        if self.is_silent(node).await? {
            return Ok(unseen(format!("is out of reach, since {node} does not answer")));
        }
        self.install_namespace().await?;
        Ok(match self.probe_folder(node, path).await {
            Ok(Some(found)) => Inspection {
                files_and_bytes: Some((found.files, found.allocated_bytes.max(found.apparent_bytes))),
                folder_id: found.folder_id,
                ..Inspection::default()
            },
            // It has too many files to count, and so is there.
            Ok(None) => Inspection::default(),
            Err(problem) if problem.reason == Reason::NotFound => {
                unseen(format!("has lost its folder {path}"))
            }
            Err(problem) if is_passing(&problem) => return Err(problem),
            Err(problem) => unseen(format!("could not be seen ({})", problem.message.trim_end_matches('.'))),
        })
    }

    async fn look_at_archive(&self, record: &Migration) -> Result<()> {
        let receipt = archive::good(record).or(record.status.restored_from.as_ref());
        let (receipt, store) = receipt.zip(record.spec.store()).ok_or_else(|| {
            Problem::new(Reason::NotFound, "Its record has no receipt.", "Take another archive.")
        })?;
        self.check_presence(store, &receipt.namespace, &receipt.id).await
    }
}

fn unseen(fault: String) -> Inspection {
    Inspection { fault: Some(fault), ..Inspection::default() }
}
