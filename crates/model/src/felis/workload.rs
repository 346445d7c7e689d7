//! How a server is locked, stopped, switched and started.
//!
//! The claim is fenced as any other is, since the operator ignores its lock while a StatefulSet is scaled up.

use std::ops::ControlFlow::Continue;

use serde_json::json;

use super::{
    Felis,
    server::{RUNNING, STOPPED, Server, is_game},
};
use super::{commit, lock, rules, shutdown, takeover};
use crate::{
    Cluster, Migration,
    cluster::{Pod, Volume},
    effects::Write,
    migration::PlatformState,
    names,
    steps::{
        context::{Context, Flow, Workload, act, wait},
        fence, parking,
    },
};

impl Workload for Felis {
    fn is_recorded_in(&self, record: &Migration) -> bool {
        record.status.platform.is_some()
    }

    fn recognize(&self, cx: &Context) -> Flow {
        takeover::recognize(cx)
    }

    fn orphaned_locks(&self, cluster: &Cluster) -> Vec<Write> {
        lock::orphaned_locks(cluster)
    }

    fn check(&self, cx: &Context) -> Flow {
        takeover::check(cx).map_continue(drop)
    }

    fn lock(&self, cx: &Context) -> Flow {
        let (state, server) = takeover::check(cx)?;
        if state.locked {
            return Continue(());
        }
        if takeover::has_lock(cx, state, server) {
            cx.record(|status| status.platform.iter_mut().for_each(|state| state.locked = true))?;
        }
        // An earlier attempt's lock, or that of a move which a recovery has overtaken, is Drover's to replace.
        let own = lock::taker(server).map(|(uid, _)| uid);
        if let Some(problem) = lock::annotation_holder(server, own, cx.now) {
            cx.fail(problem)?;
        }
        let annotations = json!({ lock::LOCK: state.lock(), lock::HOLDER: state.holder(cx.migration) });
        let patch = json!({ "metadata": { "annotations": annotations } });
        act(Write::PatchManaged { workload: server.meta.version(), patch, if_idle: true })
    }

    fn stops(&self, pod: &Pod) -> bool {
        is_game(&pod.meta.labels)
    }

    fn await_other_pods(&self, cx: &Context) -> Flow {
        let (_, server) = takeover::check(cx)?;
        let mut pods = server.pods(cx.cluster).chain(cx.pods());
        match pods.find(|pod| !self.stops(pod) && pod.node.is_some() && !pod.finished) {
            Some(pod) => shutdown::patiently(
                cx,
                rules::not_quiet(server, &format!("the pod {} works on it", pod.meta.name)),
            ),
            None => Continue(()),
        }
    }

    fn stop(&self, cx: &Context, running: Option<&Pod>) -> Flow {
        let server = shutdown::ask_to_stop(cx)?;
        match running {
            Some(pod) => shutdown::await_operator(cx, server, pod),
            None => cx.say("Waiting for the workload to stop.".into()),
        }
    }

    fn new_claims(&self, cx: &Context) -> Flow<Vec<String>> {
        let (state, volume) = (takeover::check(cx)?.0, &cx.status.volumes[0]);
        let Some((claim, source)) = cx.claim(volume).zip(cx.source_volume(volume)) else { return wait() };
        let mut manifest = commit::new_claim(&state.server, volume.claim_after(), claim, source);
        manifest["spec"]["volumeName"] = json!(volume.target_volume);
        Continue(vec![manifest.to_string()])
    }

    fn prepare_switch(&self, cx: &Context) -> Flow {
        shutdown::remove_stateful_set(cx)
    }

    fn switch(&self, cx: &Context) -> Flow {
        let volume = &cx.status.volumes[0];
        if !commit::is_committed(cx, volume) {
            commit::commit(cx, volume)?;
        }
        // Felis keeps the source claim, so it gets its volume back.
        let is_kept = |source: &Volume| {
            source.meta.label(names::KEPT_LABEL).is_some()
                && source.meta.annotation(names::KEPT_BY) == Some(&cx.migration.meta.name)
        };
        let Some(source) = cx.source_volume(volume).filter(|source| !is_kept(source)) else {
            return fence::await_rebinding(cx, volume);
        };
        fence::lift(cx, volume)?;
        act(Write::KeepBound(parking::describe(cx, volume, source, false)))
    }

    fn release(&self, cx: &Context) -> Flow {
        let Some(state) = &cx.status.platform else { return Continue(()) };
        let is_its =
            |server: &Server| lock::taker(*server).is_some_and(|(uid, _)| uid == cx.migration.meta.uid);
        if let Some(server) = takeover::find(cx, state).filter(is_its) {
            let mut patch = lock::releasing(server);
            if state.resume
                && !cx.status.abandoned
                && server.desired_state == STOPPED
                && takeover::change(cx, state, server).is_none()
            {
                patch["spec"] = json!({ "desiredState": RUNNING });
            }
            act(server.patch(patch))?;
        }
        cx.status.volumes.iter().try_for_each(|volume| commit::withdraw_claim(cx, volume))
    }

    fn expected_pods(&self, cx: &Context) -> usize {
        let is_wanted = |state: &PlatformState| {
            state.resume && takeover::find(cx, state).is_some_and(|server| server.desired_state == RUNNING)
        };
        usize::from(cx.status.platform.as_ref().is_some_and(is_wanted) && !cx.status.abandoned)
    }
}
