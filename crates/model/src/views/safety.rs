//! Which workloads lack a recent archive, and what the death of its node would cost each.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::WorkloadView;
use crate::{
    Cluster, Subject,
    copies::{DataCopy, Role, Stock},
    group, units,
};

/// Without a schedule, an archive is recent for this long.
const RECENT_SECONDS: u64 = 86_400;
/// A schedule may miss one turn, and has at least this long, which is when it tries a failed archive again.
const SHORTEST_GRACE_SECONDS: u64 = 600;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SafetyQuestion {
    /// How old an archive may be. By default that is two turns of the workload's schedule, or else a day.
    pub within_seconds: Option<u64>,
    /// The workloads that have a recent archive are listed too.
    pub all: bool,
    /// Only this many are listed, though all are counted. A short list is much quicker to make.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Safety {
    pub workloads: usize,
    /// How many of them have no recent archive.
    pub at_risk: usize,
    /// The gravest concern comes first, and within it the most data.
    pub items: Vec<Exposure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Exposure {
    pub namespace: String,
    pub workload: Subject,
    pub node: String,
    pub used_bytes: Option<u64>,
    /// A workload with a recent archive has none.
    pub concern: Option<Concern>,
    /// When its newest good archive was taken.
    pub archived_at: Option<Timestamp>,
    /// The copy that a recovery would take if its node died now. Without one, all of its data would be lost.
    pub fallback: Option<DataCopy>,
    /// What that would cost, as sentences.
    pub cost: String,
    /// The next step, if there is a concern.
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Concern {
    NoArchive,
    /// Its data is in no claim that an archive could take.
    HostFolder,
    OldArchive,
}

/// `workloads` are those that the reader may see.
pub fn safety<'a>(
    cluster: &Cluster,
    workloads: impl IntoIterator<Item = &'a WorkloadView>,
    question: SafetyQuestion,
    now: Timestamp,
) -> Safety {
    let mut judged =
        Vec::from_iter(workloads.into_iter().map(|it| (concern(it, question.within_seconds, now), it)));
    let (workloads, at_risk) = (judged.len(), judged.iter().filter(|(concern, _)| concern.is_some()).count());
    judged.retain(|(concern, _)| question.all || concern.is_some());
    judged.sort_by_key(|(concern, it)| (concern.is_none(), *concern, std::cmp::Reverse(it.used_bytes)));
    judged.truncate(question.limit.unwrap_or(usize::MAX));

    let (stock, mut groups) = (std::cell::LazyCell::new(|| Stock::of(cluster)), HashMap::new());
    let items = judged.into_iter().map(|(concern, view)| {
        let groups = groups.entry(&view.namespace).or_insert_with(|| group::groups(cluster, &view.namespace));
        let group = view.claims.first().and_then(|claim| groups.iter().find(|it| it.has_claim(&claim.name)));
        let fallback = group.and_then(|group| stock.fallback(group, now));
        Exposure {
            namespace: view.namespace.clone(),
            workload: view.workload.clone(),
            node: view.node.clone(),
            used_bytes: view.used_bytes,
            concern,
            archived_at: view.archive.as_ref().map(|archive| archive.taken_at),
            cost: cost(view, fallback.as_ref()),
            remedy: concern.map(|_| remedy(view)),
            fallback,
        }
    });
    Safety { workloads, at_risk, items: items.collect() }
}

fn concern(view: &WorkloadView, within_seconds: Option<u64>, now: Timestamp) -> Option<Concern> {
    let Some(archive) = &view.archive else {
        return Some(if view.unmovable.is_some() { Concern::HostFolder } else { Concern::NoArchive });
    };
    let two_turns = view.archive_every_seconds.map(|every| every + every.max(SHORTEST_GRACE_SECONDS));
    let recent = within_seconds.or(two_turns).unwrap_or(RECENT_SECONDS);
    (units::seconds_between(archive.taken_at, now) > recent as f64).then_some(Concern::OldArchive)
}

/// The text names a time and not an age, so that it stays true while a page is open.
fn cost(view: &WorkloadView, fallback: Option<&DataCopy>) -> String {
    let Some(copy) = fallback else {
        return match view.used_bytes {
            Some(bytes) => format!("All of its {} would be lost.", units::bytes(bytes)),
            None => "All of its data would be lost.".into(),
        };
    };
    let moment = copy.moment.map(|at| format!(" {}", at.strftime("%F %R UTC"))).unwrap_or_default();
    let mut cost = match copy.moment.filter(|_| copy.role == Role::Standby) {
        Some(at) => format!(
            "It would fail over to {}, and lose what was written since {}.",
            copy.title(),
            units::instant(at)
        ),
        None => format!("It would go back to {}, and lose what was written since{moment}.", copy.title()),
    };
    if !copy.one_moment && copy.role == Role::Archived {
        cost += " That was taken live, and may be torn.";
    }
    if copy.superseded {
        cost += " The workload has been given other data since.";
    }
    if !view.host_folders.is_empty() {
        cost += &format!(" No copy has its host folder {}.", view.host_folders.join(" and "));
    }
    cost
}

fn remedy(view: &WorkloadView) -> String {
    let WorkloadView { namespace, workload, .. } = view;
    match (&view.unmovable, view.archive_every_seconds) {
        (Some(problem), _) => problem.remedy.clone(),
        (None, Some(_)) => {
            format!("It has a schedule. See how that fares with `drover archive list -n {namespace}`.")
        }
        (None, None) => {
            format!(
                "Run `drover archive schedule -n {namespace} {workload} --store URL --every 6h --keep 7`."
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Key, Kind,
        archive::{Schedule, ScheduleSpec, tests::archived_at},
        copies,
        fixtures::*,
        usage::tests::measure,
        views::workloads,
    };

    const HOUR: i64 = 3600;

    fn ask(cluster: &Cluster, question: SafetyQuestion, second: i64) -> Safety {
        safety(cluster, &workloads(cluster), question, at(second))
    }

    fn add_archive(cluster: &mut Cluster, second: i64) {
        let record = archived_at(second);
        cluster.archives.0.insert(record.meta.key(), record);
    }

    #[test]
    fn an_archive_is_recent_for_a_day_or_for_two_turns_of_its_schedule() {
        let mut cluster = cluster();
        let concern = |cluster: &Cluster, within_seconds, second| {
            ask(cluster, SafetyQuestion { within_seconds, all: true, limit: None }, second).items[0].concern
        };
        assert_eq!(concern(&cluster, None, 0), Some(Concern::NoArchive));
        add_archive(&mut cluster, 0);
        assert_eq!(
            [23, 25].map(|hours| concern(&cluster, None, hours * HOUR)),
            [None, Some(Concern::OldArchive)]
        );

        let workload = Subject::new(Kind::PersistentVolumeClaim, CLAIM);
        let spec = ScheduleSpec::new(Some(workload), Default::default(), Some(3600), 1);
        let resource =
            serde_json::json!({ "apiVersion": "", "kind": "", "metadata": meta("shop", "db"), "spec": spec });
        cluster
            .schedules
            .0
            .insert(Key::new("shop", "db"), serde_json::from_value::<Schedule>(resource).unwrap());
        assert_eq!(
            [2, 3].map(|hours| concern(&cluster, None, hours * HOUR)),
            [None, Some(Concern::OldArchive)]
        );
        assert_eq!(concern(&cluster, Some(4 * 3600), 3 * HOUR), None);
    }

    #[test]
    fn the_cost_is_that_of_the_copy_which_a_recovery_would_take() {
        type Case = (fn(&mut Cluster), &'static str);
        let changes: [Case; 5] = [
            (|cluster| measure(cluster, "a", 0, &[("old", 3 << 30)]), "All of its 3.0 GiB would be lost."),
            (|cluster| _ = cluster.keep("beside", "a", 50), "All of its"),
            (|cluster| add_archive(cluster, 200), "taken live"),
            (
                |cluster| _ = cluster.keep("kept", "b", 100),
                "the kept copy kept on b, and lose what was written since 2027-01-15 08:01 UTC.",
            ),
            (|cluster| cluster.node_mut("b").ready = false, "the archive"),
        ];
        let mut cluster = cluster();
        for (change, cost) in changes {
            change(&mut cluster);
            let item = ask(&cluster, SafetyQuestion { all: true, ..Default::default() }, 300).items.remove(0);
            assert!(item.cost.contains(cost), "{}", item.cost);
            let chosen = copies::choose(&cluster, &group::all(&cluster)[0], &[], at(300)).chosen;
            assert_eq!(item.fallback, chosen.map(|chosen| chosen.copy));
        }
    }

    #[test]
    fn a_short_list_has_the_gravest_and_counts_all() {
        let mut cluster = cluster();
        add_archive(&mut cluster, 0);
        for name in ["big", "small"] {
            cluster.bind(&Key::new("yard", name), name, "b");
        }
        measure(&mut cluster, "b", 0, &[("big", 9), ("small", 1)]);
        let mut bare = running_pod("yard", "bare", "c");
        bare.shape.host_mounts = vec![host_folder("/srv")];
        cluster.add_pod(bare);
        let names = |limit| {
            let answer = ask(&cluster, SafetyQuestion { limit, ..Default::default() }, 0);
            assert_eq!((answer.workloads, answer.at_risk), (4, 3));
            Vec::from_iter(answer.items.into_iter().map(|item| item.workload.name))
        };
        assert_eq!(names(None), ["big", "small", "bare"]);
        assert_eq!(names(Some(1)), ["big"]);
    }
}
