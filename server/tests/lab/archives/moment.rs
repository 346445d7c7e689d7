//! Archives that pause their workload, and their hooks.

use std::path::Path;

use serde_json::json;

use super::*;

#[test]
fn two_claims_show_one_moment_and_the_workload_never_restarts() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut pod = template(&space, "pair", &["a", "b"]);
    let container = &mut pod["spec"]["containers"][0];
    container["command"][2] = json!(text(&container["command"][2]).replace("sleep 0.05", "sleep 0.002"));
    container["livenessProbe"] = json!({ "exec": { "command": ["true"] }, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 1 });
    space.apply(&[&Space::claim("a", SOURCE), &Space::claim("b", SOURCE), &deployment(pod)]);
    let (app, repository, _engine) =
        (App::running(&space, "pair", "a"), Repository::in_folder(&space), Engine::start());
    app.add_ballast(30);
    space
        .drover(&format!("archive create deploy/pair {}", repository.flag()))
        .refused("drover archive pausing on");
    let live = space.drover(&format!("archive create deploy/pair {} --wait", store(&space)));
    assert!(live.stderr.contains("Pausing is off"), "{live:#?}");
    assert!(space.drover("archive verify").ok().contains("taken live"));

    let _pausing = Pausing::on();
    for is_named in [true, false] {
        let written = app.witness().len();
        let receipt = if is_named { repository.take("deploy/pair") } else { take(&space, "deploy/pair") };
        let seconds = receipt["pausedSeconds"].as_f64();
        assert!(receipt["live"] == false && seconds.is_some_and(|it| it <= 1.0), "{receipt:#}");
        let lines = |claim| {
            space
                .drover(&format!("archive get {} {claim}/pair.log --to -", text(&receipt["id"])))
                .ok()
                .lines()
                .count()
        };
        let [a, b] = ["a", "b"].map(lines);
        assert!(b >= written && [b, b + 1].contains(&a), "{a} and {b} lines, after {written}");
    }
    app.assert_runs_on(SOURCE);
    assert_eq!(app.witness().runs().len(), 1);
}

/// A writer that keeps changing a file which takes a while to read.
fn busy_app<'a>(space: &'a Space<'a>) -> App<'a> {
    let app = App::start(space);
    app.in_volume("head -c 256M /dev/urandom >table; echo 32768 >pages");
    app
}

#[test]
fn a_pause_that_is_too_short_gives_a_live_archive_or_none_and_tracking_shortens_it() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, repository, _pausing) = (busy_app(&space), Repository::in_folder(&space), Pausing::on());
    let untracked = repository.take("sts/db --pause-budget 20s")["pausedSeconds"].take();
    let tracked = repository.take("sts/db --pause-budget 20s --track-writes")["pausedSeconds"].take();
    println!("The pause was {untracked} s, and {tracked} s with tracking");
    let status = record(&space, "data-db-0-archive-2")["status"].take();
    assert!(
        status["tracking"] == "On" && !status["warnings"].to_string().contains("Untracked"),
        "{status:#}"
    );
    repository.assert_sound();

    assert_eq!(take(&space, "sts/db --pause-budget 10ms")["live"], true);
    assert!(
        record(&space, "data-db-0-archive-3")["status"]["warnings"].to_string().contains("--pause-budget")
    );
    space
        .drover(&format!("archive create sts/db {} --pause-budget 10ms --wait", repository.flag()))
        .failed("must show one moment");
    app.assert_runs_on(SOURCE);
}

/// Shell words for the processes of a pod, on its node.
fn processes_of(pod: &Value) -> String {
    format!(
        "$(find /sys/fs/cgroup -path '*pod{}*' -name cgroup.procs -exec cat {{}} + | sort -u)",
        text(&pod["metadata"]["uid"])
    )
}

