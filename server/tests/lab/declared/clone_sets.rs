//! OpenKruise's controller does not run here. The test defines the kind itself, and plays the controller's part.

use super::*;

const DB: &str = "microservices/db";
const CLAIM: &str = "data-db-x1y2z";

fn definition() -> Value {
    let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let version = json!({
        "name": "v1alpha1", "served": true, "storage": true, "subresources": { "status": {} }, "schema": { "openAPIV3Schema": schema },
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "clonesets.apps.kruise.io" },
        "spec": { "group": "apps.kruise.io", "scope": "Namespaced", "names": { "kind": "CloneSet", "plural": "clonesets" }, "versions": [version] },
    })
}

/// Gives the CloneSet a status that is about its present spec.
fn report(scene: &Scene, ready: u8) {
    let generation = &scene.find("clonesets/db").unwrap()["metadata"]["generation"];
    let status = json!({ "status": { "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": ready } });
    scene
        .space
        .kubectl(&format!("patch clonesets.apps.kruise.io/db --subresource=status --type=merge -p {status}"));
}

/// The claim and the pod that the CloneSet would make for the id `x1y2z`.
fn instance(set: &Value) -> [Value; 2] {
    let uid = &set["metadata"]["uid"];
    let mut pod = set["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) =
        (json!("v1"), json!("Pod"), json!("db-x1y2z"));
    let own = json!({ "name": "data", "persistentVolumeClaim": { "claimName": CLAIM } });
    pod["spec"]["volumes"].as_array_mut().unwrap().push(own);
    [Space::claim(CLAIM, SOURCE), pod].map(|mut object| {
        object["metadata"]["labels"]["apps.kruise.io/cloneset-instance-id"] = json!("x1y2z");
        object["metadata"]["ownerReferences"] =
            json!([{ "apiVersion": set["apiVersion"], "kind": "CloneSet", "name": "db", "uid": uid, "controller": true }]);
        object
    })
}

#[test]
fn a_clone_set_waits_for_its_definition_follows_its_status_and_moves_where_its_claim_survives() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let space = &scene.space;
    let mut spec = stateful_set(space)["spec"].take();
    spec["scaleStrategy"] = json!({ "disablePVCReuse": true });
    space.apply(&[&resource("Microservice", "db", json!({ "cloneSet": spec }))]);
    assert_eq!(scene.says(DB, "OpenKruise is not installed")["condition"], "Failure");

    lab.apply(&definition());
    scene.reaches(DB, "Progressing");
    let [claim, pod] = instance(&scene.find("clonesets/db").unwrap());
    space.apply(&[&claim, &pod]);
    let app = App::running(space, "db-x1y2z", CLAIM);
    report(&scene, 0);
    assert_eq!(scene.says(DB, "0 ready")["condition"], "Progressing");
    report(&scene, 1);
    scene.reaches(DB, "Available");

    space.drover("migrate pod/db-x1y2z --to worker-2").refused("disablePVCReuse");
    scene.patch(DB, json!({ "spec": { "cloneSet": { "scaleStrategy": null } } }));
    scene.says(DB, "to observe the wanted revision");
    report(&scene, 1);
    let source = app.volume();
    let moving = space.migrate("pod/db-x1y2z --to worker-2");
    eventually("the switch wait for the pod", || {
        moving.status()["message"].to_string().contains("Waiting for the CloneSet db")
    });
    assert_eq!(app.volume(), source, "without the claim or a pod, a CloneSet would start on an empty volume");
    eventually("the old pod go", || space.pods().is_empty());
    // The real controller would also replace a pod that Drover deletes to hurry the scheduler.
    eventually("the move end", || {
        if space.pods().is_empty() {
            space.apply(&[&pod]);
        }
        moving.ended().is_some()
    });
    moving.reaches("Succeeded");
    app.assert_runs_on(TARGET);

    let kept = format!("persistentvolumeclaims/{CLAIM}");
    assert_eq!(space.get(&kept)["metadata"]["ownerReferences"][0]["kind"], "CloneSet");
    scene.patch(DB, json!({ "spec": { "cloneSet": null, "deployment": { "template": template(space, "db-x1y2z", &[CLAIM]) } } }));
    assert_eq!(scene.reaches(DB, "Available")["kind"], "Deployment");
    assert_eq!(scene.find("clonesets/db"), None);
    assert!(space.get(&kept)["metadata"]["deletionTimestamp"].is_null());
    app.assert_runs_on(TARGET);
    lab.kubectl("delete crd clonesets.apps.kruise.io --wait=false");
}
