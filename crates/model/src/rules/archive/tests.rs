use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Cluster, Kind, Migration, Phase, Reason, Subject, fixtures::*, migration::Cleanup, names};

/// As version 1 was first written. Every later Drover must read it.
const VERSION_1: &str = r#"{
  "format": "drover-archive", "version": 1, "id": "db-20270115-080000-0a1b2c3d-1", "namespace": "shop",
  "workload": { "kind": "StatefulSet", "name": "db" }, "cluster": "home", "node": "a",
  "takenAt": "2027-01-15T08:00:00Z", "live": true,
  "volumes": [{
    "claim": "data-db-0", "file": "data-db-0.5e6f7a8b.tar.zst", "bytes": 10, "dataBytes": 20, "files": 2,
    "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "sourcePath": "/storage/old", "storageClass": "local-path", "requestedBytes": 1024, "accessModes": ["ReadWriteOnce"]
  }]
}"#;
const ID: &str = "db-20270115-080000-0a1b2c3d-1";

fn parse(text: &str) -> Result<Receipt, Reason> {
    Receipt::parse(text.as_bytes(), "shop", ID).map_err(|problem| problem.reason)
}

#[test]
fn a_receipt_is_read_only_if_it_is_whole_and_in_its_own_place() {
    let receipt =
        parse(&format!("\u{feff}{}", VERSION_1.replace("\"live\"", "\"later\": 1, \"live\""))).unwrap();
    assert!(receipt.is_of(&crate::group::groups(&cluster(), "shop")[0]));
    for (from, to, reason) in [
        ("drover-archive", "other", Reason::ForeignArchive),
        ("\"version\": 1", "\"version\": 2", Reason::ForeignArchive),
        ("\"shop\"", "\"bank\"", Reason::ForeignArchive),
        ("data-db-0.5e", "../data-db-0.5e", Reason::DamagedArchive),
        ("e3b0", "--a ", Reason::DamagedArchive),
        ("\"bytes\": 10,", "", Reason::DamagedArchive),
    ] {
        assert_eq!(parse(&VERSION_1.replace(from, to)), Err(reason), "{to}");
    }
}

#[test]
fn a_store_has_one_spelling() {
    for (typed, url) in [
        (" FILE:///srv//my archives/ \r\n", "file:///srv/my archives"),
        ("s3://b1/", "s3://b1"),
        ("S3://b1/a/b/", "s3://b1/a/b"),
    ] {
        assert_eq!(Store::new(typed, Some(" ")), Ok(Store::at(url)));
    }
    for typed in
        ["", "file:///", "file:///a/../b", "s3://", "s3://B", "s3://b?key=hunter2", "https://me:hunter2@b"]
    {
        assert!(
            Store::new(typed, None).is_err_and(|problem| !problem.to_string().contains("hunter2")),
            "{typed}"
        );
    }
}

#[test]
fn an_escaped_path_stands_for_a_folder_only_if_that_could_have_been_typed() {
    let unescaped = |url| Store::new(url, None).unwrap().location().unwrap().unescaped();
    assert_eq!(unescaped("file:///my%20st%C3%B6re").as_deref(), Some("/my störe"));
    assert_eq!(unescaped("file:///my%2520store").as_deref(), Some("/my%20store"));
    for url in [
        "file:///a b",
        "file:///100%",
        "file:///a/%2e%2e",
        "file:///a%2Fb",
        "file:///a%0A",
        "file:///%FF",
        "s3://b/a%20b",
    ] {
        assert_eq!(unescaped(url), None, "{url}");
    }
    assert_eq!(Store::new("file:///my store", None).unwrap().flags(), "--store 'file:///my store'");
    assert_eq!(Store::new("s3://b1", Some("keys")).unwrap().flags(), "--store s3://b1 --secret keys");
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Good,
    Damaged,
    Failed,
    Running,
}

