//! Volumes of a CSI driver: node-local ones, shared ones and raw devices.

use serde_json::{Value, json};

use crate::{crashes::kill_at_every_step, kit::*};

pub fn claim_in(class: &str, name: &str, size: &str) -> Value {
    let mut claim = Space::claim(name, SOURCE);
    claim["spec"]["storageClassName"] = json!(class);
    claim["spec"]["resources"]["requests"]["storage"] = json!(size);
    claim
}

/// `statefulset/db` on the source, in a volume of the class.
pub fn start_in<'a>(space: &'a Space<'a>, class: &str) -> App<'a> {
    space.lab.run("csi");
    let (claim, mut set) = (claim_in(class, "data-db-0", "256Mi"), stateful_set(space));
    set["spec"]["volumeClaimTemplates"][0]["spec"] = claim["spec"].clone();
    space.apply(&[&claim, &set]);
    App::running(space, "db-0", "data-db-0")
}

fn class_of(app: &App) -> String {
    text(&app.space.lab.volume(&app.volume()).unwrap()["spec"]["storageClassName"])
}

#[track_caller]
fn await_writes(app: &App) {
    let before = app.witness().len();
    eventually("more writes", || app.witness().len() > before + 2);
    app.assert_whole();
}

/// Cancels a move whose workload has been stopped. Its copy and its views must go.
#[track_caller]
fn cancel_behind_the_fence(space: &Space, line: &str, meanwhile: impl FnOnce()) {
    let moving = space.migrate(line);
    let engine = Engine::freezing_at(space, |step| step.phase == "Finishing");
    engine.frozen();
    drop(engine);
    meanwhile();
    moving.tell("cancel").ok();
    let _engine = Engine::start();
    let staged = text(&moving.reaches("Cancelled")["volumes"][0]["targetVolume"]);
    eventually("the staged copy go", || space.lab.volume(&staged).is_none());
    await_no_views(space.lab);
}

#[track_caller]
fn await_no_views(lab: &Lab) {
    let views = "/api/v1/persistentvolumes?labelSelector=drover.internal/task%3Dview";
    eventually("the views go", || lab.list(views).is_empty());
}

#[track_caller]
fn move_with_kills(space: &Space, line: &str, phases: fn(&str) -> bool) {
    let moving = space.migrate(line);
    kill_at_every_step(space, phases, |_| moving.ended().is_some());
    let _engine = Engine::start();
    moving.reaches("Succeeded");
}

#[test]
fn a_node_local_volume_moves_live_to_another_node_and_to_a_folder() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = start_in(&space, "loop");
    app.add_ballast(8);
    assert_eq!(space.drover("workloads -o json").json()["items"][0]["node"], SOURCE);
    space
        .drover(&format!("migrate sts/db --to {TARGET} --size 100Gi"))
        .refused("The class loop has room for");

    let old = app.volume();
    let moved = space.migrate(&format!("sts/db --to {TARGET} --wait"));
    app.assert_runs_on(TARGET);
    assert_eq!((class_of(&app), app.witness().runs().len()), ("loop".into(), 2));
    moved.tell("discard-source --wait").ok();
    assert!(lab.volume(&old).is_none());

    space.migrate(&format!("sts/db --to {TARGET} --class local-path --wait"));
    app.assert_runs_on(TARGET);
    assert_eq!(class_of(&app), "local-path");
}

#[test]
fn the_fence_holds_on_a_drivers_volume_and_a_move_outlasts_its_engines() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = start_in(&space, "loop");
    cancel_behind_the_fence(&space, &format!("sts/db --to {TARGET}"), || {
        let mut intruder = template(&space, "intruder", &["data-db-0"]);
        (intruder["apiVersion"], intruder["kind"], intruder["metadata"]["name"]) =
            (json!("v1"), json!("Pod"), json!("intruder"));
        intruder["spec"]["nodeName"] = json!(SOURCE);
        space.apply(&[&intruder]);
        eventually("the kubelet refuse it", || space.kubectl("get events").contains("PVC is not bound"));
        assert!(space.get("pods/intruder")["status"]["podIP"].is_null());
        space.kubectl("delete pod intruder --now");
    });
    app.assert_runs_on(SOURCE);
    move_with_kills(&space, &format!("sts/db --to {TARGET}"), |phase| phase != "Copying");
    app.assert_runs_on(TARGET);

    space.kubectl("scale sts/db --replicas=0");
    eventually("the pod go", || space.pods().is_empty());
    space.migrate(&format!("sts/db --to {SOURCE} --wait"));
    space.kubectl("scale sts/db --replicas=1");
    app.assert_runs_on(SOURCE);
    await_no_views(&lab);
}

#[test]
fn a_folder_that_has_outgrown_its_claim_joins_a_driver_with_a_larger_size() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    lab.run("csi");
    space.apply(&[&claim_in("local-path", "data", "4Mi"), &deployment(template(&space, "db", &["data"]))]);
    let app = App::running(&space, "db", "data");
    app.add_ballast(8);
    let line = format!("deploy/db --to {SOURCE} --class loop");
    space.drover(&format!("migrate {line}")).refused("With a filesystem of its own, it needs about 4");
    space.migrate(&format!("{line} --size 64Mi --wait"));
    app.assert_runs_on(SOURCE);

    let store = format!("--store file://{}/store", space.folder());
    std::fs::create_dir(format!("{}/store", space.folder())).unwrap();
    space.drover(&format!("archive create deploy/db {store} --wait")).ok();
    app.in_volume("rm ballast");
    space.drover(&format!("archive restore deploy/db {store} --to {TARGET} --yes --wait")).ok();
    assert_eq!((class_of(&app), lab.node_of(&app.volume()).unwrap()), ("loop".into(), TARGET.into()));
    app.in_volume("cksum ballast | cmp - ballast.sum");
}

