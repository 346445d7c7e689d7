//! Felis's maintenance lock, and who holds it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::server::Server;
use crate::{
    Cluster, Migration, Problem, Reason, cluster::Labels, effects::Write, migration::PlatformState, units,
};

pub(super) const LOCK: &str = "felis.lolicon.best/maintenance";
/// The lock's value has no room for its holder, so this annotation has the record's UID and the lock, as `UID LOCK`.
pub(super) const HOLDER: &str = "drover.internal/maintenance";
/// How long a lock of any kind but `migration` holds.
const LAPSES_SECONDS: f64 = 120.0;

/// One of the Jobs that are labelled with a server's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub name: String,
    pub labels: Labels,
    pub is_finished: bool,
}

impl PlatformState {
    pub(super) fn lock(&self) -> String {
        format!("migration@{:.0}", self.started)
    }

    pub(super) fn holder(&self, record: &Migration) -> String {
        format!("{} {}", record.meta.uid, self.lock())
    }
}

/// The UID of the record that last took the lock, and whether the lock is still the one it took.
pub(super) fn taker(server: Server<'_>) -> Option<(&str, bool)> {
    let (uid, lock) = server.meta.annotation(HOLDER)?.split_once(' ')?;
    Some((uid, server.meta.annotation(LOCK) == Some(lock)))
}

/// Why the annotation keeps `asked_by` out.
pub(super) fn annotation_holder(server: Server, asked_by: Option<&str>, now: Timestamp) -> Option<Problem> {
    let (kind, time) = server.meta.annotation(LOCK)?.split_once('@')?;
    let time: Timestamp = time.parse().ok()?;
    let is_own = asked_by.is_some_and(|uid| taker(server) == Some((uid, true)));
    let age = units::seconds_between(time.min(now), time.max(now));
    let remedy = match kind {
        _ if is_own || kind.is_empty() => return None,
        "migration" => "That lock never expires: finish or abort the migration that took it.",
        _ if age < LAPSES_SECONDS => "Wait until that has finished.",
        _ => return None,
    };
    let message = format!("The maintenance lock of {} is held for a {kind}, since {time}.", server.meta.name);
    Some(Problem::new(Reason::Maintenance, message, remedy))
}

pub fn job_holder(server: &str, jobs: &[Job]) -> Option<Problem> {
    let (job, kind) = jobs.iter().find_map(|job| Some((job, job.holds()?)))?;
    let message = format!("The maintenance lock of {server} is held for a {kind}, by the Job {}.", job.name);
    Some(Problem::new(Reason::Maintenance, message, "Wait until Felis has finished that."))
}

impl Job {
    fn holds(&self) -> Option<&'static str> {
        let label = |key: &str| self.labels.get(key).map_or("", String::as_str);
        let own = |key: &str| label(&format!("felis.lolicon.best/{key}"));
        match label("app.kubernetes.io/managed-by") {
            _ if own("archive-pending") == "true" => Some("backup"),
            "felis-backup" if own("then-restore") == "pending" => Some("restore"),
            _ if self.is_finished => None,
            "felis-restore" => Some("restore"),
            "felis-backup" => Some("backup"),
            "felis-files" if !matches!(own("files-mode"), "list" | "read") => Some("file-write"),
            "felis-export" if own("export-mode") != "backup" => Some("export"),
            _ => None,
        }
    }
}

/// A patch that removes Drover's lock, and never one that someone else has put in its place.
pub(super) fn releasing(server: Server) -> Value {
    let mut annotations = json!({ HOLDER: null });
    if taker(server).is_some_and(|(_, is_intact)| is_intact) {
        annotations[LOCK] = json!(null);
    }
    json!({ "metadata": { "annotations": annotations } })
}

/// The lock never expires, so one whose record has ended or gone is released.
pub(super) fn orphaned_locks(cluster: &Cluster) -> Vec<Write> {
    let is_orphan = |server: &Server| {
        let is_open =
            |uid| cluster.records_in(&server.meta.namespace).any(|it| it.meta.uid == uid && !it.is_settled());
        taker(*server).is_some_and(|(uid, _)| !is_open(uid))
    };
    let release = |server: Server| server.patch(releasing(server));
    cluster.managed.all().map(Server::of).filter(is_orphan).map(release).collect()
}
