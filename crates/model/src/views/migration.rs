use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PodView, WorkloadState, advice};
use crate::{
    Cluster, Migration, Phase, Problem, archive,
    cluster::{Pod, Volume},
    kept::{self, KeptCopy},
    migration::{Control, Edit, Side},
    names,
};

/// A move's record, with how things stand now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MigrationView {
    pub migration: Migration,
    /// The node that has the workload's data now. A later move may have taken it elsewhere.
    pub data_node: Option<String>,
    /// The state is absent if the workload is not known, or its claims are gone.
    pub workload_state: Option<WorkloadState>,
    pub pods: Vec<PodView>,
    pub kept: Vec<KeptCopy>,
    /// It has failed, or waits for a cutover or for a change of its workload's pin.
    pub needs_admin: bool,
    pub actions: Actions,
    /// Those of the record's warnings that still apply.
    #[serde(default)]
    pub warnings: Vec<Problem>,
    /// What to do about its failure now. It is absent once nothing is left to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// What was wrong with the archive that it took, when that was last read back. Its phase stays `Succeeded`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive_damage: Option<String>,
}

impl MigrationView {
    /// The changes of a pin that are still to be made: for the cutover, or to bring the workload back.
    pub fn edits(&self) -> &[Edit] {
        let is_back = self.migration.status.phase.is_final()
            && (self.workload_state == Some(WorkloadState::Running)
                || self.data_node.as_ref() != Some(&self.migration.status.source_node));
        if is_back { &[] } else { &self.migration.status.edits }
    }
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

/// The newest comes first.
pub fn migrations(cluster: &Cluster) -> Vec<MigrationView> {
    let mut all: Vec<_> = cluster.migrations.all().collect();
    all.sort_by_key(|m| {
        std::cmp::Reverse((m.meta.creation_timestamp, m.status.timeline.first().map(|c| c.at)))
    });
    let copies: HashMap<_, _> =
        kept::list(cluster).into_iter().map(|copy| (copy.volume.clone(), copy)).collect();
    let users = Users::of(cluster);
    let view = |each| describe(cluster, each, &users.of_claims(each), |volume| copies.get(volume).cloned());
    all.into_iter().map(view).collect()
}

pub fn migration(cluster: &Cluster, migration: &Migration) -> MigrationView {
    let pods: Vec<_> = cluster.pods_of(migration).collect();
    describe(cluster, migration, &pods, |volume| kept::describe(cluster, cluster.volumes.named(volume)?))
}

/// Whether the move needs an admin, and its buttons. `discard_source` is left out, since it takes a search of the cluster.
pub fn controls(cluster: &Cluster, migration: &Migration) -> (bool, Actions) {
    let status = &migration.status;
    let is_current = volume_in_use(cluster, migration)
        .is_some_and(|volume| status.volumes[0].target_volume.as_ref() == Some(&volume.meta.name));
    let has_switched = status.phase.is_final() && status.true_copy == Side::Target && is_current;
    let is_latest = || {
        let mut all = cluster.migrations.within(&migration.meta.namespace);
        !all.any(|it| {
            it.spec.workload == migration.spec.workload
                && it.meta.creation_timestamp > migration.meta.creation_timestamp
        })
    };
    let is_open = || {
        status.is_resumable()
            || has_switched
            || status.from_scratch && status.true_copy == Side::Source && is_latest()
    };
    let has_failed = status.phase == Phase::Failed && !migration.is_active() && is_open();
    let awaits_cutover = migration.awaits_cutover();
    let allows = |control| migration.allows(control).is_ok();
    let actions = Actions {
        retry: has_failed && allows(Control::Retry) && archive::overtaken(cluster, migration).is_none(),
        cancel: allows(Control::Cancel) && !migration.is_cancel_requested(),
        cutover: awaits_cutover && allows(Control::Cutover),
        move_back: has_switched && !migration.is_active() && migration.operation().carries_data(),
        discard_source: false,
    };
    (has_failed && !migration.is_cancel_requested() || awaits_cutover || migration.awaits_edit(), actions)
}

/// The one that its first claim has now.
pub fn volume_in_use<'a>(cluster: &'a Cluster, migration: &Migration) -> Option<&'a Volume> {
    let moved = migration.status.volumes.first()?;
    let claim = cluster.claims.get(&migration.meta.namespace, moved.claim_on(migration.status.true_copy))?;
    cluster.volume_of(cluster.claim_in_use(claim))
}

/// The pods that name each moved claim, so that a long list need not search the namespace for each move.
struct Users<'a>(HashMap<(&'a str, &'a str), Vec<&'a Pod>>);

