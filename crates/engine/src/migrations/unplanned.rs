//! Asking for a move or an archive with only the right to write its record, as `kubectl apply` does.
//!
//! No plan can be made here. The leading engine makes one before it touches anything, and fails the record if
//! there is an obstacle.

use drover_model::{
    Key, Migration, MoveRequest, OperationKind, Subject,
    archive::{self, ArchiveSpec},
    lock, names,
};
use serde_json::{Value, json};

use super::{MigrationResource, records, requests};
use crate::{Engine, Result, archives::ArchiveResource, index::Indexed};

/// Starts a move, or joins the one that was asked for under the same name.
pub(super) async fn migrate(engine: &Engine, request: &MoveRequest, by: &str) -> Result<Migration> {
    let (spec, namespace) = (request.spec()?, &request.namespace);
    if let Some(holder) = holder(engine, namespace, &request.workload) {
        return requests::join_existing(engine, holder, request, by).await;
    }
    let key = next_key(engine, namespace, &request.workload, request.operation());
    create::<MigrationResource>(engine, &key, "Migration", json!(spec), by).await
}

/// Starts an archive, or returns the same one if it is being taken.
pub(crate) async fn archive(
    engine: &Engine,
    namespace: &str,
    spec: &ArchiveSpec,
    by: &str,
) -> Result<Migration> {
    match holder(engine, namespace, &spec.workload) {
        Some(holder) if archive::is_asked_by(&holder, spec) && holder.is_active() => Ok(holder),
        Some(holder) => Err(lock::refusal(&holder)),
        None => {
            let key = next_key(engine, namespace, &spec.workload, OperationKind::LiveArchive);
            create::<ArchiveResource>(engine, &key, archive::KIND, json!(spec), by).await
        }
    }
}

fn holder(engine: &Engine, namespace: &str, workload: &Subject) -> Option<Migration> {
    engine.read(|cluster| {
        let own =
            cluster.records_in(namespace).filter(lock::may_hold).filter(|it| it.spec.workload == *workload);
        // Only a failed move keeps its lock.
        let own = own.filter(|it| it.is_active() || it.operation().carries_data());
        own.min_by_key(|it| (!it.is_active(), it.meta.creation_timestamp)).cloned()
    })
}

fn next_key(engine: &Engine, namespace: &str, workload: &Subject, operation: OperationKind) -> Key {
    Key::new(namespace, engine.read(|cluster| lock::next_name(cluster, namespace, &workload.name, operation)))
}

async fn create<K: Indexed<Fact = Migration>>(
    engine: &Engine,
    key: &Key,
    kind: &str,
    spec: Value,
    by: &str,
) -> Result<Migration> {
    let metadata =
        json!({ "namespace": key.namespace, "name": key.name, "annotations": { names::REQUESTED_BY: by } });
    let manifest =
        json!({ "apiVersion": names::API_VERSION, "kind": kind, "metadata": metadata, "spec": spec });
    records::create_record::<K>(engine, key, &manifest).await
}
