//! No deletion takes the last reachable copy, and every copy that is left can be made the true one.

use serde_json::{Value, json};

use crate::kit::*;

fn copies(space: &Space) -> Vec<Value> {
    items(&space.drover("copies list -o json").json()["items"])
}

#[test]
fn a_cancel_keeps_the_staged_copy_when_the_source_folder_is_gone() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.in_volume("echo precious >mark");
    let held = space.migrate("sts/db --to worker-2 --hold --wait");
    let staged = text(&held.status()["volumes"][0]["targetVolume"]);
    lab.shell(SOURCE, &format!("mv {0} {0}-lost", lab.place_of(&app.volume()).1));
    held.tell("cutover --wait").failed("was replaced during the move");
    assert!(held.tell("cancel --wait").ok().contains("is kept"));

    let kept = &copies(&space)[0];
    assert_eq!((&kept["volume"], &kept["incomplete"]), (&json!(staged), &json!(true)));
    assert!(kept["keptAt"].is_string());
    space.drover(&format!("copies discard {staged}")).refused("last reachable copy");
    let restored = space.drover(&format!("copies restore {staged} --wait"));
    assert!(restored.stderr.contains("may be torn"), "{restored:#?}");
    restored.ok();
    assert_eq!(app.in_volume("cat mark"), "precious");
    eventually("it write on the target", || app.witness().node() == TARGET);
}

#[test]
fn a_retention_waits_while_the_true_copy_is_empty() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("photos", SOURCE)]);
    let old = space.volume_of("photos");
    lab.in_volume(&old, "echo precious >mark");
    let moved = space.migrate("pvc/photos --to worker-2 --wait");
    lab.in_volume(&space.volume_of("photos"), "rm mark");
    moved.tell("discard-source").refused("is empty");

    let _engine = Engine::start();
    lab.kubectl(&format!("annotate pv {old} drover.internal/discard-at=2020-01-01T00:00:00Z"));
    eventually("the reason listed", || space.drover("copies list").ok().contains("Due, but kept"));
    assert_eq!(lab.in_volume(&old, "cat mark"), "precious");
    assert!(moved.tell("discard-source --last-copy --wait").ok().contains("is deleted"));
    assert_eq!(lab.volume(&old), None);
}

#[test]
fn the_volume_of_a_deleted_claim_is_listed_as_the_newest_copy_and_can_be_taken_back() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    space.migrate("sts/db --to worker-2 --wait");
    let (newest, _engine) = (app.volume(), Engine::start());
    let held = space.migrate("sts/db --to server-1 --hold --wait");
    space.kubectl("delete sts,pvc --all");
    held.reaches("Failed");
    held.tell("cancel --wait").ok();
    let listed = copies(&space);
    assert_eq!(
        Vec::from_iter(listed.iter().filter(|it| it["newest"] == true).map(|it| &it["volume"])),
        [&newest]
    );
    space.drover(&format!("copies discard {newest}")).refused("last reachable copy");

    assert!(space.drover(&format!("copies restore {newest}")).ok().contains("is reserved"));
    space.apply(&[&stateful_set(&space)]);
    app.assert_runs_on(TARGET);
}

#[test]
fn reinstalling_a_manifest_that_names_its_volume_neither_deletes_the_true_copy_nor_revives_the_old() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let folder = format!("/var/lib/{}", space.name);
    lab.shell(SOURCE, &format!("mkdir {folder}"));
    let source = json!({ "local": { "path": folder }, "persistentVolumeReclaimPolicy": "Delete" });
    let [mut volume, mut claim] = space.static_claim("books", Some(SOURCE), source);
    volume["spec"]["claimRef"].take();
    claim["spec"]["volumeName"] = volume["metadata"]["name"].clone();
    let manifest = [&volume, &claim, &deployment(template(&space, "books", &["books"]))];
    space.apply(&manifest);
    let (app, old) = (App::running(&space, "books", "books"), text(&volume["metadata"]["name"]));
    let warnings = space.migrate("deploy/books --to worker-2 --wait").status()["warnings"].to_string();
    let true_copy = app.volume();
    assert!(warnings.contains(&format!("`volumeName: {old}` to {true_copy}")), "{warnings}");
    app.assert_runs_on(TARGET);

    // Replacing the old volume by its manifest takes Drover's marks off it.
    lab.attempt(&["kubectl", "replace", "-f", "-"], &volume.to_string()).ok();
    space.kubectl("delete deploy/books pvc/books");
    eventually("its pod end", || space.pods().is_empty());
    space.apply(&[&claim]);
    pause(3.0);
    assert_eq!(space.get("persistentvolumeclaims/books")["status"]["phase"], "Pending");

    space.kubectl(&format!("delete pvc/books pv/{old}"));
    let (written, applied) = (app.witness().len(), space.try_apply(&[], &manifest));
    assert!(applied.code == Some(0) && applied.stderr.contains("Drover has moved the data"), "{applied:#?}");
    eventually("its pod wait", || {
        space.pods().iter().any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });
    pause(3.0);
    assert_eq!(space.get("persistentvolumeclaims/books")["status"]["phase"], "Pending");
    assert_eq!((app.witness().len(), &copies(&space)[0]["volume"]), (written, &json!(true_copy)));

    space.drover(&format!("copies restore {true_copy}")).ok();
    app.assert_runs_on(TARGET);
}

