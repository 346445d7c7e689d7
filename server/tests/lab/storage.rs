//! Another class or size, and volumes that were made by hand.

use serde_json::{Value, json};

use crate::kit::*;

/// A class of the test's own, named after its namespace.
pub fn class(space: &Space, provisioner: &str) -> String {
    space.lab.apply(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": space.name },
        "provisioner": provisioner,
        "reclaimPolicy": "Retain",
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    space.name.clone()
}

/// Makes a free volume of that class on an empty folder, and returns its name.
pub fn free_volume(space: &Space, node: &str) -> String {
    let path = format!("/var/lib/{}", space.name);
    space.lab.shell(node, &format!("mkdir -p {path}"));
    let [mut volume, _] = space.static_claim(node, Some(node), json!({ "local": { "path": path } }));
    volume["spec"]["claimRef"].take();
    (volume["spec"]["storageClassName"], volume["spec"]["capacity"]) =
        (json!(space.name), json!({ "storage": "2Gi" }));
    space.lab.apply(&volume);
    await_free(space, &text(&volume["metadata"]["name"]))
}

#[track_caller]
fn await_free(space: &Space, name: &str) -> String {
    let is_free = |it: Value| it["status"]["phase"] == "Available" && it["spec"]["claimRef"].is_null();
    eventually(&format!("{name} be free"), || space.lab.volume(name).is_some_and(is_free));
    name.into()
}

/// The class and the size of the claim, and then of its volume.
fn shape(app: &App) -> Value {
    let claim = &app.space.get(&format!("persistentvolumeclaims/{}", app.claim))["spec"];
    let volume = &app.space.lab.volume(&app.volume()).unwrap()["spec"];
    let sizes = [&claim["resources"]["requests"]["storage"], &volume["capacity"]["storage"]];
    json!([claim["storageClassName"], sizes[0], volume["storageClassName"], sizes[1]])
}

#[test]
fn a_claim_changes_its_class_and_size_on_its_own_node_and_back() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (app, fast) = (App::start(&space), class(&space, "rancher.io/local-path"));
    app.add_ballast(8);
    let refuses = |flags: &str, cause: &str| {
        space.drover(&format!("migrate sts/db --to {SOURCE} {flags}")).refused(cause)
    };
    refuses("--class absent", "no storage class named absent");
    space
        .drover(&format!("nodes drain {SOURCE} --dry-run --class absent"))
        .refused("no storage class named absent");
    refuses("--class local-path --size 1GiB", "already on");
    refuses("--size 4Mi", "The least size that fits is 9Mi");
    space.kubectl("create quota disks --hard=requests.storage=2Gi");
    eventually("the quota count", || {
        space.get("resourcequotas/disks")["status"]["used"]["requests.storage"] == "1Gi"
    });
    refuses("--size 3Gi", "no room for the new claim");

    let line = format!("sts/db --to {SOURCE} --class {} --size 500Mi", fast.to_uppercase());
    let plan = space.drover(&format!("migrate {line} --dry-run")).ok();
    assert!(
        plan.contains(&format!("`storageClassName: {fast}`")) && plan.contains("--cascade=orphan"),
        "{plan}"
    );
    let old = app.volume();
    space.migrate(&format!("{line} --wait")).assert_tidy();
    app.assert_runs_on(SOURCE);
    assert_ne!(app.volume(), old);
    assert_eq!(shape(&app), json!([fast, "500Mi", fast, "500Mi"]));
    let spec = lab.volume(&app.volume()).unwrap();
    assert_eq!(spec["spec"]["persistentVolumeReclaimPolicy"], "Retain");
    assert_eq!(spec["metadata"]["annotations"]["drover.internal/former-request"], (1 << 30).to_string());

    space.migrate(&format!("sts/db --to {TARGET} --class local-path --size 2Gi --wait"));
    app.assert_runs_on(TARGET);
    assert_eq!(shape(&app), json!(["local-path", "2Gi", "local-path", "2Gi"]));
    let shown = space.drover("migrations show data-db-0-move-1").ok();
    assert!(shown.contains("with 500Mi") && !shown.contains("--cascade"), "{shown}");
}

