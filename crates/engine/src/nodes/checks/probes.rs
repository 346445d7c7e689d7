//! The pods of a run: starting them, reading their clocks, and removing all that they brought.

use std::{fmt::Debug, time::Duration};

use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    admission::{
        self, CheckKind,
        checks::{self, RUN_LABEL},
        verdicts::{self, ClockReading},
    },
    cluster::{Node, Pod, Volume},
    names, units,
};
use futures::future::join_all;
use k8s_openapi::{NamespaceResourceScope, api::core::v1 as core};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams},
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{network, run::Run};
use crate::{
    Engine, Result, error,
    pods::{self, HelperPod},
};

/// A label that holds a probe pod's own name, so that a Service can select it.
pub(super) const PROBE_LABEL: &str = "drover.internal/probe";
pub(super) const COMMAND_LIMIT: Duration = Duration::from_secs(20);
/// How long to wait for a peer's probe. An approved node may be dead and still count as Ready.
const PEER_LIMIT: Duration = Duration::from_secs(15);
const RECLAIM_LIMIT: Duration = Duration::from_secs(10);
/// busybox's `date` shows no fraction of a second, and a new file's time does.
const READ_CLOCK: &str = "echo > /drover/now; TZ=UTC0 stat -c %y /drover/now";

impl Run {
    pub(super) fn probe(&self, node: &str, suffix: &str) -> HelperPod {
        let name = format!("check-{}-{suffix}", self.id);
        HelperPod::new(&self.engine, "check", node)
            .named(&name)
            .labelled(RUN_LABEL, &self.id)
            .labelled(PROBE_LABEL, &name)
    }

    /// The pod, clock, network and Service checks, which share a probe on each node.
    pub(super) async fn check_with_probes(&self) {
        let mut others: Vec<Node> = self.engine.read(|cluster| {
            let admitted = cluster.nodes.all().filter(|node| admission::is_admitted(cluster, node));
            admitted.filter(|node| node.meta.uid != self.node.meta.uid).cloned().collect()
        });
        // Servers come first, because the first clock that has not failed its own check is the reference.
        others.sort_by_key(|node| !node.is_control_plane());
        let start = |node: &Node, suffix: &str| {
            pods::start_pod(&self.engine, self.probe(&node.meta.name, suffix).running(network::SERVE))
        };
        let own = async {
            let began = Instant::now();
            let started = start(&self.node, "own").await;
            match &started {
                Ok(_) => self.set(
                    CheckKind::Pod
                        .passed(format!("running after {}", units::duration(began.elapsed().as_secs_f64()))),
                ),
                Err(problem) => self.fail(CheckKind::Pod, problem),
            }
            started
        };
        let peers =
            join_all((0..others.len()).map(|at| timeout(PEER_LIMIT, start(&others[at], &at.to_string()))));
        let (Ok(own), started) = tokio::join!(own, peers) else {
            for kind in [CheckKind::Clock, CheckKind::Network, CheckKind::Service] {
                self.set(kind.skipped("no pod started"));
            }
            return;
        };
        let (mut peers, mut unprobed, mut suspects, mut reference) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for (node, started) in others.into_iter().zip(started) {
            let Ok(Ok(pod)) = started else {
                unprobed.push(node.meta.name);
                continue;
            };
            let failed = self.engine.read(|cluster| checks::failed_by(cluster, &node));
            if !failed.contains(&CheckKind::Clock) {
                reference.get_or_insert(peers.len());
            }
            if failed.contains(&CheckKind::Network) || failed.contains(&CheckKind::Service) {
                suspects.push(node.meta.name);
            }
            peers.push(pod);
        }
        self.check_clock(&own, peers.get(reference.unwrap_or(0))).await;
        self.check_connections(&own, &peers, &unprobed, &suspects).await;
    }

    async fn check_clock(&self, own: &Pod, peer: Option<&Pod>) {
        let reference = async { Some((node_of(peer?), self.read_clock(peer?).await.ok()?)) };
        match tokio::join!(self.read_clock(own), reference) {
            (Ok(reading), reference) => self.set(verdicts::clock(reading, reference)),
            (Err(problem), _) => self.fail(CheckKind::Clock, &problem),
        }
    }

