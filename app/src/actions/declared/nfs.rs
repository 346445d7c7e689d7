//! The fields of an NFS volume, and the spec that they make.

use drover_model::declared::nfs::fields;
use serde::{Deserialize, Serialize};

use crate::actions::field::{Field, explain};

pub(crate) const ACCESS: &str = "spec[access]";
pub(crate) const READ_ONLY: &str = "spec[read_only]";

pub(crate) static SERVER: Field<String> =
    Field { name: "spec[server]", parse: |text| fields::server(text).map_err(explain) };
pub(crate) static PATH: Field<String> =
    Field { name: "spec[path]", parse: |text| fields::path(text).map_err(explain) };
pub(crate) static CAPACITY: Field<String> =
    Field { name: "spec[capacity]", parse: |text| fields::capacity(text).map_err(explain) };
pub(crate) static OPTIONS: Field<Vec<String>> =
    Field { name: "spec[options]", parse: |text| fields::mount_options(text).map_err(explain) };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NfsFields {
    server: String,
    path: String,
    capacity: String,
    access: String,
    options: String,
    read_only: bool,
}

#[cfg(feature = "ssr")]
impl NfsFields {
    pub(super) fn spec(&self) -> Result<serde_json::Value, crate::refusal::Refusal> {
        use crate::actions::field::words;
        Ok(serde_json::json!({
            "server": SERVER.read(&self.server)?,
            "path": PATH.read(&self.path)?,
            "capacity": CAPACITY.read(&self.capacity)?,
            "accessModes": words(&self.access),
            "mountOptions": OPTIONS.read(&self.options)?,
            "readOnly": self.read_only,
        }))
    }
}
