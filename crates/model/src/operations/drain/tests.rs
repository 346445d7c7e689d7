use super::*;
use crate::migration::{Side, VolumeMove};
use crate::{Key, Kind, Phase, Subject, cluster::*, fixtures::*, group, operations, plan, view};

fn states(change: fn(&mut Cluster)) -> Vec<(DrainState, bool)> {
    let mut cluster = cluster();
    let volume = cluster.volume_mut("old");
    (volume.path, volume.affinity, volume.nfs) = (None, vec![], Some(Box::default()));
    change(&mut cluster);
    let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
    drain.remaining.iter().map(|item| (item.state, item.evict)).collect()
}

#[test]
fn a_pod_with_only_shared_volumes_is_evicted_if_it_can_run_elsewhere() {
    assert_eq!(states(|_| {}), [(DrainState::Queued, true)]);
    assert_eq!(states(|c| c.db_pod().meta.deletion_timestamp = Some(at(0))), [(DrainState::Moving, true)]);
    assert_eq!(states(|c| c.db_pod().owner = None), []);
    assert_eq!(states(|c| c.db_pod().shape.pinned_to = Some("a".into())), [(DrainState::Blocked, true)]);
    assert_eq!(
        states(|c| c.db_pod().shape.tolerations.push(Toleration::default())),
        [(DrainState::Blocked, true)]
    );
    let strict = |cluster: &mut Cluster| {
        let budget =
            Budget { meta: meta("shop", "all"), selector: Some(Selector::default()), ..Budget::default() };
        cluster.budgets.0.insert(budget.meta.key(), budget);
    };
    assert_eq!(states(strict), [(DrainState::Waiting, true)]);
    let mixed = |cluster: &mut Cluster| {
        cluster.bind(&Key::new("shop", "local"), "own", "a");
        cluster.db_pod().shape.claims.push("local".into());
    };
    assert_eq!(states(mixed), [(DrainState::Queued, false)]);
}

#[test]
fn a_drain_spreads_its_load_and_goes_on_past_a_held_move() {
    let mut cluster = cluster();
    cluster.bind(&Key::new("shop", "other"), "second", "a");
    cluster.node_mut("a").meta.annotations.insert(names::DRAIN.into(), at(0).to_string());
    let drain = |cluster: &Cluster| describe(cluster, cluster.node("a").unwrap(), at(0));
    let mut targets = Vec::from_iter(drain(&cluster).remaining.into_iter().flat_map(|item| item.target));
    targets.sort();
    assert_eq!(targets, ["b", "c"]);

    let mut held = migration("held");
    (held.spec.hold, held.status.phase) = (true, Phase::Synced);
    cluster.migrations.0.insert(held.meta.key(), held);
    let drain = drain(&cluster);
    assert!(
        drain.needs_admin
            && drain.remaining[0].problem.as_ref().unwrap().remedy.contains("cutover -n shop held")
    );
    assert!(matches!(drain.next(), Next::Move(item) if item.workload.name == "other"));
}

#[test]
fn a_drain_prefers_a_node_that_the_pin_allows() {
    let mut cluster = cluster();
    let elsewhere =
        Requirement { values: vec!["a".into(), "c".into()], ..Requirement::equals(HOSTNAME, "a") };
    for set in cluster.stateful_sets.0.values_mut() {
        set.template.node_affinity =
            vec![NodeTerm { labels: Selector(vec![elsewhere.clone()]), fields: vec![] }];
    }
    let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
    assert_eq!(drain.remaining[0].target.as_deref(), Some("c"));
}

#[test]
fn a_drain_promises_a_free_volume_to_one_workload() {
    let mut cluster = cluster();
    cluster.bind(&Key::new("shop", "other"), "second", "a");
    let mut free = volume("free", "b", &Key::new("", ""));
    (free.claim, free.phase, free.class) = (None, VolumePhase::Available, "manual".into());
    cluster.volumes.0.insert(free.meta.key(), free);
    let storage = crate::migration::Storage { class_name: Some("manual".into()), ..Default::default() };
    begin(&mut cluster, Direction::Away, DrainOptions { storage, ..to("b") });
    let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
    let states = Vec::from_iter(drain.remaining.iter().map(|item| item.state));
    assert_eq!(states, [DrainState::Queued, DrainState::Blocked], "{drain:#?}");
}

