//! Listing and verifying archives. These run in the process that asks, and need no engine.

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

use super::store_client::{self, is_in};
use crate::{Engine, Result, access::lock, migrations};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);

/// What a store holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Found {
    /// Newest first.
    pub archives: Vec<ArchiveView>,
    /// For each receipt that cannot be used, and for archives that may only be out of reach.
    pub problems: Vec<Problem>,
}

/// Lists the store's archives, of `namespace` or of all namespaces. The store's Secret is read from
/// `namespace` either way.
pub async fn list_store(engine: &Engine, store: &Store, namespace: &str, of_all: bool) -> Result<Found> {
    // A named store has no Secret of the namespace's, so a list of all does not rest on that one.
    let user = if of_all && store.name.is_some() { "" } else { namespace };
    let (mut client, mut found) = (store_client::open_store(engine, user, store).await?, Found::default());
    let mut namespaces = BTreeSet::from([namespace.to_owned()]);
    if of_all {
        namespaces = BTreeSet::from_iter(client.namespaces().await?);
        let recorded = |record: &Migration| Some(archive::good(record)?.namespace.clone());
        engine.read(|cluster| namespaces.extend(cluster.records().filter_map(recorded)));
    }
    if let Some(name) = &store.name {
        let named = store_client::find_store(engine, name).await?;
        namespaces.retain(|namespace| named.serves(namespace));
    }
    for namespace in namespaces {
        client = client.of_namespace(engine, &namespace);
        let listed = client.receipts().await?;
        found.problems.extend(client.doubt(&listed).into_iter().chain(client.unnamed_repository().await));
        for (_, receipt) in listed {
            match receipt {
                Ok(receipt) => found.archives.push(view_of(engine, receipt, store)),
                Err(problem) => found.problems.push(problem),
            }
        }
    }
    found.archives.sort_by_key(|view| Reverse(view.taken_at));
    Ok(found)
}

fn view_of(engine: &Engine, receipt: Receipt, store: &Store) -> ArchiveView {
    let record = record_of(engine, &receipt.namespace, &receipt.id).filter(|it| is_in(it, store));
    engine.read(|cluster| match record {
        Some(record) => view::archive::view(cluster, &record),
        None => ArchiveView::stored(cluster, receipt, store.clone(), None),
    })
}

/// Finds the record that stored an archive. `name` is the archive's id, or the record's name.
pub(super) fn record_of(engine: &Engine, namespace: &str, name: &str) -> Option<Migration> {
    let is_it = |record: &&Migration| {
        archive::receipt_of(record)
            .is_some_and(|it| it.id == name || record.is_archive() && record.meta.name == name)
    };
    engine.read(|cluster| cluster.records_in(namespace).find(is_it).cloned())
}

/// Returns an archive's id and store. `store` is needed only if the cluster has no record of the archive.
pub fn locate_archive(engine: &Engine, key: &Key, store: Option<&Store>) -> Result<(String, Store)> {
    let record = record_of(engine, &key.namespace, &key.name);
    let id = record.as_ref().and_then(archive::receipt_of).map_or(&key.name, |receipt| &receipt.id).clone();
    let store = store.cloned().or(record.and_then(|record| record.spec.archive_to));
    store.map(|store| (id, store)).ok_or_else(|| unknown(key, ", or name its store with --store"))
}

/// Reads a whole archive back and checks it. Meanwhile `Cluster::verifying` shows the progress.
pub async fn verify_archive(engine: &Engine, key: &Key, store: Option<&Store>) -> Result<ArchiveView> {
    let (id, store) = locate_archive(engine, key, store)?;
    let outcome = async {
        let client = store_client::open_store(engine, &key.namespace, &store).await?;
        let receipt = client.existing(&id).await?;
        let progress = Verifying::begin(engine, &id);
        client.verify(&receipt, |bytes| progress.add(bytes)).await.map(|()| receipt)
    };
    let outcome = outcome.await;
    record_check_result(engine, &store, &key.namespace, &id, outcome.as_ref().err()).await;
    Ok(ArchiveView { verified_at: Some(Timestamp::now()), ..view_of(engine, outcome?, &store) })
}

/// Checks that an archive's receipt and all of its data are in the store, without reading the data.
pub(crate) async fn check_presence(engine: &Engine, store: &Store, namespace: &str, id: &str) -> Result<()> {
    let client = store_client::open_store(engine, namespace, store).await?;
    let outcome = async { client.check_present(&client.existing(id).await?).await }.await;
    if let Err(problem) = &outcome {
        record_check_result(engine, store, namespace, id, Some(problem)).await;
    }
    outcome
}

/// Fails, and notes the damage, unless what `keeper` has in place of `doomed`'s data is whole.
pub(super) async fn check_successor(
    engine: &Engine,
    store: &Store,
    keeper: &Receipt,
    doomed: &Receipt,
) -> Result<()> {
    let outcome = store_client::open_store(engine, &keeper.namespace, store)
        .await?
        .check_successor(keeper, doomed)
        .await;
    if let Err(problem) = &outcome {
        record_check_result(engine, store, &keeper.namespace, &keeper.id, Some(problem)).await;
    }
    outcome
}

/// Records the result of a check on the archive's record, so that a damaged archive no longer counts as
/// the newest. Nothing is recorded if the store was unreachable, or is not the record's own.
pub(super) async fn record_check_result(
    engine: &Engine,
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
    if let Some(record) = record_of(engine, namespace, id).filter(|record| is_in(record, store))
        && let Err(problem) = migrations::annotate_record(engine, &record, annotations).await
    {
        tracing::warn!("{problem}");
    }
}

pub(super) fn unknown(Key { namespace, name }: &Key, other_way: &str) -> Problem {
    let message = format!("The cluster knows of no stored archive {name:?} in the namespace {namespace}.");
    Problem::new(Reason::NotFound, message, format!("Check `drover archive list -n {namespace}`{other_way}."))
}

fn is_damage(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::DamagedArchive | Reason::ForeignArchive | Reason::NotFound)
}

/// Keeps an entry in `Cluster::verifying` until it is dropped.
struct Verifying<'a> {
    engine: &'a Engine,
    id: &'a str,
    /// The bytes read so far, and when that count was last published.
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
