//! One copy of a claim's data.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Role {
    True,
    Kept,
    Staged,
    Archived,
    Standby,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DataCopy {
    /// Its volume's name, or its archive's id.
    pub id: String,
    pub role: Role,
    /// Its node, or its store's URL.
    pub place: String,
    /// Later writes are not in it. The true copy has none, and neither has one that was never filled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moment: Option<Timestamp>,
    /// All its files are from that one moment. Otherwise it may be torn.
    pub one_moment: bool,
    /// The claim has been restored to other data since, or has begun anew.
    pub superseded: bool,
}

impl DataCopy {
    /// Names the copy, as in "the kept copy pvc-1 on worker-1".
    pub fn title(&self) -> String {
        let Self { id, place, .. } = self;
        match self.role {
            Role::True => format!("the true copy on {place}"),
            Role::Kept => format!("the kept copy {id} on {place}"),
            Role::Staged => format!("the staged copy {id} on {place}"),
            Role::Archived => format!("the archive {id}"),
            Role::Standby => format!("the standby on {place}"),
        }
    }

    /// Describes the copy, as in "3 min 5 s old, of one moment".
    pub fn quality(&self, now: Timestamp) -> String {
        let age = self.moment.map_or("never filled".into(), |moment| {
            format!("{} old", units::duration(units::seconds_between(moment, now).max(0.0)))
        });
        let shows = match (self.one_moment, self.role) {
            (true, _) => "of one moment",
            (false, Role::Archived) => "taken live, of no single moment, and may be torn",
            (false, _) => "of no single moment, and may be torn",
        };
        format!("{age}, {shows}{}", if self.superseded { ", superseded" } else { "" })
    }
}