/// Applies an order's patch to its node.
fn apply(cluster: &mut Cluster, node: &str, patch: &serde_json::Value) {
    let node = cluster.node_mut(node);
    for (key, value) in patch["metadata"]["annotations"].as_object().unwrap() {
        node.meta.annotations.remove(key);
        node.meta.annotations.extend(value.as_str().map(|text| (key.clone(), text.into())));
    }
    if let Some(spec) = patch.get("spec") {
        node.cordoned = spec["unschedulable"] == true;
    }
}

fn asked(cluster: &Cluster, direction: Direction, options: DrainOptions) -> Order {
    Order::asked(cluster.node("a").unwrap(), direction, &options)
}

fn begin(cluster: &mut Cluster, direction: Direction, options: DrainOptions) -> Order {
    let patch = asked(cluster, direction, options).beginning("ann", at(0));
    apply(cluster, "a", &patch);
    Order::of(cluster.node("a").unwrap()).unwrap()
}

fn to(node: &str) -> DrainOptions {
    DrainOptions { target_node: Some(node.into()), ..DrainOptions::default() }
}

fn evicting() -> DrainOptions {
    DrainOptions { evict: true, ..DrainOptions::default() }
}

fn step_at(cluster: &Cluster, second: i64) -> DrainStep {
    decide(cluster, cluster.node("a").unwrap(), at(second))
}

/// The move that the engine would create next.
fn created(cluster: &Cluster) -> (MoveRequest, Labels) {
    let DrainStep::Plan(request) = step_at(cluster, 0) else { panic!("no move is due") };
    let group = group::resolve(cluster, &request.namespace, &request.workload).unwrap();
    let question = plan::Question { target: request.target_node.as_deref(), ..Default::default() };
    let plan = operations::plan(cluster, &group, &question, &Default::default(), at(0)).unwrap();
    next_move(cluster, cluster.node("a").unwrap(), &plan).unwrap().unwrap()
}

fn add_stateless(cluster: &mut Cluster, name: &str, owner: Option<&str>, change: fn(&mut Pod)) {
    let mut pod = running_pod("shop", name, "a");
    pod.owner = owner.map(|kind| Owner { kind: kind.into(), ..Owner::default() });
    change(&mut pod);
    cluster.add_pod(pod);
}

fn without_workloads() -> Cluster {
    let mut cluster = cluster();
    (cluster.claims.0, cluster.pods.0) = Default::default();
    cluster
}

#[test]
fn every_move_gets_the_drains_options_and_the_plan_has_sizes() {
    let mut cluster = cluster();
    let options = DrainOptions { bytes_per_second: Some(4096), keep_source_seconds: Some(60), ..to("c") };
    begin(&mut cluster, Direction::Away, options.clone());
    let (request, annotations) = created(&cluster);
    assert_eq!(
        (request.target_node.as_deref(), request.bytes_per_second, request.keep_source_seconds),
        (Some("c"), Some(4096), Some(60))
    );
    assert_eq!(annotations[names::REQUESTED_BY], "ann");
    assert_eq!(asked(&cluster, Direction::Away, DrainOptions::default()).options, options);
    assert_eq!(asked(&cluster, Direction::Away, to("b")).started_at, None);

    assert_eq!(describe(&cluster, cluster.node("a").unwrap(), at(0)).unmeasured(), 1);
    cluster.sizes.insert("old".into(), Size { bytes: 700, measured_at: at(-5), ..Size::default() });
    let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
    assert_eq!(
        (drain.used_bytes, drain.unmeasured(), drain.remaining[0].measured_at),
        (700, 0, Some(at(-5)))
    );
}

#[test]
fn a_drain_that_an_earlier_release_began_goes_on_under_the_same_mark() {
    let mut cluster = cluster();
    let node = cluster.node_mut("a");
    (node.cordoned, node.meta.annotations) = (true, labels(&[(names::DRAIN, "2027-01-15T08:00:00.120Z")]));
    add_stateless(&mut cluster, "web", Some("ReplicaSet"), |_| {});
    let (request, annotations) = created(&cluster);
    assert_eq!((request.bytes_per_second, &*annotations[names::DRAIN]), (None, "a@2027-01-15T08:00:00.120Z"));
    assert_eq!(describe(&cluster, cluster.node("a").unwrap(), at(0)).remaining.len(), 1);
}

