//! Nodes that are cordoned, tainted, cut off or dead.

use serde_json::json;

use crate::kit::*;

#[test]
fn a_target_must_be_open_to_the_workload_and_a_cordoned_source_takes_it_back() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start_with(&space, |pod| {
        pod["tolerations"] = json!([{ "key": "databases", "operator": "Exists" }])
    });
    for (change, undo, cause) in [
        ("cordon worker-2", "uncordon worker-2", "worker-2 is cordoned"),
        (
            "taint node worker-2 drover.internal/unapproved:NoSchedule",
            "taint node worker-2 drover.internal/unapproved-",
            "waiting for approval",
        ),
        ("taint node worker-2 games:NoSchedule", "taint node worker-2 games-", "does not tolerate"),
        (
            "taint node worker-2 databases:NoExecute",
            "taint node worker-2 databases-",
            "keeps the provisioner's helper pod",
        ),
    ] {
        lab.kubectl(change);
        space.drover("migrate sts/db --to worker-2").refused(cause);
        lab.kubectl(undo);
    }
    lab.kubectl("taint node worker-2 databases:NoSchedule");
    lab.kubectl("cordon worker-1");

    let engine = Engine::freezing_at(&space, |step| step.name == "after step: Evict");
    let moving = space.migrate("sts/db --to worker-2");
    engine.frozen();
    drop(engine);
    moving.tell("cancel").ok();
    app.assert_runs_on(SOURCE);
    assert_eq!(app.witness().runs().len(), 2);

    space.migrate("sts/db --to worker-2 --wait");
    app.assert_runs_on(TARGET);
    lab.kubectl("taint node worker-2 databases-");
    lab.kubectl("uncordon worker-1");
}

#[test]
fn movers_that_cannot_reach_each_other_are_reported_before_anything_stops() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    lab.run("link worker-2 pods-down");
    space
        .drover("migrate sts/db --to worker-2 --wait")
        .failed("The mover on worker-1 cannot reach the one on worker-2");
    assert_eq!(app.witness().runs().len(), 1);
    lab.run("link worker-2 up");

    let again = space.migrate("sts/db --to worker-2 --wait");
    assert_eq!((space.migrations().len(), &again.status()["attempt"]), (1, &json!(2)));
    app.assert_runs_on(TARGET);
}

#[test]
fn a_dead_source_is_refused_before_a_move_and_only_delays_the_cleanup_after_one() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    space.apply(&[&Space::claim("stranded", SOURCE), &Space::claim("safe", TARGET)]);
    space.kubectl("wait pvc/stranded pvc/safe --for=jsonpath={.status.phase}=Bound");

    let engine =
        Engine::freezing_at(&space, |step| step.phase == "Switching" && step.name == "after step: Record");
    let moving = space.migrate("sts/db --to worker-2");
    engine.frozen();
    lab.run("stop worker-1");
    engine.thaw();
    assert_eq!(moving.reaches("Succeeded")["cleanup"], "Pending");
    app.assert_runs_on(TARGET);
    space.drover("migrate pvc/stranded --to worker-2").refused("The source node worker-1 is unreachable");
    space.drover("migrate pvc/safe --to worker-1").refused("The target node worker-1 is unreachable");
    assert_eq!(moving.status()["cleanup"], "Pending");

    lab.boot(SOURCE);
    moving.assert_tidy();
    app.assert_runs_on(TARGET);
}
