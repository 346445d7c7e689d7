//! A standby, as it stands now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Problem, Subject,
    migration::Task,
    names,
    standby::{self, Round, Standby, StandbyPhase, StandbySpec},
    units,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StandbyView {
    pub namespace: String,
    pub name: String,
    pub workload: Subject,
    pub source_node: String,
    /// Where it is kept.
    pub node: String,
    pub phase: StandbyPhase,
    pub message: String,
    pub problem: Option<Problem>,
    pub is_deleting: bool,
    /// The writes up to its moment would survive the death of the source's node.
    pub last_round: Option<Round>,
    /// How old that round is.
    pub age_seconds: Option<f64>,
    /// How much the first pass has brought, while there is no round.
    pub bytes_filled: Option<u64>,
    pub tracks_writes: bool,
    /// `drover copies restore` takes any of these.
    pub volumes: Vec<String>,
    pub spec: StandbySpec,
}

pub fn standby(cluster: &Cluster, standby: &Standby, now: Timestamp) -> StandbyView {
    let Standby { meta, spec, status, .. } = standby;
    let health = standby::health(cluster, standby, now);
    let sender = standby::pod(cluster, standby, Task::Send);
    StandbyView {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        workload: spec.workload.clone(),
        source_node: status.source_node.clone(),
        node: if status.node.is_empty() { spec.node.clone() } else { status.node.clone() },
        phase: health.phase,
        message: health.message,
        problem: health.problem,
        is_deleting: meta.is_deleting(),
        age_seconds: health
            .round
            .as_ref()
            .map(|round| (units::seconds_between(round.moment, now).max(0.0) * 10.0).ceil() / 10.0),
        bytes_filled: standby::report(cluster, standby)
            .filter(|_| health.round.is_none())
            .map(|report| report.bytes_filled),
        last_round: health.round,
        tracks_writes: sender.map_or(spec.track_writes == Some(true), |pod| {
            pod.meta.annotation(names::TRACKS_WRITES).is_some()
        }),
        volumes: status.volumes.iter().filter_map(|part| part.target_volume.clone()).collect(),
        spec: spec.clone(),
    }
}