#[test]
fn a_stateful_set_that_makes_its_claim_first_gets_the_new_volume_and_no_other() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, fast) = (App::start(&space), class(&space, "rancher.io/local-path"));
    let moving = space.migrate(&format!("sts/db --to {TARGET} --class {fast} --size 100Mi"));
    let engine = Engine::freezing_at(&space, |step| {
        step.phase == "Switching" && step.name == "before step: DeleteClaim"
    });
    engine.frozen();
    drop(engine);
    space.kubectl("delete pvc data-db-0 --ignore-not-found");
    space.kubectl("delete pod db-0 --ignore-not-found");
    app.assert_runs_on(TARGET);

    let _engine = Engine::start();
    let status = moving.reaches("Succeeded");
    assert!(status["warnings"].to_string().contains("was made again from its manifest"), "{status:#}");
    assert_eq!(shape(&app), json!(["local-path", "1Gi", fast, "100Mi"]));
    let is_for_claim = |it: &Value| it["spec"]["claimRef"]["namespace"] == *space.name;
    assert_eq!(lab.list("/api/v1/persistentvolumes").into_iter().filter(is_for_claim).count(), 1);
}

#[test]
fn a_free_volume_is_filled_only_if_it_is_empty_and_a_cancel_frees_it() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let ssd = class(&space, "kubernetes.io/no-provisioner");
    let home = free_volume(&space, SOURCE);
    let mut claim = Space::claim("data", SOURCE);
    claim["metadata"]["annotations"].take();
    claim["spec"]["storageClassName"] = json!(ssd);
    space.apply(&[&claim, &deployment(template(&space, "db", &["data"]))]);
    let (app, there) = (App::running(&space, "db", "data"), format!("deploy/db --to {TARGET}"));
    space.drover(&format!("migrate {there}")).refused("has no free volume");

    let away = free_volume(&space, TARGET);
    lab.in_volume(&away, "echo mine > stranger");
    space.drover(&format!("migrate {there}")).refused("holds files");
    let engine = Engine::start();
    let spec = json!({ "workload": { "kind": "Deployment", "name": "db" }, "targetNode": TARGET });
    let record = json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": "blind" }, "spec": spec });
    space.apply(&[&record]);
    let blind = Move::of(&space, &record);
    assert!(text(&blind.reaches("Failed")["message"]).contains("holds files"));
    blind.tell("cancel").ok();
    assert_eq!(lab.in_volume(&await_free(&space, &away), "cat stranger; rm stranger"), "mine");

    let held = space.migrate(&format!("{there} --hold"));
    held.reaches("Synced");
    held.tell("cancel").ok();
    assert_eq!(lab.in_volume(&await_free(&space, &away), "ls -A"), "");

    drop(engine);
    let moving = space.migrate(&there);
    crate::crashes::kill_at_every_step(&space, |phase| phase == "Preparing", |_| moving.ended().is_some());
    let _engine = Engine::start();
    moving.reaches("Succeeded");
    app.assert_runs_on(TARGET);
    assert_eq!((app.volume(), shape(&app)), (away, json!([ssd, "1Gi", ssd, "2Gi"])));

    let back = format!("deploy/db --to {SOURCE}");
    space.drover(&format!("migrate {back}")).refused(&format!("Discard the kept copy {home}"));
    moving.tell("discard-source").ok();
    eventually("the kept copy go", || lab.volume(&home).is_none());
    free_volume(&space, SOURCE);
    space.migrate(&back).reaches("Succeeded");
    app.assert_runs_on(SOURCE);
}

#[test]
fn a_host_path_volume_goes_to_the_folder_that_an_admin_has_named_with_no_network() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let folder = |name: &str| format!("/var/lib/{}/{name}", space.name);
    lab.shell(SOURCE, &format!("mkdir -p {} {} {}", folder("card"), folder("ssd"), folder("ram")));
    let on =
        |name: &str| space.static_claim(name, Some(SOURCE), json!({ "hostPath": { "path": folder(name) } }));
    let [volume, claim] = on("card");
    space.apply(&[&volume, &claim, &deployment(template(&space, "db", &["card"]))]);
    let app = App::running(&space, "db", "card");
    app.in_volume("touch marked; setfattr -n trusted.mark -v 1 marked; setfattr -n user.mark -v 2 marked; chattr +d marked");
    let [ssd, ram] = ["ssd", "ram"].map(|name| {
        let [mut free, _] = on(name);
        free["spec"]["claimRef"].take();
        lab.apply(&free);
        await_free(&space, &text(&free["metadata"]["name"]))
    });
    let line = |volume: &str| format!("deploy/db --to {SOURCE} --volume {volume}");
    space.drover(&format!("migrate {}", line("absent"))).refused("no volume named absent");
    lab.shell(SOURCE, &format!("mount -t ramfs none {}", folder("ram")));
    let plan = space.drover(&format!("migrate {} --dry-run", line(&ram)));
    assert!(plan.stdout.contains("cannot keep user.* attributes, which \"marked\" has"), "{}", plan.stdout);
    lab.kubectl(&format!("delete pv {ram}"));

    let _engine = Engine::start();
    let moving = space.migrate(&format!("{} --hold", line(&format!("pv/{ssd}"))));
    let receiver = text(&moving.reaches("Synced")["volumes"][0]["movers"][0]["pod"]);
    let arguments = lab.kubectl(&format!("-n drover-system exec {receiver} -- cat /drover/arguments"));
    assert!(arguments.contains("--listen unix:"), "{arguments}");
    moving.tell("cutover").ok();
    moving.reaches("Succeeded");
    app.assert_runs_on(SOURCE);
    assert_eq!(app.volume(), ssd);
    assert_eq!(
        app.in_volume(
            "getfattr --only-values -n trusted.mark marked; lsattr marked | cut -d' ' -f1 | tr -dc d"
        ),
        "1d"
    );

    space.drover(&format!("migrate deploy/db --to {SOURCE} --size 5Gi")).refused("no class that makes one");
    space.migrate(&format!("deploy/db --to {SOURCE} --class local-path --wait"));
    space
        .drover(&format!("migrate {}", line(&ssd)))
        .refused(&format!("Discard the kept copy {ssd} to free it"));
    space.drover(&format!("copies discard {ssd} --wait")).ok();
    assert_eq!(lab.in_volume(&await_free(&space, &ssd), "ls -A"), "");
}

