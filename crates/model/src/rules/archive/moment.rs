//! Whether an archive of a running workload is to show one moment, and whether a pause has given one.

use std::collections::BTreeSet;

use super::{Consistency, DEFAULT_PAUSE_SECONDS};
use crate::{Cluster, Migration, Problem, Reason, cluster::Pod, migration::MigrationSpec, names, units};

/// A workload is paused at most so many times for one archive.
pub const TRIES: usize = 3;
/// A pause may use this share of the time after which a liveness probe would kill its container.
pub(crate) const SHARE_OF_PROBE: f64 = 0.75;

/// What the pass that writes an archive does about the workload's writes.
#[derive(Clone, Debug, PartialEq)]
pub enum Aim {
    /// It reads each file once. The problem says why the archive will be live, if it will.
    ReadOnce(Option<Problem>),
    /// It pauses the workload. If that gives no moment and none is required, it reads each file once.
    OneMoment {
        is_required: bool,
    },
    Refused(Problem),
}

/// A probe that kills its container when it fails often enough.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub timeout_seconds: f64,
    pub period_seconds: f64,
    pub failures: u32,
}

/// What is known of one pause.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The UIDs of the pods that were frozen.
    pub frozen: BTreeSet<String>,
    /// The UIDs of the writers that the API server listed after the thaw.
    pub writers_after: BTreeSet<String>,
    /// Why the pods cannot be said to have stayed frozen until all was read.
    pub fault: Option<String>,
    /// A file changed during the pause.
    pub was_written: bool,
}

pub fn is_pausing_on(cluster: &Cluster) -> bool {
    cluster.is_switched_on(names::PAUSING_LABEL)
}

pub fn is_required(spec: &MigrationSpec) -> bool {
    let is_in_named_store = spec.archive_to.as_ref().is_some_and(|store| store.name.is_some());
    spec.archive.consistency.map_or(is_in_named_store, |asked| asked == Consistency::OneMoment)
}

/// `is_in_use` says that a pod on a node has one of the claims.
pub fn aim(cluster: &Cluster, spec: &MigrationSpec, is_in_use: bool) -> Aim {
    let is_on = is_pausing_on(cluster);
    match spec.archive.consistency {
        _ if spec.stop || !is_in_use => Aim::ReadOnce(None),
        Some(Consistency::Live) if is_on => {
            let problem = Problem::new(
                Reason::NoMoment,
                "No pause was asked for.",
                "Leave out --live to get one moment.",
            );
            Aim::ReadOnce(Some(taken_live(&problem)))
        }
        _ if is_on => Aim::OneMoment { is_required: is_required(spec) },
        _ if is_required(spec) => Aim::Refused(refused(&pausing_off())),
        _ => Aim::ReadOnce(Some(taken_live(&pausing_off()))),
    }
}

pub fn pausing_off() -> Problem {
    let remedy =
        "An admin can turn it on with `drover archive pausing on`. Until then, use --stop for a database.";
    Problem::new(Reason::NoMoment, "Pausing is off in this cluster.", remedy)
}

/// The warning of an archive that shows no single moment for this reason.
pub fn taken_live(Problem { message, remedy, .. }: &Problem) -> Problem {
    let message = format!(
        "The archive is live: its files are from different moments, and a database may be damaged. {message}"
    );
    Problem::new(Reason::NoMoment, message, remedy)
}

/// The failure of an archive that was to show one moment, and cannot for this reason.
pub fn refused(Problem { message, remedy, .. }: &Problem) -> Problem {
    let remedy = format!("{remedy} Add --live if files from different moments will do.");
    Problem::new(Reason::NoMoment, format!("The archive must show one moment, and cannot. {message}"), remedy)
}

/// Whether the pod has one of the record's claims on a node, and has not been reported stopped.
pub fn may_write(record: &Migration, pod: &Pod) -> bool {
    record.is_used_by(pod) && pod.node.is_some() && !pod.is_reported_stopped()
}

/// The UIDs of the pods to freeze. Only those on the data's own node can be.
pub fn to_freeze<'a>(
    record: &Migration,
    pods: impl IntoIterator<Item = &'a Pod>,
) -> Result<BTreeSet<String>, Problem> {
    let uid = |pod: &Pod| match pod.is_on(&record.status.source_node) {
        true => Ok(pod.meta.uid.clone()),
        false => {
            let message = format!("The pod {} uses the volume from another node.", pod.meta.name);
            Err(Problem::new(Reason::NoMoment, message, "Use --stop."))
        }
    };
    pods.into_iter().filter(|pod| may_write(record, pod)).map(uid).collect()
}

impl Probe {
    fn turn_seconds(self) -> f64 {
        self.period_seconds.max(self.timeout_seconds)
    }

    /// The shortest pause that can make it fail so often.
    fn fatal_seconds(self) -> f64 {
        f64::from(self.failures.saturating_sub(1)) * self.turn_seconds() + self.timeout_seconds
    }
}

