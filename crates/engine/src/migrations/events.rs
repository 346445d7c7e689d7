//! Kubernetes Events: those that a move publishes, and those that explain it.

use std::collections::BTreeSet;

use drover_model::{Headline, Key, Migration, Phase, names, view::Note};
use k8s_openapi::api::core::v1::Event;
use kube::{Api, api::ListParams};

use crate::{Engine, Result, error, events};

const NOTES_SHOWN: usize = 50;

/// A move's Events, and the warnings about its pods and claims, newest first. Kubernetes keeps them for an hour.
pub async fn notes(engine: &Engine, key: &Key) -> Result<Vec<Note>> {
    let (migration, pods) = engine.read(|cluster| {
        let migration = cluster.migration(key)?;
        let pods: BTreeSet<_> = cluster.pods_of(migration).map(|pod| pod.meta.name.clone()).collect();
        Ok::<_, drover_model::Problem>((migration.clone(), pods))
    })?;
    let own = format!("involvedObject.uid={}", migration.meta.uid);
    let (own, beside, helpers) = tokio::try_join!(
        list_events(engine, &key.namespace, &own),
        list_events(engine, &key.namespace, "type=Warning,involvedObject.kind=Pod"),
        list_events(engine, names::NAMESPACE, "type=Warning"),
    )?;
    let name = |event: &Event| event.involved_object.name.clone().unwrap_or_default();
    let beside = beside.into_iter().filter(|event| pods.contains(&name(event)));
    // The pod that pulls images is meant to fail.
    let helpers = helpers
        .into_iter()
        .filter(|e| name(e).contains(migration.short_uid()) && !name(e).starts_with("pull-"));
    let mut notes: Vec<_> = own.into_iter().chain(beside).chain(helpers).map(note).collect();
    notes.retain(|note| note.at >= migration.meta.creation_timestamp);
    notes.sort_by_key(|note| std::cmp::Reverse(note.at));
    notes.truncate(NOTES_SHOWN);
    Ok(notes)
}

/// Returns the latest warning Event about an object in Drover's namespace.
pub(crate) async fn latest_warning(engine: &Engine, uid: &str) -> Result<Option<String>> {
    let warnings =
        list_events(engine, names::NAMESPACE, &format!("type=Warning,involvedObject.uid={uid}")).await?;
    Ok(warnings.into_iter().map(note).max_by_key(|note| note.at).map(|note| note.message))
}

pub(super) async fn announce_phase(engine: Engine, migration: Migration) {
    let status = &migration.status;
    announce(
        &engine,
        &migration,
        &format!("{:?}", status.phase),
        status.message.clone(),
        status.phase == Phase::Failed,
    )
    .await;
}

pub(super) async fn announce(
    engine: &Engine,
    migration: &Migration,
    reason: &str,
    text: String,
    is_warning: bool,
) {
    let headline = Headline { reason, message: &text, is_warning };
    events::publish(engine, &migration.kind, &migration.meta, "Move", headline).await;
}

async fn list_events(engine: &Engine, namespace: &str, fields: &str) -> Result<Vec<Event>> {
    let events = Api::<Event>::namespaced(engine.client(), namespace);
    Ok(error::call("list Events", events.list(&ListParams::default().fields(fields))).await?.items)
}

fn note(event: Event) -> Note {
    let times = [
        event.event_time.map(|t| t.0),
        event.last_timestamp.map(|t| t.0),
        event.metadata.creation_timestamp.map(|t| t.0),
    ];
    let about = event.involved_object;
    Note {
        at: times.into_iter().flatten().max().unwrap_or_default(),
        is_warning: event.type_.as_deref() == Some("Warning"),
        object: format!("{}/{}", about.kind.unwrap_or_default(), about.name.unwrap_or_default()),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
    }
}
