//! Routes about archives, restores and recovery.

use drover_app::refusal::Refusal;
use drover_engine::archives::{Found, Recovery};
use drover_engine::copies::LastCopy;
use drover_model::MoveRequest;
use drover_model::archive::{Archive, ArchiveOptions, ArchiveOwner, ArchiveSpec, Restore, Store};
use drover_model::copies::Choice;
use drover_model::migration::Storage;
use drover_model::migration::{Accept, Control};
use drover_model::rights::Right;
use drover_model::view::archive::ArchiveView;
use drover_model::view::restore::RestoreTargets;
use drover_service::{archives, restores};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{Scope, subject};
use super::replies::ArchiveDone;
use super::table::Method::{Delete, Get, Post};
use super::table::{Call, Nothing, Table};

type Reply = Result<ArchiveDone, Refusal>;

pub(super) fn routes(table: Table) -> Table {
    let (workload, archive) = ("/workloads/{namespace}/{kind}/{name}", "/archives/{namespace}/{name}");
    table
        .add(Get, "/archives", "List the archives that the cluster knows of, newest first", list)
        .add(
            Post,
            &format!("{workload}/archive"),
            "Take an archive, or return the one that is being taken",
            take,
        )
        .add(Get, archive, "Show the record of an archive, by its name or its id", show)
        .add(Post, &format!("{archive}/retry"), "Retry a failed archive", |call, Nothing {}| {
            control(call, Control::Retry)
        })
        .add(Post, &format!("{archive}/cancel"), "Cancel an archive", |call, Nothing {}| {
            control(call, Control::Cancel)
        })
        .add(Post, &format!("{archive}/verify"), "Read an archive back whole", verify)
        .add(Delete, archive, "Delete an archive from its store for good", delete)
        .add(Post, "/stores/{namespace}/list", "List a namespace's archives in a store", look)
        .add(Post, &format!("{workload}/restore"), "Restore a workload from an archive", restore)
        .add(
            Get,
            &format!("{workload}/restore-targets"),
            "Rank the nodes for a restore from an archive",
            archive_targets,
        )
        .add(
            Get,
            "/kept-copies/{volume}/restore-targets",
            "Rank the nodes for a restore from a kept copy",
            copy_targets,
        )
        .add(
            Post,
            "/nodes/{name}/recover",
            "Restore a dead node's workloads from their newest copies",
            recover,
        )
        .add(
            Get,
            "/nodes/{name}/recovery",
            "List the copies that a recovery could use, and those that it would",
            recovery_plan,
        )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InStore {
    store: Store,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Whereabouts {
    /// Needed only if the cluster has no record of the archive.
    store: Option<Store>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Deletion {
    /// Needed only if the cluster has no record of the archive.
    store: Option<Store>,
    /// Only drop the cluster's record, and leave the store alone. For an archive that is really gone.
    #[serde(default)]
    forget: bool,
    /// Delete it even if no better copy is within reach.
    #[serde(default)]
    last_copy: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewArchive {
    /// By default, the namespace's default store.
    store: Option<Store>,
    #[serde(default)]
    options: ArchiveOptions,
    /// Stop the workload while its files are read.
    #[serde(default)]
    stop: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewRestore {
    /// By default, the namespace's default store.
    store: Option<Store>,
    /// Whose archive it is, if not this workload's.
    from: Option<ArchiveOwner>,
    /// An archive's id. By default, the workload's newest.
    archive: Option<String>,
    target_node: String,
    /// Another class or size for the new volumes.
    #[serde(default)]
    storage: Storage,
    /// If the workload's node is offline: its name, to confirm that it is really off.
    confirm: Option<String>,
    /// The obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewRecovery {
    /// The node's name, to confirm that it is really off.
    confirm: String,
    /// By default, the best fit for each workload.
    target_node: Option<String>,
    /// The copies to use in place of those that would be chosen, by their ids.
    #[serde(default)]
    copies: Vec<String>,
    /// The obstacles to pass.
    #[serde(default)]
    accept: Vec<Accept>,
}

/// Validates a store from a request, and normalizes its URL.
pub(super) fn normalized(store: Store) -> Result<Store, Refusal> {
    match store.name {
        Some(_) => Ok(store.check().map(|()| store)?),
        None => Ok(Store::new(&store.url, store.secret.as_deref())?),
    }
}

/// The route's first parameter must be the namespace.
pub(super) fn or_default(call: &Call, store: Option<Store>) -> Result<Store, Refusal> {
    Ok(archives::store_or_default(&call.caller, &call.name(0), store.map(normalized).transpose()?)?)
}

async fn list(call: Call, scope: Scope) -> Result<Vec<ArchiveView>, Refusal> {
    call.read(&[Right::SeeArchives], |reader| {
        reader.archives().filter(|it| scope.covers(&it.namespace)).cloned().collect()
    })
    .await
}

async fn show(call: Call, _: Nothing) -> Result<Archive, Refusal> {
    Ok(archives::show(&call.caller, &call.key()).await?.into())
}

async fn look(call: Call, InStore { store }: InStore) -> Result<Found, Refusal> {
    Ok(archives::list_store(&call.caller, &normalized(store)?, &call.name(0), false).await?)
}

async fn take(call: Call, NewArchive { store, options, stop }: NewArchive) -> Reply {
    let spec = ArchiveSpec { options, ..ArchiveSpec::new(subject(&call)?, or_default(&call, store)?, stop) };
    Ok(ArchiveDone::archive(archives::take(&call.caller, &call.name(0), spec).await?))
}

async fn control(call: Call, control: Control) -> Reply {
    Ok(ArchiveDone::archive(archives::control(&call.caller, &call.key(), control).await?))
}

async fn verify(call: Call, Whereabouts { store }: Whereabouts) -> Reply {
    let store = store.map(normalized).transpose()?;
    Ok(ArchiveDone::message(archives::verify(&call.caller, &call.key(), store.as_ref()).await?))
}

async fn delete(call: Call, Deletion { store, forget, last_copy }: Deletion) -> Reply {
    if forget {
        return Ok(ArchiveDone::message(archives::forget(&call.caller, &call.key()).await?));
    }
    let (store, last) = (store.map(normalized).transpose()?, LastCopy::confirmed(last_copy));
    Ok(ArchiveDone::message(archives::delete(&call.caller, &call.key(), store.as_ref(), last).await?))
}

async fn restore(
    call: Call,
    NewRestore { store, from, archive, target_node, storage, confirm, accept }: NewRestore,
) -> Reply {
    let restore = Some(Restore { from, ..Restore::new(or_default(&call, store)?, archive) });
    let request = MoveRequest {
        restore,
        storage,
        accept,
        ..MoveRequest::new(call.name(0), subject(&call)?, Some(target_node))
    };
    Ok(ArchiveDone::restore(restores::start(&call.caller, request, confirm.as_deref()).await?))
}

async fn archive_targets(call: Call, _: Nothing) -> Result<RestoreTargets, Refusal> {
    Ok(restores::archive_targets(&call.caller, &call.name(0), &subject(&call)?).await?)
}

async fn copy_targets(call: Call, _: Nothing) -> Result<RestoreTargets, Refusal> {
    Ok(restores::copy_targets(&call.caller, &call.name(0)).await?)
}

async fn recover(call: Call, NewRecovery { confirm, target_node, copies, accept }: NewRecovery) -> Reply {
    let asked = Recovery { node: call.name(0), target: target_node, copies, accept };
    Ok(ArchiveDone::recovery(restores::recover(&call.caller, &asked, Some(&confirm)).await?))
}

async fn recovery_plan(call: Call, _: Nothing) -> Result<Vec<Choice>, Refusal> {
    Ok(restores::plan_recovery(&call.caller, &Recovery { node: call.name(0), ..Recovery::default() }).await?)
}
