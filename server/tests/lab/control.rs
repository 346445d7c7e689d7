//! Holding, cancelling, limiting and draining.

use serde_json::json;

use crate::kit::*;

#[test]
fn a_held_move_keeps_its_lock_and_keeps_up_until_told_to_cut_over() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);

    let held = space.migrate("sts/db --to worker-2 --hold --wait");
    assert_eq!(held.status()["phase"], "Synced");
    assert_eq!(space.migrate("pvc/data-db-0 --to worker-2").name, held.name);
    space
        .drover("migrate sts/db --to server-1")
        .refused(&format!("{} to worker-2 holds the lock", held.name));
    held.tell("retry").refused("Only a failed move");
    held.tell("discard-source").refused("no kept copy");

    let engine = Engine::start();
    app.in_volume("echo later > late");
    let target = text(&held.status()["volumes"][0]["targetVolume"]);
    eventually("the copy keep up", || lab.in_volume(&target, "cat late || true") == "later");
    assert_eq!(app.witness().runs().len(), 1);
    drop(engine);

    held.tell("cutover --wait").ok();
    app.assert_runs_on(TARGET);
    held.tell("cancel").refused("already switched");
}

#[test]
fn a_limited_copy_shows_its_progress_and_deleting_it_cancels_cleanly() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(64);
    let (source, _engine) = (app.volume(), Engine::start());

    let moving = space.migrate("sts/db --to worker-2 --limit 1MiB");
    let progress = await_some("progress", || {
        Some(moving.status()["progress"].take()).filter(|p| p["bytesDone"].as_u64() > Some(3 << 20))
    });
    assert!(
        progress["bytesDone"].as_u64() < Some(32 << 20) && progress["bytesTotal"].as_u64() >= Some(64 << 20),
        "{progress}"
    );
    assert!(
        progress["bytesPerSecond"].as_u64() > Some(0) && progress["secondsLeft"].as_f64() > Some(0.0),
        "{progress}"
    );
    let target = text(&moving.status()["volumes"][0]["targetVolume"]);

    space.kubectl(&format!("delete migration {} --timeout=100s", moving.name));
    eventually("the unfinished copy go", || lab.volume(&target).is_none());
    app.assert_runs_on(SOURCE);
    assert_eq!((app.volume(), app.witness().runs().len()), (source.clone(), 1));
    let volume = lab.volume(&source).unwrap();
    assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    assert!(volume["metadata"]["annotations"]["drover.internal/lock"].is_null());
}

#[test]
fn a_cancel_while_the_workload_saves_puts_it_back_only_once_it_has_stopped() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| App::set(pod, "SAVE_SECONDS", "5"));
    let _engine = Engine::start();

    let moving = space.migrate("sts/db --to worker-2");
    eventually("the eviction", || space.get("pods/db-0")["metadata"]["deletionTimestamp"].is_string());
    moving.tell("cancel --wait").ok();
    app.assert_runs_on(SOURCE);
    assert_eq!(app.in_volume("cat saved"), app.witness().runs()[0]);
    assert_eq!(moving.status()["phase"], "Cancelled");
    moving.assert_tidy();
}

#[test]
fn writes_that_outrun_the_copy_wait_for_the_admins_word() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let churn = format!(
        "while true; do head -c 16M /dev/urandom 1<> {}/churn; sleep 1; done",
        lab.place_of(&app.volume()).1
    );
    let (churn, _engine) = (lab.background(SOURCE, &churn), Engine::start());

    let moving = space.migrate("sts/db --to worker-2 --outage-budget 1ms");
    let status = moving.reaches("Synced");
    assert!(
        status["outrun"] == true && text(&status["message"]).contains("accept an outage of about"),
        "{status:#}"
    );
    assert_eq!(app.witness().runs().len(), 1);
    drop(churn);
    moving.tell("cutover --wait").ok();
    app.assert_runs_on(TARGET);
}

#[test]
fn the_drain_moves_one_at_a_time_within_budgets_and_survives_a_restart() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let node = "server-1";
    let [one, two] = ["one", "two"].map(|name| deployment(template(&space, name, &[name])));
    space.apply(&[&Space::claim("one", node), &Space::claim("two", node), &one, &two]);
    let apps = ["one", "two"].map(|name| App::running(&space, name, name));
    space.kubectl("create pdb strict --selector app=one --min-available 1");
    let remaining = || items(&drover("nodes drain server-1 --dry-run -o json").json()["remaining"]);
    eventually("the budget in the plan", || {
        Vec::from_iter(remaining().iter().map(|item| text(&item["state"]))) == ["Blocked", "Queued"]
    });
    assert!(lab.get("/api/v1/nodes/server-1")["spec"]["unschedulable"].is_null());

    let engine = Engine::freezing_at(&space, |step| step.phase == "Copying");
    engine.await_lease();
    drover("nodes drain server-1").ok();
    engine.frozen();
    drop(engine);
    let _engine = Engine::start();
    Move { space: &space, name: "two-move-1".into() }.reaches("Succeeded");
    assert_eq!((space.migrations().len(), apps[0].witness().runs().len()), (1, 1), "the budget was broken");

    space.kubectl("delete pdb strict");
    eventually("the node empty", || remaining().is_empty());
    Move { space: &space, name: "one-move-1".into() }.reaches("Succeeded");
    for app in apps {
        assert_ne!(app.witness().node(), node);
        app.assert_runs_on(app.witness().node());
    }
    assert_eq!(lab.get("/api/v1/nodes/server-1")["spec"]["unschedulable"], json!(true));
    lab.kubectl("uncordon server-1");
}
