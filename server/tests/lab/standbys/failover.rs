use super::*;

/// The lines of the writer's first run, with the time of each.
fn first_run(log: &str) -> Vec<(&str, Timestamp)> {
    let uptime = std::fs::read_to_string("/proc/uptime").unwrap();
    let booted = drover_model::units::after(
        Timestamp::now(),
        -uptime.split(' ').next().unwrap().parse::<f64>().unwrap(),
    );
    let field = |line: &str, index| line.split(' ').nth(index).unwrap().to_owned();
    let lines = log.lines().take_while(|line| field(line, 1) == field(log, 1));
    lines.map(|line| (line, drover_model::units::after(booted, field(line, 3).parse().unwrap()))).collect()
}

/// Both claims have the same prefix of what was witnessed, and that reaches the time which the recovery has told.
#[track_caller]
fn assert_promoted(apps: &[App; 2], status: &Value) {
    let witnessed = std::fs::read_to_string(format!("{}/web.log", apps[0].space.folder())).unwrap();
    let (witnessed, told) = (first_run(&witnessed), time(&status["restoredCopy"]["moment"]));
    let kept = apps.each_ref().map(|app| {
        assert_eq!(app.space.lab.node_of(&app.volume()).as_deref(), Some(TARGET));
        let log = app.in_volume("cat web.log");
        let stored = first_run(&log);
        assert!(stored.iter().zip(&witnessed).all(|(stored, witnessed)| stored.0 == witnessed.0));
        stored.len()
    });
    // The pause may have come in the middle of a line.
    assert!(kept[1] > 0 && kept[0].abs_diff(kept[1]) <= 1, "{kept:?}");
    assert!(witnessed.get(kept[1] + 1).is_none_or(|(_, at)| *at > told), "more is lost than {told}");
}

#[test]
fn a_source_that_was_only_cut_off_cannot_write_to_the_promoted_copy_and_seeds_the_next_standby() {
    let lab = Lab::alone();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let apps = start_with_two_claims(&space);
    apps[0].add_ballast(16);
    let (standby, old) = (Standby::keep(&space, "deploy/web", "--every 1s"), apps[0].volume());
    standby.await_round_on(TARGET);

    lab.run("link worker-1 down");
    apps[0].in_volume("echo stale >mark");
    let plan = drover("nodes recover worker-1 --dry-run").ok();
    assert!(plan.contains("standby"), "{plan}");
    drover("nodes recover worker-1 --yes --wait").ok();
    let status = space.migrations()[0]["status"].take();
    apps[0].in_volume("echo true >mark");
    lab.run("link worker-1 up");
    readmit(&lab, SOURCE);
    assert_promoted(&apps, &status);
    eventually("the old writer gone", || {
        let lines = || lab.in_volume(&old, "wc -l <web.log; sleep 0.5");
        lines() == lines()
    });
    assert_eq!([apps[0].in_volume("cat mark"), lab.in_volume(&old, "cat mark")], ["true", "stale"]);

    let plan = space.drover("standby create deploy/web --on worker-1 --dry-run -o json").json();
    assert_eq!(plan["targets"][0]["seeded"], true, "{plan:#}");
    space.drover("standby create deploy/web --on worker-1 --wait").ok();
    let reversed = text(&standby.await_round_on(SOURCE)["volumes"][0]);
    assert_eq!([&reversed, &old].map(|volume| lab.in_volume(volume, "cat mark")), ["true", "stale"]);
    standby.delete("");
}

#[test]
fn it_fails_over_by_itself_only_on_the_admins_own_taint() {
    let lab = Lab::alone();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let apps = start_with_two_claims(&space);
    let standby = Standby::keep(&space, "deploy/web", "--every 1s --failover-within 10m");
    standby.await_round_on(TARGET);

    lab.run("stop worker-1");
    eventually("the standby behind", || standby.show()["phase"] == "Behind");
    eventually("the node offline", || standby.show()["problem"]["reason"] == "SourceUnreachable");
    pause(3.0);
    assert_eq!(space.migrations(), [] as [Value; 0]);
    lab.kubectl("taint node worker-1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute");
    let recovery = await_some("the failover", || space.migrations().pop());
    assert_promoted(
        &apps,
        &Move { space: &space, name: text(&recovery["metadata"]["name"]) }.reaches("Succeeded"),
    );

    lab.boot(SOURCE);
    lab.kubectl("taint node worker-1 node.kubernetes.io/out-of-service-");
    readmit(&lab, SOURCE);
    standby.delete("");
}

#[test]
fn the_manual_fails_over_with_kubectl_alone_and_a_later_engine_leaves_that_be() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(4);
    let standby = Standby::keep(&space, "sts/db", "--every 1s");
    let volume = text(&standby.await_round_on(TARGET)["volumes"][0]);

    lab.run("stop worker-1");
    space.kubectl("scale sts/db --replicas 0");
    space.kubectl("delete pod db-0 --force --grace-period 0");
    let names = [("STANDBY", "data-db-0"), ("CLAIM", "data-db-0"), ("VOLUME", &volume)];
    space.follow_the_manual(&["seal", "bind"], &names);
    space.kubectl("scale sts/db --replicas 1");
    space.kubectl("rollout status sts/db");
    app.in_volume("echo true >mark");

    lab.boot(SOURCE);
    let _engine = Engine::start();
    eventually("the standby out of use", || standby.show()["phase"] != "Ready");
    pause(5.0);
    standby.delete("");
    assert_eq!(app.volume(), volume);
    assert_eq!(app.in_volume("cksum ballast | cmp - ballast.sum && cat mark"), "true");
    assert_eq!(space.drover("copies list -o json").json()["items"], serde_json::json!([]));
}
