//! The `Store` resource: a place for archives that an admin has named, with a restic repository for each namespace.

use serde::{Deserialize, Serialize};

use super::Store;
use crate::{
    Problem, Reason,
    facts::objects::{Condition, Meta},
    names,
};

pub const STORE_KIND: &str = "Store";
/// The key of the repositories' password in a store's Secret.
pub const PASSWORD_KEY: &str = "password";

/// Serializes as the Kubernetes resource.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedStore {
    pub api_version: &'static str,
    pub kind: &'static str,
    #[serde(rename = "metadata")]
    pub meta: Meta,
    /// The API server counts the changes of the spec.
    #[serde(skip)]
    pub generation: i64,
    pub spec: StoreSpec,
    pub status: StoreStatus,
}

/// What the engine found when it last tried the store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct StoreStatus {
    pub observed_generation: i64,
    pub message: String,
    /// Ready is True if the store takes writes, and its password opens every repository in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StoreSpec {
    /// `file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`.
    #[cfg_attr(
        feature = "schema",
        schemars(length(max = 1024), regex(pattern = r"^(file:///.*|s3://[^@:?#]+)$"))
    )]
    pub url: String,
    /// A Secret in drover-system with the key `password`.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub password_secret: String,
    /// A Secret in drover-system with S3's `AWS_*` settings. By default, the engine's environment has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub secret: Option<String>,
    /// The namespaces that may use it. Without the field, all may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Commands and dialogs use it unless they are given another.
    #[serde(default)]
    pub default: bool,
}

impl NamedStore {
    pub fn new(meta: Meta, spec: StoreSpec) -> Self {
        Self {
            api_version: names::API_VERSION,
            kind: STORE_KIND,
            meta,
            generation: 1,
            spec,
            status: StoreStatus::default(),
        }
    }

    /// Whether it works, if an engine has tried it as it is now.
    pub fn is_ready(&self) -> Option<bool> {
        let ready =
            self.status.conditions.first().filter(|_| self.status.observed_generation == self.generation);
        ready.map(|condition| condition.status == "True")
    }

    /// The namespace for which it only asks the engine to try a URL, if it is no real store.
    pub fn trial_for(&self) -> Option<&str> {
        self.meta.annotation(names::TRIAL_FOR)
    }

    /// Its folder or bucket.
    pub fn place(&self) -> Store {
        Store { secret: self.spec.secret.clone(), ..Store::at(&self.spec.url) }
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.spec.namespaces.as_ref().is_none_or(|allowed| allowed.iter().any(|it| it == namespace))
    }

    pub fn require(&self, namespace: &str) -> Result<(), Problem> {
        let name = &self.meta.name;
        self.serves(namespace).then_some(()).ok_or_else(|| {
            let message = format!("The namespace {namespace} may not use the store {name}.");
            Problem::new(
                Reason::Store,
                message,
                format!("An admin can allow it with `drover stores set {name} --namespaces`, followed by all that may use it."),
            )
        })
    }
}
