//! What a user names when asking for a move: `KIND/NAME`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Problem, Reason, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Kind {
    StatefulSet,
    Deployment,
    Pod,
    PersistentVolumeClaim,
    MinecraftServer,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Subject {
    pub kind: Kind,
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 253)))]
    pub name: String,
}

impl Kind {
    /// The kinds that a platform's operator runs.
    pub(crate) const MANAGED: [Self; 1] = [Self::MinecraftServer];

    pub fn is_managed(self) -> bool {
        Self::MANAGED.contains(&self)
    }

    /// The spelling used in `KIND/NAME`.
    pub fn word(self) -> &'static str {
        match self {
            Self::StatefulSet => "statefulset",
            Self::Deployment => "deployment",
            Self::Pod => "pod",
            Self::PersistentVolumeClaim => "pvc",
            Self::MinecraftServer => "minecraftserver",
        }
    }
}

impl FromStr for Kind {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let lower = text.to_ascii_lowercase();
        // The version and the group may follow, as in `statefulsets.v1.apps`.
        let groups = [".apps", ".v1", ".felis.lolicon.best", ".v1alpha1"];
        match groups.iter().fold(lower.as_str(), |kind, suffix| kind.trim_end_matches(suffix)) {
            "minecraftserver" | "minecraftservers" => Ok(Self::MinecraftServer),
            "statefulset" | "statefulsets" | "sts" => Ok(Self::StatefulSet),
            "deployment" | "deployments" | "deploy" => Ok(Self::Deployment),
            "pod" | "pods" | "po" => Ok(Self::Pod),
            "persistentvolumeclaim" | "persistentvolumeclaims" | "pvc" | "pvcs" => {
                Ok(Self::PersistentVolumeClaim)
            }
            _ => Err(Problem::new(
                Reason::Invalid,
                format!("Drover cannot move the kind {text:?}."),
                "Use statefulset, deployment, pvc or minecraftserver; for another controller, name its pod as pod/NAME.",
            )),
        }
    }
}

impl Subject {
    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }
}

impl FromStr for Subject {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let invalid =
            |message| Problem::new(Reason::Invalid, message, "Write KIND/NAME, as in statefulset/db.");
        let (kind, name) =
            text.trim().split_once('/').ok_or_else(|| invalid(format!("{text:?} has no kind.")))?;
        let kind = kind.parse()?;
        if !names::is_valid(name) {
            return Err(invalid(format!("{name:?} is not a Kubernetes name.")));
        }
        Ok(Self::new(kind, name))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.word(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_read_as_kubectl_reads_them() {
        for text in
            ["sts/db", "StatefulSet/db", "STATEFULSETS/db", "statefulset.apps/db", "statefulsets.v1.apps/db"]
        {
            assert_eq!(text.parse(), Ok(Subject::new(Kind::StatefulSet, "db")), "{text}");
        }
    }

    #[test]
    fn bad_subjects_say_what_is_wrong() {
        for (text, cause) in [("db", "has no kind"), ("svc/db", "\"svc\""), ("sts/", "not a Kubernetes name")]
        {
            assert!(text.parse::<Subject>().unwrap_err().message.contains(cause), "{text}");
        }
    }
}
