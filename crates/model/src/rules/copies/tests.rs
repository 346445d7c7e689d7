//! Rule 11 and rule 13: which copy may go, and which a workload is brought back from.

use super::*;
use crate::{
    Kind, Subject,
    archive::tests::archived_at,
    cluster::{ClaimRef, Inspection, VolumePhase},
    effects::Write,
    fixtures::*,
    group,
    operations::tidy::{self, Chore},
};

const NOW: i64 = 1000;

fn claim() -> Key {
    Key::new("shop", CLAIM)
}

/// The volume `kept` on `b` was left at second 500.
fn with_kept_copy() -> Cluster {
    let mut cluster = cluster();
    cluster.keep("kept", "b", 500).meta.annotations.insert(names::SIZE_BYTES.into(), (50 << 20).to_string());
    cluster
}

fn see(cluster: &mut Cluster, id: &str, seen: Inspection) {
    cluster.inspections.insert(id.into(), Inspection { at: at(NOW), ..seen });
}

/// Every look finds the copy there.
fn verdict(cluster: &Cluster, id: &str, deleter: Deleter) -> Result<String, String> {
    let mut cluster = cluster.clone();
    loop {
        match may_delete(&cluster, &claim(), id, deleter, at(NOW)) {
            Verdict::Safe(better) => return Ok(better.id),
            Verdict::Last(problem) => return Err(problem.message),
            Verdict::Inspect(location) => see(&mut cluster, location.id(), Inspection::default()),
        }
    }
}

fn add_archive(cluster: &mut Cluster, second: i64, live: bool) -> String {
    let mut record = archived_at(second);
    let receipt = &mut record.status.archive.as_mut().unwrap().receipt;
    (receipt.live, receipt.volumes[0].data_bytes) = (live, 50 << 20);
    let id = receipt.id.clone();
    cluster.archives.0.insert(record.meta.key(), record);
    id
}

#[test]
fn a_record_of_the_true_copy_is_not_enough_and_neither_is_an_old_sighting() {
    let mut cluster = with_kept_copy();
    let ask = |cluster: &Cluster, now| may_delete(cluster, &claim(), "kept", Deleter::Anyone, at(now));
    assert!(matches!(ask(&cluster, NOW), Verdict::Inspect(location) if location.id() == "old"));
    see(&mut cluster, "old", Inspection::default());
    assert!(matches!(ask(&cluster, NOW), Verdict::Safe(better) if better.role == Role::True));
    assert!(matches!(ask(&cluster, NOW + 60), Verdict::Inspect(_)));
}

#[test]
fn a_volume_that_was_seen_empty_before_it_was_bound_is_looked_at_again() {
    let mut cluster = with_kept_copy();
    let empty = Inspection { at: at(NOW - 20), files_and_bytes: Some((0, 0)), ..Inspection::default() };
    cluster.inspections.insert("old".into(), empty);
    let mut bound_at = |second| {
        cluster.volume_mut("old").phase_since = Some(at(second));
        verdict(&cluster, "kept", Deleter::Anyone)
    };
    assert!(bound_at(NOW - 30).is_err_and(|message| message.contains("is empty")));
    assert_eq!(bound_at(NOW - 10), Ok("old".into()));
}

