//! Waiting for a pod or a claim in Drover's namespace.

use super::context::{Context, Flow, act, wait_until};
use crate::{Problem, cluster::Meta, effects::Query, problem::sentence, units};

/// How long an object may be pending before its Events are looked up, and how often.
const EXPLAIN_SECONDS: f64 = 3.0;

/// Waits for a pod or a claim, shows what its Events say, and gives up after `seconds`.
pub(crate) fn await_object(
    cx: &Context,
    object: &Meta,
    seconds: f64,
    problem: impl Fn(String) -> Problem,
) -> Flow {
    let began = cx.status.phase_began().max(Some(object.creation_timestamp));
    let explained = cx.observed.warnings.get(&object.name);
    let cause = explained.and_then(|(_, warning)| warning.as_ref()).map(|warning| sentence(&warning.message));
    if cx.now >= cx.deadline(began, seconds) {
        cx.fail(problem(
            cause
                .clone()
                .unwrap_or_else(|| format!("it was still pending after {}.", units::duration(seconds))),
        ))?;
    }
    if let Some(cause) = cause {
        cx.say(format!("Still waiting. {}", problem(cause).message))?;
    }
    let due = cx.deadline(explained.map(|(at, _)| *at).or(began), EXPLAIN_SECONDS);
    if cx.now < due {
        wait_until(due)
    } else {
        act(Query::LatestWarning { name: object.name.clone(), uid: object.uid.clone() })
    }
}
