use std::collections::BTreeSet;

use super::*;

const INDEXER: &str = "microservices/indexer";

fn nodes(scene: &Scene) -> BTreeSet<String> {
    scene.space.pods().iter().filter_map(|pod| pod["spec"].get("nodeName").map(text)).collect()
}

#[test]
fn a_group_has_one_pod_on_a_node_and_explains_the_one_too_many() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let group = &scene.space.name;
    let mut indexer = microservice("indexer", "deployment");
    indexer["spec"]["deployment"]["replicas"] = json!(2);
    indexer["spec"]["placement"] = json!({ "exclusive": [group, "a very long name, ".repeat(5)] });
    scene.space.apply(&[&indexer]);
    scene.reaches(INDEXER, "Available");
    assert_eq!(nodes(&scene).len(), 2);

    let scale =
        |replicas: u8| scene.patch(INDEXER, json!({ "spec": { "deployment": { "replicas": replicas } } }));
    scale(4);
    scene.says(INDEXER, "3 ready");
    let stuck = scene
        .says(INDEXER, &format!("The exclusive group {group} is taken on server-1, worker-1 and worker-2."));
    assert_eq!([&stuck["condition"], &stuck["reason"]], ["Progressing", "Unschedulable"]);
    assert_eq!(scene.space.pods().iter().filter(|pod| pod["status"]["phase"] == "Pending").count(), 1);

    // With no node to spare, a rollout still ends.
    scale(3);
    scene.patch(INDEXER, json!({ "spec": { "placement": { "network": "host" } } }));
    scene.reaches(INDEXER, "Available");
    let is_on_host = |pod: &&Value| {
        pod["status"]["podIP"] == pod["status"]["hostIP"] && pod["spec"]["hostNetwork"] == true
    };
    assert_eq!(scene.space.pods().iter().filter(is_on_host).count(), 3);
}

#[test]
fn ports_and_priorities_are_applied_or_reported_and_a_plan_honours_them() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let (space, group) = (&scene.space, &scene.space.name);
    let mut indexer = microservice("indexer", "deployment");
    indexer["spec"]["deployment"]["template"]["spec"]["nodeSelector"] =
        json!({ "kubernetes.io/hostname": TARGET });
    indexer["metadata"]["annotations"] =
        json!({ "app.hippo.io/exclusive-labels": format!("port-tcp-19091.{group}") });
    indexer["spec"]["placement"] = json!({ "exclusive": ["port-udp-70000"], "priority": 4711 });
    space.apply(&[&indexer]);
    assert_eq!(scene.says(INDEXER, "port-udp-70000 is not a port")["condition"], "Failure");
    scene.patch(INDEXER, json!({ "spec": { "placement": { "exclusive": ["port-udp-19053"] } } }));
    assert_eq!(scene.says(INDEXER, "There is no PriorityClass drover-priority-4711")["condition"], "Failure");
    lab.kubectl("create priorityclass drover-priority-4711 --value=4711 --preemption-policy=Never");
    scene.reaches(INDEXER, "Available");
    let pod = space.pods().remove(0)["spec"].take();
    let ports = items(&pod["containers"][0]["ports"]);
    assert_eq!(
        Vec::from_iter(ports.iter().map(|port| format!("{}{}", port["hostPort"], text(&port["protocol"])))),
        ["19053UDP", "19091TCP"]
    );
    assert_eq!(pod["priority"], 4711);

    let spec = json!({ "deployment": { "template": { "spec": sleeper(&["data"]) } }, "placement": { "exclusive": [19091, group] } });
    space.apply(&[&Space::claim("data", SOURCE), &resource("Microservice", "db", spec)]);
    scene.reaches("microservices/db", "Available");
    let plan = space.drover("migrate deploy/db --dry-run -o json").json();
    let [free, taken] = &items(&plan["targets"])[..] else { panic!("{plan}") };
    assert_eq!((&free["node"], &free["blockers"]), (&json!("server-1"), &json!([])));
    for cause in [
        "The host port 19091/TCP on worker-2",
        &format!("The exclusive group {group} keeps the workload off worker-2"),
    ] {
        assert!(taken["blockers"].to_string().contains(cause), "{taken}");
    }
    lab.kubectl("delete priorityclass drover-priority-4711");
}
