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
