//! How a server is held, stopped, switched and started.
//!
//! The claim is fenced as any other is, since the operator ignores its lock while a StatefulSet is scaled up.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Hold, NOTICE_SECONDS, RUNNING, STOPPED, Server,
    commit::{commit, is_committed, new_claim, withdraw_claim},
    hold::{change, find, has_lock, held},
    is_game, lock, rules,
};
use crate::{
    Phase, Problem,
    cluster::{Pod, Version, Volume},
    migration::Outage,
    names,
    step::{Action, Context, Flow, Handling, Step, act, put_back, switch, wait, wait_until},
    units,
};

/// How long the operator, or a Job that only reads, may take.
const PATIENCE_SECONDS: f64 = 120.0;
/// The start of the outage is known to within this.
const STILL_UP_SECONDS: f64 = 1.0;

/// Each applies only to the version of the object that the decision saw.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Only if no Job holds the lock.
    Lock(Version, Value),
    Patch(Version, Value),
    /// In the foreground.
    DeleteStatefulSet(Version),
}

pub(crate) struct Felis;

impl Handling for Felis {
    fn guard(&self, cx: &Context) -> Flow {
        held(cx).map_continue(drop)
    }

    fn secure(&self, cx: &Context) -> Flow {
        let (hold, server) = held(cx)?;
        if hold.locked {
            return Continue(());
        }
        if has_lock(cx, hold, server) {
            cx.record(|status| status.felis.iter_mut().for_each(|hold| hold.locked = true))?;
        }
        // An earlier attempt's lock, or that of a move which a recovery has overtaken, is Drover's to replace.
        let own = lock::taker(server).map(|(uid, _)| uid);
        if let Some(problem) = lock::annotation_holder(server, own, cx.now) {
            cx.fail(problem)?;
        }
        let annotations = json!({ lock::LOCK: hold.lock(), lock::HOLDER: hold.holder(cx.migration) });
        act(Action::Felis(Write::Lock(
            server.meta.version(),
            json!({ "metadata": { "annotations": annotations } }),
        )))
    }

    fn stops(&self, pod: &Pod) -> bool {
        is_game(&pod.meta.labels)
    }

    fn await_bystanders(&self, cx: &Context) -> Flow {
        let (_, server) = held(cx)?;
        let mut pods = server.pods(cx.cluster).chain(cx.pods());
        match pods.find(|pod| !self.stops(pod) && pod.node.is_some() && !pod.finished) {
            Some(pod) => {
                patiently(cx, rules::not_quiet(server, &format!("the pod {} works on it", pod.meta.name)))
            }
            None => Continue(()),
        }
    }

    fn stop(&self, cx: &Context, running: Option<&Pod>) -> Flow {
        let server = ask_to_stop(cx)?;
        match running {
            Some(pod) => await_operator(cx, server, pod),
            None => cx.say("Waiting for the workload to stop.".into()),
        }
    }

    fn new_claims(&self, cx: &Context) -> Flow<Vec<String>> {
        let (hold, volume) = (held(cx)?.0, &cx.status.volumes[0]);
        let Some((claim, source)) = cx.claim(volume).zip(cx.source(volume)) else { return wait() };
        let mut manifest = new_claim(&hold.server, volume.claim_after(), claim, source);
        manifest["spec"]["volumeName"] = json!(volume.target_volume);
        Continue(vec![manifest.to_string()])
    }

    /// A StatefulSet that survived would mount the old claim from its template.
    fn make_way(&self, cx: &Context) -> Flow {
        let server = ask_to_stop(cx)?;
        if let Some(cause) = rules::why_not_quiet(cx.cluster, server) {
            patiently(cx, rules::not_quiet(server, &cause))?;
        }
        match cx.cluster.stateful_sets.get(cx.namespace(), &server.meta.name) {
            Some(set) if set.meta.is_deleting() => {
                patiently(cx, rules::not_quiet(server, "its StatefulSet has not gone"))
            }
            Some(set) => act(Action::Felis(Write::DeleteStatefulSet(set.meta.version()))),
            None => Continue(()),
        }
    }

    fn switch(&self, cx: &Context) -> Flow {
        let volume = &cx.status.volumes[0];
        if !is_committed(cx, volume) {
            commit(cx, volume)?;
        }
        // Felis keeps the source claim, so it gets its volume back.
        let is_kept = |source: &Volume| {
            source.meta.label(names::KEPT_LABEL).is_some()
                && source.meta.annotation(names::KEPT_BY) == Some(&cx.migration.meta.name)
        };
        let Some(source) = cx.source(volume).filter(|source| !is_kept(source)) else {
            return put_back::await_rebinding(cx, volume);
        };
        put_back::unfence(cx, volume)?;
        act(Action::Keep(switch::parking(cx, volume, source, false)))
    }

    fn let_go(&self, cx: &Context) -> Flow {
        let Some(hold) = &cx.status.felis else { return Continue(()) };
        let is_its =
            |server: &&Server| lock::taker(server).is_some_and(|(uid, _)| uid == cx.migration.meta.uid);
        if let Some(server) = find(cx, hold).filter(is_its) {
            let mut patch = lock::releasing(server);
            if hold.resume
                && !cx.status.abandoned
                && server.desired_state == STOPPED
                && change(cx, hold, server).is_none()
            {
                patch["spec"] = json!({ "desiredState": RUNNING });
            }
            act(Action::Felis(Write::Patch(server.meta.version(), patch)))?;
        }
        cx.status.volumes.iter().try_for_each(|volume| withdraw_claim(cx, volume))
    }

    fn expected_pods(&self, cx: &Context) -> usize {
        let is_wanted =
            |hold: &Hold| hold.resume && find(cx, hold).is_some_and(|server| server.desired_state == RUNNING);
        usize::from(cx.status.felis.as_ref().is_some_and(is_wanted) && !cx.status.abandoned)
    }

    /// The operator has no back-off to cut short.
    fn hurry(&self, _: &Context, _: &str, _: Option<Timestamp>) -> Flow {
        Continue(())
    }
}

/// Notes that it was running before it is told to stop.
fn ask_to_stop<'a>(cx: &Context<'a>) -> Flow<&'a Server> {
    let (hold, server) = held(cx)?;
    if server.desired_state == STOPPED {
        return Continue(server);
    }
    if server.desired_state == RUNNING && !hold.resume {
        cx.record(|status| {
            status.felis.iter_mut().for_each(|hold| hold.resume = true);
            // Time spent waiting for Jobs is not the operator's.
            status.progress.updated_at = cx.now;
        })?;
    }
    act(Action::Felis(Write::Patch(server.meta.version(), json!({ "spec": { "desiredState": STOPPED } }))))
}

/// The operator may first give the players notice, and has the world saved. The server is up meanwhile, so the
/// outage is put off for as long as it is seen to run. An engine that misses the stop can only overstate it.
fn await_operator(cx: &Context, server: &Server, pod: &Pod) -> Flow {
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

fn patiently(cx: &Context, problem: Problem) -> Flow {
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

/// Counts from the move's last progress.
fn after(cx: &Context, seconds: f64) -> Timestamp {
    cx.deadline(cx.status.phase_began().max(Some(cx.status.progress.updated_at)), seconds)
}
