//! Stopping a server through its operator.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;
use serde_json::json;

use super::server::{NOTICE_SECONDS, RUNNING, STOPPED, Server};
use super::{rules, takeover};
use crate::{
    Phase, Problem,
    cluster::Pod,
    effects::{Step, Write},
    migration::Outage,
    steps::context::{Context, Flow, act, wait, wait_until},
    units,
};

/// How long the operator, or a Job that only reads, may take.
const PATIENCE_SECONDS: f64 = 120.0;

/// The start of the outage is known to within this.
const STILL_UP_SECONDS: f64 = 1.0;

/// Tells the server to stop, after recording that it was running.
pub(super) fn ask_to_stop<'a>(cx: &Context<'a>) -> Flow<Server<'a>> {
    let (state, server) = takeover::check(cx)?;
    if server.desired_state == STOPPED {
        return Continue(server);
    }
    if server.desired_state == RUNNING && !state.resume {
        cx.record(|status| {
            status.platform.iter_mut().for_each(|state| state.resume = true);
            // Time spent waiting for Jobs is not the operator's.
            status.progress.updated_at = cx.now;
        })?;
    }
    act(server.patch(json!({ "spec": { "desiredState": STOPPED } })))
}

/// The operator may first give the players notice, and has the world saved. The server is up meanwhile, so the
/// outage is put off for as long as it is seen to run. An engine that misses the stop can only overstate it.
pub(super) fn await_operator(cx: &Context, server: Server, pod: &Pod) -> Flow {
    let outage = cx.status.outage.as_ref().filter(|_| pod.is_running());
    let look_again = outage.map(|outage| units::after(outage.started_at, STILL_UP_SECONDS));
    if look_again.is_some_and(|due| due <= cx.now) {
        cx.record(|status| status.outage = Some(Outage { started_at: cx.now, ..Outage::default() }))?;
    }
    let waiting = if server.has_notice && cx.now < after(cx, NOTICE_SECONDS + PATIENCE_SECONDS) {
        let name = &server.meta.name;
        cx.say(format!(
            "Felis gives the players {NOTICE_SECONDS} s notice, and then saves. {name} still runs."
        ))?;
        wait_until(after(cx, NOTICE_SECONDS + PATIENCE_SECONDS))
    } else {
        let problem = rules::not_quiet(server, &format!("its operator has not stopped {}", pod.meta.name));
        patiently_for(cx, NOTICE_SECONDS + PATIENCE_SECONDS, problem)
    };
    match (waiting, look_again) {
        (Break(Step::Wait(_)), Some(due)) => wait_until(due),
        (waiting, _) => waiting,
    }
}

pub(super) fn patiently(cx: &Context, problem: Problem) -> Flow {
    patiently_for(cx, PATIENCE_SECONDS, problem)
}

/// Waits, says why if that takes long, and in the end gives up if it still can.
fn patiently_for(cx: &Context, seconds: f64, problem: Problem) -> Flow {
    if cx.now < after(cx, 5.0) {
        wait_until(after(cx, 5.0))?;
    }
    cx.say(format!("Still waiting. {}", problem.message))?;
    match cx.status.phase {
        Phase::Switching => wait(),
        _ if cx.now < after(cx, seconds) => wait_until(after(cx, seconds)),
        _ => cx.fail(Problem { remedy: "Check Felis's operator and Jobs, then retry.".into(), ..problem }),
    }
}

/// The deadline counts from the operation's last progress.
fn after(cx: &Context, seconds: f64) -> Timestamp {
    cx.deadline(cx.status.phase_began().max(Some(cx.status.progress.updated_at)), seconds)
}

/// A StatefulSet that survived would mount the old claim from its template.
pub(super) fn remove_stateful_set(cx: &Context) -> Flow {
    let server = ask_to_stop(cx)?;
    if let Some(cause) = rules::why_not_quiet(cx.cluster, server) {
        patiently(cx, rules::not_quiet(server, &cause))?;
    }
    match cx.cluster.stateful_sets.get(cx.namespace(), &server.meta.name) {
        Some(set) if set.meta.is_deleting() => {
            patiently(cx, rules::not_quiet(server, "its StatefulSet has not gone"))
        }
        Some(set) => act(Write::DeleteStatefulSet(set.meta.version())),
        None => Continue(()),
    }
}
