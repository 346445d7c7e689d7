use std::time::Instant;

use super::*;

#[test]
fn with_no_engine_running_an_untainted_stranger_gets_no_pod_even_under_an_approved_name() {
    let scene = Scene::gated();
    let (lab, space) = (&scene.lab, Space::new(&scene.lab));
    try_pinned_pod(&space, NEW).failed("is not approved");
    scene.join(&invite(""), &["--no-taint"]).ok();
    assert_eq!(shown(NEW)["approval"], "waiting");

    let eager = |name| {
        let only_there = json!({ "kubernetes.io/hostname": NEW });
        pod(name, json!({ "nodeSelector": only_there, "tolerations": [{ "operator": "Exists" }] }))
    };
    let is_kept_off = |name: &str| {
        try_pinned_pod(&space, NEW).failed("is not approved");
        eventually("the binding refused", || {
            let pod = space.get(&format!("pods/{name}"));
            assert!(pod["spec"]["nodeName"].is_null(), "{pod:#}");
            pod["status"]["conditions"].to_string().contains("is not approved")
        });
    };
    let ordinary = ["a", "b", "c", "d"].map(|name| pod(name, json!({})));
    space.apply(&[&eager("eager")]);
    space.apply(&ordinary.each_ref());
    is_kept_off("eager");
    for name in ["a", "b", "c", "d"] {
        assert_ne!(await_running(&space, name), NEW);
    }
    let failures = space
        .kubectl("get events --field-selector reason=FailedScheduling,involvedObject.name!=eager -o name");
    assert_eq!(failures, "", "the scheduler tried the stranger for an ordinary pod");

    drover(&format!("nodes approve {NEW}")).ok();
    assert_eq!(scene.taints(NEW), [] as [String; 0]);
    assert!(scene.tokens().is_empty());
    try_pinned_pod(&space, NEW).ok();

    space.kubectl("delete pod eager");
    lab.run(&format!("stop {NEW}"));
    lab.kubectl(&format!("delete node {NEW}"));
    lab.run(&format!("start {NEW}"));
    space.apply(&[&eager("again")]);
    is_kept_off("again");
    assert_eq!(shown(NEW)["decisions"], json!([]));

    // A node that waits goes on waiting without the gate.
    drover("nodes gate off").ok();
    assert!(has_no_gate(lab) && scene.taints(NEW).contains(&QUARANTINE.into()));
    try_pinned_pod(&space, NEW).ok();
}