/// A good archive of the claim.
pub(crate) fn archived_at(second: i64) -> Migration {
    let mut record = scheduled(&[Fate::Good], 1).archives.0.into_values().next().unwrap();
    record.meta = meta("shop", &format!("archive-{second}"));
    for taken in record.status.archive.iter_mut() {
        (taken.receipt.id, taken.receipt.taken_at) = (record.meta.name.clone(), at(second));
    }
    record
}

/// Oldest first, a minute apart, and the last at time 0.
pub(crate) fn scheduled(fates: &[Fate], keep: u32) -> Cluster {
    let (mut cluster, store) = (cluster(), Store::new("file:///srv", None).unwrap());
    let workload = Subject::new(Kind::PersistentVolumeClaim, CLAIM);
    let spec = ScheduleSpec::new(Some(workload.clone()), store.clone(), Some(3600), keep);
    let schedule = Schedule::new(meta("shop", "hourly"), spec);
    cluster.schedules.0.insert(schedule.meta.key(), schedule);
    for (index, fate) in fates.iter().enumerate() {
        let mut record = ArchiveSpec::new(workload.clone(), store.clone(), false)
            .into_record(meta("shop", &format!("a{index}")), Default::default());
        let time = at((index as i64 + 1 - fates.len() as i64) * 60);
        (record.meta.creation_timestamp, record.status.attempt) = (time, 1);
        record.meta.annotations.insert(names::SCHEDULE.into(), "hourly".into());
        record
            .meta
            .annotations
            .extend((*fate == Fate::Damaged).then(|| (names::DAMAGE.into(), "rot".into())));
        let (phase, stage) = match fate {
            Fate::Good | Fate::Damaged => (Phase::Succeeded, Stage::Stored),
            Fate::Failed => (Phase::Failed, Stage::Packed),
            Fate::Running => (Phase::Copying, Stage::ReadBack),
        };
        record.status.enter(phase, time, "");
        (record.status.from_scratch, record.status.cleanup) =
            (true, phase.is_final().then_some(Cleanup::Done));
        record.status.archive =
            Some(Taken { stage, receipt: Receipt { id: format!("a{index}"), ..parse(VERSION_1).unwrap() } });
        cluster.archives.0.insert(record.meta.key(), record);
    }
    cluster
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pruning_leaves_exactly_the_newest_good_archives(
        fates in prop::collection::vec(prop::sample::select(&[Fate::Good, Fate::Damaged, Fate::Failed, Fate::Running][..]), 0..9),
        keep in 0u32..4,
    ) {
        let cluster = scheduled(&fates, keep);
        let gone: Vec<_> = schedule::prunings(&cluster, at(0)).into_iter().flat_map(|it| it.surplus).collect();
        let sound: Vec<&Migration> = cluster.archives.all().filter(|record| good(record).is_some()).collect();
        let left: Vec<_> = sound.iter().copied().filter(|record| !gone.contains(record)).collect();
        prop_assert_eq!(&left[..], &sound[sound.len().saturating_sub(keep.max(1) as usize)..]);
        prop_assert!(gone.iter().all(Migration::is_settled));
        prop_assert!(schedule::spent_records(&cluster).iter().all(|record| record.status.phase == Phase::Failed));
        prop_assert_eq!(schedule::prunings(&cluster, at(4000)), []);
    }
}

#[test]
fn an_archive_is_due_after_its_interval_and_sooner_after_a_failure() {
    let is_due = |fates: &[Fate], second| !schedule::due(&scheduled(fates, 2), at(second)).is_empty();
    assert!(
        is_due(&[], 0)
            && is_due(&[Fate::Good], 3600)
            && is_due(&[Fate::Failed], 600)
            && is_due(&[Fate::Damaged], 600)
    );
    assert!(!is_due(&[Fate::Good], 3599) && !is_due(&[Fate::Failed], 599) && !is_due(&[Fate::Running], 9000));
}

