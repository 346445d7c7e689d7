use serde_json::json;

use super::*;

fn taints(lab: &Lab) -> Vec<String> {
    items(&lab.get("/api/v1/nodes/worker-1")["spec"]["taints"])
        .iter()
        .map(|taint| text(&taint["key"]))
        .collect()
}

#[test]
fn a_dead_nodes_workloads_are_recovered_on_an_admins_word_and_its_old_copies_never_run() {
    let lab = Lab::alone();
    let [space, other] = [(); 2].map(|()| Space::new(&lab));
    let [app, moving] = [&space, &other].map(App::start);
    for app in [&app, &moving] {
        app.in_volume("echo archived >mark");
        take(app.space, "sts/db");
        app.in_volume("echo lost >mark");
    }
    space.apply(&[&Space::claim("bare", SOURCE)]);
    space.volume_of("bare");
    let old = app.volume();
    drover("nodes recover worker-1 --yes").refused("worker-1 is online");

    // One workload is behind the fence of a move when its node dies.
    let engine = Engine::freezing_at(&other, |step| step.name == "after step: AddPodFinalizer");
    let failed = other.migrate("sts/db --to worker-2");
    engine.frozen();
    lab.run("stop worker-1");
    let died = std::time::Instant::now();
    engine.thaw();
    let restore = format!("archive restore sts/db {} --to worker-2 --wait", store(&space));
    space.drover(&restore).failed("nobody has confirmed");
    assert_eq!(failed.reaches("Failed")["fenced"], true);

    // Without the confirmation on the node, the resource alone recovers nothing.
    eventually("the node offline", || {
        space.drover("workloads -o json").json()["items"][0]["state"] == "Stranded"
    });
    let restoring =
        json!({ "store": { "url": format!("file://{}/store", space.folder()) }, "recover": true });
    let spec = json!({ "workload": { "kind": "StatefulSet", "name": "db" }, "targetNode": "server-1", "restore": restoring });
    space.apply(&[&json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": "bold" }, "spec": spec })]);
    assert_eq!(
        Move { space: &space, name: "bold".into() }.reaches("Failed")["failure"]["reason"],
        "Unconfirmed"
    );
    assert!(!taints(&lab).iter().any(|key| key.ends_with("out-of-service")));

    lab.kubectl("cordon server-1 worker-2");
    let plan = items(&drover("nodes recover worker-1 --dry-run -o json").json()["items"]);
    let refused = drover("nodes recover worker-1 --yes");
    lab.kubectl("uncordon server-1 worker-2");
    assert!(plan.iter().all(|choice| choice["restorable"] == false), "{plan:#?}");
    refused.failed("No node can take it");

    let down_so_far = died.elapsed().as_secs_f64();
    let recovered = space.drover(&format!("{restore} --yes -o json")).json();
    assert!(recovered["status"]["downtimeSeconds"].as_f64().unwrap() > down_so_far, "{recovered}");
    assert_restored(&app, TARGET, "archived");
    assert!(!taints(&lab).iter().any(|key| key.ends_with("out-of-service")), "it has another workload");
    let rest = drover("nodes recover worker-1 --yes --wait --to worker-2").failed("Not recovered");
    assert!(rest.stdout.contains("It has no archive") && rest.stdout.contains("Restored"), "{rest:#?}");
    assert_restored(&moving, TARGET, "archived");
    assert!(taints(&lab).iter().any(|key| key.ends_with("out-of-service")));

    lab.boot(SOURCE);
    eventually("only the quarantine left", || taints(&lab) == ["drover.internal/unapproved"]);
    eventually("the failed move let go", || failed.status()["fenced"] == false);
    let back = drover("nodes show worker-1 -o json").json();
    assert_eq!(
        json!([back["approval"], back["recovered"], back["advice"]["step"]]),
        json!(["revoked", true, "approve"])
    );
    assert_eq!(space.drover("copies list -o json").json()["items"][0]["volume"], *old);
    let size = || lab.in_volume(&old, "cat mark; wc -l <db-0.log");
    let before = size();
    drover("nodes approve worker-1").ok();
    assert!(before.starts_with("lost") && size() == before);
    failed.tell("retry --wait").failed("failed in Preparing");
    failed.tell("cancel --wait").ok();
    [&app, &moving].into_iter().for_each(|app| assert_restored(app, TARGET, "archived"));
    assert_eq!(taints(&lab), [] as [String; 0]);
    lab.kubectl("label node worker-1 drover.node-restriction.kubernetes.io/role- drover.node-restriction.kubernetes.io/identity- drover.node-restriction.kubernetes.io/approved-");
}