#[test]
fn a_workload_thaws_and_its_after_hook_runs_whatever_dies() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, repository, _pausing) = (busy_app(&space), Repository::in_folder(&space), Pausing::on());
    let (folder, uid) = (space.folder(), text(&space.get("pods/db-0")["metadata"]["uid"]));
    let appears = |name: &str| eventually(name, || Path::new(&format!("{folder}/{name}")).exists());
    let hooks = "--before-hook 'touch /witness/before; until [ -e /witness/go ]; do sleep 0.1; done' --after-hook 'touch /witness/after'";
    for (number, victim) in [(1, "engine"), (2, "pause")] {
        in_folder(&space, "rm -f before go struck after").ok();
        let mut engine = Some(Engine::start());
        space
            .drover(&format!(
                "archive create sts/db {} --pause-budget 5s --hook-timeout 2m {hooks}",
                repository.flag()
            ))
            .ok();
        appears("before");
        let name = format!("data-db-0-archive-{number}");
        let own = text(&record(&space, &name)["metadata"]["uid"]);
        let helpers = lab.list(&format!(
            "/api/v1/namespaces/drover-system/pods?labelSelector=drover.internal/migration-uid={own}"
        ));
        let stalls =
            |pod: &&Value| ["send", victim].iter().any(|task| text(&pod["metadata"]["name"]).contains(task));
        let stalled = Vec::from_iter(helpers.iter().filter(stalls).map(processes_of)).join(" ");
        let _strike = lab.background(SOURCE, &format!(
            r#"states=$(find /sys/fs/cgroup -path '*pod{uid}/*' \( -name freezer.state -o -name cgroup.events \)); touch {folder}/go
            until grep -qs -e FROZEN -e 'frozen 1' $states; do :; done; kill -STOP {stalled}; touch {folder}/struck"#
        ));
        appears("struck");
        engine.take_if(|_| victim == "engine");
        let lines = app.witness().len();
        eventually("it write again", || app.witness().len() > lines + 2);
        lab.shell(SOURCE, &format!("kill -CONT {stalled} || true"));
        appears("after");

        let _engine = engine.unwrap_or_else(Engine::start);
        let ended = await_some("the archive end", || {
            Some(record(&space, &name)["status"].take())
                .filter(|it| it["cleanup"] == "Done" || it["phase"] == "Failed")
        });
        assert!(ended["phase"] == "Succeeded" && ended["archive"]["receipt"]["live"] == false, "{ended:#}");
    }
    assert_eq!(app.witness().runs().len(), 1);
    space.drover("archive verify").ok();
}

#[test]
fn hooks_need_the_right_to_exec_and_never_freeze_a_file_system() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (app, store) = (App::start(&space), store(&space));
    let create = |flags: &str| space.drover(&format!("archive create sts/db {store} --wait {flags}"));
    create("--before-hook 'fsfreeze -f /data'").refused("node's own disk");
    let failed = create("--before-hook 'echo no such table; exit 3' --after-hook 'touch /witness/undone'");
    assert!(failed.code == Some(1) && failed.stderr.contains("no such table"), "{failed:#?}");
    in_folder(&space, "test -e undone").ok();
    space.drover("archive cancel data-db-0-archive-1 --wait").ok();

    let annotate = |hook: &str, command: Value| {
        lab.attempt(
            &[
                "kubectl",
                "-n",
                &space.name,
                "annotate",
                "pod/db-0",
                &format!("{hook}.hook.backup.velero.io/command={command}"),
            ],
            "",
        )
        .ok()
    };
    annotate("pre", json!(["sh", "-c", "echo dumped >/data/data/dump"]));
    annotate("post", json!(["rm", "/data/data/dump"]));
    let (plain, hooked) =
        (text(&take(&space, "sts/db")["id"]), text(&take(&space, "sts/db --velero-hooks")["id"]));
    space.drover(&format!("archive get {plain} dump --to -")).refused("has no");
    assert_eq!(space.drover(&format!("archive get {hooked} dump --to -")).ok(), "dumped");
    app.in_volume("[ ! -e dump ]");

    let kubeconfig = Member::within(&space, "drover-operator").kubeconfig(&space);
    create(&format!("--kubeconfig {kubeconfig} --before-hook id")).failed("pods/exec");
}