#[test]
fn each_way_of_losing_the_true_copy_makes_the_kept_one_the_last() {
    type Loss = (fn(&mut Cluster), &'static str);
    let losses: [Loss; 8] = [
        (|c| c.node_mut("a").ready = false, "a is offline"),
        (|c| c.claims.0.clear(), "the claim is gone"),
        (|c| c.db_claim().meta.deletion_timestamp = Some(at(0)), "no newer one"),
        (|c| c.volume_mut("old").meta.creation_timestamp = at(600), "begun anew"),
        (
            |c| {
                see(
                    c,
                    "old",
                    Inspection { fault: Some("has lost its folder".into()), ..Inspection::default() },
                )
            },
            "lost its folder",
        ),
        (
            |c| see(c, "old", Inspection { files_and_bytes: Some((0, 0)), ..Inspection::default() }),
            "is empty",
        ),
        (
            |c| see(c, "old", Inspection { files_and_bytes: Some((2, 4096)), ..Inspection::default() }),
            "under a tenth",
        ),
        (
            |c| {
                c.volume_mut("old").meta.annotations.insert(names::FOLDER_ID.into(), "1".into());
                see(c, "old", Inspection { folder_id: Some("2".into()), ..Inspection::default() });
            },
            "folder replaced",
        ),
    ];
    for (lose, cause) in losses {
        let mut cluster = with_kept_copy();
        lose(&mut cluster);
        let found = verdict(&cluster, "kept", Deleter::Anyone);
        assert!(found.as_ref().is_err_and(|message| message.contains(cause)), "{cause}: {found:?}");
    }
}

#[test]
fn only_a_newer_whole_copy_that_is_not_itself_going_stands_in_for_the_true_one() {
    let with = |add: fn(&mut Cluster)| {
        let mut cluster = with_kept_copy();
        cluster.node_mut("a").ready = false;
        add(&mut cluster);
        verdict(&cluster, "kept", Deleter::Anyone).is_ok()
    };
    fn mark(volume: &mut Volume, key: &str) {
        volume.meta.annotations.insert(key.into(), "true".into());
    }
    assert!(with(|c| _ = c.keep("other", "c", 600)));
    assert!(with(|c| _ = add_archive(c, 600, false)));
    assert!(!with(|c| _ = c.keep("other", "c", 400)));
    assert!(!with(|c| _ = add_archive(c, 600, true)));
    assert!(!with(|c| mark(c.keep("other", "c", 600), names::KEPT_INCOMPLETE)));
    assert!(!with(|c| mark(c.keep("other", "c", 600), names::CLEARED)));
}

#[test]
fn a_schedule_counts_only_on_a_newer_archive() {
    let mut cluster = cluster();
    let first = add_archive(&mut cluster, 100, true);
    assert_eq!(verdict(&cluster, &first, Deleter::Anyone), Ok("old".into()));
    assert!(verdict(&cluster, &first, Deleter::Schedule).is_err());
    let second = add_archive(&mut cluster, 200, true);
    assert_eq!(verdict(&cluster, &first, Deleter::Schedule), Ok(second));
}

#[test]
fn an_archive_that_is_live_or_leaves_files_out_replaces_no_whole_one() {
    let mut cluster = cluster();
    let whole = add_archive(&mut cluster, 100, false);
    add_archive(&mut cluster, 200, true);
    assert!(verdict(&cluster, &whole, Deleter::Schedule).is_err());
    let newest = add_archive(&mut cluster, 300, false);
    assert_eq!(verdict(&cluster, &whole, Deleter::Schedule), Ok(newest.clone()));
    let receipts =
        cluster.archives.0.values_mut().filter_map(|it| Some(&mut it.status.archive.as_mut()?.receipt));
    receipts.filter(|it| it.id == newest).for_each(|it| it.excluded.push("*.db".into()));
    assert!(verdict(&cluster, &whole, Deleter::Schedule).is_err());
}

#[test]
fn a_volume_that_outlives_its_claim_is_the_newest_copy() {
    let mut cluster = with_kept_copy();
    cluster.claims.0.clear();
    let left = cluster.volume_mut("old");
    (left.phase, left.phase_since, left.reclaim_policy) =
        (VolumePhase::Released, Some(at(900)), "Retain".into());
    assert_eq!(kept::list(&cluster).len(), 1, "Drover has never handled it");
    cluster.volume_mut("old").meta.annotations.insert(names::HANDLED.into(), "true".into());
    let listed = Vec::from_iter(kept::list(&cluster).into_iter().map(|copy| (copy.volume, copy.newest)));
    assert_eq!(listed, [("kept".into(), false), ("old".into(), true)]);
    assert!(verdict(&cluster, "old", Deleter::Anyone).is_err());
    assert_eq!(verdict(&cluster, "kept", Deleter::Anyone), Ok("old".into()));
    cluster.volume_mut("old").claim =
        Some(ClaimRef { namespace: names::NAMESPACE.into(), ..ClaimRef::default() });
    assert_eq!(kept::list(&cluster).len(), 1, "a staged volume is no claim's");
}

#[test]
fn a_recovery_prefers_the_newest_copy_of_one_moment_and_uses_a_staged_one_only_if_named() {
    let choice = |cluster: &Cluster, asked: &[String]| {
        let group = group::resolve(cluster, "shop", &Subject::new(Kind::StatefulSet, "db")).unwrap();
        let choice = choose(cluster, &group, asked, at(NOW));
        (choice.chosen.map(|it| it.copy.id).unwrap_or_default(), choice.notes.join(" "))
    };
    let mut cluster = with_kept_copy();
    cluster.keep("on-the-same-node", "a", 600);
    add_archive(&mut cluster, 100, false);
    assert_eq!(choice(&cluster, &[]).0, "kept");

    let live = add_archive(&mut cluster, 700, true);
    let (chosen, notes) = choice(&cluster, &[]);
    assert!(chosen == "kept" && notes.contains(&live), "{notes}");

    cluster.keep("staged", "c", 900).meta.annotations.insert(names::KEPT_INCOMPLETE.into(), "true".into());
    assert_eq!(choice(&cluster, &[]).0, "kept");
    let (chosen, notes) = choice(&cluster, &["staged".into()]);
    assert!(chosen == "staged" && notes.contains("may be torn"), "{notes}");

    let stopped = add_archive(&mut cluster, 300, false);
    for change in [
        |c: &mut Cluster| c.node_mut("b").ready = false,
        |c: &mut Cluster| {
            _ = c.volume_mut("old").meta.annotations.insert(names::RESTORED_BY.into(), "1".into())
        },
    ] {
        let mut cluster = cluster.clone();
        change(&mut cluster);
        assert_eq!(choice(&cluster, &[]).0, stopped);
    }
}

#[test]
fn a_reserved_copy_keeps_its_moment_and_stays_listed_if_its_claim_takes_another_volume() {
    let mut cluster = with_kept_copy();
    let reserved = cluster.keep("reserved", "c", 100);
    reserved.meta.labels.clear();
    reserved.meta.annotations.insert(names::HANDLED.into(), "true".into());
    reserved.claim = Some(ClaimRef { namespace: "shop".into(), name: CLAIM.into(), uid: None });
    reserved.phase_since = Some(at(900));
    let chores = tidy::chores(&cluster, at(NOW));
    assert!(matches!(&chores[..], [Chore::Orphan(Write::Park(parking))] if parking.moment == at(100)));

    cluster.claims.0.clear();
    let listed = kept::list(&cluster).into_iter().find(|copy| copy.volume == "reserved").unwrap();
    assert_eq!((listed.kept_at, listed.newest), (Some(at(100)), false));
    assert!(verdict(&cluster, "kept", Deleter::Anyone).is_err());
}

#[test]
fn only_a_discard_by_name_counts_on_restored_data() {
    let mut cluster = with_kept_copy();
    assert!(verdict(&cluster, "kept", Deleter::Bulk).is_ok());
    cluster.volume_mut("old").meta.annotations.insert(names::RESTORED_BY.into(), "recovery".into());
    assert!(verdict(&cluster, "kept", Deleter::Anyone).is_ok());
    for deleter in [Deleter::Bulk, Deleter::Retirement] {
        assert!(verdict(&cluster, "kept", deleter).unwrap_err().contains("through a restore"));
    }
}

#[test]
fn a_retirement_counts_on_no_copy_on_the_same_node() {
    let mut cluster = with_kept_copy();
    cluster.node_mut("a").ready = false;
    cluster.keep("other", "b", 600);
    assert!(verdict(&cluster, "kept", Deleter::Bulk).is_ok());
    assert!(verdict(&cluster, "kept", Deleter::Retirement).is_err());
}