#[test]
fn a_dead_nodes_workload_comes_back_from_its_kept_copy_which_cannot_be_discarded_unasked() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.in_volume("echo archived >mark");
    space
        .drover(&format!("archive create sts/db --stop --store file://{}/store --wait", space.folder()))
        .ok();
    app.in_volume("echo kept >mark");
    let kept = app.volume();
    space.migrate("sts/db --to worker-2 --wait");
    app.in_volume("echo lost >mark");
    let mut bystander = deployment(template(&space, "bystander", &["own"]));
    bystander["spec"]["template"]["spec"]["tolerations"] =
        json!([{ "key": "node.kubernetes.io/unreachable", "operator": "Exists" }]);
    space.apply(&[&Space::claim("own", TARGET), &bystander]);
    App::running(&space, "bystander", "own");

    lab.run("stop worker-2");
    space.drover(&format!("copies discard {kept}")).refused("worker-2 does not answer");
    let plan = items(&drover("nodes recover worker-2 --dry-run -o json").json()["items"]);
    let choice =
        plan.iter().find(|it| it["namespace"] == *space.name && it["workload"]["name"] == "db").unwrap();
    assert_eq!((&choice["chosen"]["id"], items(&choice["copies"]).len()), (&json!(kept), 2));

    let restored = space.drover(&format!("copies restore {kept} --yes --wait"));
    assert!(restored.stderr.contains("Only this workload's pods"), "{restored:#?}");
    restored.ok();
    assert_eq!(app.in_volume("cat mark"), "kept");
    eventually("it write again", || app.witness().node() == SOURCE);
    assert!(!lab.get("/api/v1/nodes/worker-2")["spec"]["taints"].to_string().contains("out-of-service"));
    let is_untouched =
        |pod: &Value| pod["spec"]["nodeName"] == TARGET && pod["metadata"]["deletionTimestamp"].is_null();
    assert!(space.pods().iter().any(is_untouched));
    lab.boot(TARGET);
    assert_eq!(
        (space.get("pods/db-0")["spec"]["nodeName"].take(), app.in_volume("cat mark")),
        (json!(SOURCE), "kept".into())
    );
}

#[test]
fn going_back_in_place_needs_a_copy_that_is_there_and_spares_the_newer_one() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("photos", SOURCE)]);
    let first = space.volume_of("photos");
    lab.in_volume(&first, "echo first >mark");
    space.migrate("pvc/photos --to worker-2 --wait");
    let second = space.volume_of("photos");
    space.migrate("pvc/photos --to server-1 --keep-source 1d --wait");
    space.kubectl("delete pvc/photos");

    lab.in_volume(&first, "mv mark ../mark-$(basename $PWD)");
    space.drover(&format!("copies restore {first}")).failed("is empty");
    lab.in_volume(&first, "mv ../mark-$(basename $PWD) mark");
    space.drover(&format!("copies restore {first}")).ok();
    space.apply(&[&Space::claim("photos", SOURCE)]);
    assert_eq!(space.volume_of("photos"), first);
    let listed = copies(&space);
    assert_eq!((&listed[0]["volume"], &listed[0]["discardAt"]), (&json!(second), &Value::Null));
    space.drover(&format!("copies discard {second}")).refused("last reachable copy");
}

#[test]
fn a_discard_on_a_node_that_has_just_died_is_decided_again_when_that_is_back() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("photos", TARGET)]);
    let kept = space.volume_of("photos");
    lab.in_volume(&kept, "echo precious >mark");
    space.migrate("pvc/photos --to worker-1 --wait");
    let _engine = Engine::start();
    lab.run("stop worker-2");
    assert!(space.drover(&format!("copies discard {kept}")).ok().contains("when its node is back"));
    pause(10.0);
    space.kubectl("delete pvc/photos");
    lab.boot(TARGET);
    eventually("the reason listed", || space.drover("copies list").ok().contains("last reachable copy"));
    assert_eq!(lab.in_volume(&kept, "cat mark"), "precious");
}
