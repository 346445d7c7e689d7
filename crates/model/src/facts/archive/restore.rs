//! The part of a `Migration` that makes it a restore from an archive.

use serde::{Deserialize, Serialize};

use super::{Store, is_id};
use crate::{Problem, Reason, Subject, names};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Restore {
    pub store: Store,
    /// An archive's id. By default, the workload's newest in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub archive: Option<String>,
    /// The workload's node is dead. An admin must also have confirmed that on the node.
    #[serde(default)]
    pub recover: bool,
    /// Whose archive it is, if not this workload's. Another namespace takes the right to get archives/files there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<ArchiveOwner>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ArchiveOwner {
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 63)))]
    pub namespace: String,
    pub workload: Subject,
}

impl Restore {
    pub fn new(store: Store, archive: Option<String>) -> Self {
        Self { store, archive, recover: false, from: None }
    }

    pub fn check(&self) -> Result<(), Problem> {
        if let Some(from) = self.from.as_ref().filter(|from| !names::is_valid(&from.namespace)) {
            let message = format!("{:?} is not a namespace's name.", from.namespace);
            return Err(Problem::new(Reason::Invalid, message, "Use a-z, 0-9 and hyphens."));
        }
        match self.archive.as_deref().filter(|id| !is_id(id)) {
            Some(id) => {
                let remedy = "Take one from `drover archive list -A`, or from the store.";
                Err(Problem::new(Reason::Invalid, format!("{id:?} is not an archive's id."), remedy))
            }
            None => self.store.check(),
        }
    }
}
