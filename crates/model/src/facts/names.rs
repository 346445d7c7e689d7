//! The names that Drover writes into a cluster. They are stored, so none may change.

pub const GROUP: &str = "drover.internal";
pub const API_VERSION: &str = "drover.internal/v1";
pub const NAMESPACE: &str = "drover-system";
/// On that namespace: `true` makes moves track writes by default.
pub const TRACK_WRITES_LABEL: &str = "drover.internal/track-writes";
/// On that namespace: `true` lets archives pause workloads.
pub const PAUSING_LABEL: &str = "drover.internal/pausing";

pub const ROLE_LABEL: &str = "drover.node-restriction.kubernetes.io/role";
pub const IDENTITY_LABEL: &str = "drover.node-restriction.kubernetes.io/identity";
pub const APPROVED_LABEL: &str = "drover.node-restriction.kubernetes.io/approved";
pub const QUARANTINE_TAINT: &str = "drover.internal/unapproved";
/// On a binding that gives a workload back to the node with its data. The gate lets it reach a revoked node.
pub const PUT_BACK: &str = "drover.internal/put-back";
/// On a node: when its drain was asked for. On a migration: the drain that it is part of.
pub const DRAIN: &str = "drover.internal/drain";
/// The same for a return, which brings home what drains have taken from a node.
pub(crate) const RETURN: &str = "drover.internal/return";
/// Beside either on a node, as JSON: its options, and the moves and evictions that were refused.
pub(crate) const DRAIN_OPTIONS: &str = "drover.internal/drain-options";
pub(crate) const DRAIN_REFUSALS: &str = "drover.internal/drain-refusals";

/// Keeps a migration until it has let go of everything, and a pod until its stop is recorded.
pub const FINALIZER: &str = "drover.internal/migration";
pub const REQUESTED_BY: &str = "drover.internal/requested-by";

/// On everything that Drover makes for a move or a standby: that one's UID.
pub const MIGRATION_LABEL: &str = "drover.internal/migration-uid";
/// On Drover's pods: what the pod is for.
pub const TASK_LABEL: &str = "drover.internal/task";
/// On a mover: which of the move's volumes it serves.
pub const VOLUME_LABEL: &str = "drover.internal/volume";

/// Labels a ConfigMap that has a node's readings.
pub const USAGE_LABEL: &str = "drover.internal/disk-usage";

/// On a volume: the UID of the migration or the standby that holds it.
pub const LOCK: &str = "drover.internal/lock";
/// On a locked volume: the reclaim policy to restore.
pub const RECLAIM_POLICY: &str = "drover.internal/reclaim-policy";
/// On a volume: the attempt whose fence was lifted. Writing it makes a stalled engine's fence conflict.
pub const UNFENCED: &str = "drover.internal/unfenced";
/// A changing value that makes a controller look at an object now.
pub const NUDGE: &str = "drover.internal/nudge";
/// On a volume: its size when it was last copied.
pub const SIZE_BYTES: &str = "drover.internal/size-bytes";
/// On a volume: Drover has locked it at some time, and so lists it if it outlives its claim.
pub const HANDLED: &str = "drover.internal/handled";
/// On a volume that was free until a move took it: when that was.
pub const TAKEN_AT: &str = "drover.internal/taken-at";
/// On a volume that a class has just provisioned: it came with files, so Drover never has it erased.
pub(crate) const CAME_WITH_FILES: &str = "drover.internal/came-with-files";
/// On a volume: the bytes that its claim asked for before a shrink. A manifest may still ask for them.
pub(crate) const FORMER_REQUEST: &str = "drover.internal/former-request";
/// The task in the label of a view's volume and claim.
pub const VIEW_TASK: &str = "view";
/// Stands where a node's name would, for a copy that is on no node. No node can have this name.
pub const SHARED_STORAGE: &str = "shared storage";
/// On a volume that was free until a move took it: the reclaim policy to give back when it is free again.
pub const FROM_POOL: &str = "drover.internal/from-pool";
/// On a volume: what tells its folder from a later one at the same path.
pub(crate) const FOLDER_ID: &str = "drover.internal/folder-id";
/// On a volume: a mark that it shares with every volume that its data has come from.
pub const LINEAGE: &str = "drover.internal/lineage";
/// On a volume: the UID of the last restore that its data went through.
pub(crate) const RESTORED_BY: &str = "drover.internal/restored-by";
/// On a volume, as JSON: the folders of its claim that a manifest could bring back.
pub(crate) const STALE_FOLDERS: &str = "drover.internal/stale-folders";
/// On a volume with no node affinity: the node on which its pod last ran.
pub const HOME: &str = "drover.internal/home";
/// An admin sets it on a volume with no node affinity: its folder is one mount that every node has.
pub const SHARED: &str = "drover.internal/shared";
/// On a volume with no folder, which keeps a claim's pods waiting for a restore.
pub const PLACEHOLDER: &str = "drover.internal/placeholder";
/// On a claim that a switch has made: the manifest of the one before it named its volume.
pub const NAMES_VOLUME: &str = "drover.internal/names-volume";

