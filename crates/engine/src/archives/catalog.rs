//! Listing, verifying and deleting archives. These run in the process that asks, and need no engine.

use std::{cmp::Reverse, collections::BTreeSet, sync::Mutex};

use drover_model::{
    Key, Migration, Problem, Reason, Timestamp,
    archive::{self, Receipt, Store},
    names,
    view::{self, archive::ArchiveView},
};
use serde::Serialize;
use serde_json::json;
use tokio::time::{Duration, Instant};

use super::{ArchiveResource, shelf::is_in};
use crate::{Engine, LastCopy, Result, access::lock};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);

/// What a store holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Found {
    /// Newest first.
    pub archives: Vec<ArchiveView>,
    /// For each receipt that cannot be used, and for archives that may only be out of reach.
    pub problems: Vec<Problem>,
}

impl Engine {
    /// Reads the store's receipts, of `namespace` or of all. A Secret is looked for in `namespace` either way.
    pub async fn archives_in(&self, store: &Store, namespace: &str, of_all: bool) -> Result<Found> {
        let (mut shelf, mut found) = (self.shelf(namespace, store).await?, Found::default());
        let mut namespaces = BTreeSet::from([namespace.to_owned()]);
        if of_all {
            namespaces = BTreeSet::from_iter(shelf.namespaces().await?);
            let recorded = |record: &Migration| Some(archive::good(record)?.namespace.clone());
            self.read(|cluster| namespaces.extend(cluster.records().filter_map(recorded)));
        }
        for namespace in namespaces {
            (shelf.records, shelf.namespace) = (self.records_stored_in(&namespace, store), namespace);
            let listed = shelf.receipts().await?;
            found.problems.extend(shelf.doubt(&listed));
            for (_, receipt) in listed {
                match receipt {
                    Ok(receipt) => found.archives.push(self.describe(receipt, store)),
                    Err(problem) => found.problems.push(problem),
                }
            }
        }
        found.archives.sort_by_key(|view| Reverse(view.taken_at));
        Ok(found)
    }

    fn describe(&self, receipt: Receipt, store: &Store) -> ArchiveView {
        let record = self.record_of(&receipt.namespace, &receipt.id).filter(|it| is_in(it, store));
        self.read(|cluster| match record {
            Some(record) => view::archive::view(cluster, &record),
            None => ArchiveView::stored(cluster, receipt, store.clone(), None),
        })
    }

    /// The record that stored it. `name` is the archive's id, or that record's name.
    fn record_of(&self, namespace: &str, name: &str) -> Option<Migration> {
        let is_it = |record: &&Migration| {
            archive::receipt_of(record)
                .is_some_and(|it| it.id == name || record.is_archive() && record.meta.name == name)
        };
        self.read(|cluster| cluster.records_in(namespace).find(is_it).cloned())
    }

    /// Its id and its store, which need not be given if the cluster has a record of it.
    pub fn locate_archive(&self, key: &Key, store: Option<&Store>) -> Result<(String, Store)> {
        let record = self.record_of(&key.namespace, &key.name);
        let id =
            record.as_ref().and_then(archive::receipt_of).map_or(&key.name, |receipt| &receipt.id).clone();
        let store = store.cloned().or(record.and_then(|record| record.spec.archive_to));
        store.map(|store| (id, store)).ok_or_else(|| unknown(key, ", or name its store with --store"))
    }

    /// Reads it back whole. Meanwhile `Cluster::verifying` tells how far that has come.
    pub async fn verify_archive(&self, key: &Key, store: Option<&Store>) -> Result<ArchiveView> {
        let (id, store) = self.locate_archive(key, store)?;
        let outcome = async {
            let shelf = self.shelf(&key.namespace, &store).await?;
            let receipt = shelf.existing(&id).await?;
            let progress = Verifying::begin(self, &id);
            shelf.verify(&receipt, |bytes| progress.add(bytes)).await.map(|()| receipt)
        };
        let outcome = outcome.await;
        self.note_verdict(&store, &key.namespace, &id, outcome.as_ref().err()).await;
        Ok(ArchiveView { verified_at: Some(Timestamp::now()), ..self.describe(outcome?, &store) })
    }

    /// Checks that its receipt is there, and that its files have their sizes.
    pub(crate) async fn check_presence(&self, store: &Store, namespace: &str, id: &str) -> Result<()> {
        let shelf = self.shelf(namespace, store).await?;
        let outcome = async { shelf.check_sizes(&shelf.existing(id).await?).await }.await;
        if let Err(problem) = &outcome {
            self.note_verdict(store, namespace, id, Some(problem)).await;
        }
        outcome
    }

    /// A damaged archive no longer counts as its workload's newest. A store that is out of reach, or a copy
    /// in another store, says nothing.
    pub(super) async fn note_verdict(
        &self,
        store: &Store,
        namespace: &str,
        id: &str,
        problem: Option<&Problem>,
    ) {
        let annotations = match problem {
            None => json!({ names::VERIFIED_AT: Timestamp::now(), names::DAMAGE: null }),
            Some(problem) if is_damage(problem) => json!({ names::DAMAGE: problem.message }),
            Some(_) => return,
        };
        if let Some(record) = self.record_of(namespace, id).filter(|record| is_in(record, store))
            && let Err(problem) = self.annotate_record(&record, annotations).await
        {
            tracing::warn!("{problem}");
        }
    }

