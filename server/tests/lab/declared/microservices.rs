use super::*;

const WEB: &str = "microservices/web";

fn pod_uids(scene: &Scene) -> Vec<Value> {
    scene.space.pods().iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

#[test]
fn a_child_is_updated_in_place_and_replaced_only_for_an_immutable_field() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let space = &scene.space;
    let mut web = microservice("web", "deployment");
    web["metadata"] = json!({ "name": "web", "labels": { "team": "a" }, "annotations": { "note": "hi" } });
    space.apply(&[&web]);
    scene.reaches(WEB, "Available");
    let (child, first) = (scene.uid("deployments/web"), space.pods().remove(0)["metadata"].take());
    assert_eq!((&first["labels"]["team"], &first["annotations"]), (&json!("a"), &json!({ "note": "hi" })));

    web["spec"]["deployment"]["replicas"] = json!(2);
    space.apply(&[&web]);
    assert_eq!(scene.reaches(WEB, "Available")["readyReplicas"], 2);
    let pods = pod_uids(&scene);
    assert!(pods.len() == 2 && pods.contains(&first["uid"]));
    space.kubectl("patch deploy/web -p {\"spec\":{\"progressDeadlineSeconds\":99,\"strategy\":{\"rollingUpdate\":{\"maxSurge\":7}}}}");
    eventually("the edit undone", || {
        space.get("deployments/web")["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == "25%"
    });
    web["spec"]["deployment"]["strategy"] = json!({ "type": "Recreate" });
    space.apply(&[&web]);
    scene.reaches(WEB, "Available");
    assert_eq!(space.get("deployments/web")["spec"]["strategy"], json!({ "type": "Recreate" }));

    // Each of these also changes the selector, which is immutable.
    web["spec"]["deployment"]["selector"] = json!({ "matchLabels": { "team": "a" } });
    for (field, value, cause) in
        [("minReadySeconds", json!(-1), "minReadySeconds"), ("colour", json!("red"), "colour")]
    {
        let mut bad = web.clone();
        bad["spec"]["deployment"][field] = value;
        space.apply(&[&bad]);
        let failure = scene.reaches(WEB, "Failure");
        assert!(failure["reason"] == "Invalid" && text(&failure["message"]).contains(cause), "{failure}");
        assert_eq!((scene.uid("deployments/web"), pod_uids(&scene)), (child.clone(), pods.clone()));
    }
    space.apply(&[&web]);
    scene.reaches(WEB, "Available");
    let replaced = scene.uid("deployments/web");
    assert!(replaced.is_some() && replaced != child);

    let mut surplus =
        deployment(json!({ "metadata": { "labels": { "app": "surplus" } }, "spec": sleeper(&[]) }));
    surplus["metadata"]["ownerReferences"] =
        space.get("deployments/web")["metadata"]["ownerReferences"].take();
    surplus["spec"]["replicas"] = json!(0);
    space.apply(&[&surplus]);
    eventually("the surplus child go", || space.find("deployments/surplus").is_none());
    assert_eq!(scene.uid("deployments/web"), replaced);
    space.kubectl("delete deploy/web --wait=false");
    eventually("the child made again", || {
        scene.uid("deployments/web").is_some_and(|uid| Some(uid) != replaced)
    });
    space.kubectl("wait microservice/web --for condition=Available --timeout 100s");
    assert!(
        ["Available", "Invalid", "ChildDeleted"]
            .iter()
            .all(|reason| scene.events("Microservice").contains(&(*reason).into()))
    );
}

#[test]
fn its_pod_moves_and_no_replacement_deletes_a_claim() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let (space, db) = (&scene.space, "microservices/db");
    let mut spec = stateful_set(space)["spec"].take();
    spec["persistentVolumeClaimRetentionPolicy"] = json!({ "whenDeleted": "Delete" });
    space.apply(&[
        &Space::claim("data-db-0", SOURCE),
        &resource("Microservice", "db", json!({ "statefulSet": spec })),
    ]);
    let app = App::running(space, "db-0", "data-db-0");
    space.migrate("sts/db --to worker-2 --wait");
    scene.reaches(db, "Available");
    let claim = "persistentvolumeclaims/data-db-0";
    eventually("the StatefulSet own the claim", || {
        space.get(claim)["metadata"]["ownerReferences"].is_array()
    });
    let (child, data) = (scene.uid("statefulsets/db"), scene.uid(claim));

    scene.patch(db, json!({ "spec": { "statefulSet": { "updateStrategy": { "type": "OnDelete" } } } }));
    scene.reaches(db, "Available");
    assert_eq!((scene.uid("statefulsets/db"), app.witness().runs().len()), (child.clone(), 2));
    scene.patch(db, json!({ "spec": { "statefulSet": { "podManagementPolicy": "Parallel" } } }));
    scene.reaches(db, "Available");
    assert_ne!(scene.uid("statefulsets/db"), child);
    app.assert_runs_on(TARGET);

    let mut successor = template(space, "db-0", &["data-db-0"]);
    scene.patch(
        db,
        json!({ "spec": { "statefulSet": null, "deployment": { "template": successor, "paused": "no" } } }),
    );
    scene.reaches(db, "Failure");
    assert!(space.get("statefulsets/db")["metadata"]["deletionTimestamp"].is_null());
    App::set(&mut successor["spec"], "SAVE_SECONDS", "0");
    scene.patch(db, json!({ "spec": { "deployment": { "template": successor, "paused": null } } }));
    scene.reaches(db, "Progressing");
    assert_eq!(scene.reaches(db, "Available")["kind"], "Deployment");
    assert_eq!((space.find("statefulsets/db"), scene.uid(claim)), (None, data));
    assert!(space.get(claim)["metadata"]["deletionTimestamp"].is_null());
    app.assert_runs_on(TARGET);
}

#[test]
fn another_owners_child_is_left_alone_and_two_kinds_are_refused() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let space = &scene.space;
    let mut foreign = deployment(json!({ "metadata": { "labels": { "app": "web" } }, "spec": sleeper(&[]) }));
    foreign["spec"]["replicas"] = json!(0);
    space.apply(&[&foreign, &microservice("web", "deployment")]);
    assert_eq!(scene.reaches(WEB, "Failure")["reason"], "NameTaken");
    space.kubectl("delete microservice/web");
    let left = space.get("deployments/web");
    assert!(left["metadata"]["generation"] == 1 && left["metadata"]["ownerReferences"].is_null(), "{left}");

    let mut both = microservice("both", "deployment");
    both["spec"]["statefulSet"] = both["spec"]["deployment"].clone();
    for bad in [both, resource("Microservice", "none", json!({}))] {
        space.try_apply(&[], &[&bad]).failed("exactly one of deployment, statefulSet and cloneSet");
    }
}

#[test]
fn one_whose_pod_keeps_exiting_is_crashing() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let mut web = microservice("web", "deployment");
    web["spec"]["deployment"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", "exit 3"]);
    scene.space.apply(&[&web]);
    let status = scene.reaches(WEB, "Crashing");
    assert!(text(&status["message"]).contains("keeps exiting, last with code 3"), "{status}");
}