#[test]
fn options_that_cannot_work_are_refused() {
    let mut cluster = cluster();
    cluster.node_mut("b").cordoned = true;
    let slow = DrainOptions { bytes_per_second: Some(1), ..DrainOptions::default() };
    for (direction, options, reason) in [
        (Direction::Away, to("a"), Reason::Invalid),
        (Direction::Away, to("z"), Reason::NotFound),
        (Direction::Away, to("b"), Reason::Cordoned),
        (Direction::Away, slow, Reason::Invalid),
        (Direction::Home, evicting(), Reason::Invalid),
    ] {
        assert_eq!(asked(&cluster, direction, options).permit(&cluster).unwrap_err().reason, reason);
    }
    cluster.node_mut("a").ready = false;
    for direction in [Direction::Away, Direction::Home] {
        assert!(asked(&cluster, direction, DrainOptions::default()).permit(&cluster).is_err());
    }
}

#[test]
fn only_pods_that_lose_nothing_are_evicted_and_the_others_are_named() {
    let mut cluster = without_workloads();
    let set = Some("ReplicaSet");
    add_stateless(&mut cluster, "agent", Some("DaemonSet"), |_| {});
    add_stateless(&mut cluster, "bare", None, |_| {});
    add_stateless(&mut cluster, "cache", set, |pod| pod.shape.ties = vec![Tie::Scratch("tmp".into())]);
    add_stateless(&mut cluster, "job", Some("Job"), |_| {});
    add_stateless(&mut cluster, "reader", set, |pod| {
        pod.shape.host_mounts = vec![HostMount { writable: false, ..host_folder("/srv/films") }];
    });
    add_stateless(&mut cluster, "web", set, |pod| {
        pod.shape.host_mounts = vec![host_folder("/etc/localtime")]
    });
    add_stateless(&mut cluster, "writer", set, |pod| pod.shape.host_mounts = vec![host_folder("/srv/logs")]);
    begin(&mut cluster, Direction::Away, evicting());

    let drain = describe(&cluster, cluster.node("a").unwrap(), at(0));
    let items = Vec::from_iter(drain.remaining.iter().map(|item| (&*item.workload.name, item.state)));
    assert_eq!(items, [("web", DrainState::Queued), ("writer", DrainState::Blocked)]);
    let expected =
        [("bare", "no controller"), ("cache", "emptyDir tmp"), ("job", "job"), ("reader", "/srv/films")];
    assert_eq!(drain.left.len(), expected.len());
    for (left, (name, why)) in drain.left.iter().zip(expected) {
        assert!(left.pod.name == name && left.why.contains(why), "{left:?}");
    }

    cluster.pods.0.retain(|key, _| !["web", "writer"].contains(&&*key.name));
    assert_eq!(describe(&cluster, cluster.node("a").unwrap(), at(0)).next(), Next::Finished);
}

#[test]
fn stateless_pods_stop_side_by_side_and_one_that_never_does_needs_an_admin() {
    let mut cluster = without_workloads();
    add_stateless(&mut cluster, "one", Some("ReplicaSet"), |pod| pod.meta.deletion_timestamp = Some(at(30)));
    add_stateless(&mut cluster, "two", Some("ReplicaSet"), |_| {});
    begin(&mut cluster, Direction::Away, evicting());
    let two = cluster.pods.get("shop", "two").unwrap().meta.version();
    assert_eq!(step_at(&cluster, 0), DrainStep::Write(Write::Evict(two.clone()).into()));
    cluster.pods.0.remove(&two.key);
    assert_eq!(step_at(&cluster, 0), DrainStep::Wait);
    assert_eq!([60, 200].map(|second| view::blocked_drains(&cluster, |_| true, at(second)).len()), [0, 1]);
}

