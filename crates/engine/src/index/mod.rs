//! One in-memory picture of the cluster, fed by watches.

pub(crate) mod facts;
mod optional;
#[cfg(test)]
mod released;
pub(crate) mod watching;

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, Mutex, PoisonError, RwLock},
    time::Duration,
};

use drover_model::{
    Cluster, Key, Problem, Reason,
    cluster::{Change, Meta, Sight, Table},
};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::{
    apps::v1 as apps, batch::v1::CronJob, core::v1 as core, policy::v1 as policy,
    scheduling::v1::PriorityClass, storage::v1 as storage,
};
use kube::{Api, Client, Resource, api::ListParams, runtime::watcher};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, task::JoinSet};

use crate::{
    Result,
    archives::{ArchiveResource, ScheduleResource, StoreResource},
    declared, error,
    migrations::MigrationResource,
    standbys::StandbyResource,
};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const REFUSED_PAUSE: Duration = Duration::from_secs(60);

/// A kind of object that the index holds, as slim facts.
pub(crate) trait Indexed:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static
{
    type Fact: Send;
    /// If set, only objects with this label are held, and Drover can do without the right to list them.
    const ADMISSION_LABEL: Option<&str> = None;
    /// If set, only objects with this label are held.
    const LABEL: Option<&str> = Self::ADMISSION_LABEL;

    fn fact(&self) -> Self::Fact;
    fn table(cluster: &mut Cluster) -> &mut Table<Self::Fact>;
    fn meta_of(fact: &Self::Fact) -> &Meta;

    fn api(client: Client) -> Api<Self> {
        Api::all(client)
    }

    /// The node that the object is about, if a change of it reaches only what is on that node.
    fn node_described(_: &Key) -> Option<&str> {
        None
    }
}

pub(crate) struct Index {
    cluster: RwLock<Cluster>,
    /// The map is keyed by kind. A kind is absent until its first list has ended.
    health: Mutex<BTreeMap<String, Result<()>>>,
    changed: watch::Sender<()>,
    /// Tells a watch on one of Drover's kinds that its definition now exists.
    pub installed: tokio::sync::Notify,
}

impl Index {
    pub(crate) async fn start(client: &Client) -> Result<(Arc<Self>, JoinSet<()>)> {
        let (index, mut watches) = (Self::of(Cluster::default()), JoinSet::new());
        watches.spawn(index.clone().follow::<core::Node>(client.clone()));
        watches.spawn(index.clone().follow::<core::Pod>(client.clone()));
        watches.spawn(index.clone().follow::<core::PersistentVolumeClaim>(client.clone()));
        watches.spawn(index.clone().follow::<core::PersistentVolume>(client.clone()));
        watches.spawn(index.clone().follow::<storage::StorageClass>(client.clone()));
        watches.spawn(index.clone().follow::<policy::PodDisruptionBudget>(client.clone()));
        watches.spawn(index.clone().follow::<apps::StatefulSet>(client.clone()));
        watches.spawn(index.clone().follow::<apps::Deployment>(client.clone()));
        watches.spawn(index.clone().follow::<MigrationResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<ArchiveResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<ScheduleResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<StoreResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<StandbyResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<crate::platforms::ManagedResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<declared::NfsVolumeResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<declared::MicroserviceResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<facts::clone_set::CloneSetResource>(client.clone()));
        watches.spawn(index.clone().follow_optional::<storage::CSIDriver>(client.clone()));
        watches.spawn(index.clone().follow_optional::<CronJob>(client.clone()));
        watches.spawn(index.clone().follow_optional::<PriorityClass>(client.clone()));
        watches.spawn(index.clone().follow_optional::<facts::namespace::NamespaceMeta>(client.clone()));
        watches.spawn(index.clone().follow_optional::<crate::usage::UsageMap>(client.clone()));
        watches.spawn(index.clone().follow::<facts::admission::PolicyMeta>(client.clone()));
        watches.spawn(index.clone().follow::<facts::admission::BindingMeta>(client.clone()));
        watches.spawn(index.clone().follow::<facts::admission::TokenMeta>(client.clone()));
        watches.spawn(index.clone().follow::<facts::admission::NoteMeta>(client.clone()));
        index.filled(watches).await
    }

