//! The class and the size of a new volume, where those differ from the old one's.

use serde::{Deserialize, Serialize};

use super::Migration;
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
    /// A free volume to fill, which an admin has made on a folder of their choice. The claim gets its class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub volume_name: Option<String>,
    /// The one claim that these are for. A size or a volume needs it if the workload has several.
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
    /// The only volume that will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_name: Option<String>,
    /// The old volume's class.
    pub former_class_name: String,
    /// What the old claim requested.
    pub former_requested_bytes: u64,
}

impl Migration {
    /// What a move back asks for. It undoes a change of class, and a change of size if that was all.
    pub fn former_storage(&self) -> Storage {
        let (asked, volumes) = (&self.spec.storage, self.status.volumes.iter());
        let mut meant = volumes.filter(|it| asked.claim.as_ref().is_none_or(|claim| *claim == it.claim));
        let Some(change) = meant.find_map(|it| it.target_storage.as_ref()) else { return Storage::default() };
        let changes_class = asked.class_name.is_some() || asked.volume_name.is_some();
        let is_resize = !changes_class && self.spec.target_node == self.status.source_node;
        Storage {
            class_name: Some(change.former_class_name.clone()).filter(|it| changes_class && !it.is_empty()),
            size: is_resize.then(|| units::exact_quantity(change.former_requested_bytes)),
            claim: asked.claim.clone(),
            volume_name: None,
        }
    }
}

impl Storage {
    pub fn is_unchanged(&self) -> bool {
        self.class_name.is_none() && self.size.is_none() && self.volume_name.is_none()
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
        let volume_name = self.volume_name.as_ref().map(|name| {
            let name = name.trim().to_lowercase();
            name.strip_prefix("pv/").or(name.strip_prefix("persistentvolume/")).unwrap_or(&name).to_owned()
        });
        let size = self.bytes()?.map(units::exact_quantity);
        Ok(Self { class_name, size, volume_name, claim: self.claim.clone() })
    }

    /// The end of a sentence about a move, as in ", in the class ssd, with 20Gi".
    pub fn in_words(&self) -> String {
        let class = self.class_name.iter().map(|name| format!(", in the class {name}"));
        let volume = self.volume_name.iter().map(|name| format!(", in the volume {name}"));
        class.chain(volume).chain(self.size.iter().map(|size| format!(", with {size}"))).collect()
    }
}
