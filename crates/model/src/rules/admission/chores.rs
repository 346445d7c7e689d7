//! What admission does by itself, as nodes come and go. The gate holds without any of it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::checks::{self, ABANDONED_SECONDS, RUN_LABEL};
use super::{Invitation, Rejection, Report, decision, gate, invitation, is_revoked, is_waiting, record};
use crate::cluster::{Meta, Node, Version};
use crate::{Cluster, names, units};

/// A node that is not Ready this long after it registered is checked anyway, so that the report says so.
const BOOT_SECONDS: f64 = 60.0;
/// So that a crowd of arrivals does not fill the approved nodes with probes.
const RUNS_AT_ONCE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    Quarantine(String),
    ListNodes,
    RemoveToken(Version),
    RemoveNote(Version),
    /// Puts back the rejection that an invitation lifted, which has expired unused.
    RejectAgain(Rejection),
    /// Removes what a run that was cut short has left.
    Sweep {
        run: String,
    },
    Check(String),
    /// Lifts the out-of-service taint of a recovered node that is back.
    Readmit(String),
}

pub fn chores(cluster: &Cluster, now: Timestamp) -> Vec<Chore> {
    let is_gated = gate::current(cluster).is_some();
    let waiting = || cluster.nodes.all().filter(|node| is_waiting(cluster, node) && !node.meta.is_deleting());
    let reports = || cluster.admission.notes.all().filter_map(|meta| Some((meta, record::<Report>(meta)?)));
    let running: BTreeSet<_> = reports().filter(|(_, it)| it.is_running(now)).map(|(_, it)| it.run).collect();

    let untainted = waiting().filter(|node| is_gated && decision::lacks_quarantine(node));
    let mut chores: Vec<_> = untainted.map(|node| Chore::Quarantine(node.meta.name.clone())).collect();
    let returned = cluster.nodes.all().filter(|node| super::has_returned(node));
    chores.extend(returned.map(|node| Chore::Readmit(node.meta.name.clone())));
    chores.extend(gate::stale_names(cluster).map(|_| Chore::ListNodes));
    chores.extend(spent_invitations(cluster, now));
    let abandoned = reports().filter(|(_, report)| report.is_abandoned(now));
    chores.extend(abandoned.map(|(meta, _)| Chore::RemoveNote(meta.version())));
    chores.extend(lost_runs(cluster, &running, now).map(|run| Chore::Sweep { run: run.into() }));
    let unchecked = waiting().filter(|node| needs_checks(cluster, node, now));
    let room = RUNS_AT_ONCE.saturating_sub(running.len());
    chores.extend(unchecked.take(room).map(|node| Chore::Check(node.meta.name.clone())));
    chores
}

fn needs_checks(cluster: &Cluster, node: &Node, now: Timestamp) -> bool {
    match checks::report_of(cluster, node) {
        _ if is_revoked(cluster, node) => false,
        Some(report) => node.ready && report.finished_at.is_some() && report.found_it_offline(),
        None => node.ready || units::seconds_between(node.meta.creation_timestamp, now) > BOOT_SECONDS,
    }
}

fn spent_invitations(cluster: &Cluster, now: Timestamp) -> impl Iterator<Item = Chore> {
    let is_closed =
        move |meta: &&Meta| record::<Invitation>(meta).is_some_and(|it| !it.is_open(cluster, now));
    let tokens = cluster.admission.invitations.all().filter(is_closed);
    let notes = invitation::notes(cluster).filter(move |(_, it)| {
        match cluster.nodes.named(&it.node).filter(|node| it.was_for(node)) {
            Some(node) => super::is_approved(node),
            None => !it.may_bring_a_node(now),
        }
    });
    tokens
        .map(|meta| Chore::RemoveToken(meta.version()))
        // The note is the only record of a lifted rejection, so it stays until that holds again.
        .chain(notes.map(move |(meta, it)| match invitation::rejection_to_restore(cluster, &[it], now) {
            Some(rejection) => Chore::RejectAgain(rejection),
            None => Chore::RemoveNote(meta.version()),
        }))
}

