//! A workload that names its node follows its pin. Drover edits none.

use serde_json::{Value, json};

use crate::kit::*;

fn by_selector(pod: &mut Value) {
    pod["nodeSelector"] = json!({ "kubernetes.io/hostname": SOURCE });
}

fn start_deployment<'a>(space: &'a Space, strategy: &str, pin: fn(&mut Value)) -> App<'a> {
    let mut notes = deployment(template(space, "notes", &["notes"]));
    notes["spec"]["strategy"] = json!({ "type": strategy });
    pin(&mut notes["spec"]["template"]["spec"]);
    space.apply(&[&Space::claim("notes", SOURCE), &notes]);
    App::running(space, "notes", "notes")
}

/// Makes the edit that the move shows, and returns the status at its end.
fn follow_the_edit(app: &App, workload: &str) -> Value {
    let _engine = Engine::start();
    let moving = app.space.migrate(&format!("{workload} --to worker-2"));
    let edit = moving.reaches("Synced")["edits"][0].take();
    assert_eq!(app.space.pods()[0]["metadata"]["finalizers"], json!(["drover.internal/migration"]));
    moving.tell("cutover").refused("when the workload's pin is changed");
    app.assert_runs_on(SOURCE);
    app.space.paste(&text(&edit["command"]));
    let status = moving.reaches("Succeeded");
    app.assert_runs_on(TARGET);
    moving.assert_tidy();
    status
}

#[test]
fn a_stateful_set_that_saves_as_it_stops_follows_its_affinity_and_the_outage_counts_from_that_stop() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| {
        let term = json!({ "matchExpressions": [{ "key": "kubernetes.io/hostname", "operator": "In", "values": [SOURCE] }] });
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
            json!([term]);
        App::set(pod, "SAVE_SECONDS", "2");
    });
    let status = follow_the_edit(&app, "sts/db");
    assert_eq!(app.in_volume("cat saved"), app.witness().runs()[0]);
    assert_eq!(status["outage"]["steps"][0]["name"], "stopped by its pin");
}

#[test]
fn a_rolling_deployment_follows_its_selector() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    follow_the_edit(&start_deployment(&space, "RollingUpdate", by_selector), "deploy/notes");
}

#[test]
fn a_deployment_follows_its_node_name() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    follow_the_edit(
        &start_deployment(&space, "Recreate", |pod| pod["nodeName"] = json!(SOURCE)),
        "deploy/notes",
    );
}

#[test]
fn a_pin_that_was_changed_first_is_followed_and_a_cancel_gives_the_edit_back() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = start_deployment(&space, "Recreate", by_selector);
    let pin_to = |node: &str| {
        let patch = json!({ "spec": { "template": { "spec": { "nodeSelector": { "kubernetes.io/hostname": node } } } } });
        space.kubectl(&format!("patch deploy/notes -p {patch}"));
        eventually("its pod wait", || space.pods().iter().all(|pod| pod["spec"]["nodeName"].is_null()));
    };
    pin_to(TARGET);
    let moved = space.migrate("deploy/notes --to worker-2 --wait");
    app.assert_runs_on(TARGET);
    assert!(moved.status()["downtimeSeconds"].as_f64().unwrap() > 0.0);

    pin_to(SOURCE);
    let spec = json!({ "workload": { "kind": "Deployment", "name": "notes" }, "targetNode": SOURCE, "cancel": false });
    let mut record = json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": "back" }, "spec": spec });
    let (_engine, back) = (Engine::start(), Move { space: &space, name: "back".into() });
    space.apply(&[&record]);
    eventually("it begin", || back.status()["sourceNode"] == TARGET);
    record["spec"]["cancel"] = json!(true);
    space.apply(&[&record]);
    let status = back.reaches("Cancelled");
    assert!(text(&status["message"]).contains("is down, and cannot start on worker-2"), "{status:#}");
    space.paste(&text(&status["edits"][0]["command"]));
    app.assert_runs_on(TARGET);
}
