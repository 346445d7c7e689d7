//! Telling a store that is away for a while from one that refuses, and waiting for it.

use std::{error::Error, time::Duration};

use drover_model::{Problem, Reason, effects::STORE_PATIENCE_SECONDS};
use object_store::client::HttpError;
use tokio::time::{Instant, sleep};

use crate::error;

/// How long a store may be away, each time, before what uses it fails.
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
    // The library keeps the type that has the status to itself.
    if let Some((_, status)) = cause.split_once("status code: ") {
        return ["408", "429", "500", "502", "503", "504"].iter().any(|code| status.starts_with(code));
    }
    let mut chain = std::iter::successors(Some(failure), |&it| it.source());
    chain.any(|it| it.is::<HttpError>()) && !cause.contains("certificate")
}

/// One absence of the store. The S3 library's own retries will not do: it counts their time from the start of
/// a download, and would also wait on a disk that is full.
#[derive(Default)]
pub(super) struct Outage {
    since: Option<Instant>,
}

impl Outage {
    /// Pauses before the next try. False once it has lasted too long.
    pub async fn bear(&mut self, cause: String) -> bool {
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
    /// What to log, if it may pass.
    fn passing(&self) -> Option<String>;
}

impl Failure for Problem {
    fn passing(&self) -> Option<String> {
        is_outage(self).then(|| self.message.clone())
    }
}

impl Failure for object_store::Error {
    /// A server's answer may quote the keys.
    fn passing(&self) -> Option<String> {
        may_pass(self).then(|| "The store does not take an upload.".into())
    }
}

/// Repeats `attempt` for as long as the store is away.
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
