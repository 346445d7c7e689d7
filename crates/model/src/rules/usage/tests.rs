use super::*;
use crate::{Key, Phase, cluster::*, fixtures::*, names, view};

const EVERY: f64 = 900.0;
const GIB: u64 = 1 << 30;

/// Records a visit at that second, in which each of these volumes was found to have so many bytes.
pub(crate) fn measure(cluster: &mut Cluster, node: &str, second: i64, sizes: &[(&str, u64)]) {
    let walks =
        sizes.iter().map(|(name, bytes)| (*name, Walk::Done { bytes: *bytes, seconds: 0, elsewhere: false }));
    visit(cluster, node, second, walks.collect(), &[]);
}

fn visit(cluster: &mut Cluster, node: &str, second: i64, walks: Vec<(&str, Walk)>, listed: &[&str]) {
    let folder = |name: &str| Folder { volume: name.into(), uid: name.into(), path: String::new() };
    let disk =
        Disk { capacity_bytes: 100 * GIB, free_bytes: 60 * GIB, measured_at: at(second), ..Disk::default() };
    let found = Found {
        disk: Some((disk, Some("/storage".into()))),
        roots: vec!["/storage".into()],
        volumes: walks.into_iter().map(|(name, walk)| (folder(name), walk)).collect(),
        listed: Some(listed.iter().map(|path| path.to_string()).collect()),
        ..Found::default()
    };
    let usage =
        record(cluster, node, &cluster.usage_of(node).cloned().unwrap_or_default(), &found, at(second));
    let stored = serde_json::from_str(&serde_json::to_string(&usage).unwrap()).unwrap();
    cluster.usage.0.insert(Key::new(names::NAMESPACE, Usage::name_for(node)), stored);
}

fn due_on_a(cluster: &Cluster, second: i64) -> Vec<(Lane, Vec<String>)> {
    let visits = due(cluster, EVERY, at(second)).into_iter().filter(|visit| visit.node == "a");
    visits.map(|visit| (visit.lane, visit.folders.into_iter().map(|it| it.volume).collect())).collect()
}

#[test]
fn a_new_volume_is_walked_soon_and_then_ever_more_seldom() {
    let mut cluster = cluster();
    measure(&mut cluster, "a", -5, &[]);
    cluster.volume_mut("old").meta.creation_timestamp = at(0);
    let mut walked = Vec::new();
    for second in 0..3600 {
        if due_on_a(&cluster, second).iter().any(|(_, folders)| !folders.is_empty()) {
            measure(&mut cluster, "a", second, &[("old", 1)]);
            walked.push(second);
        }
    }
    assert_eq!(walked[..4], [15, 45, 75, 113]);
    assert_eq!(walked[walked.len() - 1] - walked[walked.len() - 2], 900);
}

#[test]
fn the_first_pod_on_an_old_volume_makes_it_young() {
    let mut cluster = cluster();
    measure(&mut cluster, "a", 0, &[("old", 4096)]);
    assert_eq!(due_on_a(&cluster, 100), []);
    cluster.db_pod().meta.creation_timestamp = at(90);
    assert_eq!(due_on_a(&cluster, 100), [(Lane::Young, vec!["old".into()])]);
}

#[test]
fn a_slow_walk_and_a_kept_copy_rest_while_the_disk_is_still_read() {
    let mut cluster = cluster();
    cluster.keep("kept", "a", 0);
    let done = |seconds| Walk::Done { bytes: 1, seconds, elsewhere: false };
    visit(&mut cluster, "a", 0, vec![("old", done(100)), ("kept", done(0))], &[]);
    assert_eq!(due_on_a(&cluster, 900), [(Lane::Routine, vec![])]);
    assert_eq!(due_on_a(&cluster, 5000), [(Lane::Routine, vec!["old".into()])]);
    assert_eq!(due_on_a(&cluster, 86_400)[0].1.len(), 2);
}

