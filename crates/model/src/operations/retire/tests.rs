use super::{RetirementStage::*, *};
use crate::{Key, Phase, cluster::*, fixtures::*, names};

/// Judges a node after a look that saw a better copy of each of `outdone`.
fn judge(cluster: &Cluster, node: &str, outdone: &[&str], given_up: &[&str]) -> Retirement {
    let node = cluster.node(node).unwrap();
    let looks = Looks {
        copies: outdone.iter().map(|volume| (volume.to_string(), None)).collect(),
        unseen: (!node.ready).then(|| "It does not answer.".into()),
    };
    let given_up = Vec::from_iter(given_up.iter().map(|id| id.to_string()));
    assess(cluster, node, &order(node, &DrainOptions::default()), &looks, &given_up, at(0))
}

fn open(retirement: &Retirement) -> Vec<&str> {
    retirement.leftovers.iter().filter(|it| it.needs_confirming()).map(|it| it.id.as_str()).collect()
}

#[test]
fn a_live_volume_is_drained_or_keeps_the_node_whatever_is_given_up() {
    let mut cluster = cluster();
    let everything = ["old", "disk", "shop/db-0"];
    let first = judge(&cluster, "a", &[], &everything);
    assert!(first.stage == Drain && first.drain.options.evict && first.refusal().is_none());

    cluster.db_pod().owner = None;
    let stuck = judge(&cluster, "a", &[], &everything);
    assert!(stuck.stage == Blocked && stuck.refusal().unwrap().message.contains("statefulset/db in shop"));

    cluster.node_mut("a").ready = false;
    let offline = judge(&cluster, "a", &[], &everything);
    assert!(offline.stage == Blocked && offline.refusal().unwrap().remedy.contains("nodes recover a"));
}

#[test]
fn a_server_a_moves_target_and_an_nfs_server_stay() {
    let stage = |change: fn(&mut Cluster)| {
        let mut cluster = cluster();
        change(&mut cluster);
        judge(&cluster, "b", &[], &[]).stage
    };
    assert_eq!(stage(|_| {}), Ready);
    let server = |c: &mut Cluster| {
        c.node_mut("b").meta.labels.extend(labels(&[("node-role.kubernetes.io/etcd", "true")]))
    };
    let target = |cluster: &mut Cluster| {
        let mut record = migration("move");
        record.status.phase = Phase::Copying;
        cluster.migrations.0.insert(record.meta.key(), record);
    };
    let exporter = |cluster: &mut Cluster| {
        cluster.node_mut("b").addresses = vec!["10.0.0.2".into()];
        let (volume, export) =
            (cluster.volume_mut("old"), Export { server: "10.0.0.2".into(), ..Export::default() });
        (volume.path, volume.affinity, volume.nfs) = (None, vec![], Some(export.into()));
    };
    assert_eq!([stage(server), stage(target), stage(exporter)], [Blocked; 3]);
}

#[test]
fn a_kept_copy_is_needless_only_while_a_better_one_was_seen_and_is_still_in_reach() {
    let mut cluster = cluster();
    cluster.keep("kept", "b", 0);
    assert_eq!(judge(&cluster, "b", &[], &[]).stage, Confirm);
    let seen = judge(&cluster, "b", &["kept"], &[]);
    assert_eq!((seen.stage, seen.leftovers[0].kind), (Ready, LeftoverKind::KeptCopy));

    cluster.node_mut("a").ready = false;
    let refusal = judge(&cluster, "b", &["kept"], &["another"]).refusal().unwrap();
    assert!(refusal.reason == Reason::LastCopy && refusal.message.ends_with(": kept."), "{refusal}");
    assert_eq!(judge(&cluster, "b", &["kept"], &["kept"]).stage, Ready);
}

#[test]
fn all_that_may_exist_nowhere_else_is_given_up_one_by_one() {
    let mut cluster = cluster();
    let mut released = volume("released", "b", &Key::new("shop", CLAIM));
    released.phase = VolumePhase::Released;
    cluster.volumes.0.insert(released.meta.key(), released);
    let strays = [("/storage/stray".to_owned(), Reading::default())].into();
    let usage = Usage { strays, more_strays: 2, ..Usage::default() };
    cluster.usage.0.insert(Key::new(names::NAMESPACE, Usage::name_for("b")), usage);
    cluster.add_pod(running_pod("shop", "bare", "b"));
    let mut agent = running_pod("shop", "agent", "b");
    agent.owner = Some(Owner { kind: "DaemonSet".into(), ..Owner::default() });
    agent.shape.host_mounts = vec![host_folder("/var/lib/agent"), host_folder("/proc")];
    cluster.add_pod(agent);
    let template = PodShape {
        pinned_to: Some("b".into()),
        host_mounts: vec![host_folder("/srv/notes")],
        ..PodShape::default()
    };
    let stopped = Controller { meta: meta("shop", "notes"), template, ..Controller::default() };
    cluster.deployments.0.insert(stopped.meta.key(), stopped);

    let unplaced =
        crate::cluster::Volume { affinity: Vec::new(), ..volume("unplaced", "b", &Key::new("shop", "idle")) };
    cluster.volumes.0.insert(unplaced.meta.key(), unplaced);
    let template = PodShape { host_mounts: vec![host_folder("/srv/free")], ..PodShape::default() };
    let roaming = Controller { meta: meta("shop", "roaming"), template, ..Controller::default() };
    cluster.deployments.0.insert(roaming.meta.key(), roaming);

    let all = [
        "released",
        "unplaced",
        "/srv/free",
        "/srv/notes",
        "/storage/stray",
        "/var/lib/agent",
        "shop/bare",
        "disk",
    ];
    assert_eq!(open(&judge(&cluster, "b", &[], &[])), all);
    let nearly = judge(&cluster, "b", &[], &all[1..]);
    assert_eq!((nearly.stage, open(&nearly)), (Confirm, vec!["released"]));
    assert_eq!(judge(&cluster, "b", &[], &all).stage, Ready);
}

#[test]
fn an_offline_node_goes_only_with_its_unseen_disk_given_up() {
    let mut cluster = cluster();
    cluster.node_mut("b").ready = false;
    let mut web = running_pod("shop", "web", "b");
    web.owner = Some(Owner { kind: "ReplicaSet".into(), ..Owner::default() });
    cluster.add_pod(web);
    assert_eq!(open(&judge(&cluster, "b", &[], &[])), ["disk"]);
    assert_eq!(judge(&cluster, "b", &[], &["disk"]).stage, Ready);
}