#[test]
fn files_in_a_folder_that_a_class_hands_out_are_neither_overwritten_nor_erased() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (app, folder) = (App::start(&space), format!("/var/lib/rancher/k3s/storage/{}", space.name));
    lab.apply(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": space.name },
        "provisioner": "rancher.io/local-path",
        "parameters": { "pathPattern": space.name, "allowUnsafePathPattern": "true" },
    }));
    lab.shell(TARGET, &format!("mkdir -p {folder}; echo mine > {folder}/photo"));
    let _engine = Engine::start();
    let moving = space.migrate(&format!("sts/db --to {TARGET} --class {}", space.name));
    let failed = moving.reaches("Failed");
    assert!(text(&failed["message"]).contains("holds files"), "{failed:#}");
    moving.tell("cancel").ok();
    eventually("the volume go", || lab.volume(&text(&failed["volumes"][0]["targetVolume"])).is_none());
    assert_eq!(lab.shell(TARGET, &format!("cat {folder}/*")), "mine");
    app.assert_runs_on(SOURCE);
}

#[test]
fn a_disk_that_is_mounted_late_on_a_free_volume_keeps_its_files() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let (app, ssd) = (App::start(&space), class(&space, "kubernetes.io/no-provisioner"));
    let (free, _engine) = (free_volume(&space, TARGET), Engine::start());
    let moving = space.migrate(&format!("sts/db --to {TARGET} --class {ssd} --hold"));
    let receiver = text(&moving.reaches("Synced")["volumes"][0]["movers"][0]["pod"]);
    lab.in_volume(&free, "mount -t tmpfs none $PWD; echo mine > $PWD/photo");
    lab.kubectl(&format!("-n drover-system delete pod {receiver}"));
    moving.reaches("Failed");
    moving.tell("retry").ok();
    eventually("the retry fail", || text(&moving.status()["message"]).contains("holds files"));
    moving.reaches("Failed");
    moving.tell("cancel").ok();
    eventually("the wipe be held back", || {
        space.drover("copies list -o json").ok().contains("is another folder now")
    });
    assert_eq!(lab.in_volume(&free, "cat photo"), "mine");
    app.assert_runs_on(SOURCE);
}

#[test]
fn a_shrunk_claim_keeps_its_size_and_its_manifest_still_gets_the_true_copy() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("data", SOURCE), &deployment(template(&space, "db", &["data"]))]);
    let app = App::running(&space, "db", "data");
    space.migrate(&format!("deploy/db --to {SOURCE} --size 100Mi --wait"));
    let moving = space.migrate(&format!("deploy/db --to {TARGET}"));
    let engine = Engine::freezing_at(&space, |step| {
        step.phase == "Switching" && step.name == "after step: DeleteClaim"
    });
    engine.frozen();
    drop(engine);
    eventually("the old claim go", || space.find("persistentvolumeclaims/data").is_none());
    let mut manifest = Space::claim("data", "");
    manifest["metadata"]["annotations"].take();
    space.apply(&[&manifest]);
    app.assert_runs_on(TARGET);
    let _engine = Engine::start();
    moving.reaches("Succeeded");
    assert_eq!(shape(&app), json!(["local-path", "1Gi", "local-path", "100Mi"]));
}
