//! What every Kubernetes object has, and a table of the objects of one kind.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;
/// Amounts by resource name, in Kubernetes's base units: cores, bytes or items.
pub type Resources = BTreeMap<String, f64>;

/// An object's namespace, empty if it has none, and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Sorts after every key in the namespace, and before those of the next.
    fn after_namespace(namespace: &str) -> Self {
        Self::new([namespace, "\0"].concat(), "")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

/// Serializes as Kubernetes's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Timestamp,
}

/// One version of one object. A write that carries it fails if the object has changed since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
}

impl Meta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn version(&self) -> Version {
        Version { key: self.key(), uid: self.uid.clone(), resource_version: self.resource_version.clone() }
    }

    /// Orders the versions of one kind of object. Both etcd and k3s's kine count upwards.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}

/// The objects of one kind.
#[derive(Clone, Debug)]
pub struct Table<T>(pub BTreeMap<Key, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(&Key::new(namespace, name))
    }

    /// An object of a kind that has no namespace.
    pub fn named(&self, name: &str) -> Option<&T> {
        self.get("", name)
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    /// The namespaces that have an object, in order.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        let after =
            |key: &&Key| self.0.range(Key::after_namespace(&key.namespace)..).next().map(|(key, _)| key);
        std::iter::successors(self.0.keys().next(), after).map(|key| key.namespace.as_str())
    }

    pub fn within<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.0.range(Key::new(namespace, "")..Key::after_namespace(namespace)).map(|(_, object)| object)
    }
}
