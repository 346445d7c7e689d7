use super::*;

#[test]
fn a_move_to_the_standby_loses_nothing_and_the_two_swap_roles() {
    let lab = Lab::shared();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let apps = start_with_two_claims(&space);
    apps[0].add_ballast(16);
    let standby = Standby::keep(&space, "deploy/web", "--every 1s --swap-roles");
    for (from, to) in [(SOURCE, TARGET), (TARGET, SOURCE)] {
        let (kept, left) = (standby.show()["volumes"].take(), apps.each_ref().map(App::volume));
        let moved = space.migrate(&format!("deploy/web --to {to} --wait")).status();
        let sent: u64 = items(&moved["passes"]).iter().map(|pass| pass["bytesSent"].as_u64().unwrap()).sum();
        assert!(moved["standby"].is_object() && sent < 1 << 20, "{moved:#}");
        apps.iter().for_each(|app| app.assert_runs_on(to));
        assert_eq!(Value::from_iter(apps.iter().map(App::volume)), kept);
        assert_eq!(standby.await_round_on(from)["volumes"], Value::from_iter(left));
    }
    standby.delete("--keep-copy");
    let kept = items(&space.drover("copies list -o json").json()["items"]);
    assert!(kept.len() == 2 && kept.iter().all(|copy| copy["node"] == TARGET), "{kept:#?}");
}

#[test]
fn a_cancelled_move_gives_the_standby_back_and_a_drain_prefers_it() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let standby = Standby::keep(&space, "sts/db", "--every 1s --track-writes");

    // The standby is sealed by then.
    let engine =
        Engine::freezing_at(&space, |step| step.phase == "Finishing" && step.name == "after step: StartPass");
    let moving = space.migrate("sts/db --to worker-2");
    engine.frozen();
    moving.tell("cancel").ok();
    drop(engine);
    let _engine = Engine::start();
    moving.reaches("Cancelled");
    app.assert_runs_on(SOURCE);
    let kept = text(&standby.await_round_on(TARGET)["volumes"][0]);

    let drained = drover("nodes drain worker-1 --wait");
    lab.kubectl("uncordon worker-1");
    drained.ok();
    app.assert_runs_on(TARGET);
    assert_eq!(app.volume(), kept);
    standby.delete("");
}
