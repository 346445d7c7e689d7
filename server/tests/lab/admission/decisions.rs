use super::*;

#[test]
fn a_rejected_node_stays_out_until_it_is_invited_again() {
    let scene = Scene::new();
    drover(&format!("nodes reject {SOURCE}")).refused("is in use");
    drover("nodes revoke server-1").refused("control plane");
    scene.join(&invite(""), &[]).ok();
    assert_eq!(drover(&format!("nodes reject {NEW} -o json")).json()["by"], "system:admin");
    assert!(scene.tokens().is_empty() && scene.lab.find(&format!("/api/v1/nodes/{NEW}")).is_none());

    scene.lab.run(&format!("stop {NEW}"));
    invite("");
    invite("");
    drover(&format!("nodes invitations --revoke {NEW}")).ok();
    scene.lab.attempt(&["start", NEW], "").failed("it was rejected");
    scene.join(&invite(""), &[]).ok();
    assert_eq!(shown(NEW)["approval"], "waiting");
    assert!(has_no_gate(&scene.lab));
}

#[test]
fn a_revoked_node_takes_back_a_cancelled_move_and_can_be_drained() {
    let scene = Scene::new();
    let space = Space::new(&scene.lab);
    let app = App::start_with(&space, |pod| {
        App::set(pod, "SAVE_SECONDS", "2");
        // So that only the gate, and no taint, keeps it from going back.
        pod["tolerations"] = json!([{ "key": QUARANTINE }]);
    });
    drover("nodes gate on").ok();
    let revoked = drover(&format!("nodes revoke {SOURCE}"));
    assert!(
        revoked.stdout.contains("db-0") && revoked.stderr.contains("nodes drain worker-1"),
        "{revoked:#?}"
    );
    try_pinned_pod(&space, SOURCE).failed("is not approved");
    drover(&format!("nodes reject {SOURCE}")).refused("holds the only copy");
    assert_eq!((shown(SOURCE)["approval"].take(), app.witness().runs().len()), (json!("revoked"), 1));

    let _engine = Engine::start();
    let moving = space.migrate("sts/db --to worker-2");
    eventually("the eviction", || space.get("pods/db-0")["metadata"]["deletionTimestamp"].is_string());
    moving.tell("cancel --wait").ok();
    app.assert_runs_on(SOURCE);
    assert_eq!((moving.status()["phase"].take(), app.witness().runs().len()), (json!("Cancelled"), 2));

    // Other tests' namespaces may still be on their way out.
    eventually("the node hold only this workload", || {
        items(&drover("nodes drain worker-1 --dry-run -o json").json()["remaining"]).len() == 1
    });
    let source = app.volume();
    drover(&format!("nodes drain {SOURCE} --wait")).ok();
    let node = scene.lab.place_of(&app.volume()).0;
    assert_ne!(node, SOURCE);
    app.assert_runs_on(&node);
    space.drover("migrate sts/db --to worker-1").refused("worker-1 is revoked");
    assert_ne!(shown(SOURCE)["advice"]["step"], "drain");
    drover(&format!("copies discard {source}")).ok();
    eventually("the provisioner remove the kept copy", || scene.lab.volume(&source).is_none());

    drover(&format!("nodes uncordon {SOURCE}")).ok();
    drover(&format!("nodes cordon {SOURCE}")).ok();
    let actions = Vec::from_iter(items(&shown(SOURCE)["decisions"]).iter().map(|it| text(&it["action"])));
    assert_eq!(actions, ["adopted", "revoked", "uncordoned", "cordoned"]);
    assert_eq!(scene.node(SOURCE)["spec"]["unschedulable"], true);
}

#[test]
fn without_the_right_to_patch_nodes_an_approval_says_only_that_and_the_node_still_waits() {
    let scene = Scene::new();
    let (lab, space) = (&scene.lab, Space::new(&scene.lab));
    let name = &space.name;
    lab.kubectl(&format!("taint node {TARGET} {QUARANTINE}:NoSchedule"));
    space.kubectl("create serviceaccount reader");
    let reading = json!([{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"] }]);
    let owner = json!({ "apiVersion": "v1", "kind": "Namespace", "name": name, "uid": lab.get(&format!("/api/v1/namespaces/{name}"))["metadata"]["uid"] });
    let (version, metadata) =
        ("rbac.authorization.k8s.io/v1", json!({ "name": name, "ownerReferences": [owner] }));
    lab.apply(
        &json!({ "apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": reading }),
    );
    lab.apply(&json!({
        "apiVersion": version,
        "kind": "ClusterRoleBinding",
        "metadata": metadata,
        "roleRef": { "kind": "ClusterRole", "name": name },
        "subjects": [{ "kind": "ServiceAccount", "name": "reader", "namespace": name }],
    }));
    let mut kubeconfig: Value = serde_json::from_str(&lab.kubectl("config view --raw -o json")).unwrap();
    kubeconfig["users"][0]["user"] = json!({ "token": space.kubectl("create token reader") });
    let path = format!("{}/kubeconfig", space.folder());
    std::fs::write(&path, kubeconfig.to_string()).unwrap();

    drover(&format!("--kubeconfig {path} nodes approve {TARGET}"))
        .refused(r#"cannot patch resource "nodes""#);
    drover(&format!("--kubeconfig {path} nodes gate on")).failed("cannot create");
    assert_eq!(shown(TARGET)["approval"], "waiting");
    assert_eq!(last_decision(SOURCE), Value::Null);
}