/// Labels a volume that a move has left behind.
pub const KEPT_LABEL: &str = "drover.internal/kept";
/// On a kept volume: the claim that it served, as `NAMESPACE/NAME`.
pub const KEPT_CLAIM: &str = "drover.internal/kept-claim";
/// On a kept volume: the name of the migration that left it.
pub const KEPT_BY: &str = "drover.internal/kept-by";
pub const KEPT_AT: &str = "drover.internal/kept-at";
/// On a kept volume that never was the true copy.
pub const KEPT_INCOMPLETE: &str = "drover.internal/kept-incomplete";
/// On a kept volume: the time from which it may be deleted.
pub const DISCARD_AT: &str = "drover.internal/discard-at";
/// On a kept volume that is due: why it may go. Nothing is deleted without it.
pub const CLEARED: &str = "drover.internal/cleared";
/// On a kept volume that is due: why it stays all the same.
pub const DELETION_BLOCKER: &str = "drover.internal/held-back";
/// On a kept volume that stays bound to a claim which its workload no longer names.
pub const KEPT_BOUND: &str = "drover.internal/kept-bound";

/// What a kept volume loses when it becomes a standby's.
pub const OF_KEPT_COPY: [&str; 5] = [KEPT_CLAIM, KEPT_BY, KEPT_AT, DISCARD_AT, DELETION_BLOCKER];

/// On the record of an archive: the schedule that asked for it.
pub const SCHEDULE: &str = "drover.internal/schedule";
/// Beside that: the schedule's UID, since a later schedule may have its name.
pub const SCHEDULE_UID: &str = "drover.internal/schedule-uid";
/// On the record of an archive that was found in a store: its receipt, which stands in for a status.
pub const IMPORTED_RECEIPT: &str = "drover.internal/imported-receipt";
/// On a store that exists for a moment, so that the engine tries its URL: the namespace to try it for.
pub const TRIAL_FOR: &str = "drover.internal/trial-for";
/// On a schedule: the UID of the schedule whose selector has made it.
pub const PARENT_UID: &str = "drover.internal/parent-uid";
/// On a schedule: it was given its name, and a command that gives none does not mean it.
pub const NAMED: &str = "drover.internal/named";
/// On a schedule, as JSON: its last rehearsal.
pub const REHEARSAL: &str = "drover.internal/rehearsal";
/// The task in the label of a rehearsal's pod.
pub const REHEARSE_TASK: &str = "rehearse";
/// On the record of an archive: when it was last read back whole.
pub const VERIFIED_AT: &str = "drover.internal/verified-at";
/// On the record of an archive: what was wrong when it was last read back.
pub const DAMAGE: &str = "drover.internal/damage";
/// On a migration: the archive that it took has been deleted.
pub const ARCHIVE_DELETED: &str = "drover.internal/archive-deleted";
/// On a node that an admin has confirmed is off: since when it had been offline.
pub const CONFIRMED_OFF: &str = "drover.internal/confirmed-off";
/// Beside that: its last heartbeat.
pub const LAST_HEARD: &str = "drover.internal/last-heard";
/// Beside that, with the same value: all of its workloads are to be recovered.
pub const GIVEN_UP: &str = "drover.internal/given-up";
/// On a node: Drover set its out-of-service taint, and so may lift it.
pub const OUT_OF_SERVICE: &str = "drover.internal/out-of-service";

/// On a standby: its volumes stay as kept copies when it is deleted.
pub const KEEP_COPY: &str = "drover.internal/keep-copy";
/// On a standby's volume: the claim that it follows, as `NAMESPACE/NAME`.
pub(crate) const STANDBY_OF: &str = "drover.internal/standby-of";
/// On a standby's first volume: only movers of this epoch can write to its volumes.
pub(crate) const STANDBY_EPOCH: &str = "drover.internal/standby-epoch";
/// On a standby's pod: it has been given its program.
pub const LAUNCHED: &str = "drover.internal/launched";
/// On a standby's pod, as JSON: what its mover reads before each round.
pub const SETTINGS: &str = "drover.internal/settings";
/// On a standby's sender: it tracks writes.
pub const TRACKS_WRITES: &str = "drover.internal/tracks-writes";

/// Keeps an NFSVolume until its claim and its volume are gone.
pub(crate) const NFS_FINALIZER: &str = "drover.internal/nfs-volume";
/// On a claim and a volume: the UID of the NFSVolume that made them.
pub(crate) const NFS_OWNER: &str = "drover.internal/nfs-volume-uid";
/// On what a declared resource yields, and on a standby's first volume: a hash of what was asked for.
pub const REVISION: &str = "drover.internal/revision";
/// On a Microservice's pods: its name, hashed if that is too long.
pub(crate) const MICROSERVICE_LABEL: &str = "drover.internal/microservice";
/// Before a group's name, in the label of a pod that is in that exclusive group.
pub(crate) const EXCLUSIVE_PREFIX: &str = "exclusive.drover.internal/";

/// Cuts a Kubernetes name to `limit` bytes, leaving one that can take a `-suffix`.
pub fn shorten(name: &str, limit: usize) -> &str {
    name[..name.floor_char_boundary(limit)].trim_end_matches(['-', '.'])
}

/// Whether `name` can name a namespaced object or a node.
pub fn is_valid(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid_part = |part: &str| {
        part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(valid_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_name_stays_valid() {
        assert_eq!(shorten("data.db-0", 5), "data");
        assert_eq!(shorten("db", 5), "db");
    }

    #[test]
    fn only_dns_names_are_valid() {
        assert!(is_valid("db-0.eu"));
        for name in ["", "Db", "-a", "a..b", "a/b", "../x", "a b", "a?watch=1"] {
            assert!(!is_valid(name), "{name}");
        }
    }
}
