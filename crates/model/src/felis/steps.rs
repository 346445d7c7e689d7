//! How a server is held, stopped, switched and started.
//!
//! The claim is fenced as any other is, since the operator ignores its lock while a StatefulSet is scaled up.

use std::ops::ControlFlow::Continue;

use serde_json::{Value, json};

use super::{Hold, RUNNING, SERVER_LABEL, STOPPED, Server, is_game, lock, record, rules};
use crate::{
    Key, Phase, Problem, Reason,
    cluster::{Claim, Pod, Version, Volume},
    migration::{Side, VolumeMove},
    names,
    step::{Action, Context, Flow, Handling, act, group_of, put_back, switch, wait, wait_until},
};

/// How long the operator, or a Job that only reads, may take.
const PATIENCE_SECONDS: f64 = 120.0;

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

/// Notes what an attempt finds, if its workload is a server.
pub(crate) fn recognize(cx: &Context) -> Flow {
    if cx.status.felis.is_some() {
        return Continue(());
    }
    let Some(server) = group_of(cx.cluster, cx.migration).ok().and_then(|group| group.server) else {
        return match cx.status.volumes.iter().find(|volume| volume.target_claim.is_some()) {
            Some(volume) => {
                cx.supersede(superseded(&format!("No server has the claim {} any more", volume.claim), false))
            }
            None => Continue(()),
        };
    };
    cx.record(|status| {
        let id = record::id(cx.migration);
        let claim = format!("world-{}-m{}", server.meta.name, names::shorten(&id, 12));
        status.volumes[0].target_claim = (!cx.migration.is_archive()).then_some(claim);
        status.felis = Some(Hold {
            server: server.meta.name.clone(),
            uid: server.meta.uid.clone(),
            started: cx.now,
            node: server.node.clone().unwrap_or_default(),
            record: record::fingerprint(server),
            ..Hold::default()
        });
    })
}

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
            Some(pod) => patiently(
                cx,
                rules::not_quiet(server, &format!("its operator has not stopped {}", pod.meta.name)),
            ),
            None => Continue(()),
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
    fn hurry(&self, _: &Context, _: &str, _: Option<jiff::Timestamp>) -> Flow {
        Continue(())
    }
}

fn find<'a>(cx: &Context<'a>, hold: &Hold) -> Option<&'a Server> {
    cx.cluster.felis_servers.get(cx.namespace(), &hold.server).filter(|server| server.meta.uid == hold.uid)
}

fn has_lock(cx: &Context, hold: &Hold, server: &Server) -> bool {
    server.meta.annotation(lock::LOCK) == Some(&hold.lock())
        && server.meta.annotation(lock::HOLDER) == Some(&hold.holder(cx.migration))
}

/// What is no longer as this attempt found it.
fn change(cx: &Context, hold: &Hold, server: &Server) -> Option<&'static str> {
    let is_placed = server.node.as_deref().unwrap_or_default() == hold.node
        && server.active_claim() == cx.status.volumes[0].claim;
    let changes = [
        (hold.locked && !has_lock(cx, hold, server), "maintenance lock"),
        (!is_placed, "node or claim"),
        (record::fingerprint(server) != hold.record, "migration record"),
    ];
    changes.into_iter().find(|(has_changed, _)| *has_changed).map(|(_, what)| what)
}

/// The server, as long as nothing else has taken it over. Every write to it carries the version that was checked.
fn held<'a>(cx: &Context<'a>) -> Flow<(&'a Hold, &'a Server)> {
    let Some(hold) = &cx.status.felis else { return wait() };
    let what = match find(cx, hold).filter(|server| !server.meta.is_deleting()) {
        Some(server) => match change(cx, hold, server) {
            Some(what) => format!("Something else changed the {what} of {}", hold.server),
            None => return Continue((hold, server)),
        },
        None => format!("The server {} was deleted", hold.server),
    };
    cx.supersede(superseded(&what, hold.resume))
}

fn superseded(what: &str, was_stopped: bool) -> Problem {
    let stopped = if was_stopped { " Drover had stopped it, and does not start it." } else { "" };
    let remedy = format!("See in Felis what became of the server, then ask again.{stopped}");
    Problem::new(Reason::Superseded, format!("{what}, so this is superseded."), remedy)
}

/// Notes that it was running before it is told to stop.
fn ask_to_stop<'a>(cx: &Context<'a>) -> Flow<&'a Server> {
    let (hold, server) = held(cx)?;
    if server.desired_state == STOPPED {
        return Continue(server);
    }
    if server.desired_state == RUNNING && !hold.resume {
        cx.record(|status| status.felis.iter_mut().for_each(|hold| hold.resume = true))?;
    }
    act(Action::Felis(Write::Patch(server.meta.version(), json!({ "spec": { "desiredState": STOPPED } }))))
}

