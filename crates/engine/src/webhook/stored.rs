//! The webhook's Secret and its ledger, as the cluster holds them.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use drover_model::{
    Key, Problem, Reason, Timestamp, cluster::Meta, names, notices::Ledger, view::webhook::WebhookView,
};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Resource,
    api::{ListParams, Patch},
    runtime::watcher::Event,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::{sync::watch, task::JoinSet};

use super::endpoint::Endpoint;
use crate::{
    Engine, Result,
    access::lock,
    error,
    index::{facts, watching},
};

pub(super) const NAME: &str = "drover-webhook";
const FIELD: &str = "ledger";
const TRIES: usize = 5;

pub(super) struct Webhook {
    pub meta: Meta,
    /// A Secret that was written by hand may be unusable.
    pub endpoint: Result<Endpoint>,
}

impl Webhook {
    fn of(secret: &Secret) -> Self {
        let field = |name| Some(String::from_utf8_lossy(&secret.data.as_ref()?.get(name)?.0));
        let format = field("format").map(|text| text.parse()).transpose();
        let endpoint = format.and_then(|format| Endpoint::parse(&field("url").unwrap_or_default(), format));
        let endpoint = endpoint.map_err(|problem| Problem {
            message: format!("The Secret {NAME} in {} is unusable. {}", names::NAMESPACE, problem.message),
            ..problem
        });
        Self { meta: facts::meta(&secret.metadata), endpoint }
    }

    pub(super) async fn read(engine: &Engine) -> Result<Option<Self>> {
        Ok(find::<Secret>(engine).await?.as_ref().map(Self::of))
    }

    /// Failures from before this time are not news.
    pub(super) fn set_at(&self) -> Timestamp {
        self.meta.creation_timestamp
    }

    /// The ledger of an earlier webhook counts as none.
    pub(super) fn ledger_in(&self, map: Option<&ConfigMap>) -> Ledger {
        let is_own = |map: &&ConfigMap| {
            map.metadata.owner_references.iter().flatten().any(|it| it.uid == self.meta.uid)
        };
        let text = map.filter(is_own).and_then(|map| map.data.as_ref()?.get(FIELD));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Applies `change` to the stored ledger. The write is conditional, so two engines never both claim a notice.
    pub(super) async fn change_ledger<T>(
        &self,
        engine: &Engine,
        change: impl Fn(&mut Ledger) -> T,
    ) -> Result<T> {
        let mut tries = 1..TRIES;
        loop {
            let map = find::<ConfigMap>(engine).await?;
            let before = self.ledger_in(map.as_ref());
            let mut ledger = before.clone();
            let answer = change(&mut ledger);
            let written = if ledger == before { Ok(()) } else { self.write(engine, map, &ledger).await };
            match written {
                Err(problem) if problem.reason == Reason::Conflict && tries.next().is_some() => {}
                written => return written.map(|()| answer),
            }
        }
    }

    async fn write(&self, engine: &Engine, present: Option<ConfigMap>, ledger: &Ledger) -> Result<()> {
        let owner = json!({ "apiVersion": "v1", "kind": "Secret", "name": NAME, "uid": self.meta.uid });
        let metadata = json!({ "namespace": names::NAMESPACE, "name": NAME, "ownerReferences": [owner] });
        let mut manifest = json!({ "metadata": metadata, "data": { FIELD: json!(ledger).to_string() } });
        let Some(present) = present else { return engine.create::<ConfigMap>(&manifest).await.map(drop) };
        manifest["metadata"]["resourceVersion"] = json!(present.metadata.resource_version);
        let (maps, patch) = (api::<ConfigMap>(engine), Patch::Merge(manifest));
        error::call("record what the webhook was told", maps.patch(NAME, &Default::default(), &patch))
            .await
            .map(drop)
    }

    pub(super) fn view(&self, map: Option<&ConfigMap>) -> WebhookView {
        let (ledger, endpoint) = (self.ledger_in(map), self.endpoint.as_ref());
        let setback = ledger.setback.as_ref();
        WebhookView {
            origin: endpoint.ok().map(Endpoint::origin),
            format: endpoint.ok().map(|endpoint| endpoint.format),
            waiting: ledger.waiting.len(),
            delivered_at: ledger.delivered_at,
            problem: endpoint.err().map(Problem::to_string).or(setback.map(|it| it.cause.clone())),
            next_try: setback.map(|it| it.next_try),
        }
    }
}

type Latest<K> = Arc<Mutex<Option<K>>>;

/// The webhook and its ledger, kept current by watches.
pub struct Watch {
    secret: Latest<Secret>,
    map: Latest<ConfigMap>,
    _watches: JoinSet<()>,
}

impl Watch {
    pub fn start(engine: &Engine, changed: watch::Sender<()>) -> Self {
        let (secret, map, mut watches) = (Latest::default(), Latest::default(), JoinSet::new());
        watches.spawn(follow(api::<Secret>(engine), secret.clone(), changed.clone()));
        watches.spawn(follow(api::<ConfigMap>(engine), map.clone(), changed));
        Self { secret, map, _watches: watches }
    }

    /// Returns `None` if no webhook is set.
    pub fn view(&self) -> Option<WebhookView> {
        let webhook = lock(&self.secret).as_ref().map(Webhook::of)?;
        Some(webhook.view(lock(&self.map).as_ref()))
    }

    pub(super) fn latest(&self) -> Option<(Webhook, Ledger)> {
        let webhook = lock(&self.secret).as_ref().map(Webhook::of)?;
        let ledger = webhook.ledger_in(lock(&self.map).as_ref());
        Some((webhook, ledger))
    }
}

pub(super) fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(engine: &Engine) -> Api<K> {
    Api::namespaced(engine.client(), names::NAMESPACE)
}

pub(super) async fn find<K: Resource<DynamicType = ()> + DeserializeOwned>(
    engine: &Engine,
) -> Result<Option<K>> {
    match engine.get(&Key::new(names::NAMESPACE, NAME)).await {
        Err(problem) if problem.reason == Reason::NotFound => Ok(None),
        found => found.map(Some),
    }
}

async fn follow<K: Resource + Clone + DeserializeOwned + Debug>(
    api: Api<K>,
    latest: Latest<K>,
    changed: watch::Sender<()>,
) {
    let mut listed = None;
    let publish = |object| {
        *lock(&latest) = object;
        changed.send_replace(());
    };
    let visit = |event| match event {
        Event::Init => listed = None,
        Event::InitApply(object) => listed = Some(object),
        Event::InitDone => publish(listed.take()),
        Event::Apply(object) => publish(Some(object)),
        Event::Delete(_) => publish(None),
    };
    watching::follow(api, ListParams::default().fields(&format!("metadata.name={NAME}")), visit).await
}
