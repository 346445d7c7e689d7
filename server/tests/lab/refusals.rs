//! What cannot be done gets one clear line, and changes nothing.

use serde_json::json;

use crate::kit::*;

#[test]
fn a_wrong_name_kind_node_or_cluster_gets_one_line() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let volume = lab.volume(&app.volume());
    for (arguments, cause) in [
        ("migrate sts/dbb --to worker-2", "There is no statefulset/dbb"),
        ("migrate service/db --to worker-2", "cannot move the kind \"service\""),
        ("migrate db --to worker-2", "has no kind"),
        ("migrate sts/../db --to worker-2", "not a Kubernetes name"),
        ("migrate sts/db --to worker-9", "no node named \"worker-9\""),
        ("migrate sts/db --to worker-1", "already on worker-1"),
        ("migrations retry nothing", "no migration named \"nothing\""),
        ("nodes approve worker-9", "no node named"),
        ("nodes list --kubeconfig /no/such/file", "no kubeconfig at /no/such/file"),
        ("nodes list --context elsewhere", "elsewhere"),
    ] {
        space.drover(arguments).refused(cause);
    }
    for usage in ["migrate", "migrate sts/db --to worker-2 --limit fast", "nodes list -o xml"] {
        assert_eq!(space.drover(usage).code, Some(2), "{usage}");
    }

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = json!({
        "current-context": "a",
        "contexts": [{ "name": "a", "context": { "cluster": "a" } }],
        "clusters": [{ "name": "a", "cluster": { "server": format!("https://{closed}"), "insecure-skip-tls-verify": true } }],
    });
    let path = format!("{}/kubeconfig", space.folder());
    std::fs::write(&path, config.to_string()).unwrap();
    space
        .drover(&format!("migrate sts/db --to worker-2 --kubeconfig {path}"))
        .refused("Could not reach the cluster");

    assert!(space.migrations().is_empty());
    assert_eq!((lab.volume(&app.volume()), app.witness().runs().len()), (volume, 1));
}

#[test]
fn what_has_no_movable_data_is_refused_with_the_reason() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut pod = template(&space, "lone", &["lone"]);
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("lone"));
    let mut unbound = Space::claim("unbound", SOURCE);
    unbound["metadata"]["annotations"].take();
    let block = space.static_claim(
        "block",
        Some(SOURCE),
        json!({ "volumeMode": "Block", "local": { "path": "/dev/unused" } }),
    );
    let shared =
        space.static_claim("shared", None, json!({ "nfs": { "server": "nfs.invalid", "path": "/" } }));
    space.apply(&[
        &Space::claim("lone", SOURCE),
        &pod,
        &unbound,
        &block[0],
        &block[1],
        &shared[0],
        &shared[1],
    ]);
    App::running(&space, "lone", "lone");
    space.kubectl("wait pvc/block pvc/shared --for=jsonpath={.status.phase}=Bound");

    for (workload, cause) in [
        ("pod/lone", "nothing would recreate it"),
        ("pvc/lone", "nothing would recreate it"),
        ("pvc/unbound", "not bound"),
        ("pvc/block", "raw block volume"),
        ("pvc/shared", "not node-local"),
    ] {
        space.drover(&format!("migrate {workload} --to worker-2")).refused(cause);
    }
    assert!(space.migrations().is_empty());
}

#[test]
fn the_doctor_passes_the_lab_and_names_an_image_that_cannot_be_pulled() {
    let _lab = Lab::shared();
    let findings = items(&drover("doctor -o json").json()["items"]);
    assert!(findings.len() >= 6 && findings.iter().all(|finding| finding["passed"] == true));
    let failed = drover("doctor --mover-image no-such-image:1").failed("checks failed");
    assert!(
        failed.stdout.contains("no-such-image") && failed.stdout.contains("--mover-image"),
        "{failed:#?}"
    );
}

#[test]
fn the_doctor_tells_a_user_who_may_not_read_the_cluster_what_to_do() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.kubectl("create serviceaccount nobody");
    let mut config: serde_json::Value =
        serde_json::from_str(&lab.kubectl("config view --raw --flatten -o json")).unwrap();
    config["users"][0]["user"] = serde_json::json!({ "token": space.kubectl("create token nobody").trim() });
    let path = format!("{}/kubeconfig", space.folder());
    std::fs::write(&path, config.to_string()).unwrap();
    let failed = drover(&format!("doctor --kubeconfig {path}")).failed("checks failed");
    assert!(failed.stdout.contains("Rights") && failed.stdout.contains("admin's kubeconfig"), "{failed:#?}");
}
