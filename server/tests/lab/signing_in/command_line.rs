//! The command line with a token that is confined to one namespace.

use serde_json::json;

use crate::kit::*;

/// Runs `drover` in the space, as a new member with this role there.
fn as_member(space: &Space, role: &str) -> impl Fn(&str) -> Outcome {
    let kubeconfig = Member::within(space, role).kubeconfig(space);
    move |line| space.drover(&format!("--kubeconfig {kubeconfig} {line}"))
}

#[test]
fn a_namespaces_token_moves_and_archives_through_kubernetes_alone() {
    let lab = Lab::shared();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let app = App::start(&space);
    let (operator, viewer) = (as_member(&space, "drover-operator"), as_member(&space, "drover-viewer"));

    viewer("migrate sts/db --to worker-2").refused("cannot create resource");
    operator("migrate sts/absent --to worker-2 --wait").failed("absent");
    let held = operator("migrate sts/db --to worker-2 --hold --wait -o json").json();
    let name = text(&held["metadata"]["name"]);
    assert_eq!(operator("migrate sts/db --to worker-2 -o json").json()["metadata"]["name"], name);
    operator("migrate sts/db --to server-1").refused("holds the lock");
    let shown = viewer(&format!("migrations show {name}")).ok();
    assert!(shown.contains("Synced") && !shown.contains("Stranded"), "{shown}");
    assert!(operator(&format!("migrations cutover {name} --wait")).ok().contains("Succeeded"));
    app.assert_runs_on(TARGET);

    operator(&format!("archive create sts/db --store file://{}/store --wait", space.folder())).ok();
    assert_eq!(viewer("archive list sts/db -o json").json()["items"][0]["state"], "Stored");
    let listed = viewer("migrations list -A");
    assert!(listed.stdout.contains(&name) && listed.stderr.contains("this is only"), "{listed:#?}");

    operator("workloads").refused("--panel URL");
    operator("nodes list").refused("needs an admin's kubeconfig");
    let elsewhere = Member::within(&space, "drover-admin").kubeconfig(&space);
    drover(&format!("--kubeconfig {elsewhere} -n default migrations list")).refused("name with -n");
}

#[test]
fn a_namespaces_token_asks_the_panel_for_what_rests_on_the_cluster() {
    let lab = Lab::shared();
    let (space, site) = (Space::new(&lab), Site::start());
    let app = App::start(&space);
    let [admin, viewer] = ["drover-admin", "drover-viewer"].map(|role| {
        let (run, url) = (as_member(&space, role), &site.url);
        move |line: &str| run(&format!("--panel {url} {line}"))
    });
    let listed = |line: &str| items(&viewer(&format!("{line} -o json")).json()["items"]);

    assert_eq!(
        Vec::from_iter(listed("workloads -A").iter().map(|it| text(&it["namespace"]))),
        [&*space.name]
    );
    viewer("safety --check").failed("1 of 1");
    viewer("migrate sts/db --dry-run").refused("create migrations");
    assert!(admin("migrate sts/db --dry-run").ok().contains(TARGET));

    let moved = text(&admin("migrate sts/db --to worker-2 --wait -o json").json()["metadata"]["name"]);
    eventually("the kept copy", || listed("copies list").len() == 1);
    admin(&format!("migrations move-back {moved} --wait")).ok();
    app.assert_runs_on(SOURCE);
    admin(&format!("migrations discard-source {moved} --wait")).ok();
    let kept = text(&listed("copies list")[0]["volume"]);
    viewer(&format!("copies discard {kept}")).refused("migrations");
    assert!(admin(&format!("copies restore {kept} --dry-run")).ok().contains("It can take the workload"));

    let store = format!("--store file://{}/store", space.folder());
    admin(&format!("archive schedule sts/db {store} --stop")).ok();
    eventually("its first archive", || viewer("archive schedules").ok().contains("Healthy"));
    admin("archive schedule sts/db --off").ok();
    assert!(admin("archive verify").ok().contains("is whole"));
    let restored = admin("archive restore sts/db --to worker-2 --wait -o json").json();
    assert_eq!(
        json!([restored["status"]["phase"], lab.place_of(&app.volume()).0]),
        json!(["Succeeded", TARGET])
    );
    let id = text(&listed("archive list")[0]["id"]);
    assert!(admin(&format!("archive delete {id}")).ok().contains("is deleted"));
}
