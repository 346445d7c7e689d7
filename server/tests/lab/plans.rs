//! What can be known beforehand is in the plan, read from real objects.

use serde_json::{Value, json};

use crate::kit::*;

fn plan(space: &Space, arguments: &str) -> Value {
    let outcome = space.drover(&format!("migrate {arguments} --dry-run -o json"));
    let plan: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"));
    assert_eq!(outcome.code, Some(i32::from(!obstacles(&plan).is_empty())));
    plan
}

fn obstacles(plan: &Value) -> Vec<String> {
    let all = [items(&plan["blockers"]), items(&plan["targets"][0]["blockers"])].concat();
    assert!(all.iter().all(|problem| !text(&problem["remedy"]).is_empty()));
    let mut reasons: Vec<_> = all.iter().map(|problem| text(&problem["reason"])).collect();
    reasons.sort();
    reasons
}

#[test]
fn a_dry_run_counts_allocated_bytes_ranks_the_targets_and_changes_nothing() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.in_volume("head -c 8M /dev/urandom > data; truncate -s 100G data; touch file-{1..50}");
    let volume = lab.volume(&app.volume());

    let ranked = plan(&space, "sts/db");
    assert_eq!(
        Vec::from_iter(items(&ranked["targets"]).iter().map(|target| text(&target["node"]))),
        [TARGET, "server-1"]
    );
    let estimate = &ranked["estimate"];
    assert!((8 << 20..9 << 20).contains(&estimate["bytes"].as_u64().unwrap()), "{estimate}");
    assert!((52..=53).contains(&estimate["files"].as_u64().unwrap()), "{estimate}");
    assert!(estimate["outageSeconds"].as_f64() > Some(0.0) && ranked["pods"] == json!(["db-0"]));
    assert!(space.migrations().is_empty());
    assert_eq!((lab.volume(&app.volume()), app.witness().runs().len()), (volume, 1));
}

#[test]
fn what_would_keep_the_pod_off_the_target_rules_it_out() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let ports = json!([{ "containerPort": 80, "hostPort": 31_999 }]);
    let mut neighbour = deployment(template(&space, "neighbour", &[]));
    let pod = &mut neighbour["spec"]["template"]["spec"];
    (pod["nodeName"], pod["containers"][0]["ports"]) = (json!(TARGET), ports.clone());
    pod["containers"][0]["command"] = json!(["sleep", "1000"]);
    pod["terminationGracePeriodSeconds"] = json!(1);
    space.apply(&[&neighbour]);
    let term = |app| json!({ "requiredDuringSchedulingIgnoredDuringExecution": [{ "labelSelector": { "matchLabels": { "app": app } }, "topologyKey": "kubernetes.io/hostname" }] });
    let cases = [
        ("/nodeSelector", json!({ "kubernetes.io/arch": "s390x" }), "kubernetes.io/arch=s390x"),
        ("/affinity", json!({ "podAntiAffinity": term("neighbour") }), "anti-affinity"),
        ("/affinity", json!({ "podAffinity": term("absent") }), "required affinity"),
        ("/containers/0/ports", ports, "host port 31999/TCP"),
        ("/containers/0/resources", json!({ "requests": { "cpu": "900" } }), "of cpu unrequested"),
        ("/containers/0/resources", json!({ "requests": { "memory": "90Ti" } }), "of memory unrequested"),
    ];
    space.apply(&[&Space::claim("data", SOURCE)]);
    space.kubectl("wait pvc/data --for=jsonpath={.status.phase}=Bound --timeout=100s");
    let mut workload = deployment(template(&space, "app", &["data"]));
    workload["spec"]["replicas"] = json!(0);
    for (path, value, cause) in cases {
        let (mut changed, (parent, field)) = (workload.clone(), path.rsplit_once('/').unwrap());
        changed["spec"]["template"]["spec"].pointer_mut(parent).unwrap()[field] = value;
        space.apply(&[&changed]);
        space.drover("migrate deploy/app --to worker-2").refused(cause);
    }
}

#[test]
fn what_would_block_the_stop_or_the_switch_is_found_first_and_again_before_stopping() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let _engine = Engine::start();
    let held = space.migrate("sts/db --to worker-2 --hold");
    held.reaches("Synced");

    space.kubectl("create pdb strict --selector app=db --min-available 1");
    held.tell("cutover --wait").failed("disruption budget");
    assert_eq!(held.status()["failure"]["stage"], "Synced");
    held.tell("cancel --wait").ok();

    space.kubectl("create quota small --hard requests.storage=100Mi");
    space
        .kubectl(r#"patch pvc data-db-0 --type merge -p {"metadata":{"finalizers":["example.com/backup"]}}"#);
    eventually("every blocker", || {
        obstacles(&plan(&space, "sts/db --to worker-2")) == ["ClaimHeld", "DisruptionBudget", "Quota"]
    });
    space.kubectl(r#"patch pvc data-db-0 --type merge -p {"metadata":{"finalizers":null}}"#);
    assert_eq!(app.witness().runs().len(), 1);
}

#[test]
fn an_image_that_the_target_cannot_pull_fails_the_move_before_anything_stops() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let image = format!("docker.io/library/{}:1", space.name);
    lab.shell(SOURCE, &format!("ctr -n k8s.io images tag docker.io/library/busybox:1.37 {image}"));
    let app = App::start_with(&space, |pod| pod["containers"][0]["image"] = json!(image));

    space.drover("migrate sts/db --to worker-2 --wait").failed("images cannot be pulled on worker-2");
    assert_eq!(app.witness().runs().len(), 1);
}