    /// An index of only Drover's records, in all namespaces or in one.
    pub(crate) async fn of_records(
        client: &Client,
        namespace: Option<&str>,
    ) -> Result<(Arc<Self>, JoinSet<()>)> {
        fn api<K>(client: &Client, namespace: Option<&str>) -> Api<K>
        where
            K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        {
            namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it))
        }
        let sight = Sight::Records { namespace: namespace.map(Into::into) };
        let (index, mut watches) = (Self::of(Cluster { sight, ..Cluster::default() }), JoinSet::new());
        watches.spawn(index.clone().follow_through(api::<MigrationResource>(client, namespace)));
        watches.spawn(index.clone().follow_optional_through(api::<ArchiveResource>(client, namespace)));
        watches.spawn(index.clone().follow_optional_through(api::<ScheduleResource>(client, namespace)));
        watches.spawn(index.clone().follow_optional_through(api::<StandbyResource>(client, namespace)));
        index.filled(watches).await
    }

    fn of(cluster: Cluster) -> Arc<Self> {
        Arc::new(Self {
            cluster: RwLock::new(cluster),
            health: Mutex::default(),
            changed: watch::Sender::new(()),
            installed: tokio::sync::Notify::new(),
        })
    }

    /// Waits for the first list of each watch.
    async fn filled(self: Arc<Self>, watches: JoinSet<()>) -> Result<(Arc<Self>, JoinSet<()>)> {
        let mut changes = self.changes();
        while self.health().len() < watches.len() {
            let _ = changes.changed().await;
        }
        self.trouble().map_or(Ok((self, watches)), Err)
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Cluster) -> T) -> T {
        look(&self.cluster.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn write(&self, change: impl FnOnce(&mut Cluster)) {
        self.write_noting(|cluster| {
            change(cluster);
            Change::Anything
        });
    }

    /// Changes the index. `change` returns which part of the cluster it touched.
    pub(crate) fn write_noting<'a>(&self, change: impl FnOnce(&mut Cluster) -> Change<'a>) {
        self.write_quietly(change);
        self.wake();
    }

    /// The same, but readers are not told until the next [`wake`](Self::wake).
    pub(crate) fn write_quietly<'a>(&self, change: impl FnOnce(&mut Cluster) -> Change<'a>) {
        let mut cluster = self.cluster.write().unwrap_or_else(PoisonError::into_inner);
        let reach = change(&mut cluster);
        cluster.note(reach);
    }

    pub(crate) fn wake(&self) {
        self.changed.send_replace(());
    }

    /// `edit` must touch only the object with this key.
    fn write_object<K: Indexed>(&self, key: &Key, edit: impl FnOnce(&mut BTreeMap<Key, K::Fact>)) {
        self.write_noting(|cluster| {
            let before = cluster.nodes.0.get(key).cloned().map(Box::new);
            edit(&mut K::table(cluster).0);
            if let Some(node) = K::node_described(key) {
                return Change::Node(node);
            }
            match &*K::kind(&()) {
                _ if !key.namespace.is_empty() => Change::Namespace(&key.namespace),
                "Namespace" => Change::Namespace(&key.name),
                "PersistentVolume" => Change::Volume(&key.name),
                "Node" => match before.as_ref().zip(cluster.nodes.0.get(key)) {
                    Some((was, is)) if was.meta.labels == is.meta.labels => Change::Node(&key.name),
                    _ => Change::Placement(&key.name, before),
                },
                _ => Change::Anything,
            }
        });
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub(crate) fn trouble(&self) -> Option<Problem> {
        self.health().values().find_map(|health| health.clone().err())
    }

    /// Updates the index from the reply to a write. It never adds an object, since the watch may have seen
    /// that deleted since.
    pub(crate) fn refresh<K: Indexed>(&self, object: &K) {
        let (key, fact) = (key_of(object), object.fact());
        self.write_object::<K>(&key, |table| {
            if let Some(held) =
                table.get_mut(&key).filter(|held| is_newer(K::meta_of(&fact), K::meta_of(held)))
            {
                *held = fact;
            }
        });
    }

    fn health(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Result<()>>> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report<K: Indexed>(&self, health: Result<()>) {
        if self.health().insert(K::kind(&()).into(), health.clone()) != Some(health) {
            self.changed.send_replace(());
        }
    }

    async fn follow<K: Indexed>(self: Arc<Self>, client: Client) {
        self.follow_through(K::api(client)).await
    }

    /// Lists again after any error, since only a finished list shows that the watch is whole again.
    async fn follow_through<K: Indexed>(self: Arc<Self>, api: Api<K>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let installed = self.installed.notified();
            let (has_listed, error) = self.watch(&api).await;
            let what = format!("list {}", K::plural(&()));
            match &error {
                _ if has_listed => pause = FIRST_PAUSE,
                Some(watcher::Error::InitialListFailed(cause)) => match error::describe(&what, cause) {
                    problem
                        if K::ADMISSION_LABEL.is_some()
                            && matches!(problem.reason, Reason::Forbidden | Reason::NotFound) =>
                    {
                        self.write(|cluster| {
                            drop(cluster.admission.unreadable.insert(K::kind(&()).into(), problem))
                        });
                        self.replace::<K>(BTreeMap::new(), None);
                        pause = REFUSED_PAUSE;
                    }
                    problem if problem.reason == Reason::NotFound => {
                        self.replace::<K>(BTreeMap::new(), None);
                        pause = LONGEST_PAUSE;
                    }
                    problem => self.report::<K>(Err(problem)),
                },
                _ => self.report::<K>(Err(error::failed(
                    Reason::ApiError,
                    &what,
                    "the watch ended",
                    "Try again.",
                ))),
            }
            tracing::debug!(kind = %K::kind(&()), ?error, "the watch ended");
            let _ = tokio::time::timeout(pause, installed).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn watch<K: Indexed>(&self, api: &Api<K>) -> (bool, Option<watcher::Error>) {
        let selection = ListParams { label_selector: K::LABEL.map(Into::into), ..Default::default() };
        let held_before = self.latest_revision::<K>();
        // A map that is built in one go has full nodes, where one that is filled in order has half of each empty.
        let (mut listing, mut has_listed) = (Vec::new(), false);
        let visit = |event: watcher::Event<K>| match event {
            watcher::Event::Init => {}
            watcher::Event::InitApply(object) => listing.push((key_of(&object), object.fact())),
            watcher::Event::InitDone => {
                self.write(|cluster| drop(cluster.admission.unreadable.remove(&*K::kind(&()))));
                self.replace::<K>(std::mem::take(&mut listing).into_iter().collect(), held_before);
                has_listed = true;
            }
            watcher::Event::Apply(object) => {
                let (key, fact) = (key_of(&object), object.fact());
                self.write_object::<K>(&key, |table| {
                    if !table.get(&key).is_some_and(|held| is_newer(K::meta_of(held), K::meta_of(&fact))) {
                        table.insert(key.clone(), fact);
                    }
                });
            }
            watcher::Event::Delete(object) => {
                let key = key_of(&object);
                self.write_object::<K>(&key, |table| drop(table.remove(&key)));
            }
        };
        let ended = watching::list_and_watch(api, &selection, visit).await;
        (has_listed, ended.err())
    }

    fn latest_revision<K: Indexed>(&self) -> Option<u64> {
        let mut cluster = self.cluster.write().unwrap_or_else(PoisonError::into_inner);
        K::table(&mut cluster).0.values().map(|fact| K::meta_of(fact).revision()).max()
    }

    /// Keeps only the replies to writes that have overtaken the list. What was `held_before` it began gives way
    /// even if it seems newer, as it does once the datastore has been restored.
    fn replace<K: Indexed>(&self, mut listed: BTreeMap<Key, K::Fact>, held_before: Option<u64>) {
        self.write(|cluster| {
            for (key, held) in std::mem::take(&mut K::table(cluster).0) {
                if Some(K::meta_of(&held).revision()) > held_before
                    && let Some(fact) =
                        listed.get_mut(&key).filter(|fact| is_newer(K::meta_of(&held), K::meta_of(fact)))
                {
                    *fact = held;
                }
            }
            K::table(cluster).0 = listed;
            cluster.unreadable.remove(&*K::kind(&()));
        });
        self.report::<K>(Ok(()));
    }
}

fn is_newer(one: &Meta, other: &Meta) -> bool {
    one.uid == other.uid && one.revision() > other.revision()
}

fn key_of(object: &impl Resource) -> Key {
    let meta = object.meta();
    Key::new(meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default())
}
