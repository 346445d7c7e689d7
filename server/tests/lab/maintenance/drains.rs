use super::*;

#[test]
fn a_drain_follows_its_flags_and_a_return_brings_the_workload_home() {
    let lab = Lab::alone();
    let worker = Worker::join(&lab, "drained");
    let (space, node) = (Space::new(&lab), worker.name);
    let scratch = json!([{ "name": "tmp", "emptyDir": {} }]);
    let (web, cache) = (stateless("web", node, json!([])), stateless("cache", node, scratch));
    space.apply(&[&Space::claim("data-db-0", node), &stateful_set(&space), &web, &cache, &bare(node)]);
    let app = App::running(&space, "db-0", "data-db-0");
    app.add_ballast(8);
    assert_eq!(["web", "cache"].map(|name| node_of(&space, name)), [node; 2]);

    worker.drover("drain", "--to drained").refused("to itself");
    worker.drover("drain", "--to worker-9").refused("no node named");
    let plan = worker.drover("drain", "--evict --to server-1 --dry-run").ok();
    for part in ["8.0 MiB", "server-1", "(evicted)", "emptyDir tmp", "bare is left. It has no controller"] {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    assert!(worker.find().unwrap()["spec"]["unschedulable"].is_null());

    let drained =
        worker.drover("drain", "--evict --to server-1 --limit 50MiB --keep-source 7d -o json").json();
    assert_eq!((&drained["remaining"], items(&drained["left"]).len()), (&json!([]), 2));
    app.assert_runs_on("server-1");
    assert_eq!(["web", "cache", "bare"].map(|name| node_of(&space, name) == node), [false, true, true]);
    assert_eq!(space.migrations()[0]["spec"]["bytesPerSecond"], 50 << 20);
    assert!(space.drover("copies list").ok().contains("Kept for"));

    let plan = worker.drover("return", "--dry-run -o json").json();
    let item = &plan["remaining"][0];
    assert_eq!(json!([item["state"], item["source"], item["seeded"]]), json!(["Queued", "server-1", true]));
    worker.drover("return", "--wait").ok();
    app.assert_runs_on(node);
    let passes = items(&space.migrations()[1]["status"]["passes"]);
    let sent: u64 = passes
        .iter()
        .filter(|pass| pass["kind"] != "Seed")
        .map(|pass| pass["bytesSent"].as_u64().unwrap())
        .sum();
    assert!(!passes.is_empty() && sent < 1 << 20, "the kept copy was not used: {passes:#?}");
    assert!(worker.find().unwrap()["spec"]["unschedulable"].is_null());
    assert!(worker.drover("return", "--dry-run").ok().contains("No workload"));

    let api = Api::start("--measure-every off");
    let expected = [
        "Started to drain drained to server-1, at 50.0 MiB a second",
        "to server-1, for the drain of drained.",
        "Evicted pod/web-",
        "The drain of drained has finished.",
        "Uncordoned drained",
        "to drained, for the return of drained.",
        "The return of drained has finished.",
    ];
    let told = await_some("the log", || Some(activity(&api, node)).filter(|told| !told.is_empty()));
    assert_eq!(told.len(), 1 + expected.len(), "{told:#?}");
    assert!(told[1..].iter().zip(expected).all(|(what, part)| what.contains(part)), "{told:#?}");
}

#[test]
fn a_drain_that_cannot_finish_says_which_workloads_hold_it_up() {
    let lab = Lab::alone();
    let worker = Worker::join(&lab, "blocked");
    let (space, node) = (Space::new(&lab), worker.name);
    let mut owner_less = bare(node);
    owner_less["spec"]["volumes"] =
        json!([{ "name": "own", "persistentVolumeClaim": { "claimName": "own" } }]);
    let [doubled, guarded, web] = ["doubled", "guarded", "web"].map(|name| stateless(name, node, json!([])));
    space.apply(&[&Space::claim("own", node), &owner_less, &doubled, &guarded, &web]);
    assert_eq!(["bare", "doubled", "guarded", "web"].map(|name| node_of(&space, name)), [node; 4]);
    space.kubectl("create pdb strict --selector app=guarded --min-available 1");
    // Each of these allows the eviction, and only the API server knows that it refuses a pod which has two.
    for name in ["one", "two"] {
        space.kubectl(&format!("create pdb {name} --selector app=doubled --max-unavailable 1"));
    }

    let api = Api::start("--measure-every off");
    assert_eq!(api.get("blocked-drains"), json!([]));
    api.send("POST", "nodes/blocked/drain", json!({ "evict": true }));
    eventually("the free pod evicted", || node_of(&space, "web") != node);
    let blocked = await_some("all three named", || {
        Some(api.get("blocked-drains")[0].take()).filter(|drain| items(&drain["items"]).len() == 3)
    });
    assert!(text(&blocked["headline"]).starts_with("The drain of blocked is blocked by pod/bare in"));
    let causes = ["has no controller", "more than one PodDisruptionBudget", "can never allow"];
    for (item, cause) in items(&blocked["items"]).iter().zip(causes) {
        assert!(text(&item["problem"]["message"]).contains(cause), "{blocked:#}");
    }
    assert_eq!(["doubled", "guarded"].map(|name| node_of(&space, name)), [node; 2]);

    space.kubectl("delete pdb strict two");
    eventually("both evicted", || ["doubled", "guarded"].iter().all(|name| node_of(&space, name) != node));
    worker.drover("drain", "--wait").failed("still has 1 of its workloads");
    worker.drover("return", "--stop").refused("No workloads are returning");
    worker.drover("drain", "--stop").ok();
    eventually("nothing blocked", || api.get("blocked-drains") == json!([]));

    // An earlier release stored nothing but the time.
    let old = json!({ "metadata": { "annotations": { "drover.internal/drain": "2026-01-01T00:00:00Z" } } });
    assert!(Lab::write("PATCH", "/api/v1/nodes/blocked", &old));
    eventually("it blocked again", || items(&api.get("blocked-drains")).len() == 1);
    space.kubectl("delete pod bare");
    let ends = ["Stopped the drain of blocked.", "The drain of blocked has finished."];
    eventually("both ends in the log", || ends.iter().all(|end| activity(&api, end).len() == 1));
    assert_ne!(lab.place_of(&space.volume_of("own")).0, node);
}