#[test]
fn shared_storage_is_adopted_and_left_with_writers_on_two_nodes() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    lab.run("csi");
    space.apply(&[&Space::claim("data", SOURCE), &deployment(template(&space, "db", &["data"]))]);
    let app = App::running(&space, "db", "data");
    app.add_ballast(8);
    let there = format!("deploy/db --to {TARGET} --class shared");
    cancel_behind_the_fence(&space, &there, || {});
    app.assert_runs_on(SOURCE);
    move_with_kills(&space, &there, |phase| phase == "Finishing");
    await_writes(&app);
    let shared = app.volume();
    assert_eq!((class_of(&app), lab.node_of(&shared)), ("shared".into(), None));

    // The scheduler puts the second writer beside the first only if it must.
    let mut second = template(&space, "other", &["data"]);
    let apart = json!({ "labelSelector": { "matchLabels": { "app": "db" } }, "topologyKey": "kubernetes.io/hostname" });
    let apart = json!([{ "weight": 100, "podAffinityTerm": apart }]);
    second["spec"]["affinity"] =
        json!({ "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": apart } });
    App::set(&mut second["spec"], "SAVE_SECONDS", "2");
    space.apply(&[&deployment(second)]);
    let other = App::running(&space, "other", "data");
    assert_ne!(app.witness().node(), other.witness().node());

    let back = format!("deploy/db --to {SOURCE} --class local-path");
    let [twin, _] =
        space.static_claim("twin", None, json!({ "csi": lab.volume(&shared).unwrap()["spec"]["csi"] }));
    lab.apply(&twin);
    space.drover(&format!("migrate {back}")).refused("which has the same data");
    lab.kubectl(&format!("delete pv {}", text(&twin["metadata"]["name"])));
    assert!(space.drover(&format!("migrate {back} --dry-run")).ok().contains("outside the cluster"));
    cancel_behind_the_fence(&space, &back, || {});
    [&app, &other].into_iter().for_each(await_writes);
    move_with_kills(&space, &back, |phase| phase == "Stopping");
    [&app, &other].into_iter().for_each(|it| it.assert_runs_on(SOURCE));

    assert!(space.drover("copies list").ok().contains("shared storage"));
    space.drover(&format!("copies discard {shared} --wait")).ok();
    assert!(lab.volume(&shared).is_none());
}

/// The StatefulSet `db`, whose writer puts each line in a sector of its own on a raw device.
pub fn start_on_device<'a>(space: &'a Space<'a>) -> App<'a> {
    const WRITER: &str = r#"trap 'exit 0' TERM
read run < /proc/sys/kernel/random/uuid
number=$(head -c 8000000 /dev/data | tr -d '\000' | wc -l)
while true; do
  read now _ < /proc/uptime
  echo "$((number + 1)) $run $NODE $now" | dd of=/dev/data bs=512 seek=$number conv=sync,notrunc,fsync 2>/dev/null
  number=$((number + 1))
  echo "$number $run $NODE $now" >> /witness/db-0.log
  sleep 0.05
done"#;
    space.lab.run("csi");
    let (mut claim, mut set) = (claim_in("loop", "data-db-0", "64Mi"), stateful_set(space));
    claim["spec"]["volumeMode"] = json!("Block");
    set["spec"]["volumeClaimTemplates"][0]["spec"] = claim["spec"].clone();
    let container = &mut set["spec"]["template"]["spec"]["containers"][0];
    container["command"][2] = json!(WRITER);
    container["volumeMounts"].as_array_mut().unwrap().pop();
    container["volumeDevices"] = json!([{ "name": "data", "devicePath": "/dev/data" }]);
    space.apply(&[&claim, &set]);
    App::running(space, "db-0", "data-db-0")
}

#[track_caller]
pub fn assert_device_runs_on(app: &App, node: &str) {
    let before = app.witness().len();
    eventually("more writes", || app.witness().len() > before && app.witness().node() == node);
    let witness = app.witness();
    witness.audit(&app.in_volume(r"head -c 8000000 device | tr -d '\000'")).unwrap();
}

#[test]
fn a_raw_device_moves_there_and_back() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = start_on_device(&space);
    let there = format!("sts/db --to {TARGET}");
    space.drover(&format!("migrate {there} --class local-path")).refused("raw block volume");
    space.drover(&format!("migrate {there} --size 32Mi")).refused("The least size that fits is 64Mi");
    cancel_behind_the_fence(&space, &there, || {});
    assert_device_runs_on(&app, SOURCE);
    move_with_kills(&space, &there, |phase| phase == "Finishing");
    assert_device_runs_on(&app, TARGET);
    space.migrate(&format!("sts/db --to {SOURCE} --size 128Mi --wait"));
    assert_device_runs_on(&app, SOURCE);
}