impl<'a> Users<'a> {
    fn of(cluster: &'a Cluster) -> Self {
        let mut users: HashMap<_, _> =
            cluster.migrations.all().flat_map(claims).map(|claim| (claim, Vec::new())).collect();
        for pod in cluster.migrations.namespaces().flat_map(|namespace| cluster.pods.within(namespace)) {
            for claim in &pod.shape.claims {
                users.entry((&pod.meta.namespace, claim)).and_modify(|pods| pods.push(pod));
            }
        }
        Self(users)
    }

    fn of_claims(&self, migration: &'a Migration) -> Vec<&'a Pod> {
        let mut pods: Vec<_> =
            claims(migration).filter_map(|claim| self.0.get(&claim)).flatten().copied().collect();
        pods.sort_by_key(|pod| &pod.meta.name);
        pods.dedup_by_key(|pod| pod.meta.name.clone());
        pods
    }
}

/// The key has the namespace too.
fn claims(migration: &Migration) -> impl Iterator<Item = (&str, &str)> {
    let names = migration.status.volumes.iter().flat_map(|volume| [&volume.claim, volume.claim_after()]);
    names.map(|claim| (migration.meta.namespace.as_str(), claim.as_str()))
}

fn describe(
    cluster: &Cluster,
    migration: &Migration,
    pods: &[&Pod],
    copy: impl Fn(&String) -> Option<KeptCopy>,
) -> MigrationView {
    let status = &migration.status;
    let data_node = match (status.phase.is_final(), status.true_copy) {
        (true, _) => volume_in_use(cluster, migration).and_then(|volume| cluster.place_of(volume)),
        (false, Side::Source) => Some(status.source_node.as_str()).filter(|node| !node.is_empty()),
        (false, Side::Target) => Some(migration.spec.target_node.as_str()),
    };
    let volumes =
        status.volumes.iter().flat_map(|v| [Some(&v.source_volume), v.target_volume.as_ref()]).flatten();
    let kept: Vec<_> =
        volumes.filter_map(copy).filter(|copy| copy.migration == migration.meta.name).collect();
    let (needs_admin, actions) = controls(cluster, migration);
    let workload_state =
        data_node.filter(|_| !cluster.is_partial()).map(|node| WorkloadState::of(cluster, node, pods));
    let damage = archive::receipt_of(migration).and(migration.meta.annotation(names::DAMAGE));
    MigrationView {
        data_node: data_node.map(Into::into),
        workload_state,
        warnings: advice::warnings(cluster, migration, workload_state),
        remedy: advice::remedy(cluster, migration, workload_state),
        archive_damage: damage.map(Into::into),
        pods: pods.iter().map(|pod| PodView::in_move(migration, pod)).collect(),
        needs_admin,
        actions: Actions { discard_source: kept.iter().any(|copy| copy.in_use.is_none()), ..actions },
        kept,
        migration: migration.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, migration::VolumeMove};

    #[test]
    fn the_list_finds_the_same_pods_as_a_single_view_does() {
        let mut cluster = cluster();
        for (namespace, name, claims) in [
            ("shop", "backup", &["logs", CLAIM][..]),
            ("shop", "tail", &["logs"]),
            ("shop-2", "db-0", &[CLAIM]),
        ] {
            let mut pod = running_pod(namespace, name, "a");
            pod.shape.claims = claims.iter().map(ToString::to_string).collect();
            cluster.add_pod(pod);
        }
        let mut record = crate::fixtures::migration("move");
        record.status.volumes =
            ["logs", CLAIM].map(|claim| VolumeMove { claim: claim.into(), ..VolumeMove::default() }).into();
        cluster.migrations.0.insert(record.meta.key(), record.clone());

        let single = super::migration(&cluster, &record);
        assert_eq!(Vec::from_iter(single.pods.iter().map(|pod| &pod.name)), ["backup", "db-0", "tail"]);
        assert_eq!(migrations(&cluster), [single]);
        assert_eq!(Vec::from_iter(cluster.pods.namespaces()), ["shop", "shop-2"]);
    }

    #[test]
    fn the_record_of_a_damaged_archive_says_so() {
        let mut record = archive::tests::archived_at(0);
        assert_eq!(super::migration(&cluster(), &record).archive_damage, None);
        record.meta.annotations.insert(names::DAMAGE.into(), "Its digest differs.".into());
        assert_eq!(super::migration(&cluster(), &record).archive_damage.unwrap(), "Its digest differs.");
    }
}
