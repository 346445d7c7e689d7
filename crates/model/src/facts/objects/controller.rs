use super::{Meta, PodShape, Selector};

/// A StatefulSet, a Deployment or a CronJob.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controller {
    pub meta: Meta,
    pub replicas: u32,
    pub template: PodShape,
    /// Only a StatefulSet has a first ordinal.
    pub first_ordinal: Option<u32>,
    pub claim_templates: Vec<ClaimTemplate>,
    /// It creates a pod only when all those before it are ready.
    pub ordered: bool,
    pub rollout: Rollout,
}

/// Whose a controller is, and how far it has got with its spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// The UID of its own controller.
    pub owner: Option<String>,
    /// The revision of the Microservice that was last applied to it.
    pub revision: Option<String>,
    pub generation: i64,
    pub observed_generation: i64,
    /// Its pods, of any revision.
    pub pods: u32,
    pub updated: u32,
    pub ready: u32,
    /// Why it cannot create pods, in its own words.
    pub failure: Option<String>,
    /// A StatefulSet that makes itself the owner of its claims, so that they are deleted with it.
    pub takes_claims_along: bool,
}

/// What a StatefulSet asks for when it creates a claim, which may differ from what an older claim has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimTemplate {
    pub name: String,
    /// Without one, its claims get the default class.
    pub class: Option<String>,
    pub requested_bytes: u64,
    pub access_modes: Vec<String>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub meta: Meta,
    /// A budget without a selector covers no pod.
    pub selector: Option<Selector>,
    pub disruptions_allowed: u32,
    /// How many it would allow if all of its pods were Ready. Absent until its controller has counted them.
    pub most_allowed: Option<u32>,
}

impl Controller {
    /// The ordinal of the StatefulSet's pod with this name.
    pub(crate) fn ordinal_of(&self, pod: &str) -> Option<u32> {
        self.first_ordinal?;
        pod.strip_prefix(&self.meta.name)?.strip_prefix('-')?.parse().ok()
    }

    /// Whether it would replace its pod of this name.
    pub fn wants(&self, pod: &str) -> bool {
        let in_range = match (self.first_ordinal, self.ordinal_of(pod)) {
            (Some(first), Some(ordinal)) => (first..first.saturating_add(self.replicas)).contains(&ordinal),
            _ => self.replicas > 0,
        };
        in_range && !self.meta.is_deleting()
    }
}