    /// Deletes an archive for good, or the record of one that never came about. Returns its id.
    pub async fn delete_archive(
        &self,
        key: &Key,
        store: Option<&Store>,
        last: LastCopy,
        by: &str,
    ) -> Result<String> {
        let unstored = self.read(|cluster| {
            cluster.archives.0.get(key).filter(|it| archive::receipt_of(it).is_none()).cloned()
        });
        if let Some(record) = unstored {
            if record.is_active() {
                let remedy =
                    format!("End it with `drover archive cancel {} -n {}`.", key.name, key.namespace);
                return Err(Problem::new(
                    Reason::InUse,
                    format!("The archive {} is being taken.", key.name),
                    remedy,
                ));
            }
            return self.forget(&record).await.map(|()| key.name.clone());
        }
        let (id, store) = self.locate_archive(key, store)?;
        let record = self.record_of(&key.namespace, &id).filter(|record| is_in(record, &store));
        if record.as_ref().is_none_or(|record| archive::good(record).is_some()) {
            // A receipt that cannot be read is reason enough to delete it.
            let shelf = self.shelf(&key.namespace, &store).await?;
            if shelf.receipt(&id).await?.is_none()
                && let Err(mut problem) = shelf.existing(&id).await
                && problem.reason != Reason::DamagedArchive
            {
                if record.is_some() && problem.reason == Reason::NotFound {
                    problem.remedy = "Something else has removed it: delete it again to forget it.".into();
                }
                self.note_verdict(&store, &key.namespace, &id, Some(&problem)).await;
                return Err(problem);
            }
            if let Ok(receipt) = shelf.existing(&id).await {
                self.check_archive_deletion(&receipt, record.is_some(), last).await?;
            }
        }
        self.remove_archive(&key.namespace, &id, &store).await?;
        self.record(by, &key.namespace, format!("Deleted the archive {id} from {}.", store.url)).await;
        Ok(id)
    }

    /// Drops the cluster's record of an archive, without a look at its store. Returns what to tell the user.
    pub async fn forget_archive(&self, key: &Key, by: &str) -> Result<String> {
        let record = self.record_of(&key.namespace, &key.name).ok_or_else(|| unknown(key, ""))?;
        let (id, store) = self.locate_archive(key, None)?;
        self.check_unused(&key.namespace, &id)?;
        self.drop_record(&record).await?;
        let done = format!("Forgot the archive {id}. Any files that it has in {} stay there.", store.url);
        self.record(by, &key.namespace, done.clone()).await;
        Ok(done)
    }

    /// Fails with [`Reason::Store`], and changes nothing, if the archive may only be out of reach.
    pub(super) async fn remove_archive(&self, namespace: &str, id: &str, store: &Store) -> Result<()> {
        self.check_unused(namespace, id)?;
        let shelf = self.shelf(namespace, store).await?;
        let record = self.record_of(namespace, id).filter(|record| is_in(record, store));
        let Some((record, receipt)) = record.as_ref().and_then(|it| Some((it, archive::receipt_of(it)?)))
        else {
            return shelf.remove(id).await;
        };
        if shelf.has_trace_of(receipt).await? {
            // It must stop counting as good before any of it goes.
            self.annotate_record(record, json!({ names::DAMAGE: "Its deletion has begun." })).await?;
            shelf.remove(id).await?;
        }
        self.drop_record(record).await
    }

    fn check_unused(&self, namespace: &str, id: &str) -> Result<()> {
        let user =
            self.read(|cluster| archive::restoring(cluster, namespace, id).map(|it| it.meta.name.clone()));
        user.map_or(Ok(()), |user| {
            let message = format!("The migration {user} is restoring the archive {id}.");
            let remedy = format!("Wait for it, or run `drover migrations cancel {user} -n {namespace}`.");
            Err(Problem::new(Reason::InUse, message, remedy))
        })
    }

    /// A move's record stays, for the move's sake.
    async fn drop_record(&self, record: &Migration) -> Result<()> {
        match record.is_archive() {
            true => self.forget(record).await,
            false => self.annotate_record(record, json!({ names::ARCHIVE_DELETED: Timestamp::now() })).await,
        }
    }

    pub(super) async fn forget(&self, record: &Migration) -> Result<()> {
        self.delete::<ArchiveResource>(&record.meta.version(), Default::default()).await
    }
}

fn unknown(Key { namespace, name }: &Key, other_way: &str) -> Problem {
    let message = format!("The cluster knows of no stored archive {name:?} in the namespace {namespace}.");
    Problem::new(Reason::NotFound, message, format!("Check `drover archive list -n {namespace}`{other_way}."))
}

fn is_damage(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::DamagedArchive | Reason::ForeignArchive | Reason::NotFound)
}

/// An entry of `Cluster::verifying`, for as long as it lives.
struct Verifying<'a> {
    engine: &'a Engine,
    id: &'a str,
    /// Bytes read, and when that was last shown.
    read: Mutex<(u64, Instant)>,
}

impl<'a> Verifying<'a> {
    fn begin(engine: &'a Engine, id: &'a str) -> Self {
        engine.0.index.write(|cluster| _ = cluster.verifying.insert(id.into(), 0));
        Self { engine, id, read: Mutex::new((0, Instant::now())) }
    }

    fn add(&self, bytes: u64) {
        let (read, shown) = &mut *lock(&self.read);
        *read += bytes;
        if shown.elapsed() >= PROGRESS_EVERY {
            *shown = Instant::now();
            self.engine.0.index.write(|cluster| _ = cluster.verifying.insert(self.id.into(), *read));
        }
    }
}

impl Drop for Verifying<'_> {
    fn drop(&mut self) {
        self.engine.0.index.write(|cluster| _ = cluster.verifying.remove(self.id));
    }
}