#[test]
fn an_archive_that_is_being_restored_is_not_pruned() {
    let (mut cluster, mut restore) = (scheduled(&[Fate::Good; 2], 1), migration("restore"));
    restore.spec.restore = Some(Restore::new(Store::default(), Some("a0".into())));
    assert_eq!(schedule::prunings(&cluster, at(0)).len(), 1);
    cluster.migrations.0.insert(restore.meta.key(), restore);
    assert_eq!(schedule::prunings(&cluster, at(0)), []);
}

#[test]
fn an_archive_of_an_emptied_volume_or_of_other_claims_prunes_nothing() {
    let prunes = |change: fn(&mut Vec<ArchivedVolume>)| {
        let mut cluster = scheduled(&[Fate::Good; 2], 1);
        for record in cluster.archives.0.values_mut() {
            let volumes = &mut record.status.archive.as_mut().unwrap().receipt.volumes;
            volumes[0].data_bytes = 100 << 20;
            if record.meta.name == "a1" {
                change(volumes);
            }
        }
        !schedule::prunings(&cluster, at(0)).is_empty()
    };
    assert!(prunes(|volumes| volumes[0].data_bytes = 20 << 20));
    assert!(!prunes(|volumes| volumes[0].data_bytes = 9 << 20));
    assert!(!prunes(|volumes| volumes[0].files = 0));
    assert!(!prunes(|volumes| volumes[0].claim = "other".into()));
    assert!(prunes(|volumes| volumes.push(ArchivedVolume::default())));
}

#[test]
fn an_archive_that_a_job_has_joined_another_claim_to_still_restores_the_workload() {
    let mut receipt = parse(VERSION_1).unwrap();
    receipt.volumes.insert(0, ArchivedVolume { claim: "dumps".into(), ..ArchivedVolume::default() });
    assert!(receipt.is_of(&crate::group::groups(&cluster(), "shop")[0]));
    assert_eq!(receipt.volume_for(CLAIM).unwrap().claim, CLAIM);
}

#[test]
fn after_going_back_the_archive_that_was_left_behind_is_not_the_newest() {
    let mut cluster = scheduled(&[Fate::Good; 2], 2);
    let take = |cluster: &mut Cluster, name: &str, second| {
        let taken =
            cluster.archives.0.get_mut(&crate::Key::new("shop", name)).unwrap().status.archive.as_mut();
        let receipt = &mut taken.unwrap().receipt;
        receipt.taken_at = at(second);
        receipt.clone()
    };
    let newest_id =
        |cluster: &Cluster| crate::view::workloads(cluster)[0].archive.as_ref().unwrap().id.clone();
    let (mut restore, first) = (migration("restore"), take(&mut cluster, "a0", 0));
    take(&mut cluster, "a1", 10);
    assert_eq!(newest_id(&cluster), "a1");
    (restore.status.restored_from, restore.status.true_copy) = (Some(first), crate::migration::Side::Target);
    restore.status.enter(Phase::Succeeded, at(20), "");
    cluster.migrations.0.insert(restore.meta.key(), restore);
    assert_eq!(newest_id(&cluster), "a0");
    take(&mut cluster, "a1", 30);
    assert_eq!(newest_id(&cluster), "a1");
}

#[test]
fn a_schedule_neither_prunes_nor_waits_for_what_an_earlier_one_took() {
    assert!(schedule::prunings(&scheduled(&[Fate::Good; 3], 1), at(0))[0].surplus.len() == 2);
    let changes: [fn(&mut Schedule); 2] = [
        |it| it.meta.creation_timestamp = at(1),
        |it| it.spec.store = Store::new("file:///other", None).unwrap(),
    ];
    for change in changes {
        let mut cluster = scheduled(&[Fate::Good; 3], 1);
        cluster.schedules.0.values_mut().for_each(change);
        assert_eq!((schedule::prunings(&cluster, at(1)).len(), schedule::due(&cluster, at(1)).len()), (0, 1));
    }
}
