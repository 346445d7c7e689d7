//! Whatever ties a workload to its node is moved, or is named in the plan.

use serde_json::{Value, json};

use crate::kit::*;

fn mount(pod: &mut Value, path: &str, kind: &str) {
    pod["volumes"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "name": "host", "hostPath": { "path": path, "type": kind } }));
    pod["containers"][0]["volumeMounts"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "name": "host", "mountPath": "/host" }));
}

fn drain_item(space: &Space) -> Value {
    let remaining = items(&drover("nodes drain worker-1 --dry-run -o json").json()["remaining"]);
    remaining.into_iter().find(|item| item["namespace"] == *space.name).expect("the drain passes it over")
}

#[test]
fn a_host_folder_and_a_hopeless_budget_block_until_each_is_accepted() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let folder = format!("/var/lib/{}", space.name);
    let app = App::start_with(&space, |pod| mount(pod, &folder, "DirectoryOrCreate"));
    lab.shell(SOURCE, &format!("echo world >{folder}/save"));
    space.kubectl("create poddisruptionbudget db --selector app=db --min-available 1");
    space.kubectl("wait pdb/db --for=jsonpath={.status.expectedPods}=1");

    space.drover("migrate sts/db --to worker-2").refused("waiting cannot help");
    let accepting = "sts/db --to worker-2 --accept disruption-budget";
    space
        .drover(&format!("migrate {accepting}"))
        .refused(&format!("{folder} has content on worker-1, and is absent"));
    assert!(
        space.migrations().is_empty()
            && lab.shell(TARGET, &format!("ls -d {folder}* 2>/dev/null || true")).is_empty()
    );

    let moved = space.migrate(&format!("{accepting} --accept LeftBehind --wait"));
    assert_eq!(moved.find().unwrap()["spec"]["accept"], json!(["LeftBehind", "DisruptionBudget"]));
    assert!(moved.status()["warnings"].to_string().contains(&folder));
    app.assert_runs_on(TARGET);
}

#[test]
fn a_workload_with_only_a_host_folder_is_listed_and_refused_with_the_way_out() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut bare = deployment(template(&space, "bare", &[]));
    bare["spec"]["template"]["spec"]["nodeName"] = json!(SOURCE);
    bare["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["sh", "-c", "trap exit TERM; sleep 999 & wait"]);
    space.apply(&[&bare]);
    eventually("its pod", || !space.pods().is_empty());
    let listed = &space.drover("workloads -o json").json()["items"][0];
    assert_eq!((&listed["node"], &listed["hostFolders"]), (&json!(SOURCE), &json!([space.folder()])));
    assert_eq!(drain_item(&space)["state"], "Blocked");
    space.drover("migrate deploy/bare --to worker-2").refused("Create a PersistentVolume with that hostPath");
}

#[test]
fn a_volume_with_no_affinity_is_where_its_pod_runs_and_keeps_its_type() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let folder = format!("/var/lib/{}", space.name);
    let [volume, claim] = space.static_claim(
        "pages",
        None,
        json!({ "hostPath": { "path": folder, "type": "DirectoryOrCreate" } }),
    );
    let mut pages = deployment(template(&space, "pages", &["pages"]));
    pages["spec"]["template"]["spec"]["securityContext"] = json!({ "fsGroup": 2000 });
    pages["spec"]["template"]["spec"]["nodeSelector"] = json!({ "kubernetes.io/hostname": SOURCE });
    pages["spec"]["strategy"] = json!({ "type": "Recreate" });
    space.apply(&[&volume, &claim]);
    space.volume_of("pages");
    space.drover("migrate pvc/pages --to worker-2").refused("the node that has its data is unknown");
    space.apply(&[&pages]);
    let app = App::running(&space, "pages", "pages");
    assert_eq!(space.drover("workloads -o json").json()["items"][0]["node"], SOURCE);
    assert_eq!(drain_item(&space)["state"], "Queued");

    lab.shell("server-1", &format!("mkdir {folder}; touch {folder}/other"));
    space.drover("migrate deploy/pages --to worker-2").refused("server-1 has content at");
    lab.shell("server-1", &format!("rm -r {folder}"));
    let (old, _engine) = (app.volume(), Engine::start());
    let moving = space.migrate("deploy/pages --to worker-2");
    let edit = moving.reaches("Synced")["edits"][0].take();
    assert_eq!(lab.place_of(&old).0, SOURCE, "a pod could start on another node's folder");
    space.paste(&text(&edit["command"]));
    moving.reaches("Succeeded");
    app.assert_runs_on(TARGET);
    assert_eq!(app.in_volume("stat -c %g pages.log"), "0", "fsGroup does not apply to a hostPath volume");
}

