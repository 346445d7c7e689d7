//! Every shape of workload that can be moved.

use serde_json::json;

use crate::kit::*;

#[test]
fn one_pod_of_a_stateful_set_moves_and_the_others_are_untouched() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut set = stateful_set(&space);
    set["spec"]["replicas"] = json!(3);
    let claims = [0, 1, 2].map(|ordinal| Space::claim(&format!("data-db-{ordinal}"), SOURCE));
    space.apply(&[&claims[0], &claims[1], &claims[2], &set]);
    let [last, moved, first] =
        [2, 1, 0].map(|n| App::running(&space, &format!("db-{n}"), &format!("data-db-{n}")));

    space.drover("migrate sts/db --to worker-2").refused("pod/db-0, pod/db-1, pod/db-2");
    space.migrate("pod/db-1 --to worker-2 --wait");
    moved.assert_runs_on(TARGET);
    for other in [first, last] {
        other.assert_runs_on(SOURCE);
        assert_eq!(other.witness().runs().len(), 1);
    }
}

#[test]
fn several_claims_of_another_controllers_pod_switch_together() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut exclusive = Space::claim("exclusive", SOURCE);
    exclusive["spec"]["accessModes"] = json!(["ReadWriteOncePod"]);
    let folder = format!("/var/lib/{}", space.name);
    lab.shell(SOURCE, &format!("mkdir {folder}"));
    let [volume, by_hand] =
        space.static_claim("by-hand", Some(SOURCE), json!({ "local": { "path": folder } }));
    let mut pod = template(&space, "app", &["exclusive", "nested", "by-hand"]);
    pod["spec"]["containers"][0]["volumeMounts"][2]["subPath"] = json!("deep/inside");
    let spec = json!({ "replicas": 1, "template": pod });
    let controller = json!({ "apiVersion": "v1", "kind": "ReplicationController", "metadata": { "name": "app" }, "spec": spec });
    space.apply(&[&exclusive, &Space::claim("nested", SOURCE), &volume, &by_hand, &controller]);
    let apps = ["exclusive", "nested", "by-hand"].map(|claim| App::running(&space, "app", claim));

    let moved =
        space.migrate(&format!("pod/{} --to worker-2 --wait", text(&space.pods()[0]["metadata"]["name"])));
    apps.iter().for_each(|app| app.assert_runs_on(TARGET));
    assert_eq!(apps[0].witness().runs().len(), 2, "it was stopped more than once");
    assert_eq!(
        space.get("persistentvolumeclaims/exclusive")["spec"]["accessModes"],
        json!(["ReadWriteOncePod"])
    );

    moved.tell("discard-source --wait").ok();
    assert_eq!(lab.shell(SOURCE, &format!("ls -A {folder}")), "");
    apps[2].assert_runs_on(TARGET);
}

#[test]
fn pods_that_share_a_claim_move_together() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let [web, jobs] = ["web", "jobs"].map(|name| deployment(template(&space, name, &["photos"])));
    space.apply(&[&Space::claim("photos", SOURCE), &web, &jobs]);
    let apps = ["web", "jobs"].map(|name| App::running(&space, name, "photos"));

    space.migrate("deployment/web --to worker-2 --wait");
    apps.iter().for_each(|app| app.assert_runs_on(TARGET));
}

#[test]
fn a_stopped_workload_and_a_bare_claim_move_with_no_outage() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("bare", SOURCE), &Space::claim("empty", SOURCE)]);
    let app = App::start(&space);
    lab.in_volume(&space.volume_of("bare"), "echo treasure > file; chown 999:999 . file; chmod 700 .");
    space.kubectl("scale sts/db --replicas=0");
    eventually("the pod go", || space.pods().is_empty());

    let _engine = Engine::start();
    for moving in
        ["sts/db", "pvc/bare", "pvc/empty"].map(|name| space.migrate(&format!("{name} --to worker-2")))
    {
        assert_eq!(moving.reaches("Succeeded")["downtimeSeconds"], 0);
    }
    assert!(space.pods().is_empty());
    assert_eq!(lab.place_of(&space.volume_of("empty")).0, TARGET);
    assert_eq!(lab.in_volume(&space.volume_of("bare"), "cat file; stat -c '%u %a' ."), "treasure\n999 700");
    lab.in_volume(&space.volume_of("bare"), "rm file");
    space.migrate("pvc/bare --to worker-1 --wait");
    assert_eq!(lab.in_volume(&space.volume_of("bare"), "ls -A"), "", "the seed brought a deleted file back");
    space.kubectl("scale sts/db --replicas=1");
    app.assert_runs_on(TARGET);
}
