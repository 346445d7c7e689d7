//! The troubles that an admin is told of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Cluster, Migration, Phase, admission,
    archive::{
        Schedule,
        health::{self, ScheduleState},
        receipt_of,
    },
    cluster::Node,
    copies, group, names,
    problem::sentence,
    standby::{Standby, StandbyPhase},
    units,
};

/// A reboot takes less than this.
const OFFLINE_SECONDS: f64 = 300.0;
/// A longer text is cut, so that the ledger and each message stay small.
const TEXT_BYTES: usize = 700;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoticeKind {
    /// A move, a restore or a recovery has failed.
    MigrationFailed,
    /// An archive that no schedule asked for has failed.
    ArchiveFailed,
    ArchiveDamaged,
    /// The kept copy of a tracked move is not what was delivered.
    CopiesDiffer,
    /// A schedule is failing, is overdue or has lost its workload.
    ArchiveMissed,
    /// A standby has no recent round, or cannot begin.
    StandbyBehind,
    NodeWaiting,
    NodeOffline,
    Test,
    /// A later Drover has left it in the ledger.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The same trouble has the same id on every engine.
    pub id: String,
    pub kind: NoticeKind,
    /// When the engine noticed it.
    pub at: Timestamp,
    /// The namespace is empty for a node.
    pub namespace: String,
    /// The name of the record, the schedule or the node.
    pub name: String,
    /// What is wrong, and the next step.
    pub text: String,
}

impl Notice {
    pub fn test(by: &str, now: Timestamp) -> Self {
        let text = format!("This is a test, sent by {by}. Nothing is wrong.");
        Self::new(NoticeKind::Test, ("", "test"), &now.to_string(), &text, now)
    }

    /// `occasion` tells this trouble from an earlier one of the same kind and name.
    fn new(
        kind: NoticeKind,
        (namespace, name): (&str, &str),
        occasion: &str,
        text: &str,
        at: Timestamp,
    ) -> Self {
        let id = blake3::hash(format!("{kind:?} {namespace} {name} {occasion}").as_bytes()).to_hex();
        let mut text = text.replace(char::is_control, " ");
        if text.len() > TEXT_BYTES {
            text.truncate(text.floor_char_boundary(TEXT_BYTES));
            text.push('…');
        }
        Self { id: id[..16].into(), kind, at, namespace: namespace.into(), name: name.into(), text }
    }
}

/// The troubles of this moment. A failure from before `since`, when the webhook was set, is not news.
pub fn present(cluster: &Cluster, since: Timestamp, now: Timestamp) -> Vec<Notice> {
    let failures = cluster.records().filter_map(|record| failure(record, since, now));
    let damages =
        cluster.records().filter_map(|record| damage(record, now).or(difference(cluster, record, now)));
    let missed = cluster.schedules.all().filter_map(|schedule| missed(cluster, schedule, now));
    let nodes = cluster.nodes.all().filter_map(|node| waiting(cluster, node, now).or(offline(node, now)));
    let behind = cluster.standbys.all().filter_map(|standby| behind(standby, now));
    failures.chain(damages).chain(missed).chain(behind).chain(nodes).collect()
}

fn failure(record: &Migration, since: Timestamp, now: Timestamp) -> Option<Notice> {
    let Migration { meta, spec, status, .. } = record;
    // A schedule speaks for its own archives, once, however often it tries again.
    let is_scheduled = meta.annotation(names::SCHEDULE).is_some();
    if status.phase != Phase::Failed || is_scheduled || status.phase_began()? < since {
        return None;
    }
    let (kind, place) = match record.is_archive() {
        true => (NoticeKind::ArchiveFailed, String::new()),
        false => (NoticeKind::MigrationFailed, format!(" to {}", spec.target_node)),
    };
    let remedy = status.failure.as_ref().map_or(String::new(), |it| format!(" {}", it.problem.remedy));
    let text = format!(
        "The {} of {} in {}{place} failed. {}{remedy} See `{}`.",
        record.operation().noun(),
        spec.workload,
        meta.namespace,
        status.message,
        record.command("show"),
    );
    Some(Notice::new(kind, (&meta.namespace, &meta.name), &record.attempt_id(), &text, now))
}

