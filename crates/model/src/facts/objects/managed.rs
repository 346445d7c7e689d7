use serde_json::Value;

use super::{Claim, Meta};
use crate::Kind;

/// A workload that a platform's operator runs. It gets a claim with a new name at each move.
#[derive(Clone, Debug, PartialEq)]
pub struct Managed {
    pub meta: Meta,
    pub kind: Kind,
    /// The claim that it uses now.
    pub claim: String,
    /// The claim that it began with, which has no label.
    pub first_claim: String,
    /// The label that has the workload's name on its later claims.
    pub claim_label: &'static str,
    /// Only the platform's own code reads the spec and the status.
    pub spec: Value,
    pub status: Value,
    /// The operator has yet to see the latest spec.
    pub is_behind: bool,
}

impl Managed {
    pub(crate) fn is_owner_of(&self, claim: &Claim) -> bool {
        let by_label = claim.meta.label(self.claim_label).map(|name| name == self.meta.name);
        by_label.unwrap_or_else(|| claim.meta.name == self.first_claim)
    }
}
