//! The record of who did what: one ConfigMap, with a key for each action.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use drover_model::{Key, Reason, Timestamp, activity::Entry, names};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{ListParams, Patch},
    runtime::watcher::Event,
};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet};

use super::{hexadecimal, lock, random_key};
use crate::{Engine, Result, error, index::watching, install};

const NAME: &str = "drover-activity";
const ENTRIES_KEPT: usize = 500;
/// The longest text in an entry. It keeps the log well below a ConfigMap's limit of 1 MiB.
const TEXT_BYTES: usize = 500;
const PATIENCE: Duration = Duration::from_secs(3);

/// Adds an entry to the activity log. The action has already happened, so a failure here is only logged.
pub(crate) async fn record_activity(engine: &Engine, who: &str, namespace: &str, what: impl AsRef<str>) {
    record(engine, &random_key()[..6], who, namespace, what.as_ref()).await;
}

/// Adds an entry about a node, unless the log has one for this occasion. A step that may be repeated uses it.
pub(crate) async fn record_activity_once(engine: &Engine, occasion: &str, who: &str, what: impl AsRef<str>) {
    let tag = &hexadecimal(digest(&SHA256, occasion.as_bytes()).as_ref())[..12];
    let log = engine.get::<ConfigMap>(&Key::new(names::NAMESPACE, NAME)).await;
    if !log.ok().and_then(|log| log.data).is_some_and(|log| log.keys().any(|key| key.ends_with(tag))) {
        record(engine, tag, who, "", what.as_ref()).await;
    }
}

/// `tag` tells the entry from others of the same millisecond.
async fn record(engine: &Engine, tag: &str, who: &str, namespace: &str, what: &str) {
    // Such a user may not write the log. The record itself names who asked for it.
    if engine.is_partial() {
        return;
    }
    let cut = |text: &str| text[..text.floor_char_boundary(TEXT_BYTES)].to_owned();
    let entry = Entry { at: Timestamp::now(), who: cut(who), what: cut(what), namespace: namespace.into() };
    tracing::debug!(who, namespace, "{}", entry.what);
    if let Err(problem) = append_entry(engine, &entry, tag).await {
        tracing::warn!("{problem}");
    }
}

async fn append_entry(engine: &Engine, entry: &Entry, tag: &str) -> Result<()> {
    let key = format!("{:015}-{tag}", entry.at.as_millisecond());
    let added = json!({ key: json!(entry).to_string() });
    let log = match patch_log(engine, &added).await {
        Err(problem) if problem.reason == Reason::NotFound => {
            install::install_namespace(engine).await?;
            engine
                .create_if_absent::<ConfigMap>(
                    &json!({ "metadata": { "namespace": names::NAMESPACE, "name": NAME } }),
                )
                .await?;
            patch_log(engine, &added).await?
        }
        log => log?,
    };
    let oldest: BTreeMap<_, _> =
        log.data.into_iter().flatten().rev().skip(ENTRIES_KEPT).map(|(key, _)| (key, ())).collect();
    if !oldest.is_empty() {
        patch_log(engine, &json!(oldest)).await?;
    }
    Ok(())
}

/// Patches single keys of the ConfigMap, so that writers never conflict.
async fn patch_log(engine: &Engine, data: &Value) -> Result<ConfigMap> {
    let patch = Patch::Merge(json!({ "data": data }));
    error::within(PATIENCE, "record an action", maps(engine).patch(NAME, &Default::default(), &patch)).await
}

/// The activity log, kept current by a watch.
pub struct Activity {
    entries: Arc<Mutex<Arc<[Entry]>>>,
    _watch: JoinSet<()>,
}

impl Activity {
    pub fn watch(engine: &Engine, changed: watch::Sender<()>) -> Self {
        let (entries, mut watch) = (Arc::<Mutex<Arc<[Entry]>>>::default(), JoinSet::new());
        let (latest, mut log) = (entries.clone(), None::<ConfigMap>);
        let selection = ListParams::default().fields(&format!("metadata.name={NAME}"));
        watch.spawn(watching::follow(maps(engine), selection, move |event| {
            let is_whole = !matches!(event, Event::Init | Event::InitApply(_));
            match event {
                Event::Init | Event::Delete(_) => log = None,
                Event::InitApply(version) | Event::Apply(version) => log = Some(version),
                Event::InitDone => {}
            }
            if is_whole {
                let lines = log.take().and_then(|log| log.data).into_iter().flatten().rev();
                *lock(&latest) = lines.filter_map(|(_, line)| serde_json::from_str(&line).ok()).collect();
                changed.send_replace(());
            }
        }));
        Self { entries, _watch: watch }
    }

    /// The entries are sorted newest first.
    pub fn entries(&self) -> Arc<[Entry]> {
        lock(&self.entries).clone()
    }
}

fn maps(engine: &Engine) -> Api<ConfigMap> {
    Api::namespaced(engine.client(), names::NAMESPACE)
}
