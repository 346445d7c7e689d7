//! Why a use case was not carried out.

use drover_model::rights::Denied;
use drover_model::{Problem, Reason};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Denied(#[from] Denied),
    /// The API server did not say whether the caller has a right.
    #[error("Cannot check your rights. {0}")]
    RightsUnknown(Problem),
    #[error("{0:?} is not a namespace's name.")]
    InvalidNamespace(String),
    /// The caller did not type the name of this node, which seems dead.
    #[error(
        "{0} must really be off, or two copies will take writes. Make sure that it is, then type its name."
    )]
    Unconfirmed(String),
    /// The engine refused or failed.
    #[error(transparent)]
    Problem(#[from] Problem),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (reason, remedy) = match error {
            Error::Problem(problem) | Error::RightsUnknown(problem) => return problem,
            Error::Unconfirmed(node) => return drover_model::recovery::unconfirmed(&node),
            Error::Denied(_) => (Reason::Forbidden, "Ask an admin for it."),
            Error::InvalidNamespace(_) => (Reason::Invalid, "Use a-z, 0-9 and hyphens."),
        };
        Self::new(reason, error.to_string(), remedy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engines_problem_reaches_the_command_line_unchanged() {
        let problem = Problem::new(Reason::Locked, "A move runs.", "Wait.");
        assert_eq!(Problem::from(Error::from(problem.clone())), problem);
    }
}
