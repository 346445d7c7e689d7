use serde_json::json;

use super::*;
use crate::{fixtures::*, migration::VolumeMove};

fn copy(cluster: &Cluster) -> KeptCopy {
    describe(cluster, cluster.volumes.named("kept").unwrap()).unwrap()
}

#[test]
fn a_copy_names_only_the_very_move_that_left_it() {
    let mut cluster = cluster();
    cluster.keep("kept", "b", 0).meta.annotations.insert(names::KEPT_BY.into(), "move".into());
    assert_eq!((&*copy(&cluster).migration, &*copy(&cluster).left_by), ("", "move"));

    for (source, expected) in [("kept", "move"), ("old", "")] {
        let mut record = migration("move");
        record.meta.creation_timestamp = at(0);
        record.status.volumes = vec![VolumeMove { source_volume: source.into(), ..VolumeMove::default() }];
        cluster.migrations.0.insert(record.meta.key(), record);
        assert_eq!(copy(&cluster).migration, expected);
    }
}

#[test]
fn a_copy_that_is_due_on_an_offline_node_says_what_it_waits_for() {
    let mut cluster = cluster();
    cluster.keep("kept", "b", 0).meta.annotations.insert(names::DISCARD_AT.into(), at(100).to_string());
    assert_eq!(copy(&cluster).held_back(at(200)), None);

    cluster.node_mut("b").ready = false;
    assert_eq!(copy(&cluster).held_back(at(50)), None);
    assert_eq!(list_at(&cluster, at(200))[0].deletion_blocker, Some(node_is_away("b")));

    cluster.volume_mut("kept").meta.annotations.insert(names::REQUESTED_BY.into(), "ann".into());
    assert_eq!(copy(&cluster).deletion_blocker, Some(node_is_away("b")));
}

#[test]
fn a_selection_takes_the_copies_that_meet_all_of_its_conditions_newest_first() {
    let mut cluster = cluster();
    cluster.keep("early", "b", 0);
    cluster.keep("late", "c", 90);
    cluster.keep("foreign", "b", 50).meta.annotations.insert(names::KEPT_CLAIM.into(), "bank/gone".into());
    cluster.keep("ageless", "c", 0).meta.annotations.remove(names::KEPT_AT);
    let choose = |selection: serde_json::Value| {
        let selection: Selection = serde_json::from_value(selection).unwrap();
        let volumes = selection.choose(&cluster, at(100)).into_iter().map(|copy| copy.volume);
        selection.check().ok().map(|()| Vec::from_iter(volumes).join(" "))
    };
    let [db, gone] = [("StatefulSet", "db"), ("PersistentVolumeClaim", "gone")]
        .map(|(kind, name)| json!({ "kind": kind, "name": name }));
    for (selection, expected) in [
        (json!({ "node": "b" }), Some("foreign early")),
        (json!({ "node": "b", "namespace": "shop" }), Some("early")),
        (json!({ "olderThanSeconds": 50 }), Some("foreign early")),
        (json!({ "namespace": "shop", "workload": db }), Some("late early ageless")),
        (json!({ "namespace": "bank", "workload": db }), Some("")),
        (json!({ "namespace": "bank", "workload": gone }), Some("foreign")),
        (json!({ "volumes": ["late", "early", "old"], "node": "c" }), Some("late")),
        (json!({ "workload": db }), None),
        (json!({ "namespace": "shop" }), None),
    ] {
        assert_eq!(choose(selection.clone()).as_deref(), expected, "{selection}");
    }
}