#[test]
fn a_refused_move_shows_as_blocked_lets_the_next_go_first_and_is_tried_again() {
    let mut cluster = cluster();
    cluster.bind(&Key::new("shop", "other"), "second", "a");
    let order = begin(&mut cluster, Direction::Away, DrainOptions::default());
    assert_eq!(view::blocked_drains(&cluster, |_| true, at(0)), []);
    let problem = Problem::new(Reason::AdmissionRefused, "A policy forbids it.", "Change that.");
    apply(
        &mut cluster,
        "a",
        &order.noting("shop", &Subject::new(Kind::StatefulSet, "db"), problem.clone(), at(0)),
    );

    let blocked = view::blocked_drains(&cluster, |_| true, at(60)).remove(0);
    assert_eq!(blocked.headline, "The drain of a is blocked by statefulset/db in shop.");
    assert_eq!(blocked.items[0].problem, Some(problem));
    assert_eq!(view::blocked_drains(&cluster, |namespace| namespace == "bank", at(60)), []);
    let next = |cluster: &Cluster, second| match step_at(cluster, second) {
        DrainStep::Plan(request) => Some(request.workload.name),
        _ => None,
    };
    assert_eq!(next(&cluster, 60).as_deref(), Some("other"));
    cluster.claims.0.remove(&Key::new("shop", "other"));
    assert_eq!((next(&cluster, 5), next(&cluster, 60).as_deref()), (None, Some("db")));
}

#[test]
fn a_long_wait_for_a_budget_needs_an_admin() {
    let mut cluster = cluster();
    let budget =
        Budget { meta: meta("shop", "all"), selector: Some(Selector::default()), ..Budget::default() };
    cluster.budgets.0.insert(budget.meta.key(), budget);
    begin(&mut cluster, Direction::Away, DrainOptions::default());
    assert_eq!([60, 600].map(|second| view::blocked_drains(&cluster, |_| true, at(second)).len()), [0, 1]);
    assert_eq!(step_at(&cluster, 600), DrainStep::Wait);
}

/// The cluster after `db` has gone from `a` through these nodes. Each move is a drain's if it is marked so.
fn after_moves(moves: &[(&str, bool)]) -> Cluster {
    let (mut cluster, mut source) = (cluster(), "a");
    for (second, &(target, by_drain)) in (0..).zip(moves) {
        let mut record = migration(&format!("move-{second}"));
        record.meta.creation_timestamp = at(second);
        record.meta.annotations.extend(by_drain.then(|| (names::DRAIN.into(), format!("{source}@then"))));
        (record.spec.target_node, record.status.source_node) = (target.into(), source.into());
        (record.status.phase, record.status.true_copy) = (Phase::Succeeded, Side::Target);
        record.status.volumes = vec![VolumeMove { claim: CLAIM.into(), ..VolumeMove::default() }];
        cluster.migrations.0.insert(record.meta.key(), record);
        source = target;
    }
    cluster.bind(&Key::new("shop", CLAIM), "old", source);
    cluster.db_pod().node = Some(source.into());
    cluster
}

#[test]
fn a_return_takes_what_a_drain_took_unless_an_admin_has_placed_it_since() {
    let homes = |moves: &[(&str, bool)]| {
        let cluster = after_moves(moves);
        let group = group::all(&cluster).remove(0);
        String::from_iter(
            ["a", "b", "c"].into_iter().filter(|it| history::was_taken_from(&cluster, &group, it)),
        )
    };
    assert_eq!(homes(&[("b", true)]), "a");
    assert_eq!(homes(&[("b", false)]), "");
    assert_eq!(homes(&[("b", true), ("c", false)]), "");
    assert_eq!(homes(&[("b", true), ("a", false)]), "");
    assert_eq!(homes(&[("b", true), ("c", true)]), "ab");
    assert_eq!(homes(&[("b", true), ("c", true), ("b", false)]), "a");
    assert_eq!(homes(&[("b", true), ("c", true), ("a", false)]), "");
}

#[test]
fn a_return_replaces_the_drain_is_seeded_and_ends_at_a_cordon() {
    let mut cluster = after_moves(&[("b", true)]);
    cluster.keep("kept", "a", 0);
    begin(&mut cluster, Direction::Away, to("b"));
    let order = asked(&cluster, Direction::Home, DrainOptions::default());
    let item = progress(&cluster, cluster.node("a").unwrap(), &order, at(0)).remaining.remove(0);
    assert_eq!((item.state, &*item.source, item.seeded), (DrainState::Queued, "b", true));

    assert_eq!(
        begin(&mut cluster, Direction::Home, DrainOptions::default()).options,
        DrainOptions::default()
    );
    let (request, annotations) = created(&cluster);
    assert_eq!(request.target_node.as_deref(), Some("a"));
    assert!(annotations.contains_key(names::RETURN) && started_at(cluster.node("a").unwrap()).is_none());
    cluster.node_mut("a").cordoned = true;
    assert_eq!(step_at(&cluster, 0), ending(cluster.node("a").unwrap()));
}
