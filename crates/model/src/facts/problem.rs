//! Why something cannot be done, in a form that can be stored, sent and shown.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub reason: Reason,
    /// The cause, as one sentence.
    pub message: String,
    /// The next step, as one sentence.
    pub remedy: String,
}

/// A stable code for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    // The request
    Invalid,
    NotFound,
    Ambiguous,
    Locked,
    WrongPhase,
    InUse,
    LastCopy,
    // The Kubernetes API
    ClusterUnreachable,
    Forbidden,
    Conflict,
    ApiError,
    // The workload and its claims
    NoLocalVolume,
    Unbound,
    BlockVolume,
    /// Only the records of earlier versions have this.
    CsiVolume,
    LeftBehind,
    SharedFolder,
    NotRecreated,
    ClaimHeld,
    Pinned,
    DisruptionBudget,
    Quota,
    AdmissionRefused,
    // The nodes
    SourceUnreachable,
    TargetUnreachable,
    SameNode,
    /// The target cannot keep something that the files have, such as their owners.
    CannotKeep,
    /// Something outside the cluster may write to the source.
    OutsideWriters,
    /// A manifest will disagree with the cluster.
    Manifest,
    Cordoned,
    Unapproved,
    ChecksFailed,
    Taint,
    Affinity,
    Resources,
    HostPort,
    Architecture,
    NoSpace,
    LowDisk,
    MissingOnTarget,
    Provisioning,
    // A running move
    ImagePull,
    MoverFailed,
    MoversCannotConnect,
    Interference,
    WorkloadNotReady,
    WorkloadKilled,
    /// Tracking writes did less than it was meant to.
    Untracked,
    /// The kept copy of a tracked move is not what was delivered.
    CopiesDiffer,
    // Declared workloads
    NameTaken,
    DefinitionMissing,
    PriorityClassMissing,
    // Archives
    Store,
    /// The store is away, and may come back. Programs see it as `Store`.
    #[serde(rename(serialize = "Store"))]
    StoreUnavailable,
    DamagedArchive,
    ForeignArchive,
    /// An archive shows no single moment, or cannot be made to.
    NoMoment,
    Hook,
    Unconfirmed,
    SourceReturned,
    // Managed workloads
    ExemptServer,
    SystemServer,
    NotQuiet,
    Maintenance,
    NotAdmitted,
    NotDistributed,
    Superseded,
    // Being told
    Webhook,
    #[serde(other)]
    Other,
}

impl Reason {
    /// The word that programs see.
    pub fn code(self) -> String {
        format!("{:?}", if self == Self::StoreUnavailable { Self::Store } else { self })
    }
}

impl Problem {
    pub fn new(reason: Reason, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason, message: message.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.remedy.is_empty() { "" } else { " " };
        write!(f, "{}{gap}{}", self.message, self.remedy)
    }
}

impl std::error::Error for Problem {}

/// Ends text from another program as a sentence, on one line.
pub fn sentence(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}.", line.trim_end_matches('.'))
}
