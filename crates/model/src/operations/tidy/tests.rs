use super::*;
use crate::{
    Key, Phase,
    cluster::{ClaimRef, Inspection},
    fixtures::*,
    migration::{Cleanup, VolumeMove},
};

/// The volume `kept` is parked, and due to be discarded at second 10.
fn with_kept_copy() -> Cluster {
    let mut cluster = cluster();
    cluster.keep("kept", "b", 0).meta.annotations.insert(names::DISCARD_AT.into(), at(10).to_string());
    cluster.inspections.insert("old".into(), Inspection { at: at(9), ..Inspection::default() });
    cluster
}

fn finished(name: &str, source_volume: &str) -> Migration {
    let mut migration = migration(name);
    (migration.status.phase, migration.status.cleanup) = (Phase::Succeeded, Some(Cleanup::Done));
    migration.status.volumes =
        vec![VolumeMove { source_volume: source_volume.into(), ..VolumeMove::default() }];
    migration
}

#[test]
fn a_deletion_is_not_decided_while_the_provisioner_cannot_carry_it_out() {
    let mut cluster = with_kept_copy();
    let taint = crate::cluster::Taint { key: "own".into(), effect: "NoExecute".into(), ..Default::default() };
    cluster.node_mut("b").taints.push(taint);
    let found = chores(&cluster, at(10));
    assert!(
        matches!(&found[..], [Chore::Write(Write::Annotate(_, notes))] if notes.contains_key(names::DELETION_BLOCKER))
    );
}

#[test]
fn a_kept_copy_is_deleted_only_when_due_and_unused() {
    assert_eq!(chores(&with_kept_copy(), at(9)), []);
    assert!(
        matches!(&chores(&with_kept_copy(), at(60))[..], [Chore::Inspect(location)] if location.id() == "old")
    );
    let mut cluster = with_kept_copy();
    assert!(matches!(&chores(&cluster, at(10))[..], [Chore::Clear { volume, .. }] if volume.uid == "kept"));
    cluster.volume_mut("kept").meta.annotations.insert(names::CLEARED.into(), String::new());
    assert!(
        matches!(&chores(&cluster, at(10))[..], [Chore::Write(Write::Reclaim(volume))] if volume.uid == "kept")
    );

    let uses: [fn(&mut Cluster); 7] = [
        |cluster| drop(cluster.volumes.0.remove(&Key::new("", "old"))),
        |cluster| cluster.node_mut("a").ready = false,
        |cluster| cluster.node_mut("b").ready = false,
        |cluster| cluster.db_claim().volume = Some("kept".into()),
        |cluster| cluster.volume_mut("kept").claim.as_mut().unwrap().name = "rescue".into(),
        |cluster| {
            cluster.bind(&Key::new("shop", "rescue"), "alias", "b");
            cluster.volume_mut("alias").path = Some("/storage/kept/db".into());
        },
        |cluster| {
            let mut back = migration("back");
            back.status.volumes =
                vec![VolumeMove { seed_volume: Some("kept".into()), ..VolumeMove::default() }];
            cluster.migrations.0.insert(back.meta.key(), back);
        },
    ];
    for take_into_use in uses {
        let mut cluster = with_kept_copy();
        take_into_use(&mut cluster);
        let only_says_why = |chore: &Chore| matches!(chore, Chore::Write(Write::Annotate(_, noted)) if noted.keys().eq([names::DELETION_BLOCKER]));
        assert!(chores(&cluster, at(10)).iter().all(only_says_why));
    }
}

#[test]
fn a_kept_copy_that_is_reserved_for_its_old_claim_is_set_aside_again() {
    let mut cluster = with_kept_copy();
    cluster.volume_mut("kept").claim =
        Some(ClaimRef { namespace: "shop".into(), name: CLAIM.into(), uid: None });
    assert!(
        matches!(&chores(&cluster, at(0))[..], [Chore::Write(Write::ParkAgain(volume))] if volume.uid == "kept")
    );
    cluster.volume_mut("kept").meta.labels.clear();
    assert_eq!(chores(&cluster, at(0)), [], "an admin has taken it back");
}

#[test]
fn a_folder_that_was_made_by_hand_is_erased_only_just_after_it_was_seen_to_be_the_same() {
    let next = |seen_at, folder_id: Option<&str>, now| {
        let mut cluster = with_kept_copy();
        let noted = labels(&[
            (names::FOLDER_ID, "ours"),
            (names::CLEARED, ""),
            (names::DISCARD_AT, &at(10).to_string()),
        ]);
        let kept = cluster.volume_mut("kept");
        kept.meta.annotations.retain(|key, _| !key.ends_with("provisioned-by"));
        kept.meta.annotations.extend(noted);
        let seen =
            Inspection { at: at(seen_at), folder_id: folder_id.map(Into::into), ..Inspection::default() };
        cluster.inspections.insert("kept".into(), seen);
        match &chores(&cluster, at(now))[..] {
            [Chore::Inspect(_)] => "look",
            [Chore::Write(Write::CreateWipePod { .. })] => "wipe",
            [Chore::Write(Write::Annotate(..))] => "hold",
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(
        [next(9, Some("ours"), 10), next(11, Some("ours"), 12), next(11, Some("ours"), 30)],
        ["look", "wipe", "look"]
    );
    assert_eq!(
        [next(11, Some("theirs"), 30), next(11, None, 30), next(11, None, 90)],
        ["hold", "hold", "look"]
    );
}

#[test]
fn a_wipe_is_withdrawn_when_its_copy_is_taken_into_use() {
    let mut cluster = with_kept_copy();
    let mut wipe = running_pod(names::NAMESPACE, "wipe-kept", "b");
    wipe.meta.labels = labels(&[(names::TASK_LABEL, WIPE_TASK)]);
    cluster.add_pod(wipe);
    cluster.db_claim().volume = Some("kept".into());
    assert!(
        matches!(&chores(&cluster, at(10))[..], [Chore::Write(Write::DeletePod(pod))] if pod.uid == "wipe-kept")
    );
}

#[test]
fn old_records_are_pruned_but_not_one_with_a_kept_copy() {
    let mut cluster = with_kept_copy();
    for number in 0..RECORDS_KEPT as i64 + 2 {
        let mut record = finished(&format!("move-{number}"), if number == 0 { "kept" } else { "gone" });
        record.meta.creation_timestamp = at(number - 5000);
        cluster.migrations.0.insert(record.meta.key(), record);
    }
    assert!(
        matches!(&chores(&cluster, at(0))[..], [Chore::Write(Write::DeleteMigration(record))] if record.uid == "move-1")
    );
}
