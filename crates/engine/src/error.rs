//! Turns a failed request into a [`Problem`] that names the operation.

use std::{error::Error, time::Duration};

use drover_model::{Problem, Reason, problem::sentence};

use crate::Result;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// Awaits a request. `what` completes "Could not ...".
pub(crate) async fn call<T>(what: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    within(REQUEST_TIMEOUT, what, request).await
}

pub(crate) async fn within<T>(
    limit: Duration,
    what: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(limit, request).await {
        Ok(result) => result.map_err(|error| describe(what, &error)),
        Err(_) => Err(unreachable(what, &format!("no answer in {} s", limit.as_secs()))),
    }
}

pub(crate) fn describe(what: &str, error: &kube::Error) -> Problem {
    let status = match error {
        kube::Error::Api(status) => status,
        kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::ReadEvents(_) => {
            return unreachable(what, &root_cause(error));
        }
        _ => return failed(Reason::ApiError, what, &root_cause(error), "Try again."),
    };
    let text = &status.message;
    let (reason, remedy) = match status.code {
        401 => (Reason::Forbidden, "Renew the credentials in the kubeconfig."),
        403 if text.contains("is being terminated") => {
            (Reason::Interference, "Wait until the namespace is gone.")
        }
        403 if text.contains("exceeded quota") => (Reason::Quota, "Raise the quota, or free some of it."),
        403 if text.contains(" cannot ") && text.contains("User ") => {
            (Reason::Forbidden, "Give Drover's user that right.")
        }
        404 => (Reason::NotFound, "Check that it still exists."),
        409 => (Reason::Conflict, "It has just changed; look again, and repeat."),
        429 if text.contains("disruption budget") => {
            (Reason::DisruptionBudget, "Wait until the budget allows it, or relax it.")
        }
        400 | 403 | 422 => (Reason::AdmissionRefused, "Change the rule or the object that it names."),
        _ => (Reason::ApiError, "Try again; if it lasts, check the API server."),
    };
    failed(reason, what, text, remedy)
}

/// Treats a failure with this reason as success, such as `NotFound` for a deletion.
pub(crate) fn unless<T>(reason: Reason, result: Result<T>) -> Result<()> {
    result.map(drop).or_else(|problem| if problem.reason == reason { Ok(()) } else { Err(problem) })
}

pub(crate) fn failed(reason: Reason, what: &str, cause: &str, remedy: &str) -> Problem {
    Problem::new(reason, format!("Could not {what}: {}", sentence(cause)), remedy)
}

fn unreachable(what: &str, cause: &str) -> Problem {
    failed(
        Reason::ClusterUnreachable,
        what,
        cause,
        "Check that the cluster is up, and that the kubeconfig names the right one.",
    )
}

pub(crate) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
