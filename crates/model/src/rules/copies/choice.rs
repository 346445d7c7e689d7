//! Which copy a workload is brought back from.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Body, DataCopy, Known, Role};
use crate::{
    Cluster, MoveRequest, Problem, Reason, Subject,
    archive::{Restore, Store},
    group::Group,
    migration::RestoreCopy,
    plan::pins,
    units,
};

/// A copy of all of a workload's claims.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Usable {
    #[serde(flatten)]
    pub copy: DataCopy,
    /// One volume for each claim, in the order of the claims' names. An archive has none.
    pub volumes: Vec<String>,
    /// If it is one.
    pub store: Option<Store>,
}

/// What a recovery does with one workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Choice {
    pub namespace: String,
    pub workload: Subject,
    /// The newest comes first.
    pub copies: Vec<Usable>,
    pub chosen: Option<Usable>,
    /// It has a chosen copy, and no obstacle.
    #[serde(default)]
    pub restorable: bool,
    /// What keeps the chosen copy from being restored, such as that no node can take the workload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Problem>,
    /// What follows from the choice, as sentences.
    pub notes: Vec<String>,
}

impl Usable {
    pub fn is_named(&self, id: &str) -> bool {
        self.copy.id == id || self.volumes.iter().any(|volume| volume == id)
    }

    /// What an admin must be told before it is used.
    pub fn warning(&self) -> Option<Problem> {
        let title = self.copy.title();
        let cause = match self.copy.role {
            Role::Staged => format!("The workload was running while {title} was made, so it may be torn."),
            _ if !self.copy.one_moment => {
                format!("The workload was running while {title} was taken, so it may be torn.")
            }
            _ if self.copy.superseded => {
                format!("The workload has been given other data since {title} was made.")
            }
            _ => return None,
        };
        Some(Problem::new(Reason::Unconfirmed, cause, "Check the workload's data once it runs."))
    }

    /// Makes `request` a restore of this copy. A standby is promoted where it is.
    pub fn request(&self, request: MoveRequest) -> MoveRequest {
        let id = self.copy.id.clone();
        let place = (self.copy.role == Role::Standby).then(|| self.copy.place.clone());
        let request = MoveRequest { target_node: place.or(request.target_node), ..request };
        match self.store.clone() {
            Some(store) => MoveRequest { restore: Some(Restore::new(store, Some(id))), ..request },
            None => MoveRequest { restore_copy: Some(RestoreCopy { volume: id, recover: false }), ..request },
        }
    }
}

/// One of `asked` if it is the workload's. Otherwise the newest copy of one moment that no restore has superseded,
/// and failing that an archive. A staged copy is used only when it is named.
pub fn choose(cluster: &Cluster, group: &Group, asked: &[String], now: Timestamp) -> Choice {
    let mut copies = usable(cluster, group, now);
    // A dry run may be made while the node is still up.
    copies.retain(|each| Some(each.copy.place.as_str()) != group.node(cluster));
    let chosen = preferred(&copies, asked);
    let mut notes = vec![match &chosen {
        Some(Usable { copy: copy @ DataCopy { role: Role::Standby, moment: Some(moment), .. }, .. }) => {
            let (title, moment) = (copy.title(), units::instant(*moment));
            format!(
                "A recovery promotes {title}. The writes up to {moment} survive, and later ones are lost."
            )
        }
        Some(Usable { copy, .. }) => {
            format!(
                "A recovery takes {} ({}), and loses what was written since.",
                copy.title(),
                copy.quality(now)
            )
        }
        None if copies.is_empty() => {
            "It has no archive and no kept copy, and stays down until the node is back.".into()
        }
        None => "It stays down until the node is back, unless you name one of its copies.".into(),
    }];
    let newer = copies.iter().take_while(|each| Some(*each) != chosen.as_ref()).filter(|_| chosen.is_some());
    notes.extend(newer.map(|each| &each.copy).find(|copy| !copy.superseded).map(|copy| {
        format!(
            "There is a newer one, which is used only if you name it: {}, {}.",
            copy.title(),
            copy.quality(now)
        )
    }));
    let mut others = cluster.nodes.all().filter(|node| Some(node.meta.name.as_str()) != group.node(cluster));
    if chosen.is_some()
        && group.managed.is_none()
        && others.all(|node| !pins::edits(cluster, group, node).is_empty())
    {
        notes.push("It is pinned to its node, and that must be changed first.".into());
    }
    let (namespace, restorable) = (group.namespace.into(), chosen.is_some());
    Choice { namespace, workload: group.subject(), copies, chosen, restorable, obstacle: None, notes }
}

pub(super) fn preferred(copies: &[Usable], asked: &[String]) -> Option<Usable> {
    let first = |holds: fn(&DataCopy) -> bool| copies.iter().find(|each| holds(&each.copy));
    (copies.iter().find(|each| asked.iter().any(|id| each.is_named(id))))
        .or(first(|copy| copy.one_moment && !copy.superseded))
        .or(first(|copy| copy.role == Role::Archived && !copy.superseded))
        .or(first(|copy| copy.role == Role::Archived))
        .cloned()
}

/// The kept or staged copy of the workload that has this volume.
pub fn named(cluster: &Cluster, group: &Group, volume: &str, now: Timestamp) -> Result<Usable, Problem> {
    let found =
        usable(cluster, group, now).into_iter().find(|each| each.store.is_none() && each.is_named(volume));
    found.ok_or_else(|| {
        let message = format!("{volume} is not a copy that {} can be restored from now.", group.subject());
        let remedy = format!(
            "Its node must be online, and all of the workload's claims need a copy from the same move. See `drover copies list -n {}`.",
            group.namespace
        );
        Problem::new(Reason::NotFound, message, remedy)
    })
}

fn usable(cluster: &Cluster, group: &Group, now: Timestamp) -> Vec<Usable> {
    let by_claim: Vec<_> =
        group.claims.iter().map(|claim| super::of(cluster, &claim.meta.key(), now)).collect();
    whole_copies(cluster, group, &by_claim)
}

/// The copies that have all of the workload's claims, given each claim's own.
pub(super) fn whole_copies(cluster: &Cluster, group: &Group, by_claim: &[Vec<Known>]) -> Vec<Usable> {
    let is_at_hand = |known: &&Known| known.copy.role != Role::True && !known.is_going;
    let whole = |first: &Known| match first.body {
        Body::Archive(record, receipt) => {
            let store = record.spec.store().cloned();
            receipt.belongs_to(group).then(|| Usable { copy: first.copy.clone(), volumes: vec![], store })
        }
        Body::Folder(_) => {
            let is_sibling = |other: &&Known| {
                (&other.made_by, other.copy.role, &other.copy.place)
                    == (&first.made_by, first.copy.role, &first.copy.place)
            };
            let siblings =
                by_claim[1..].iter().map(|copies| copies.iter().filter(is_at_hand).find(is_sibling));
            let volumes: Option<_> =
                [Some(first)].into_iter().chain(siblings).map(|it| Some(it?.copy.id.clone())).collect();
            let is_usable = cluster.is_online(&first.copy.place) && first.copy.moment.is_some();
            Some(Usable { copy: first.copy.clone(), volumes: volumes.filter(|_| is_usable)?, store: None })
        }
    };
    by_claim[0].iter().filter(is_at_hand).filter_map(whole).collect()
}