/// Waits, says why if that takes long, and in the end gives up if it still can.
fn patiently(cx: &Context, problem: Problem) -> Flow {
    let after =
        |seconds| cx.deadline(cx.status.phase_began().max(Some(cx.status.progress.updated_at)), seconds);
    if cx.now < after(5.0) {
        wait_until(after(5.0))?;
    }
    cx.say(format!("Still waiting. {}", problem.message))?;
    match cx.status.phase {
        Phase::Switching => wait(),
        _ if cx.now < after(PATIENCE_SECONDS) => wait_until(after(PATIENCE_SECONDS)),
        _ => cx.fail(Problem { remedy: "Check Felis's operator and Jobs, then retry.".into(), ..problem }),
    }
}

/// Felis may have moved the server on since, so the record counts too, unless the old claim is back in use.
fn is_committed(cx: &Context, volume: &VolumeMove) -> bool {
    cx.status.felis.as_ref().and_then(|hold| find(cx, hold)).is_some_and(|server| {
        let has_record =
            record::of(server).and_then(Result::ok).is_some_and(|it| it.id == record::id(cx.migration));
        server.active_claim() == *volume.claim_after() || has_record && server.active_claim() != volume.claim
    })
}

fn commit(cx: &Context, volume: &VolumeMove) -> Flow {
    // Nothing tells whether it ran on the new claim before it went.
    if cx.status.felis.as_ref().is_some_and(|hold| find(cx, hold).is_none()) {
        switch::abandon(cx, Side::Target, "The server was deleted".into())?;
    }
    let (hold, server) = held(cx)?;
    switch::check_source_is_still_fenced(cx, volume)?;
    switch::reserve_target(cx, volume)?;
    switch::await_reservations(cx)?;
    let key = Key::new(cx.namespace(), volume.claim_after());
    let Some(claim) = cx.cluster.claims.0.get(&key) else {
        return act(Action::CreateClaim {
            claim: key,
            manifest: volume.new_claim.clone().unwrap_or_default(),
        });
    };
    if claim.volume != volume.target_volume {
        cx.supersede(superseded(&format!("Something else made a claim named {}", key.name), hold.resume))?;
    }
    if !switch::is_bound_to_target(cx, volume) {
        cx.nudge(Action::NudgeClaim(claim.meta.version()))?;
    }
    Felis.make_way(cx)?;
    let mut patch = lock::releasing(server);
    patch["metadata"]["annotations"][record::RECORD] = json!(record::succeeded(cx.migration, hold));
    patch["spec"] = placement(cx.target_node(), volume.claim_after());
    if hold.resume {
        patch["spec"]["desiredState"] = json!(RUNNING);
    }
    act(Action::Felis(Write::Patch(server.meta.version(), patch)))
}

/// A claim that the server never got would count as a second world. Its volume is kept.
fn withdraw_claim(cx: &Context, volume: &VolumeMove) -> Flow {
    let key = Key::new(cx.namespace(), volume.claim_after());
    if cx.status.true_copy == Side::Target
        || volume.target_claim.is_none()
        || super::may_use(cx.cluster, &key)
    {
        return Continue(());
    }
    if let Some(target) = cx.target(volume).filter(|target| target.points_at(&key.namespace, &key.name)) {
        act(Action::Park(switch::parking(cx, volume, target, false)))?;
    }
    let is_its = |claim: &&Claim| {
        claim.volume.is_some() && claim.volume == volume.target_volume && !claim.meta.is_deleting()
    };
    match cx.cluster.claims.0.get(&key).filter(is_its) {
        Some(claim) => act(Action::DeleteClaim(claim.meta.version())),
        None => Continue(()),
    }
}

/// The part of a server's spec that a move changes.
pub fn placement(node: &str, claim: &str) -> Value {
    json!({ "nodeName": node, "storage": { "claimName": claim } })
}

/// It has no owner, since Felis keeps a world when its server is deleted.
pub fn new_claim(server: &str, name: &str, old: &Claim, source: &Volume) -> Value {
    let storage = crate::units::exact_quantity(old.requested_bytes);
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "namespace": old.meta.namespace, "name": name, "labels": { SERVER_LABEL: server } },
        "spec": { "accessModes": source.access_modes, "storageClassName": source.class, "resources": { "requests": { "storage": storage } } },
    })
}
