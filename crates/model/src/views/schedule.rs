//! A schedule, with how it really does.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::archive::{self, ArchiveView};
pub use crate::archive::health::ScheduleState;
use crate::{
    Cluster, Subject,
    archive::{Schedule, ScheduleSpec, health},
    group,
};

/// The view is derived from the schedule's archives, so it is true even while no engine writes the status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    pub namespace: String,
    pub name: String,
    /// The workload as lists name it. The spec may name it by its claim.
    pub workload: Subject,
    pub spec: ScheduleSpec,
    pub state: ScheduleState,
    /// Why it is in that state.
    pub message: String,
    /// When its newest good archive was taken.
    pub last_success: Option<Timestamp>,
    /// The last archive that it took, or tried to take.
    pub latest: Option<ArchiveView>,
}

pub fn view(cluster: &Cluster, schedule: &Schedule, now: Timestamp) -> ScheduleView {
    let Schedule { meta, spec, .. } = schedule;
    let group = group::resolve(cluster, &meta.namespace, &spec.workload);
    let health = health::of(cluster, schedule, now);
    ScheduleView {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        workload: group.map_or_else(|_| spec.workload.clone(), |group| group.subject()),
        spec: spec.clone(),
        state: health.state,
        message: health.message,
        last_success: health.newest_good.map(|receipt| receipt.taken_at),
        latest: archive::latest(cluster, schedule),
    }
}

/// Those that need an admin come first.
pub fn list(cluster: &Cluster, now: Timestamp) -> Vec<ScheduleView> {
    let mut views = Vec::from_iter(cluster.schedules.all().map(|schedule| view(cluster, schedule, now)));
    views.sort_by_key(|view| !view.state.needs_admin());
    views
}
