use serde_json::json;

use super::*;

#[test]
fn rounds_go_on_without_an_engine_and_after_either_node_restarts() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(32);
    let plan = space.drover("standby create sts/db --dry-run -o json").json();
    assert!(plan["bytes"].as_u64() > Some(32 << 20) && plan["lagSeconds"].as_f64() > Some(5.0), "{plan}");
    space.drover("standby create sts/db --on worker-1").refused("Choose another node");
    space.drover("standby create sts/db --on worker-2 --every 2h").refused("between 1 s and 1 h");
    assert!(
        space.drover("standby create sts/db --on worker-2 --every 1500ms").stderr.contains("whole seconds")
    );
    let standby = Standby::keep(&space, "sts/db", "--every 1s");
    space.kubectl("wait standby/data-db-0 --for condition=Ready --timeout 1s");
    assert!(standby.await_round_on(TARGET)["lastRound"]["pausedSeconds"].is_number());

    for node in [TARGET, SOURCE] {
        lab.run(&format!("stop {node}"));
        if node == TARGET {
            app.assert_runs_on(SOURCE);
        }
        lab.boot(node);
        let shown = standby.await_round_on(TARGET);
        assert!(shown["lastRound"]["bytesSent"].as_u64() < Some(1 << 20), "{shown}");
    }
    let volume = text(&standby.show()["volumes"][0]);
    lab.in_volume(&volume, "cksum ballast | cmp - ballast.sum");

    lab.fill_disk(TARGET);
    eventually("the full disk shown", || standby.show()["problem"]["reason"] == "NoSpace");
    app.assert_runs_on(SOURCE);
    lab.free_disk(TARGET);
    standby.await_round_on(TARGET);

    space.kubectl("scale sts/db --replicas 0");
    eventually("a round with no pause", || {
        standby.await_round_on(TARGET)["lastRound"]["pausedSeconds"].is_null()
    });
    let _engine = Engine::start();
    standby.delete("");
    eventually("the copy discarded", || lab.volume(&volume).is_none());
}

#[test]
fn an_emptied_source_is_not_mirrored_and_the_workload_goes_back_to_the_standby() {
    let lab = Lab::shared();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let app = App::start(&space);
    app.add_ballast(8);
    let standby = Standby::keep(&space, "sts/db", "--every 1s");
    let spec = standby.show()["spec"].take();
    space.apply(&[&json!({ "apiVersion": "drover.internal/v1", "kind": "Standby", "metadata": { "name": "again" }, "spec": spec })]);
    eventually("the second refused", || {
        space.kubectl("get standby again -o wide").contains("has the standby data-db-0 already")
    });
    space.kubectl("delete standby again");

    app.in_volume("rm ballast*");
    eventually("the loss shown", || standby.show()["problem"]["reason"] == "NoLocalVolume");

    space.drover("standby promote sts/db --yes --wait").ok();
    assert_eq!(lab.node_of(&app.volume()).as_deref(), Some(TARGET));
    app.in_volume("cksum ballast | cmp - ballast.sum");
    eventually("the standby spent", || standby.show()["phase"] == "Promoted");
    standby.delete("");
}

#[test]
fn a_standby_that_has_seen_a_loss_outlives_a_move_to_its_node_and_its_own_deletion() {
    let lab = Lab::shared();
    let (spaces, _engine) = ([(); 2].map(|()| Space::new(&lab)), Engine::start());
    for (space, end) in spaces.iter().zip(["migrate deploy/web --to worker-2", "standby delete deploy/web"]) {
        let apps = start_with_two_claims(space);
        apps[0].add_ballast(4);
        let standby = Standby::keep(space, "deploy/web", "--every 1s");
        apps[0].in_volume("rm ballast*");
        eventually("the loss shown", || standby.show()["phase"] == "Behind");
        // That is enough to pass for a better copy.
        apps[0].in_volume("head -c 600K /dev/urandom >fresh");
        let volumes = items(&standby.show()["volumes"]);
        space.drover(&format!("{end} --wait")).ok();
        for volume in &volumes {
            let listed = || items(&space.drover("copies list -o json").json()["items"]);
            let copy =
                await_some("the kept copy", || listed().into_iter().find(|copy| copy["volume"] == *volume));
            assert!(copy["discardAt"].is_null() && copy["incomplete"] == false, "{copy}");
        }
        lab.in_volume(&text(&volumes[0]), "cksum ballast | cmp - ballast.sum");
    }
}
