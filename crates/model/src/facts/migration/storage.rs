//! The class and the size of a new volume, where those differ from the old one's.

use serde::{Deserialize, Serialize};

use crate::{Problem, Reason, facts::names, facts::units};

/// What was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// The storage class of the new volumes and their claims. By default, each keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub class_name: Option<String>,
    /// What the new claim requests, as in `20Gi`. It may be less than now, but not less than the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 32)))]
    pub size: Option<String>,
    /// The one claim that these are for. A size needs it if the workload has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub claim: Option<String>,
}

/// What one claim gets, if that is not a provisioned volume like its old one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct TargetStorage {
    pub class_name: String,
    /// What the new claim requests.
    pub requested_bytes: u64,
    /// The class has no provisioner, so a free volume of it is filled.
    pub is_static: bool,
    /// The new volume's own capacity, once there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity_bytes: Option<u64>,
}

impl Storage {
    pub fn is_unchanged(&self) -> bool {
        self.class_name.is_none() && self.size.is_none()
    }

    pub(crate) fn bytes(&self) -> Result<Option<u64>, Problem> {
        self.size.as_deref().map(units::parse_size).transpose()
    }

    /// Refuses what no cluster could give, and spells the rest as Kubernetes does.
    pub fn normalized(&self) -> Result<Self, Problem> {
        if self.is_unchanged() {
            return Ok(Self::default());
        }
        let class_name = self.class_name.as_ref().map(|name| name.trim().to_lowercase());
        if let Some(name) = class_name.as_ref().filter(|name| !names::is_valid(name)) {
            let message = format!("{name:?} is not the name of a storage class.");
            return Err(Problem::new(Reason::Invalid, message, "List them with `kubectl get storageclass`."));
        }
        Ok(Self { class_name, size: self.bytes()?.map(units::exact_quantity), claim: self.claim.clone() })
    }

    /// The end of a sentence about a move, as in ", in the class ssd, with 20Gi".
    pub fn in_words(&self) -> String {
        let class = self.class_name.iter().map(|name| format!(", in the class {name}"));
        class.chain(self.size.iter().map(|size| format!(", with {size}"))).collect()
    }
}
