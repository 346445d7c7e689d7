//! Felis servers, against a stand-in for its operator.

mod operator;

use operator::{LOCK, NOTICE, Operator, RECORD, SERVER};
use serde_json::{Value, json};

use crate::kit::*;

const FIRST_CLAIM: &str = "world-survival-0";

fn running<'a>(space: &'a Space<'a>) -> (Operator, App<'a>) {
    let felis = Operator::start(space);
    let app = App::running(space, "survival", FIRST_CLAIM);
    felis.settle(|status| status["phase"] == "Running");
    (felis, app)
}

fn annotate(key: &str, value: impl Into<Value>) -> Value {
    json!({ "metadata": { "annotations": { key: value.into() } } })
}

fn lock(felis: &Operator) -> Value {
    felis.server()["metadata"]["annotations"][LOCK].take()
}

#[test]
fn a_server_moves_as_felis_would_move_it_whether_it_runs_or_not() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (felis, mut app) = running(&space);
    app.add_ballast(2);
    assert_eq!(space.drover("workloads -o json").json()["items"][0]["workload"]["kind"], "MinecraftServer");

    let moved = space.migrate("statefulset/survival --to worker-2 --wait");
    let server = felis.server();
    let record: Value = serde_json::from_str(&text(&server["metadata"]["annotations"][RECORD])).unwrap();
    let id = text(&record["id"]);
    app.claim = format!("world-survival-m{}", &id[..12]);
    assert_eq!(
        moved.find().unwrap()["spec"]["workload"],
        json!({ "kind": "MinecraftServer", "name": "survival" })
    );
    assert_eq!(server["spec"]["storage"], json!({ "size": "1Gi", "futureQuota": 7, "claimName": app.claim }));
    assert_eq!(
        [&server["spec"]["nodeName"], &server["spec"]["futureField"]["kept"], &lock(&felis)],
        [&json!(TARGET), &json!(true), &Value::Null]
    );
    let fields = ["state", "switched", "sourcePVC", "targetPVC", "targetNode", "attempt"]
        .map(|field| record[field].clone());
    assert_eq!(
        (id.len(), json!(fields)),
        (32, json!(["succeeded", true, FIRST_CLAIM, app.claim, TARGET, 0]))
    );
    app.assert_runs_on(TARGET);
    assert!(moved.status()["downtimeSeconds"].as_f64().unwrap() > 0.0);
    moved.assert_tidy();
    let [old, new] =
        [FIRST_CLAIM, &app.claim].map(|claim| space.get(&format!("persistentvolumeclaims/{claim}")));
    assert_eq!([&old["status"]["phase"], &new["metadata"]["labels"][SERVER]], ["Bound", "survival"]);
    assert_eq!(items(&space.drover("workloads -o json").json()["items"]).len(), 1);
    space
        .drover(&format!("migrate pvc/{FIRST_CLAIM} --to worker-2"))
        .refused("Name minecraftserver/survival");

    felis.patch(json!({ "spec": { "desiredState": "Stopped" } }));
    felis.settle(|status| status["phase"] == "Stopped");
    let back = space.migrate("minecraftserver/survival --to worker-1 --wait");
    app.claim = text(&felis.server()["spec"]["storage"]["claimName"]);
    assert_eq!(
        (&felis.server()["spec"]["desiredState"], space.find("statefulsets/survival")),
        (&json!("Stopped"), None)
    );
    assert_eq!(back.status()["downtimeSeconds"], 0.0);
    moved.tell("discard-source --wait").ok();
    assert_eq!(space.find(&format!("persistentvolumeclaims/{FIRST_CLAIM}")), None);
    felis.patch(json!({ "spec": { "desiredState": "Running" } }));
    app.assert_runs_on(SOURCE);
}

