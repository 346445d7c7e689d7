//! The leader's round of the nodes. Its pace bounds the cost, whatever the cluster's size.

use std::{collections::HashMap, time::Duration};

use drover_model::{
    Reason, Timestamp, names,
    usage::{self, Lane, Visit},
};
use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Pod;
use kube::api::DeleteParams;
use tokio::time::{Instant, sleep_until};

use super::{
    store,
    visit::{self, BACKGROUND_TASK, Occasion},
};
use crate::{Engine, leader::Leader};

/// Each lane begins at most one visit in this time.
const BEAT: Duration = Duration::from_secs(2);
const IDLE_BEAT: Duration = Duration::from_secs(5);
const VISITS_PER_LANE: usize = 2;
/// A lane leaves a node alone for this long, even if what it found could not be stored.
const NODE_REST: Duration = Duration::from_secs(20);
const FAILURE_REST: Duration = Duration::from_secs(120);

/// Has this engine measure each node once in `every`, whenever it holds the Lease. Otherwise it never does.
pub fn measure_in_background(engine: &Engine, every: Duration) {
    let _ = engine.0.measure_every.set(every);
}

/// Never returns.
pub(crate) async fn keep_measuring(leader: &Leader) {
    let engine = &leader.engine;
    remove_pods(engine).await;
    let Some(every) = engine.0.measure_every.get() else { return std::future::pending().await };
    // A visit that is under way has no time yet at which its node may have the next.
    let mut turns = HashMap::<(Lane, String), Option<Instant>>::new();
    let (mut running, mut next_beat) = (FuturesUnordered::new(), Instant::now() + BEAT);
    loop {
        tokio::select! {
            Some((turn, rest)) = running.next() => drop(turns.insert(turn, Some(Instant::now() + rest))),
            () = sleep_until(next_beat) => {
                turns.retain(|_, free_at| free_at.is_none_or(|at| at > Instant::now()));
                let due = due_visits(leader, *every);
                next_beat = Instant::now() + if due.is_empty() { IDLE_BEAT } else { BEAT };
                for visit in next_visits(&due, &turns) {
                    turns.insert((visit.lane, visit.node.clone()), None);
                    running.push(take_turn(engine, visit));
                }
            }
        }
    }
}

/// Removes the pods of visits that were cut short, by this engine's end or by an earlier one's.
pub(crate) async fn remove_pods(engine: &Engine) {
    let pods = engine.read(|cluster| {
        let own = cluster.pods.within(names::NAMESPACE);
        let own = own.filter(|pod| pod.meta.label(names::TASK_LABEL) == Some(BACKGROUND_TASK));
        Vec::from_iter(own.map(|pod| pod.meta.version()))
    });
    for pod in pods {
        let _ = engine.delete::<Pod>(&pod, DeleteParams::default().grace_period(0)).await;
    }
}

fn due_visits(leader: &Leader, every: Duration) -> Vec<Visit> {
    let may_act = leader.may_act() && !*leader.closing.borrow();
    leader.engine.read(|cluster| match may_act && !cluster.unreadable.contains_key(store::KIND) {
        true => usage::due(cluster, every.as_secs_f64(), Timestamp::now()),
        false => Vec::new(),
    })
}

fn next_visits(due: &[Visit], turns: &HashMap<(Lane, String), Option<Instant>>) -> Vec<Visit> {
    let next_in = |lane| {
        let under_way = turns.iter().filter(|((own, _), free_at)| *own == lane && free_at.is_none()).count();
        let is_free = |visit: &&Visit| visit.lane == lane && !turns.contains_key(&(lane, visit.node.clone()));
        due.iter().find(is_free).filter(|_| under_way < VISITS_PER_LANE).cloned()
    };
    [Lane::Young, Lane::Routine].into_iter().filter_map(next_in).collect()
}

async fn take_turn(engine: &Engine, visit: Visit) -> ((Lane, String), Duration) {
    let rest = match visit::carry_out(engine, &visit, Occasion::Round).await {
        // The node has been removed meanwhile.
        Err(problem) if problem.reason == Reason::NotFound => NODE_REST,
        Err(problem) => {
            tracing::warn!("{problem}");
            FAILURE_REST
        }
        Ok(()) => NODE_REST,
    };
    ((visit.lane, visit.node), rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_round_is_paced_and_does_not_hold_up_a_new_volume() {
        let visit = |lane, node: String| Visit { node, lane, folders: Vec::new(), pod_ban: None };
        let mut due = Vec::from_iter((0..500).map(|number| visit(Lane::Routine, format!("node-{number}"))));
        let mut turns = HashMap::new();
        let mut beat = |due: &[Visit]| {
            let begun = next_visits(due, &turns);
            turns.extend(begun.iter().map(|visit| ((visit.lane, visit.node.clone()), None)));
            Vec::from_iter(begun.into_iter().map(|visit| visit.node))
        };
        assert_eq!([beat(&due), beat(&due), beat(&due)], [vec!["node-0"], vec!["node-1"], vec![]]);
        due.push(visit(Lane::Young, "node-0".into()));
        assert_eq!(beat(&due), ["node-0"]);
    }
}
