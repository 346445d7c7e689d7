use super::*;

const PHOTOS: &str = "nfsvolumes/photos";
const CLAIM: &str = "persistentvolumeclaims/photos";

fn add_user(scene: &Scene) {
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "gallery" }, "spec": sleeper(&["photos"]) });
    eventually("the pod accepted", || scene.space.try_apply(&[], &[&pod]).code == Some(0));
    eventually("the pod run", || scene.space.get("pods/gallery")["status"]["phase"] == "Running");
}

#[test]
fn a_pair_is_bound_repaired_replaced_and_removed() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let (space, neighbour) = (&scene.space, Space::new(&lab));
    [space, &neighbour].iter().for_each(|space| space.apply(&[&nfs_volume("photos")]));
    let name = text(&scene.reaches(PHOTOS, "Bound")["volume"]);
    neighbour.kubectl("wait nfsvolume/photos --for condition=Ready --timeout 100s");
    assert_ne!(neighbour.volume_of("photos"), name);
    assert!(space.kubectl("get nfsvolumes").contains("/exports/photos"));
    let volume = || lab.volume(&name).unwrap_or_default();
    let (claim, spec) = (space.get(CLAIM), volume()["spec"].take());
    assert_eq!([&claim["spec"]["storageClassName"], &claim["spec"]["volumeName"]], ["", name.as_str()]);
    assert_eq!(
        [&spec["accessModes"][0], &spec["persistentVolumeReclaimPolicy"]],
        ["ReadWriteMany", "Retain"]
    );
    let is_bound = || {
        space.find(CLAIM).is_some_and(|claim| claim["status"]["phase"] == "Bound")
            && volume()["status"]["phase"] == "Bound"
    };

    let first = volume()["metadata"]["uid"].take();
    scene.patch(
        &format!("pv/{name}"),
        json!({ "spec": { "persistentVolumeReclaimPolicy": "Delete", "mountOptions": ["soft"] } }),
    );
    eventually("the drift repaired", || volume()["spec"] == spec);
    scene.patch(PHOTOS, json!({ "spec": { "mountOptions": ["hard"] } }));
    eventually("the option applied", || volume()["spec"]["mountOptions"] == json!(["hard"]));
    assert_eq!(volume()["metadata"]["uid"], first);

    space.kubectl("delete pvc/photos --wait=false");
    eventually("the claim made again", || {
        scene.uid(CLAIM) != Some(claim["metadata"]["uid"].clone()) && is_bound()
    });
    let second = volume()["metadata"]["uid"].take();
    lab.kubectl(&format!("delete pv/{name} --wait=false"));
    eventually("the volume made again", || volume()["metadata"]["uid"] != second && is_bound());

    add_user(&scene);
    let held = scene.uid(CLAIM);
    scene.patch(PHOTOS, json!({ "spec": { "path": "/exports/new", "capacity": "2Gi" } }));
    let waiting = scene.reaches(PHOTOS, "Replacing");
    assert!(
        waiting["waitingFor"] == json!(["gallery"]) && text(&waiting["message"]).contains("gallery"),
        "{waiting}"
    );
    assert!(scene.uid(CLAIM) == held && space.get(CLAIM)["metadata"]["deletionTimestamp"].is_null());
    space.kubectl("delete pod/gallery");
    scene.reaches(PHOTOS, "Bound");
    assert_eq!(volume()["spec"]["nfs"]["path"], "/exports/new");
    assert_eq!(space.get(CLAIM)["status"]["capacity"]["storage"], "2Gi");

    add_user(&scene);
    space.kubectl("delete nfsvolume/photos --wait=false");
    assert_eq!(scene.reaches(PHOTOS, "Deleting")["waitingFor"], json!(["gallery"]));
    assert!(is_bound());
    space.kubectl("delete pod/gallery");
    eventually("the resource go", || scene.find(PHOTOS).is_none());
    assert_eq!((space.find(CLAIM), lab.volume(&name)), (None, None));
    assert!(
        ["Bound", "Replacing", "Deleting"]
            .iter()
            .all(|reason| scene.events("NFSVolume").contains(&(*reason).into()))
    );
    neighbour.kubectl("delete nfsvolume/photos --timeout 100s");
}