#[test]
fn each_of_felis_rules_refuses_with_its_own_reason_and_a_cancel_releases_the_lock() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (felis, app) = running(&space);
    let reason = |to: &str| {
        let plan: Value = serde_json::from_str(
            &space
                .drover(&format!("migrate minecraftserver/survival --to {to} --dry-run -o json"))
                .failed("")
                .stdout,
        )
        .unwrap();
        text(
            &items(&plan["targets"][0]["blockers"])
                .into_iter()
                .chain(items(&plan["blockers"]))
                .next()
                .unwrap()["reason"],
        )
    };
    let refused = |cause| space.drover("migrate minecraftserver/survival --to worker-2").refused(cause);
    assert_eq!(reason("server-1"), "NotAdmitted");
    let operation = json!({ "id": "ab".repeat(16), "state": "failed", "error": "disk full", "started": "2026-01-02T03:04:05.5Z" });
    let system =
        |role: Value| json!({ "metadata": { "labels": { "felis.lolicon.best/system-role": role } } });
    for (change, undo, cause) in [
        (json!({ "spec": { "reaperExempt": true } }), json!({ "spec": { "reaperExempt": null } }), "exempt"),
        (system("lobby".into()), system(Value::Null), "system server"),
        (
            annotate(LOCK, "migration@2020-01-02T03:04:05Z"),
            annotate(LOCK, "backup@2020-01-02T03:04:05Z"),
            "held for a migration",
        ),
        (annotate(RECORD, operation.to_string()), json!({}), "is failed"),
    ] {
        felis.patch(change);
        refused(cause);
        felis.patch(undo);
    }
    assert!(space.drover("migrations list").ok().contains("disk full"));
    felis.patch(annotate(RECORD, Value::Null));
    let pod = json!({ "spec": { "restartPolicy": "Never", "containers": [{ "name": "a", "image": "busybox:1.37" }] } });
    let labels = json!({ SERVER: "survival", "app.kubernetes.io/managed-by": "felis-restore" });
    space.apply(&[&json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "busy", "labels": labels }, "spec": { "suspend": true, "template": pod } })]);
    refused("by the Job busy");
    space.kubectl("delete job busy");

    let held = space.migrate("minecraftserver/survival --to worker-2 --hold --wait");
    let value = text(&lock(&felis));
    assert!(
        value.starts_with("migration@20") && value.len() == "migration@2026-01-02T03:04:05Z".len(),
        "{value}"
    );
    held.tell("cancel --wait").ok();
    assert_eq!((lock(&felis), app.witness().runs().len()), (Value::Null, 1));

    let held = space.migrate("minecraftserver/survival --to worker-2 --hold --wait");
    felis.patch(annotate(LOCK, "migration@2030-01-02T03:04:05Z"));
    let _engine = Engine::start();
    assert_eq!(held.end()["failure"]["reason"], "Superseded");
    held.assert_tidy();
    assert_eq!(lock(&felis), "migration@2030-01-02T03:04:05Z");
    app.assert_runs_on(SOURCE);
}

#[test]
fn a_server_that_drover_has_stopped_is_put_back_or_left_to_whoever_took_it_over() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (felis, mut app) = running(&space);
    let frozen_in = |phase: &'static str, name: &'static str| {
        let engine = Engine::freezing_at(&space, move |step| step.phase == phase && step.name == name);
        let moving = space.migrate("minecraftserver/survival --to worker-2");
        engine.frozen();
        moving
    };
    frozen_in("Finishing", "after step: DeleteStatefulSet").tell("cancel --wait").ok();
    app.assert_runs_on(SOURCE);
    assert_eq!(lock(&felis), Value::Null);

    felis.settle(|status| status["phase"] == "Running");
    let moving = frozen_in("Switching", "after step: CreateClaim");
    felis.patch(annotate(LOCK, Value::Null));
    let engine = Engine::start();
    let status = moving.end();
    assert_eq!([&status["failure"]["reason"], &status["trueCopy"]], ["Superseded", "Source"]);
    eventually("the unused claim go", || items(&space.get("persistentvolumeclaims")["items"]).len() == 1);
    assert_eq!(felis.server()["spec"]["desiredState"], "Stopped");
    felis.patch(json!({ "spec": { "desiredState": "Running" } }));
    app.assert_runs_on(SOURCE);

    felis.settle(|status| status["phase"] == "Running");
    drop(engine);
    let store = format!("--store file://{}/store", space.folder());
    app.in_volume("echo archived >mark");
    space.drover(&format!("archive create minecraftserver/survival --stop --wait {store}")).ok();
    app.assert_runs_on(SOURCE);
    app.in_volume("echo later >mark");
    felis.settle(|status| status["phase"] == "Running");
    space.drover(&format!("archive restore minecraftserver/survival --to worker-2 --wait {store}")).ok();
    app.claim = text(&felis.server()["spec"]["storage"]["claimName"]);
    assert_eq!(app.in_volume("cat mark"), "archived");
}

#[test]
fn the_notice_to_players_is_planned_shown_and_no_outage_and_a_cancel_calls_it_off() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (felis, mut app) = running(&space);
    felis.patch(json!({ "spec": { "rcon": { "enabled": true } } }));
    let plan = space.drover("migrate minecraftserver/survival --to worker-2 --dry-run -o json").json();
    assert!(plan["warnings"].to_string().contains("30 s notice"), "{plan:#}");

    let _engine = Engine::start();
    let giving_notice = || {
        let moving = space.migrate("minecraftserver/survival --to worker-2");
        eventually("the notice shown", || moving.status()["message"].to_string().contains("30 s notice"));
        moving
    };
    giving_notice().tell("cancel --wait").ok();
    felis.settle(|status| status["stopNoticeAt"].is_null());
    assert_eq!(app.witness().runs().len(), 1);

    let status = giving_notice().end();
    assert_eq!(status["phase"], "Succeeded", "{status:#}");
    app.claim = text(&felis.server()["spec"]["storage"]["claimName"]);
    app.assert_runs_on(TARGET);
    let outage = status["downtimeSeconds"].as_f64().unwrap();
    assert!(0.0 < outage && outage < NOTICE.as_secs_f64(), "{status:#}");
}