    async fn read_clock(&self, pod: &Pod) -> Result<ClockReading> {
        let asked_at = Timestamp::now();
        let printed = pods::exec(&self.engine, &pod.meta.name, READ_CLOCK, &[], &[], COMMAND_LIMIT).await?;
        let answered_at = Timestamp::now();
        let shown = Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", printed.trim())
            .map_err(|_| garbled(pod, &printed))?;
        Ok(ClockReading { asked_at, shown, answered_at })
    }

    /// Removes the run's probes, and waits for the provisioner to reclaim their volume. The leader's upkeep
    /// removes what this fails to.
    pub(super) async fn clear_up(&self) {
        match remove_probes(&self.engine, &self.id).await {
            Ok(claims) => {
                let is_gone = |cluster: &Cluster| {
                    let mut held = cluster.claims.within(names::NAMESPACE).map(|claim| &claim.meta.uid);
                    volumes_of(cluster, &claims).next().is_none() && !held.any(|uid| claims.contains(uid))
                };
                let _ =
                    timeout(RECLAIM_LIMIT, self.engine.wait_for(|cluster| is_gone(cluster).then_some(())))
                        .await;
            }
            Err(problem) if problem.reason == Reason::Forbidden => {}
            Err(problem) => tracing::warn!("{problem}"),
        }
    }
}

/// Deletes a run's Services, pods and claims. Returns the UIDs of the claims.
pub(in crate::nodes) async fn remove_probes(engine: &Engine, run: &str) -> Result<Vec<String>> {
    // A class that retains its volumes would keep one for every run.
    let retained: Vec<_> = engine.read(|cluster| {
        let claims =
            cluster.claims.within(names::NAMESPACE).filter(|claim| claim.meta.label(RUN_LABEL) == Some(run));
        let claims: Vec<_> = claims.map(|claim| claim.meta.uid.clone()).collect();
        let made = volumes_of(cluster, &claims).filter(|volume| volume.is_provisioned());
        made.filter(|volume| volume.reclaim_policy != "Delete").map(|volume| volume.meta.version()).collect()
    });
    for volume in &retained {
        let patch = json!({ "spec": { "persistentVolumeReclaimPolicy": "Delete" } });
        engine.patch_any_version::<core::PersistentVolume>(volume, patch).await?;
    }
    // Only pods and claims show that a sweep is due, so the Services must not outlast them.
    let services = remove_run_objects::<core::Service>(engine, run).await;
    let (pods, claims) = tokio::join!(
        remove_run_objects::<core::Pod>(engine, run),
        remove_run_objects::<core::PersistentVolumeClaim>(engine, run)
    );
    services.and(pods).and(claims)
}

async fn remove_run_objects<K>(engine: &Engine, run: &str) -> Result<Vec<String>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + Debug,
{
    let api = Api::<K>::namespaced(engine.client(), names::NAMESPACE);
    let what = format!("remove the checks' {}", K::plural(&()));
    let selected = ListParams::default().labels(&format!("{RUN_LABEL}={run}"));
    let mut uids = Vec::new();
    for object in error::call(&what, api.list_metadata(&selected)).await? {
        let at_once = DeleteParams::default().grace_period(0);
        error::unless(Reason::NotFound, error::call(&what, api.delete(&object.name_any(), &at_once)).await)?;
        uids.extend(object.uid());
    }
    Ok(uids)
}

fn volumes_of<'a>(cluster: &'a Cluster, claims: &'a [String]) -> impl Iterator<Item = &'a Volume> {
    cluster.volumes.all().filter(|volume| claims.iter().any(|uid| volume.claim_uid() == Some(uid)))
}

pub(super) fn node_of(pod: &Pod) -> &str {
    pod.node.as_deref().unwrap_or_default()
}

/// Reads the last line that a probe printed, which must be `N` numbers.
pub(super) fn figures<const N: usize>(pod: &Pod, printed: &str) -> Result<[f64; N]> {
    let words = printed.lines().last().unwrap_or_default().split_whitespace();
    let figures: Option<Vec<f64>> = words.map(|word| word.parse().ok()).collect();
    figures.and_then(|figures| figures.try_into().ok()).ok_or_else(|| garbled(pod, printed))
}

fn garbled(pod: &Pod, printed: &str) -> Problem {
    let message = format!("The probe on {} printed {:?}.", node_of(pod), printed.trim());
    Problem::new(Reason::MoverFailed, message, "Check that --mover-image has busybox's commands.")
}
