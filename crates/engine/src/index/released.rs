//! What version 0.1.0 left in a cluster, as `kubectl get` printed it: a finished move with its kept copy, a move back
//! that is held, and an archive that a schedule took. The status of each node is cut short.

use drover_model::{
    Cluster, Key, Phase, Timestamp,
    archive::{self, schedule},
    copies::{self, Deleter, Verdict},
    effects::{Effect, MoverCommand, Observed, Step},
    kept,
    migration::PassKind,
    operations, units,
};
use serde_json::{Value, json};

use super::*;
use crate::archives::{ArchiveResource, ScheduleResource};

fn stored(kind: &str) -> Vec<Value> {
    let list: Value = serde_json::from_str(include_str!("../../testdata/released-0.1.0.json")).unwrap();
    let found =
        Vec::from_iter(list["items"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).cloned());
    assert!(!found.is_empty(), "the sample has no {kind}");
    found
}

fn add<K: Indexed>(cluster: &mut Cluster) {
    for object in stored(&K::kind(&())) {
        let object: K = serde_json::from_value(object).unwrap();
        K::table(cluster).0.insert(key_of(&object), object.fact());
    }
}

/// Also returns a time just after the sample was printed.
fn cluster() -> (Cluster, Timestamp) {
    let mut cluster = Cluster::default();
    let kinds = [
        add::<core::Node>,
        add::<core::Pod>,
        add::<core::PersistentVolume>,
        add::<core::PersistentVolumeClaim>,
        add::<storage::StorageClass>,
        add::<apps::Deployment>,
        add::<MigrationResource>,
        add::<ArchiveResource>,
        add::<ScheduleResource>,
    ];
    kinds.iter().for_each(|add| add(&mut cluster));
    let last = cluster.migrations.all().map(|it| it.status.progress.updated_at).max().unwrap();
    (cluster, units::after(last, 60.0))
}

/// Whether every field of `old` is in `new`.
fn is_kept_in(old: &Value, new: &Value) -> bool {
    match old {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_kept_in(value, &new[key])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| is_kept_in(item, &new[index])),
        Value::Number(number) => number.as_f64() == new.as_f64(),
        other => other == new,
    }
}

#[test]
fn its_migrations_open_whole() {
    let (cluster, _) = cluster();
    for (old, new) in stored("Migration").iter().zip(cluster.migrations.all()) {
        assert!(
            is_kept_in(&old["spec"], &json!(new.spec)) && is_kept_in(&old["status"], &json!(new.status)),
            "{old:#}"
        );
    }
}

#[test]
fn its_held_move_goes_on() {
    let (cluster, now) = cluster();
    let mut held = cluster.migrations.all().find(|it| it.status.phase == Phase::Synced).unwrap().clone();
    held.spec.cutover = true;
    let step = operations::decide(&held, &cluster, &Observed::new(now), now);
    assert!(
        matches!(step, Step::Act(Effect::Mover(MoverCommand::StartPass { kind: PassKind::Copy, .. }))),
        "{step:?}"
    );
}

#[test]
fn its_kept_copy_and_its_archive_are_known_and_the_schedule_is_not_due() {
    let (cluster, now) = cluster();
    let [copy] = &kept::list(&cluster)[..] else { panic!("one copy is kept") };
    assert!(copy.claim == Key::new("default", "notes") && copy.kept_at.is_some() && !copy.newest);
    let archive = cluster.archives.all().find_map(archive::good).unwrap();
    let true_copy = cluster.claims.0[&copy.claim].volume.as_deref();
    for id in [&copy.volume, &archive.id] {
        let verdict = copies::may_delete(&cluster, &copy.claim, id, Deleter::Anyone, now);
        assert!(
            matches!(&verdict, Verdict::Inspect(location) if Some(location.id()) == true_copy),
            "{verdict:?}"
        );
    }
    assert_eq!(schedule::due(&cluster, now), []);
}
