//! A schedule, with how it really does.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::archive::{self, ArchiveView};
pub use crate::archive::health::ScheduleState;
use crate::{
    Cluster, Subject,
    archive::{Consistency, Rehearsal, Schedule, ScheduleSpec, health, moment},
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
    /// The longest time between two of its archives.
    pub period_seconds: u64,
    /// Another schedule's selector keeps it.
    pub is_selected: bool,
    pub rehearsal: Option<Rehearsal>,
    /// How its archives are taken: `live`, `paused` or `stopped`.
    pub manner: String,
    pub state: ScheduleState,
    /// Why it is in that state.
    pub message: String,
    /// When its newest good archive was taken.
    pub last_success: Option<Timestamp>,
    /// The last archive that it took, or tried to take.
    pub latest: Option<ArchiveView>,
}

/// A schedule with a selector has no view. Those that it keeps have.
pub fn view(cluster: &Cluster, schedule: &Schedule, now: Timestamp) -> Option<ScheduleView> {
    let Schedule { meta, spec, .. } = schedule;
    let named = spec.workload.as_ref()?;
    let health = health::of(cluster, schedule, now);
    Some(ScheduleView {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        workload: group::resolve(cluster, &meta.namespace, named)
            .map_or_else(|_| named.clone(), |it| it.subject()),
        spec: spec.clone(),
        period_seconds: schedule.period(),
        is_selected: schedule.parent_uid().is_some(),
        rehearsal: schedule.rehearsal(),
        manner: manner(cluster, spec).into(),
        state: health.state,
        message: health.message,
        last_success: health.newest_good.map(|receipt| receipt.taken_at),
        latest: archive::latest(cluster, schedule),
    })
}

/// Says how a schedule's archives are taken, as in "live".
pub fn manner(cluster: &Cluster, spec: &ScheduleSpec) -> &'static str {
    let is_live = spec
        .options
        .consistency
        .map_or(spec.store.name.is_none() && !moment::is_pausing_on(cluster), |it| it == Consistency::Live);
    match (spec.stop, is_live) {
        (true, _) => "stopped",
        (false, true) => "live",
        (false, false) => "paused",
    }
}

/// Those that need an admin come first.
pub fn list(cluster: &Cluster, now: Timestamp) -> Vec<ScheduleView> {
    let mut views =
        Vec::from_iter(cluster.schedules.all().filter_map(|schedule| view(cluster, schedule, now)));
    views.sort_by_key(|view| !view.state.needs_admin());
    views
}
