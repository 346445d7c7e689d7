//! Tells a temporarily unavailable store from one that refuses, and waits for the former.

use std::{error::Error, time::Duration};

use drover_model::{Problem, Reason, effects::STORE_PATIENCE_SECONDS};
use object_store::client::HttpError;
use tokio::time::{Instant, sleep};

use crate::error;

/// How long one outage of a store may last before the operation that uses it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(STORE_PATIENCE_SECONDS as u64);
const PAUSE: Duration = Duration::from_secs(1);

/// Marks a problem as one that may pass.
pub(super) fn unavailable(problem: Problem) -> Problem {
    let remedy = "Check that the server is up, and that the endpoint is right.";
    Problem::new(Reason::StoreUnavailable, problem.message, remedy)
}

pub(crate) fn is_outage(problem: &Problem) -> bool {
    problem.reason == Reason::StoreUnavailable
}

/// Whether a request to S3 got no answer, or one that asks for another try.
pub(super) fn may_pass(failure: &(dyn Error + 'static)) -> bool {
    let cause = error::root_cause(failure);
    // `object_store` does not export the error type that holds the HTTP status, so its text is parsed.
    if let Some((_, status)) = cause.split_once("status code: ") {
        return ["408", "429", "500", "502", "503", "504"].iter().any(|code| status.starts_with(code));
    }
    let mut chain = std::iter::successors(Some(failure), |&it| it.source());
    chain.any(|it| it.is::<HttpError>()) && !cause.contains("certificate")
}

/// One outage of the store. The S3 library's own retries will not do: it counts their time from the start of
/// a download, and would also wait on a full disk.
#[derive(Default)]
pub(super) struct Outage {
    since: Option<Instant>,
}

impl Outage {
    /// Pauses before the next try. Returns `false` once the outage has lasted too long.
    pub(super) async fn bear(&mut self, cause: String) -> bool {
        let since = self.since.get_or_insert_with(|| {
            tracing::warn!("{cause} Trying again for up to {} minutes.", PATIENCE.as_secs() / 60);
            Instant::now()
        });
        let is_bearable = since.elapsed() < PATIENCE;
        if is_bearable {
            sleep(PAUSE).await;
        }
        is_bearable
    }
}

pub(super) trait Failure {
    /// Returns a line for the log if the failure is temporary, and `None` if it is final.
    fn passing(&self) -> Option<String>;
}

impl Failure for Problem {
    fn passing(&self) -> Option<String> {
        is_outage(self).then(|| self.message.clone())
    }
}

impl Failure for object_store::Error {
    /// The line is fixed, because the server's answer may quote the access keys.
    fn passing(&self) -> Option<String> {
        may_pass(self).then(|| "The store does not take an upload.".into())
    }
}

/// Repeats `attempt` while the store is unavailable, for up to [`PATIENCE`].
pub(super) async fn ride_out<T, E: Failure, F: Future<Output = Result<T, E>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T, E> {
    let mut outage = Outage::default();
    loop {
        let outcome = attempt().await;
        let Some(cause) = outcome.as_ref().err().and_then(E::passing) else { return outcome };
        if !outage.bear(cause).await {
            return outcome;
        }
    }
}
