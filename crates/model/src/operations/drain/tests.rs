use super::*;
use crate::Phase;
use crate::{cluster::*, fixtures::*};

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