#[test]
fn no_visit_disturbs_a_cutover_or_takes_a_workloads_place() {
    let ban = |change: fn(&mut Cluster)| {
        let mut cluster = cluster();
        change(&mut cluster);
        due(&cluster, EVERY, at(0)).into_iter().find(|visit| visit.node == "a").map(|it| it.pod_ban.is_some())
    };
    assert_eq!(ban(|_| {}), Some(false));
    assert_eq!(ban(|c| c.node_mut("a").ready = false), None);
    assert_eq!(ban(|c| _ = c.node_mut("a").allocatable.insert("pods".into(), 8.0)), Some(true));
    let quarantine = |c: &mut Cluster| {
        c.node_mut("a").taints.push(Taint { key: names::QUARANTINE_TAINT.into(), ..Taint::default() })
    };
    assert_eq!(ban(quarantine), Some(true));
    let cutover = |cluster: &mut Cluster| {
        let mut moving = migration("moving");
        (moving.status.phase, moving.status.source_node) = (Phase::Finishing, "a".into());
        cluster.migrations.0.insert(moving.meta.key(), moving);
    };
    assert_eq!(ban(cutover), None);
}

#[test]
fn a_disk_is_split_by_what_its_volumes_are_now() {
    let mut cluster = cluster();
    cluster.keep("kept", "a", 0);
    measure(&mut cluster, "a", 0, &[("old", 10 * GIB), ("kept", 5 * GIB)]);
    let split = |cluster: &Cluster| {
        let usage = view::node(cluster, cluster.node("a").unwrap()).usage.unwrap();
        [usage.workload_bytes, usage.kept_bytes, usage.other_bytes].map(|bytes| bytes / GIB)
    };
    assert_eq!(split(&cluster), [10, 5, 25]);
    assert_eq!(crate::kept::list(&cluster)[0].used_bytes, Some(5 * GIB));

    cluster.volumes.0.remove(&Key::new("", "kept"));
    assert_eq!(split(&cluster), [10, 0, 30]);
    assert_eq!(due_on_a(&cluster, 1), [(Lane::Routine, vec![])]);
}

#[test]
fn a_reading_outlasts_a_failed_walk_but_not_its_folder_or_its_volume() {
    let shown = |walk: Option<Walk>, uid: &str| {
        let mut cluster = cluster();
        measure(&mut cluster, "a", 0, &[("old", 7)]);
        visit(&mut cluster, "a", 60, Vec::from_iter(walk.map(|walk| ("old", walk))), &[]);
        cluster.volume_mut("old").meta.uid = uid.into();
        let workload = view::workloads(&cluster).remove(0);
        (workload.used_bytes, workload.measured_at, workload.claims[0].size_fault.is_some())
    };
    assert_eq!(shown(None, "old"), (Some(7), Some(at(0)), false));
    let failed = Walk::Failed { cause: "Too many files.".into(), seconds: 120 };
    assert_eq!(shown(Some(failed), "old"), (Some(7), Some(at(0)), true));
    assert_eq!(shown(Some(Walk::Missing), "old"), (None, None, true));
    assert_eq!(shown(None, "another"), (None, None, false));
}

#[test]
fn a_stray_is_a_folder_that_no_volume_of_that_node_touches() {
    let mut cluster = cluster();
    cluster.bind(&Key::new("shop", "nested"), "shop/nested", "a");
    cluster.bind(&Key::new("shop", "far"), "far", "b");
    assert_eq!(roots(&cluster, "a", &["/ssd".into(), "/storage".into()]), ["/storage"]);
    assert_eq!(roots(&cluster, "c", &["/storage".into()]), [""; 0]);
    assert_eq!(Vec::from_iter(containers(&cluster, "a", "/storage")), ["/storage", "/storage/shop"]);

    let listed = ["old", "old-2", "far", "lost+found", "shop", "shop/nested", "shop/gone"];
    let listed = listed.map(|name| format!("/storage/{name}"));
    visit(&mut cluster, "a", 0, vec![], &listed.each_ref().map(String::as_str));
    let strays = Vec::from_iter(cluster.usage_of("a").unwrap().strays.keys());
    assert_eq!(strays, ["/storage/far", "/storage/old-2", "/storage/shop/gone"]);
    cluster.bind(&Key::new("shop", "late"), "old-2", "a");
    let known = Vec::from_iter(known_strays(&cluster, "a").into_iter().map(|(path, _)| path));
    assert_eq!(known, ["/storage/far", "/storage/shop/gone"]);

    cluster.volumes.0.clear();
    assert_eq!(roots(&cluster, "a", &[]), ["/storage"]);
}