#[test]
fn the_cutover_waits_for_a_running_job_and_later_jobs_run_on_the_target() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let mut job = template(&space, "report", &["data-db-0"]);
    let script = "cd /data/*; echo start $NODE >>jobs; until [ -e /witness/go ]; do sleep 0.1; done; echo end $NODE >>jobs";
    (job["spec"]["containers"][0]["command"][2], job["spec"]["restartPolicy"]) =
        (json!(script), json!("Never"));
    let spec =
        json!({ "schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": { "spec": { "template": job } } });
    space.apply(&[&json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "name": "report" }, "spec": spec })]);
    space.kubectl("create job first --from cronjob/report");
    eventually("the job start", || !app.in_volume("cat jobs || true").is_empty());

    let _engine = Engine::start();
    let moving = space.migrate("sts/db --to worker-2");
    assert!(text(&moving.reaches("Synced")["message"]).contains("waits for the job first"));
    assert_eq!(app.witness().runs().len(), 1);
    std::fs::write(format!("{}/go", space.folder()), "").unwrap();
    moving.reaches("Succeeded");
    space.kubectl("create job second --from cronjob/report");
    space.kubectl("wait job/first job/second --for=condition=Complete --timeout=100s");
    assert_eq!(app.in_volume("xargs <jobs"), "start worker-1 end worker-1 start worker-2 end worker-2");
    app.assert_runs_on(TARGET);
}

#[test]
fn a_move_that_would_cross_the_kubelets_eviction_threshold_is_blocked_and_one_off_such_a_node_works() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(120);
    lab.run("eviction worker-2 on");
    lab.await_node(TARGET);
    let leave_free = |above: i32| {
        let figures = "read size free < <(df -B1 --output=size,avail /var/lib | tail -1)";
        lab.free_disk(TARGET);
        lab.shell(
            TARGET,
            &format!("{figures}; fallocate -l $((free - size / 20 - {above} * 1048576)) /var/lib/filler"),
        );
    };
    leave_free(80);
    space.drover("migrate sts/db --to worker-2").refused("its kubelet evicts pods under");
    space.apply(&[&Space::claim("small", TARGET)]);
    lab.in_volume(&space.volume_of("small"), "echo small >mark");

    leave_free(-50);
    eventually("disk pressure", || {
        lab.get("/api/v1/nodes/worker-2")["spec"]["taints"].to_string().contains("disk-pressure")
    });
    space.migrate("pvc/small --to worker-1 --wait");
    assert_eq!(lab.in_volume(&space.volume_of("small"), "cat mark"), "small");
    lab.free_disk(TARGET);
    lab.run("eviction worker-2 off");
    eventually("the pressure end", || lab.get("/api/v1/nodes/worker-2")["spec"]["taints"].is_null());
    lab.await_node(TARGET);
}

#[test]
fn a_volume_with_no_affinity_that_is_applied_anew_during_a_move_stays_with_its_data() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let source =
        json!({ "hostPath": { "path": format!("/var/lib/{}", space.name), "type": "DirectoryOrCreate" } });
    let ([volume, claim], mut pages) =
        (space.static_claim("pages", None, source), deployment(template(&space, "pages", &["pages"])));
    pages["spec"]["template"]["spec"]["nodeSelector"] = json!({ "kubernetes.io/hostname": SOURCE });
    space.apply(&[&volume, &claim, &pages]);
    let (app, _engine) = (App::running(&space, "pages", "pages"), Engine::start());
    let (old, held) = (app.volume(), space.migrate("deploy/pages --to worker-2 --hold --wait"));
    space.kubectl(&format!("delete deploy/pages pvc/pages pv/{old}"));
    held.reaches("Failed");
    pages["spec"]["template"]["spec"]["nodeSelector"].take();
    space.apply(&[&volume, &claim, &pages]);
    held.tell("cancel --wait").ok();
    app.assert_runs_on(SOURCE);
}