/// A young probe is spared, since the index may not have its report yet.
fn lost_runs<'a>(
    cluster: &'a Cluster,
    running: &BTreeSet<String>,
    now: Timestamp,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let pods = cluster.pods.within(names::NAMESPACE).map(|pod| &pod.meta);
    let objects = pods.chain(cluster.claims.within(names::NAMESPACE).map(|claim| &claim.meta));
    let old = objects.filter(|it| {
        !it.is_deleting() && units::seconds_between(it.creation_timestamp, now) > ABANDONED_SECONDS
    });
    let runs = old.filter_map(|meta| meta.label(RUN_LABEL));
    runs.filter(|run| !running.contains(*run)).collect::<BTreeSet<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::testing::{at, cluster, keep, node};
    use crate::cluster::Claim;

    #[test]
    fn only_the_gate_makes_an_untainted_arrival_drovers_business() {
        let arrival = node("a", &[]);
        assert_eq!(chores(&cluster(&[&arrival], false), at(0.0)), []);
        let expected = [Chore::Quarantine("a".into()), Chore::Check("a".into())];
        assert_eq!(chores(&cluster(&[&arrival], true), at(0.0)), expected);
    }

    #[test]
    fn a_token_goes_once_its_node_is_ready_or_its_time_is_up() {
        let is_removed = |node: Node, replaces: Option<&str>, now| {
            let mut cluster = cluster(&[&node], false);
            let invitation = Invitation {
                id: "abcdef".into(),
                node: "a".into(),
                by: "ann".into(),
                created_at: at(0.0),
                expires_at: at(600.0),
                replaces: replaces.map(Into::into),
                labels_at_approval: Default::default(),
                lifted: None,
            };
            keep(&mut cluster.admission.invitations, "kube-system", "token", &invitation);
            matches!(chores(&cluster, at(now))[..], [Chore::RemoveToken(_)])
        };
        assert!(is_removed(node("a", &[]), None, 1.0) && is_removed(node("b", &[]), None, 601.0));
        assert!(!is_removed(Node { ready: false, ..node("a", &[]) }, None, 1.0));
        assert!(!is_removed(node("a", &[]), Some("uid-a"), 1.0));
        assert!(!is_removed(node("b", &[]), None, 1.0));
    }

    #[test]
    fn a_run_is_cleared_away_only_once_its_heartbeat_has_stopped() {
        let mut cluster = cluster(&[], false);
        keep(
            &mut cluster.admission.notes,
            names::NAMESPACE,
            "checks",
            &Report::begin("a", "run".into(), at(100.0)),
        );
        for (name, labels) in
            [("probe", [(RUN_LABEL.into(), "run".into())].into()), ("staging", Default::default())]
        {
            let meta =
                Meta { namespace: names::NAMESPACE.into(), name: name.into(), labels, ..Meta::default() };
            cluster.claims.0.insert(meta.key(), Claim { meta, ..Claim::default() });
        }
        assert_eq!(chores(&cluster, at(110.0)), []);
        assert!(
            matches!(&chores(&cluster, at(120.0))[..], [Chore::RemoveNote(_), Chore::Sweep { run }] if run == "run")
        );
    }

    #[test]
    fn a_rejection_holds_again_once_the_last_invitation_has_expired_unused() {
        let rejection = Rejection { node: "a".into(), by: "ann".into(), at: at(0.0) };
        let mut cluster = cluster(&[], false);
        for (id, expiry) in [("first", 600.0), ("second", 6000.0)] {
            let invitation = Invitation {
                id: id.into(),
                node: "a".into(),
                by: "ann".into(),
                created_at: at(0.0),
                expires_at: at(expiry),
                replaces: None,
                labels_at_approval: Default::default(),
                lifted: invitation::rejection_of(&cluster, "a")
                    .or((id == "first").then(|| rejection.clone())),
            };
            keep(&mut cluster.admission.notes, names::NAMESPACE, id, &invitation);
        }
        assert!(matches!(chores(&cluster, at(1000.0))[..], [Chore::RemoveNote(_)]));
        cluster.admission.notes.0.retain(|key, _| key.name == "second");
        assert_eq!(chores(&cluster, at(7000.0)), [Chore::RejectAgain(rejection.clone())]);

        keep(&mut cluster.admission.policies, "", crate::admission::policy::REJECTED, &[rejection]);
        assert!(matches!(chores(&cluster, at(7000.0))[..], [Chore::RemoveNote(_)]));
    }
}
