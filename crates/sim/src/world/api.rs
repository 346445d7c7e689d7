//! The API server: objects with UIDs, resource versions and finalizers.

use std::collections::BTreeSet;

use drover_model::{
    Cluster, Key, Migration,
    archive::Schedule,
    cluster::{Claim, Controller, Managed, Meta, Node, Pod, StaleFolder, Table, Volume},
    standby::Standby,
};

use super::watch::Watch;
use crate::{
    clock::{self, Time},
    dice::Dice,
};

pub struct Api {
    pub now: Time,
    pub objects: Cluster,
    /// One for each engine that was ever started. It is absent once that has died.
    pub watches: Vec<Option<Watch>>,
    /// The folders in the admission policy that keeps claims off them.
    pub guarded: Vec<StaleFolder>,
    /// Until then, a disruption budget refuses every eviction.
    pub refuses_evictions_until: Time,
    /// The UIDs of the deleted pods that stay until their kubelets confirm the end.
    in_grace: BTreeSet<String>,
    revision: u64,
    last_uid: u32,
    changed: Changes,
    pub(super) dice: Dice,
}

pub trait Object: Clone + PartialEq + 'static {
    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;
}

macro_rules! objects {
    ($($object:ty),*) => {$(
        impl Object for $object {
            fn meta(&self) -> &Meta { &self.meta }
            fn meta_mut(&mut self) -> &mut Meta { &mut self.meta }
        }
    )*};
}
objects!(Node, Pod, Claim, Volume, Controller, Migration, Schedule, Standby, Managed);

/// A kind of object, and its table in a [`Cluster`].
pub struct Resource<T> {
    pub kind: Kind,
    /// As in a request's path.
    pub plural: &'static str,
    pub table: fn(&Cluster) -> &Table<T>,
    pub table_mut: fn(&mut Cluster) -> &mut Table<T>,
}

macro_rules! resources {
    ($($constant:ident: $kind:ident, $object:ty, $field:ident, $plural:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kind { $($kind),* }

        pub const KINDS: &[Kind] = &[$(Kind::$kind),*];

        $(pub const $constant: &Resource<$object> =
            &Resource { kind: Kind::$kind, plural: $plural, table: |it| &it.$field, table_mut: |it| &mut it.$field };)*
    };
}
resources! {
    NODES: Nodes, Node, nodes, "nodes";
    PODS: Pods, Pod, pods, "pods";
    CLAIMS: Claims, Claim, claims, "persistentvolumeclaims";
    VOLUMES: Volumes, Volume, volumes, "persistentvolumes";
    STATEFUL_SETS: StatefulSets, Controller, stateful_sets, "statefulsets";
    DEPLOYMENTS: Deployments, Controller, deployments, "deployments";
    MIGRATIONS: Migrations, Migration, migrations, "migrations";
    ARCHIVES: Archives, Migration, archives, "archives";
    SCHEDULES: Schedules, Schedule, schedules, "archiveschedules";
    STANDBYS: Standbys, Standby, standbys, "standbys";
    SERVERS: Servers, Managed, managed, "minecraftservers";
}

pub fn records(is_archive: bool) -> &'static Resource<Migration> {
    if is_archive { ARCHIVES } else { MIGRATIONS }
}

/// A set of kinds.
#[derive(Clone, Copy, Default)]
pub struct Changes(u16);

impl Changes {
    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }
}

/// The metadata of an object that is yet to be created.
pub fn meta(key: &Key) -> Meta {
    Meta { namespace: key.namespace.clone(), name: key.name.clone(), ..Meta::default() }
}

/// UIDs count upwards, so this orders objects by their creation.
pub fn serial(meta: &Meta) -> u32 {
    u32::from_str_radix(&meta.uid, 16).unwrap_or_default()
}

impl Api {
    pub fn new(dice: Dice) -> Self {
        Self {
            now: 0,
            objects: Cluster::default(),
            watches: Vec::new(),
            guarded: Vec::new(),
            refuses_evictions_until: 0,
            in_grace: BTreeSet::new(),
            revision: 0,
            last_uid: 0,
            changed: Changes::default(),
            dice,
        }
    }

    pub fn get<T>(&self, resource: &Resource<T>, key: &Key) -> Option<&T> {
        (resource.table)(&self.objects).0.get(key)
    }

    /// Returns the new object's metadata, or nothing if its name is taken.
    pub fn create<T: Object>(&mut self, resource: &'static Resource<T>, mut object: T) -> Option<&Meta> {
        let key = object.meta().key();
        if self.get(resource, &key).is_some() {
            return None;
        }
        self.last_uid += 1;
        let meta = object.meta_mut();
        (meta.uid, meta.creation_timestamp) =
            (format!("{:08x}", self.last_uid), clock::whole_second(self.now));
        (resource.table_mut)(&mut self.objects).0.insert(key.clone(), object);
        self.update(resource, &key, |_| {});
        self.get(resource, &key).map(Object::meta)
    }

    /// Makes a new version of the object, if it exists. A deleted one goes as soon as nothing holds it.
    pub fn update<T: Object>(
        &mut self,
        resource: &'static Resource<T>,
        key: &Key,
        change: impl FnOnce(&mut T),
    ) {
        let table = &mut (resource.table_mut)(&mut self.objects).0;
        let Some(object) = table.get_mut(key) else { return };
        change(object);
        self.revision += 1;
        self.changed.0 |= 1 << resource.kind as u16;
        let meta = object.meta_mut();
        meta.resource_version = self.revision.to_string();
        if meta.is_deleting() && meta.finalizers.is_empty() && !self.in_grace.contains(&meta.uid) {
            table.remove(key);
        }
        for watch in self.watches.iter_mut().flatten() {
            watch.send(resource, key, table.get(key), self.now + self.dice.within(1..12));
        }
    }

    pub fn delete<T: Object>(&mut self, resource: &'static Resource<T>, key: &Key) {
        let now = clock::whole_second(self.now);
        if self.get(resource, key).is_some_and(|object| !object.meta().is_deleting()) {
            self.update(resource, key, |object| object.meta_mut().deletion_timestamp = Some(now));
        }
    }

    /// Deletes a pod with its grace period, which only one that may have processes gets.
    pub fn delete_pod(&mut self, key: &Key) {
        let Some(pod) = self.objects.pods.0.get(key) else { return };
        match pod.node.is_some() && !pod.finished {
            true if pod.meta.is_deleting() => {}
            true => {
                self.in_grace.insert(pod.meta.uid.clone());
                self.mark_pod_deleted(key);
            }
            false => self.delete_pod_at_once(key),
        }
    }

    /// Deletes a pod with no grace period. Its finalizers still hold it.
    pub fn delete_pod_at_once(&mut self, key: &Key) {
        let Some(pod) = self.objects.pods.0.get(key) else { return };
        if self.in_grace.remove(&pod.meta.uid) || !pod.meta.is_deleting() {
            self.mark_pod_deleted(key);
        }
    }

    pub fn is_in_grace(&self, pod: &Pod) -> bool {
        pod.meta.is_deleting() && self.in_grace.contains(&pod.meta.uid)
    }

    fn mark_pod_deleted(&mut self, key: &Key) {
        let now = clock::whole_second(self.now);
        self.update(PODS, key, |pod| {
            pod.meta.deletion_timestamp.get_or_insert(now);
            pod.stopping_since.get_or_insert(now);
        });
    }

    pub(super) fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changed)
    }
}
