use serde::{Deserialize, Serialize};

use super::Word;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Placement {
    /// What each pod has alone on its node: a host port such as 9091 or port-udp-53, or else a group of any name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclusive: Vec<Word>,
    /// Whose network the pods use. The default is pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// Selects the PriorityClass drover-priority-N, unless the template names one. Drover does not create it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Network {
    Pod,
    Host,
}