#[test]
fn the_gate_adopts_what_is_in_use_and_goes_by_the_live_labels() {
    let scene = Scene::new();
    let (lab, space) = (&scene.lab, Space::new(&scene.lab));
    lab.kubectl(&format!("taint node {TARGET} {QUARANTINE}:NoSchedule"));
    assert!(has_no_gate(lab));
    let turned_on = drover(&format!("nodes gate on --exempt {}-cni", space.name));
    assert!(turned_on.stderr.contains(SOURCE) && !turned_on.stderr.contains(TARGET), "{turned_on:#?}");
    let exemptions = turned_on.ok();
    assert!(exemptions.contains("Pods in kube-system") && exemptions.contains("-cni"), "{exemptions}");
    assert_eq!(last_decision(SOURCE)["action"], "adopted");
    try_pinned_pod(&space, SOURCE).ok();
    try_pinned_pod(&space, "server-1").ok();
    try_pinned_pod(&space, TARGET).failed("is not approved");

    // To the gate, a node that has only just registered looks like one that does not exist.
    space.apply(&[&pod("waiting", json!({ "schedulerName": "none" }))]);
    let try_binding = |node: &str| {
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding", "metadata": { "name": "waiting" }, "target": { "name": node },
        });
        let create = ["kubectl", "-n", &space.name, "create", "--dry-run=server", "-f", "-"];
        lab.attempt(&create, &binding.to_string())
    };
    try_binding(SOURCE).ok();
    try_binding(TARGET).failed("is not approved");
    try_binding(NEW).failed("has not seen it join");

    // The policy of an earlier Drover left bindings out, and an engine brings it up to date.
    let rules = json!([{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"] }]);
    let earlier = json!({
        "metadata": { "annotations": { "drover.internal/revision": null } },
        "spec": { "matchConstraints": { "resourceRules": rules } },
    });
    assert!(Lab::write("PATCH", &format!("{POLICIES}/drover-gate-names"), &earlier));
    eventually("the earlier policy apply", || try_binding(NEW).code == Some(0));
    let engine = Engine::start();
    eventually("the policy renewed", || try_binding(NEW).code == Some(1));
    drop(engine);

    let try_in = |namespace: &str, task: &str| {
        let mut pod = pod("pinned", json!({ "nodeName": TARGET }));
        pod["metadata"]["labels"] = json!({ "drover.internal/task": task });
        lab.attempt(&["kubectl", "-n", namespace, "create", "--dry-run=server", "-f", "-"], &pod.to_string())
    };
    try_in("kube-system", "none").ok();
    try_in("drover-system", "send").ok();
    try_in("drover-system", "receive").failed("is not approved");
    try_in(&space.name, "send").failed("is not approved");
    let taskless = pod("pinned", json!({ "nodeName": TARGET })).to_string();
    lab.attempt(&["kubectl", "-n", "drover-system", "create", "--dry-run=server", "-f", "-"], &taskless)
        .failed("is not approved");

    let kubectl =
        |line: String| lab.attempt(&Vec::from_iter(["kubectl"].into_iter().chain(line.split(' '))), "");
    kubectl(format!("taint node {TARGET} {QUARANTINE}-")).failed("stays tainted");
    let as_agent = "--as system:k3s-controller --as-group system:masters";
    kubectl(format!("label node {TARGET} {LABEL}/approved=true {as_agent}")).failed("its own approval");

    // The API server is known to freeze its view of a policy's parameters once no binding uses them.
    lab.run("restart-api");
    eventually("the gate after a restart", || {
        try_pinned_pod(&space, TARGET).stderr.contains("is not approved")
    });
    drover("nodes gate off").ok();
    pause(1.5);
    drover("nodes gate on").ok();
    lab.kubectl(&format!("label node {SOURCE} {LABEL}/identity=other --overwrite"));
    eventually("a wrong identity refused", || try_pinned_pod(&space, SOURCE).code == Some(1));

    lab.kubectl("delete validatingadmissionpolicybinding drover-gate-taints");
    assert!(drover("nodes gate status").ok().contains("drover-gate-taints is missing"));
    let restored = drover("nodes gate on -o json").json();
    assert_eq!(restored["gate"]["missing"], json!([]));
    assert_eq!(
        (shown(SOURCE)["admitted"].take(), scene.taints(SOURCE)),
        (json!(false), vec![QUARANTINE.into()])
    );
}

#[test]
fn an_etcd_only_server_is_approved_as_a_server_even_under_an_older_gate() {
    let scene = Scene::gated();
    let (lab, space) = (&scene.lab, Space::new(&scene.lab));
    let (role, knows_etcd) = ("node-role.kubernetes.io/etcd", "[?'node-role.kubernetes.io/etcd']");
    for name in ["drover-gate-pods", "drover-gate-taints"] {
        let path = format!("{POLICIES}/{name}");
        let spec = lab.get(&path)["spec"].to_string();
        assert!(spec.contains(knows_etcd), "{spec}");
        let older: Value = serde_json::from_str(&spec.replace(knows_etcd, "[?'absent']")).unwrap();
        assert!(Lab::write("PATCH", &path, &json!({ "spec": older })));
    }
    let status = drover("nodes gate status -o json").json();
    assert_eq!([&status["gate"]["on"], &status["gate"]["missing"]], [&json!(true), &json!([])]);
    scene.join(&invite(""), &[]).ok();
    lab.kubectl(&format!("label node {NEW} {role}=true"));
    try_pinned_pod(&space, NEW).failed("is not approved");

    drover(&format!("nodes approve {NEW}")).ok();
    let labels = &scene.node(NEW)["metadata"]["labels"];
    assert_eq!(labels[format!("{LABEL}/role")], "control-plane");
    assert!(labels["node-role.kubernetes.io/worker"].is_null());
    try_pinned_pod(&space, NEW).ok();
    drover(&format!("nodes revoke {NEW}")).refused("control plane");
}

#[test]
#[ignore = "a benchmark"]
fn bench_what_the_gate_adds_to_placing_a_pod() {
    let scene = Scene::new();
    let space = Space::new(&scene.lab);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(kube::Client::try_default()).unwrap();
    let post = |path: &str, object: Value| {
        let request = http::Request::post(path).header("content-type", "application/json");
        let began = Instant::now();
        runtime
            .block_on(client.request::<Value>(request.body(object.to_string().into_bytes()).unwrap()))
            .unwrap();
        began.elapsed()
    };
    let median = || {
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", space.name);
        let mut times =
            Vec::from_iter((0..201).map(|_| post(&path, pod("pinned", json!({ "nodeName": SOURCE })))));
        times.sort();
        times[100]
    };
    eventually("the namespace usable", || try_pinned_pod(&space, SOURCE).code == Some(0));
    let mut nodes = 3;
    for wanted in [3, 30, 200] {
        for number in nodes..wanted {
            post(
                "/api/v1/nodes",
                json!({ "metadata": { "name": format!("idle-{number}"), "labels": { "idle": "true" } } }),
            );
        }
        nodes = wanted;
        let off = median();
        drover("nodes gate on").ok();
        println!("{nodes} nodes: {off:.1?} with the gate off, {:.1?} with it on", median());
        drover("nodes gate off").ok();
    }
    scene.lab.kubectl("delete nodes -l idle --wait=false");
}
