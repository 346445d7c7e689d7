//! What keeps many moves, and many records, within bounds.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::crowd::{Crowd, kept_copy};
use crate::kit::*;

#[test]
fn ten_moves_at_once_take_turns_and_all_succeed() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut set = stateful_set(&space);
    (set["spec"]["replicas"], set["spec"]["podManagementPolicy"]) = (json!(10), json!("Parallel"));
    let pods = Vec::from_iter((0..10).map(|ordinal| format!("db-{ordinal}")));
    let claims = Vec::from_iter(pods.iter().map(|pod| Space::claim(&format!("data-{pod}"), SOURCE)));
    space.apply(&Vec::from_iter(claims.iter().chain([&set])));
    let apps = Vec::from_iter(pods.iter().map(|pod| App::running(&space, pod, &format!("data-{pod}"))));

    let engine = Engine::start();
    engine.await_lease();
    let request = |pod: &String| {
        let spec = json!({ "workload": { "kind": "Pod", "name": pod }, "targetNode": TARGET });
        json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": pod }, "spec": spec })
    };
    // Last name first, since within one second the queue goes by name.
    let requests = Vec::from_iter(pods.iter().rev().map(request));
    space.apply(&Vec::from_iter(&requests));
    let is_queued = |record: &Value| record["status"]["message"].to_string().contains("Queued behind");
    eventually("a move say that it waits", || space.migrations().iter().any(is_queued));

    let moves = pods.iter().map(|pod| Move { space: &space, name: pod.clone() });
    let spans = Vec::from_iter(moves.map(|each| {
        let timeline = items(&each.reaches("Succeeded")["timeline"]);
        let at = |change: &Value| text(&change["at"]).parse::<Timestamp>().unwrap();
        at(&timeline[1])..at(timeline.last().unwrap())
    }));
    let at_once = spans.iter().map(|one| spans.iter().filter(|other| other.contains(&one.start)).count());
    assert_eq!(at_once.max(), Some(2), "{spans:#?}");
    apps.iter().for_each(|app| app.assert_runs_on(TARGET));
}

#[test]
fn the_oldest_records_are_pruned_but_not_one_whose_copy_is_kept() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    // For the resource definition. No engine may run while the records lack their status.
    Engine::start().await_lease();
    let (crowd, kept) = (Crowd::new(), format!("{}-kept", space.name));
    lab.apply(&kept_copy(&kept, SOURCE, &format!("{}/data", space.name), &kept));
    crowd.add_records(&space.name, [kept.clone(), "old".into()]);
    pause(1.1);
    crowd.add_records(&space.name, (0..1000).map(|number| format!("new-{number}")));

    let _engine = Engine::start();
    let exists = |name: &str| Move { space: &space, name: name.into() }.find().is_some();
    eventually("the old record pruned", || !exists("old"));
    pause(1.0);
    assert!(exists(&kept));
    assert_eq!(space.migrations().len(), 1001);

    lab.kubectl(&format!("delete pv {kept} --wait=false"));
    eventually("the record pruned once its copy is gone", || !exists(&kept));
    assert_eq!(space.migrations().len(), 1000);
}
