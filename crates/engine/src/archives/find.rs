//! Finding the archive to restore.

use drover_model::{
    Problem, Reason, Subject,
    archive::{Receipt, Restore},
    group,
};

use crate::{Engine, Result};

impl Engine {
    /// The archive that a restore would use, unless only another engine can tell.
    pub async fn preview_restore(
        &self,
        namespace: &str,
        workload: &Subject,
        restore: &Restore,
    ) -> Result<Option<Receipt>> {
        restore.check()?;
        match self.find_archive(namespace, workload, restore).await {
            Err(problem)
                if problem.reason == Reason::Store && self.is_for_another_engine(&restore.store).await? =>
            {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Never falls back to an older archive by itself, since that would lose more than was asked for.
    pub(super) async fn find_archive(
        &self,
        namespace: &str,
        workload: &Subject,
        restore: &Restore,
    ) -> Result<Receipt> {
        let shelf = self.shelf(namespace, &restore.store).await?;
        let is_its = |receipt: &Receipt| {
            self.read(|cluster| match group::resolve(cluster, namespace, workload) {
                Ok(group) => receipt.is_of(&group),
                Err(_) => receipt.is_named_by(workload),
            })
        };
        let receipt = match &restore.archive {
            Some(id) => shelf.existing(id).await?,
            None => newest(shelf.receipts().await?, workload, &restore.store.url, is_its)?,
        };
        if !is_its(&receipt) {
            return Err(receipt.foreign_to(workload));
        }
        let sizes = shelf.check_sizes(&receipt).await;
        if let Err(problem) = &sizes {
            self.note_verdict(&restore.store, namespace, &receipt.id, Some(problem)).await;
        }
        sizes.map(|()| receipt)
    }
}

fn newest(
    all: Vec<(String, Result<Receipt>)>,
    workload: &Subject,
    url: &str,
    is_its: impl Fn(&Receipt) -> bool,
) -> Result<Receipt> {
    let sound = || all.iter().filter_map(|(_, receipt)| receipt.as_ref().ok());
    let newest = sound().filter(|receipt| is_its(receipt)).max_by_key(|receipt| receipt.taken_at);
    // An id begins with the workload's name and the time.
    let is_later = |id: &String| {
        let names = newest.iter().map(|it| &it.workload.name).chain([&workload.name]);
        names.into_iter().any(|name| id.starts_with(&format!("{name}-2")))
            && newest.is_none_or(|it| *id > it.id)
    };
    if let Some(problem) =
        all.iter().rev().find_map(|(id, receipt)| receipt.as_ref().err().filter(|_| is_later(id)))
    {
        return Err(Problem {
            remedy: "Name an older archive with --archive, or put its receipt back.".into(),
            ..problem.clone()
        });
    }
    let fuller = sound().filter(|old| is_its(old) && newest.is_some_and(|new| new.has_shrunk_since(old)));
    if let Some((new, old)) = newest.zip(fuller.max_by_key(|receipt| receipt.taken_at)) {
        let message =
            format!("The newest archive, {}, is empty or far smaller than the older {}.", new.id, old.id);
        return Err(Problem::new(Reason::Invalid, message, "Name the one that you mean with --archive."));
    }
    newest.cloned().ok_or_else(|| match sound().max_by_key(|receipt| receipt.taken_at) {
        Some(other) => Problem {
            message: format!("{url} has no archive of {workload}. {}", other.foreign_to(workload).message),
            ..other.foreign_to(workload)
        },
        None => Problem::new(
            Reason::NotFound,
            format!("{url} has no archive of {workload} with a receipt."),
            "Check the namespace and the store with `drover archive list -A --store URL`.",
        ),
    })
}