/// The longest pause that is allowed, and that no probe takes for a death.
pub fn budget(spec: &MigrationSpec, probes: &[Probe]) -> f64 {
    let asked = spec.archive.pause_budget_seconds.unwrap_or(DEFAULT_PAUSE_SECONDS);
    probes.iter().map(|probe| probe.fatal_seconds() * SHARE_OF_PROBE).fold(asked, f64::min)
}

/// How long the workload must run after a pause of this length, so that each probe which may have failed passes.
pub fn rest_after(paused_seconds: f64, probes: &[Probe]) -> f64 {
    let may_have_failed =
        probes.iter().filter(|probe| paused_seconds > probe.timeout_seconds * SHARE_OF_PROBE);
    may_have_failed.map(|probe| probe.turn_seconds() + probe.timeout_seconds).fold(0.0, f64::max)
}

/// Says that reading the changes takes `seconds`, and what would bring that within the budget.
pub fn too_slow(spec: &MigrationSpec, seconds: f64, budget: f64, is_tracked: bool) -> Problem {
    let is_set_by_probe = budget < self::budget(spec, &[]);
    let (limit, way) = match is_set_by_probe {
        true => ("its liveness probe allows", "Give that probe more time"),
        false => ("the budget is", "Raise --pause-budget"),
    };
    let (needed, allowed) = (units::duration(seconds), units::duration(budget));
    let message = format!("Reading its changes takes about {needed}, and {limit} {allowed}.");
    let tracking = if is_tracked { "" } else { ", add --track-writes if large files are being written" };
    Problem::new(Reason::NoMoment, message, format!("{way}{tracking}, or use --stop."))
}

/// Whether what was read during a pause shows one moment.
pub fn judge(Evidence { frozen, writers_after, fault, was_written }: &Evidence) -> Result<(), Problem> {
    let discarded = |cause: &str, remedy| {
        Err(Problem::new(Reason::NoMoment, format!("A pause did not count, since {cause}."), remedy))
    };
    match fault {
        Some(fault) => discarded(fault, "Try again, or use --stop."),
        None if !writers_after.is_subset(frozen) => {
            discarded("a new pod came to the volume", "Try again once the workload's pods have settled.")
        }
        None if *was_written => {
            discarded("something outside its pods wrote to the volume", "Stop that program.")
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{archive::Store, cluster::Meta, fixtures::*};

    fn spec(store: &str, consistency: Option<Consistency>) -> MigrationSpec {
        let mut spec = migration("a").spec;
        (spec.archive_to, spec.archive.consistency) = (Store::new(store, None).ok(), consistency);
        spec
    }

    #[test]
    fn a_url_falls_back_to_live_and_a_named_store_does_not() {
        let mut cluster = cluster();
        let aims = |cluster: &Cluster| {
            let asked = [
                ("s3://b", None),
                ("s3://b", Some(Consistency::OneMoment)),
                ("b", None),
                ("b", Some(Consistency::Live)),
            ];
            asked.map(|(store, consistency)| match aim(cluster, &spec(store, consistency), true) {
                Aim::ReadOnce(warning) => warning.map_or("silent", |_| "warns"),
                Aim::OneMoment { is_required } => ["tries", "insists"][usize::from(is_required)],
                Aim::Refused(_) => "refused",
            })
        };
        assert_eq!(aims(&cluster), ["warns", "refused", "refused", "warns"]);
        assert_eq!(aim(&cluster, &spec("b", None), false), Aim::ReadOnce(None));
        let own = Meta {
            name: names::NAMESPACE.into(),
            labels: labels(&[(names::PAUSING_LABEL, "true")]),
            ..Meta::default()
        };
        cluster.namespaces.0.insert(own.key(), own);
        assert_eq!(aims(&cluster), ["tries", "insists", "insists", "warns"]);
    }

    #[test]
    fn no_pause_lasts_until_a_probe_would_kill() {
        let probe = |failures| Probe { timeout_seconds: 1.0, period_seconds: 2.0, failures };
        let mut spec = spec("b", None);
        assert_eq!([1, 3].map(|failures| budget(&spec, &[probe(failures)])), [0.75, 1.0]);
        spec.archive.pause_budget_seconds = Some(30.0);
        assert_eq!([budget(&spec, &[probe(3)]), budget(&spec, &[])], [3.75, 30.0]);
        assert_eq!([0.5, 1.0].map(|paused| rest_after(paused, &[probe(3)])), [0.0, 3.0]);
    }

    #[test]
    fn a_pause_counts_only_if_nothing_could_write() {
        let uids = |all: &[&str]| all.iter().map(|uid| uid.to_string()).collect();
        let good = Evidence { frozen: uids(&["a", "b"]), writers_after: uids(&["a"]), ..Evidence::default() };
        assert_eq!(judge(&good), Ok(()));
        for bad in [
            Evidence { writers_after: uids(&["a", "c"]), ..good.clone() },
            Evidence { fault: Some("the time was up".into()), ..good.clone() },
            Evidence { was_written: true, ..good.clone() },
        ] {
            assert!(judge(&bad).is_err(), "{bad:?}");
        }
    }
}
