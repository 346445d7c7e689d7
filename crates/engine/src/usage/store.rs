//! The ConfigMap in which a node's readings are kept. It belongs to the Node, and goes with it.

use std::{borrow::Cow, time::Duration};

use drover_model::{
    Cluster, Key, Reason, Timestamp,
    cluster::{Meta, Table, Usage},
    names,
    usage::{self, Found},
};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::ConfigMap};
use kube::{Api, Client, Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Engine, Result,
    index::{Indexed, facts},
};

/// The index tells its watches apart by kind, and has another on ConfigMaps.
pub(super) const KIND: &str = "DiskUsage";
const DATA_KEY: &str = "usage.json";
const TRIES: usize = 4;
const INDEX_LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct UsageMap(ConfigMap);

/// Merges what was found into the node's record, and returns once the index has that.
pub(super) async fn save(engine: &Engine, node: &str, found: &Found) -> Result<()> {
    let mut tries = 1..TRIES;
    let saved = loop {
        match write(engine, node, found).await {
            Err(problem) if problem.reason == Reason::Conflict && tries.next().is_some() => {}
            saved => break saved?.fact().meta,
        }
    };
    let is_known = |cluster: &Cluster| {
        cluster.usage_of(node).filter(|known| known.meta.revision() >= saved.revision()).map(drop)
    };
    let _ = tokio::time::timeout(INDEX_LAG, engine.wait_for(is_known)).await;
    Ok(())
}

async fn write(engine: &Engine, node: &str, found: &Found) -> Result<UsageMap> {
    let key = Key::new(names::NAMESPACE, Usage::name_for(node));
    let earlier = match engine.get::<UsageMap>(&key).await {
        Err(problem) if problem.reason == Reason::NotFound => None,
        present => Some(present?.fact()),
    };
    let (usage, node_uid) = engine.read(|cluster| {
        let usage =
            usage::record(cluster, node, &earlier.clone().unwrap_or_default(), found, Timestamp::now());
        cluster.node(node).map(|node| (usage, node.meta.uid.clone()))
    })?;
    let metadata = json!({
        "namespace": key.namespace,
        "name": key.name,
        "labels": { names::USAGE_LABEL: "true" },
        "ownerReferences": [{ "apiVersion": "v1", "kind": "Node", "name": node, "uid": node_uid }],
    });
    let manifest = json!({ "metadata": metadata, "data": { DATA_KEY: json!(usage).to_string() } });
    match earlier {
        Some(earlier) => engine.patch(&earlier.meta.version(), manifest).await,
        None => engine.create(&manifest).await,
    }
}

impl Indexed for UsageMap {
    type Fact = Usage;
    const LABEL: Option<&str> = Some(names::USAGE_LABEL);

    /// A record that cannot be read counts as empty, and the next visit replaces it.
    fn fact(&self) -> Usage {
        let text = self.0.data.as_ref().and_then(|data| data.get(DATA_KEY));
        let stored = text.and_then(|text| serde_json::from_str(text).ok());
        Usage { meta: facts::meta(&self.0.metadata), ..stored.unwrap_or_default() }
    }

    fn table(cluster: &mut Cluster) -> &mut Table<Usage> {
        &mut cluster.usage
    }

    fn meta_of(fact: &Usage) -> &Meta {
        &fact.meta
    }

    fn api(client: Client) -> Api<Self> {
        Api::namespaced(client, names::NAMESPACE)
    }

    fn node_described(key: &Key) -> Option<&str> {
        key.name.strip_prefix(Usage::PREFIX)
    }
}

impl Resource for UsageMap {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        KIND.into()
    }

    fn group(kind: &()) -> Cow<'_, str> {
        ConfigMap::group(kind)
    }

    fn version(kind: &()) -> Cow<'_, str> {
        ConfigMap::version(kind)
    }

    fn plural(kind: &()) -> Cow<'_, str> {
        ConfigMap::plural(kind)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}
