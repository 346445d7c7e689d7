//! The rights that actions need, and which of them a user has. The service enforces them, and the panel
//! uses them to say why a button is disabled.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::declared::Resource;

/// Each right stands for one Kubernetes permission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Right {
    See,
    Move,
    Control,
    Discard,
    SeeNodes,
    ManageNodes,
    InviteNodes,
    RejectNodes,
    SeeVolumes,
    DeclareVolumes,
    ChangeVolumes,
    DeleteVolumes,
    SeeServices,
    DeclareServices,
    ChangeServices,
    DeleteServices,
    SeeArchives,
    Archive,
    ControlArchives,
    DeleteArchives,
    Schedule,
    Unschedule,
    ReadArchives,
    RunHooks,
    Rehearse,
    ManageStores,
    SeeStandbys,
    KeepStandbys,
    DeleteStandbys,
    SeeWebhook,
    ManageWebhook,
    SeeSessions,
    EndSessions,
}

/// The rights over one of the declared resources.
pub struct RightsOver {
    pub see: Right,
    pub declare: Right,
    pub change: Right,
    pub delete: Right,
}

impl Right {
    /// The rights that every page asks about.
    pub const ALL: [Self; 8] = [
        Self::See,
        Self::Move,
        Self::Control,
        Self::Discard,
        Self::SeeNodes,
        Self::ManageNodes,
        Self::InviteNodes,
        Self::RejectNodes,
    ];

    /// Only the pages and dialogs that show archives ask about these.
    pub const OVER_ARCHIVES: [Self; 7] = [
        Self::SeeArchives,
        Self::ReadArchives,
        Self::Archive,
        Self::ControlArchives,
        Self::DeleteArchives,
        Self::Schedule,
        Self::Unschedule,
    ];

    /// Only a workload's page and its dialogs ask about these.
    pub const OVER_STANDBYS: [Self; 2] = [Self::KeepStandbys, Self::DeleteStandbys];

    /// Only the pages about Drover's own settings ask about these.
    pub const OVER_SETTINGS: [Self; 4] =
        [Self::SeeWebhook, Self::ManageWebhook, Self::SeeSessions, Self::EndSessions];

    pub fn over(resource: Resource) -> RightsOver {
        let [see, declare, change, delete] = match resource {
            Resource::NfsVolume => {
                [Self::SeeVolumes, Self::DeclareVolumes, Self::ChangeVolumes, Self::DeleteVolumes]
            }
            Resource::Microservice => {
                [Self::SeeServices, Self::DeclareServices, Self::ChangeServices, Self::DeleteServices]
            }
        };
        RightsOver { see, declare, change, delete }
    }

    /// Returns the Kubernetes verb and resource.
    pub fn permission(self) -> (&'static str, &'static str) {
        match self {
            Self::See => ("list", "migrations"),
            Self::Move => ("create", "migrations"),
            Self::Control => ("patch", "migrations"),
            Self::Discard => ("delete", "migrations"),
            Self::SeeNodes => ("list", "nodes"),
            Self::ManageNodes => ("patch", "nodes"),
            Self::InviteNodes => ("create", "nodes"),
            Self::RejectNodes => ("delete", "nodes"),
            Self::SeeVolumes => ("list", "nfsvolumes"),
            Self::DeclareVolumes => ("create", "nfsvolumes"),
            Self::ChangeVolumes => ("patch", "nfsvolumes"),
            Self::DeleteVolumes => ("delete", "nfsvolumes"),
            Self::SeeServices => ("list", "microservices"),
            Self::DeclareServices => ("create", "microservices"),
            Self::ChangeServices => ("patch", "microservices"),
            Self::DeleteServices => ("delete", "microservices"),
            Self::SeeArchives => ("list", "archives"),
            Self::Archive => ("create", "archives"),
            Self::ControlArchives => ("patch", "archives"),
            Self::DeleteArchives => ("delete", "archives"),
            Self::Schedule => ("create", "archiveschedules"),
            Self::Unschedule => ("delete", "archiveschedules"),
            Self::ManageStores => ("create", "stores"),
            Self::SeeStandbys => ("list", "standbys"),
            Self::KeepStandbys => ("create", "standbys"),
            Self::DeleteStandbys => ("delete", "standbys"),
            Self::RunHooks => ("create", "pods/exec"),
            Self::Rehearse => ("create", "pods"),
            // The rest exist only as words in a role.
            Self::ReadArchives => ("get", "archives/files"),
            Self::SeeWebhook => ("get", "webhooks"),
            Self::ManageWebhook => ("update", "webhooks"),
            Self::SeeSessions => ("list", "sessions"),
            Self::EndSessions => ("delete", "sessions"),
        }
    }

    /// Says that the user lacks this right. An empty namespace means the whole cluster.
    pub fn lacking(self, namespace: &str) -> String {
        let (verb, resource) = self.permission();
        let place =
            if namespace.is_empty() { "this cluster".into() } else { format!("the namespace {namespace}") };
        format!("You need the right to {verb} {resource} in {place}.")
    }
}

/// A right that the user lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", right.lacking(namespace))]
pub struct Denied {
    pub right: Right,
    /// An empty name means the whole cluster.
    pub namespace: String,
}

/// Each right that the reader has, with the namespaces in which it holds. An empty name stands for all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rights(pub Vec<(Right, BTreeSet<String>)>);

impl Rights {
    pub fn has(&self, right: Right, namespace: &str) -> bool {
        self.0
            .iter()
            .any(|(held, within)| *held == right && (within.contains("") || within.contains(namespace)))
    }

    pub fn has_anywhere(&self, right: Right) -> bool {
        self.0.iter().any(|(held, within)| *held == right && !within.is_empty())
    }

    /// The first namespace in which the user has the right. It is empty if they have it everywhere, or nowhere.
    pub fn first_place(&self, right: Right) -> &str {
        self.0
            .iter()
            .find(|(held, _)| *held == right)
            .and_then(|(_, within)| within.first())
            .map_or("", String::as_str)
    }

    pub fn require(&self, right: Right, namespace: &str) -> Result<(), Denied> {
        if self.has(right, namespace) { Ok(()) } else { Err(Denied { right, namespace: namespace.into() }) }
    }

    pub fn obstacle(&self, right: Right, namespace: &str) -> Option<String> {
        (!self.has(right, namespace)).then(|| right.lacking(namespace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_right_holds_only_where_it_was_granted() {
        let rights =
            Rights(vec![(Right::Move, ["shop".into()].into()), (Right::See, [String::new()].into())]);
        assert!(rights.has(Right::Move, "shop") && rights.has(Right::See, "bank"));
        let why = |namespace| rights.obstacle(Right::Move, namespace).unwrap();
        assert_eq!(why("bank"), "You need the right to create migrations in the namespace bank.");
        assert_eq!(why(""), "You need the right to create migrations in this cluster.");
    }
}