fn damage(record: &Migration, now: Timestamp) -> Option<Notice> {
    let (meta, id) = (&record.meta, &receipt_of(record)?.id);
    let damage = sentence(meta.annotation(names::DAMAGE)?);
    let text =
        format!("The archive {id} of {} in {} is damaged. {damage}", record.spec.workload, meta.namespace);
    Some(Notice::new(NoticeKind::ArchiveDamaged, (&meta.namespace, &meta.name), id, &text, now))
}

fn difference(cluster: &Cluster, record: &Migration, now: Timestamp) -> Option<Notice> {
    let (meta, problem) = (&record.meta, copies::open_difference(cluster, record)?);
    let text = format!("The move of {} in {} missed writes. {problem}", record.spec.workload, meta.namespace);
    Some(Notice::new(NoticeKind::CopiesDiffer, (&meta.namespace, &meta.name), &meta.uid, &text, now))
}

fn missed(cluster: &Cluster, schedule: &Schedule, now: Timestamp) -> Option<Notice> {
    let Schedule { meta, spec, .. } = schedule;
    let health = Some(health::of(cluster, schedule, now)).filter(|it| it.state.needs_admin())?;
    // A failure after a success is news again. Archives that always come late are news only once.
    let newest = health.newest_good.filter(|_| health.state != ScheduleState::Overdue);
    let occasion = format!("{} {:?} {:?}", meta.uid, health.state, newest.map(|receipt| &receipt.id));
    // The schedules that a selector keeps speak for themselves.
    let named = spec.workload.as_ref()?;
    let workload =
        group::resolve(cluster, &meta.namespace, named).map_or_else(|_| named.clone(), |it| it.subject());
    let text = format!("{workload} in {} has missed an archive. {}", meta.namespace, health.message);
    Some(Notice::new(NoticeKind::ArchiveMissed, (&meta.namespace, &meta.name), &occasion, &text, now))
}

/// It goes by the leader's record, since a new engine has yet to hear from the standby.
fn behind(standby: &Standby, now: Timestamp) -> Option<Notice> {
    let Standby { meta, spec, status, .. } = standby;
    let since = status.conditions.first().filter(|_| !meta.is_deleting())?.last_transition_time;
    let is_stuck = status.problem.is_some() && units::seconds_between(since, now) >= OFFLINE_SECONDS;
    let state = match status.phase {
        StandbyPhase::Behind => "has fallen behind",
        StandbyPhase::Preparing | StandbyPhase::Filling if is_stuck => "has no round",
        _ => return None,
    };
    let text = format!(
        "The standby of {} in {} {state}. {} See `{}`.",
        spec.workload,
        meta.namespace,
        status.message,
        standby.command("show")
    );
    Some(Notice::new(
        NoticeKind::StandbyBehind,
        (&meta.namespace, &meta.name),
        &format!("{} {since}", meta.uid),
        &text,
        now,
    ))
}

fn waiting(cluster: &Cluster, node: &Node, now: Timestamp) -> Option<Notice> {
    // An admin who has revoked a node knows of it.
    if !admission::is_waiting(cluster, node) || admission::is_revoked(cluster, node) {
        return None;
    }
    let name = &node.meta.name;
    let text = format!("The node {name} waits for approval. See `drover nodes show {name}`.");
    Some(Notice::new(NoticeKind::NodeWaiting, ("", name), &node.meta.uid, &text, now))
}

fn offline(node: &Node, now: Timestamp) -> Option<Notice> {
    let since = node.offline_since.filter(|since| units::seconds_between(*since, now) >= OFFLINE_SECONDS)?;
    let name = &node.meta.name;
    let text = format!(
        "The node {name} has been offline since {since:.0}. \
         If it is gone for good, see `drover nodes recover {name} --dry-run`."
    );
    Some(Notice::new(NoticeKind::NodeOffline, ("", name), &since.to_string(), &text, now))
}
