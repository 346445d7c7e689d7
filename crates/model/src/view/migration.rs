use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PodView, WorkloadState};
use crate::{
    Cluster, Migration, Phase,
    kept::{self, KeptCopy},
    migration::{Control, Side},
    step,
};

/// A move's record, with how things stand now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MigrationView {
    pub migration: Migration,
    /// The node that has the workload's data now. A later move may have taken it elsewhere.
    pub data_node: Option<String>,
    /// Absent if the workload is not known, or its claims are gone.
    pub workload_state: Option<WorkloadState>,
    pub pods: Vec<PodView>,
    pub kept: Vec<KeptCopy>,
    /// It has failed, or waits for a cutover.
    pub needs_admin: bool,
    pub actions: Actions,
}

/// The buttons that make sense now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Actions {
    pub retry: bool,
    pub cancel: bool,
    pub cutover: bool,
    pub move_back: bool,
    pub discard_source: bool,
}

/// A Kubernetes Event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub at: Timestamp,
    pub is_warning: bool,
    /// `Kind/name`
    pub object: String,
    pub reason: String,
    pub message: String,
}

/// Newest first.
pub fn migrations(cluster: &Cluster) -> Vec<MigrationView> {
    let mut all: Vec<_> = cluster.migrations.all().collect();
    all.sort_by_key(|m| {
        std::cmp::Reverse((m.meta.creation_timestamp, m.status.timeline.first().map(|c| c.at)))
    });
    let copies: HashMap<_, _> =
        kept::list(cluster).into_iter().map(|copy| (copy.volume.clone(), copy)).collect();
    all.into_iter().map(|each| with_copies(cluster, each, |volume| copies.get(volume).cloned())).collect()
}

pub fn migration(cluster: &Cluster, migration: &Migration) -> MigrationView {
    with_copies(cluster, migration, |volume| kept::describe(cluster, cluster.volumes.named(volume)?))
}

fn with_copies(
    cluster: &Cluster,
    migration: &Migration,
    copy: impl Fn(&String) -> Option<KeptCopy>,
) -> MigrationView {
    let (status, namespace) = (&migration.status, &migration.meta.namespace);
    let in_use =
        status.volumes.first().and_then(|v| cluster.volume_of(cluster.claims.get(namespace, &v.claim)?));
    let data_node = match (status.phase.is_final(), status.true_copy) {
        (true, _) => in_use.and_then(|volume| cluster.home_of(volume)),
        (false, Side::Source) => Some(status.source_node.as_str()).filter(|node| !node.is_empty()),
        (false, Side::Target) => Some(migration.spec.target_node.as_str()),
    };
    let pods: Vec<_> = step::pods_of(cluster, migration).collect();
    let volumes =
        status.volumes.iter().flat_map(|v| [Some(&v.source_volume), v.target_volume.as_ref()]).flatten();
    let kept: Vec<_> =
        volumes.filter_map(copy).filter(|copy| copy.migration == migration.meta.name).collect();

    let is_current =
        in_use.is_some_and(|volume| status.volumes[0].target_volume.as_ref() == Some(&volume.meta.name));
    let has_switched = status.phase.is_final() && status.true_copy == Side::Target && is_current;
    let has_failed =
        status.phase == Phase::Failed && !migration.is_active() && (status.is_resumable() || has_switched);
    let awaits_word =
        status.phase == Phase::Synced && !migration.spec.cutover && !migration.is_cancel_requested();
    let allows = |control| migration.allows(control).is_ok();
    MigrationView {
        data_node: data_node.map(Into::into),
        workload_state: data_node.map(|node| WorkloadState::of(cluster, node, &pods)),
        pods: pods.iter().map(|pod| behind_the_fence(migration, PodView::of(pod))).collect(),
        needs_admin: has_failed && !migration.is_cancel_requested() || awaits_word,
        actions: Actions {
            retry: has_failed && allows(Control::Retry),
            cancel: allows(Control::Cancel) && !migration.is_cancel_requested(),
            cutover: awaits_word && allows(Control::Cutover),
            move_back: has_switched && !migration.is_active(),
            discard_source: kept.iter().any(|copy| copy.in_use.is_none()),
        },
        kept,
        migration: migration.clone(),
    }
}

/// The scheduler describes a fenced claim as if its volume were lost.
fn behind_the_fence(migration: &Migration, mut pod: PodView) -> PodView {
    let is_fenced = migration.status.fenced || migration.is_disrupting();
    if let Some(trouble) =
        pod.trouble.as_mut().filter(|trouble| is_fenced && trouble.contains("persistentvolumeclaim"))
    {
        *trouble = "It waits for the move to hand it its volume.".into();
    }
    pod
}