#[test]
fn what_it_did_not_make_is_a_conflict_and_a_bad_spec_is_refused() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    let space = &scene.space;
    let [mut volume, claim] =
        space.static_claim("photos", None, json!({ "nfs": { "server": "127.0.0.1", "path": "/" } }));
    let taken = format!("nfs.{}.films", space.name);
    volume["metadata"]["name"] = json!(taken);
    space.apply(&[&volume, &claim]);
    eventually("the claim bound", || space.get(CLAIM)["status"]["phase"] == "Bound");
    let before = (space.get(CLAIM), lab.volume(&taken));
    space.apply(&[&nfs_volume("photos"), &nfs_volume("films")]);
    assert_eq!(scene.says(PHOTOS, "The claim photos exists")["phase"], "Conflict");
    assert_eq!(scene.says("nfsvolumes/films", &format!("The volume {taken} exists"))["phase"], "Conflict");
    space.kubectl("delete nfsvolumes --all --timeout 100s");
    assert_eq!((space.get(CLAIM), lab.volume(&taken)), before);
    assert_eq!(space.find("persistentvolumeclaims/films"), None);

    for (field, value, cause) in [
        ("server", json!("nas:/exports"), "no port or path"),
        ("path", json!("exports"), "must start with a slash"),
        ("capacity", json!("10GB"), "as in 100Gi"),
        ("mountOptions", json!(["hard, ro"]), "a space"),
        ("capacity", json!(0), "above zero"),
        ("accessModes", json!(["ReadWriteOncePod", "ReadWriteMany"]), "beside another mode"),
    ] {
        let mut bad = nfs_volume("bad");
        bad["spec"][field] = value;
        space.try_apply(&[], &[&bad]).failed(cause);
    }
}

#[test]
fn an_orphaning_delete_leaves_what_was_made() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab);
    scene.space.apply(&[&nfs_volume("photos"), &microservice("web", "deployment")]);
    let volume = text(&scene.reaches(PHOTOS, "Bound")["volume"]);
    scene.reaches("microservices/web", "Available");
    scene.space.kubectl("delete nfsvolumes,microservices --all --cascade=orphan --timeout 100s");
    for left in [scene.space.get(CLAIM), scene.space.get("deployments/web"), lab.volume(&volume).unwrap()] {
        let metadata = &left["metadata"];
        assert!(metadata["deletionTimestamp"].is_null() && metadata["ownerReferences"].is_null(), "{left}");
    }
}

#[test]
fn a_drain_moves_what_is_local_and_evicts_what_is_shared() {
    let lab = Lab::alone();
    let scene = Scene::new(&lab);
    let (space, node) = (&scene.space, "server-1");
    let mut mixed = template(space, "mixed", &["local"]);
    mixed["spec"]["volumes"].as_array_mut().unwrap().push(claim_volume("photos"));
    let mut gallery = resource(
        "Microservice",
        "gallery",
        json!({ "deployment": { "template": { "spec": sleeper(&["photos"]) } } }),
    );
    let here = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
    gallery["spec"]["deployment"]["template"]["spec"]["affinity"] = json!({ "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 100, "preference": here }] } });
    space.apply(&[&nfs_volume("photos"), &Space::claim("local", node)]);
    scene.reaches(PHOTOS, "Bound");
    space.apply(&[&deployment(mixed), &gallery]);
    let app = App::running(space, "mixed", "local");
    scene.reaches("microservices/gallery", "Available");
    assert_eq!(space.drover("workloads -o json").json()["items"][0]["sharedClaims"], json!(["photos"]));
    space.drover("migrate deploy/gallery --to worker-2").refused("nothing to copy");
    let shared = space.get(CLAIM);

    // Other tests' namespaces may still be on their way out.
    eventually("the plan", || {
        let plan = drover("nodes drain server-1 --dry-run -o json").json();
        Vec::from_iter(items(&plan["remaining"]).iter().map(|item| item["evict"] == true)) == [false, true]
    });
    drover("nodes drain server-1 --wait").ok();
    lab.kubectl("uncordon server-1");
    scene.reaches("microservices/gallery", "Available");
    assert!(space.pods().iter().all(|pod| pod["spec"]["nodeName"] != node));
    app.assert_runs_on(&lab.place_of(&app.volume()).0);
    assert_eq!((space.migrations().len(), space.get(CLAIM)), (1, shared));
}
