use crate::facts::objects::Controller;

/// OpenKruise's CloneSet, as far as a move depends on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CloneSet {
    pub controller: Controller,
    /// `scaleStrategy.disablePVCReuse`
    pub discards_claims: bool,
    /// `scaleStrategy.podsToDelete`
    pub doomed_pods: Vec<String>,
}
