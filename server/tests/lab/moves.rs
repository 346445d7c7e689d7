//! The main job, and what it leaves behind.

use serde_json::{Value, json};

use crate::kit::*;

const FINGERPRINT: &str = "find . -printf '%p %s %m %U %T@ %C@\\n' | sort | cksum; cat *.log | cksum";

#[test]
fn a_stateful_set_moves_with_every_write_and_back_again() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(32);
    let first_volume = app.volume();

    let there = space.migrate("StatefulSet/db --to worker-2 --wait");
    let status = there.reaches("Succeeded");
    app.assert_runs_on(TARGET);
    there.assert_tidy();
    assert_eq!(space.get("statefulsets/db")["metadata"]["generation"], 1);
    assert!(
        lab.place_of(&app.volume()).1.ends_with(&format!("_{}_data-db-0", space.name)),
        "the folder is not named after the claim"
    );
    assert_truthful(&status, app.witness().last_gap());
    assert!(there.tell("show").ok().contains(&first_volume));
    eventually("an Event", || {
        space.kubectl("get events --field-selector involvedObject.kind=Migration").contains("Succeeded")
    });

    let kept = lab.in_volume(&first_volume, FINGERPRINT);
    let back = Move::of(&space, &there.tell("move-back --wait -o json").json());
    app.assert_runs_on(SOURCE);
    let sent = back.status()["progress"]["bytesSent"].as_u64().unwrap();
    assert!(sent < 4 << 20, "{sent} bytes crossed the network in spite of the seed");
    assert_ne!(app.volume(), first_volume);
    assert_eq!(lab.in_volume(&first_volume, FINGERPRINT), kept, "the kept copy has changed");

    let copies = items(&space.drover("copies list -o json").json()["items"]);
    assert_eq!(copies.len(), 2);
    assert!(copies.iter().all(|copy| copy["bytes"].as_u64() > Some(32 << 20)));
    space.drover(&format!("copies discard {}", app.volume())).refused("no kept copy");
    let (_, folder) = lab.place_of(&first_volume);
    there.tell("discard-source --wait").ok();
    assert!(lab.volume(&first_volume).is_none());
    lab.shell(SOURCE, &format!("[ ! -e {folder} ]"));
    app.assert_runs_on(SOURCE);
}

fn assert_truthful(status: &Value, real_outage: f64) {
    let reported = status["downtimeSeconds"].as_f64().unwrap();
    // The writer sleeps 50 ms between lines, and its clock counts hundredths.
    assert!(reported >= real_outage - 0.06, "an outage of {real_outage} s was reported as {reported} s");
    let steps = items(&status["outage"]["steps"]);
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| text(&step["name"]))),
        ["fence", "stop", "last pass", "switch", "start"]
    );
    assert!(
        (steps.iter().map(|step| step["seconds"].as_f64().unwrap()).sum::<f64>() - reported).abs() < 0.002
    );
    assert_eq!((&status["trueCopy"], &status["verified"]), (&json!("Target"), &json!(true)));
}

#[test]
fn a_deployment_moves_with_either_strategy_and_can_be_applied_again() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let manifests = [("Recreate", "local", &[][..]), ("RollingUpdate", "hostPath", &["--server-side"])].map(
        |(strategy, kind, flags)| {
            let name = strategy.to_lowercase();
            let (mut claim, mut workload) =
                (Space::claim(&name, SOURCE), deployment(template(&space, &name, &[&name])));
            claim["metadata"]["annotations"]["volumeType"] = json!(kind);
            workload["spec"]["strategy"] = json!({ "type": strategy });
            space.try_apply(flags, &[&claim, &workload]).ok();
            (name, claim, workload, flags, kind)
        },
    );
    let apps = manifests.each_ref().map(|(name, ..)| App::running(&space, name, name));
    let _engine = Engine::start();
    let moves = apps.each_ref().map(|app| space.migrate(&format!("deploy/{} --to worker-2", app.claim)));
    for ((name, claim, workload, flags, kind), (app, moving)) in manifests.iter().zip(apps.iter().zip(moves))
    {
        moving.reaches("Succeeded");
        assert_eq!(space.get(&format!("deployments/{name}"))["metadata"]["generation"], 1);
        assert!(lab.volume(&app.volume()).unwrap()["spec"][kind].is_object());
        space.try_apply(flags, &[claim, workload]).ok();
        app.assert_runs_on(TARGET);
    }
}

#[test]
fn labels_annotations_owners_and_the_reclaim_policy_carry_over() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let uid = space.get("statefulsets/db")["metadata"]["uid"].take();
    let mut claim = Space::claim("data-db-0", SOURCE);
    claim["metadata"]["labels"] = json!({ "tier": "gold" });
    claim["metadata"]["annotations"]["example.com/note"] = json!("<b>mine</b>\n$(x)");
    claim["metadata"]["ownerReferences"] = json!([{ "apiVersion": "v1", "kind": "Namespace", "name": space.name, "uid": lab.get(&format!("/api/v1/namespaces/{}", space.name))["metadata"]["uid"] }]);
    space.apply(&[&claim]);
    let source = app.volume();
    lab.kubectl(&format!("label pv {source} backup=nightly"));

    let moved = space.migrate("sts/db --to worker-2 --wait");
    let new = space.get("persistentvolumeclaims/data-db-0")["metadata"].take();
    assert_eq!(
        (&new["labels"]["tier"], &new["ownerReferences"]),
        (&json!("gold"), &claim["metadata"]["ownerReferences"])
    );
    assert_eq!(new["annotations"]["example.com/note"], claim["metadata"]["annotations"]["example.com/note"]);
    assert_eq!(space.get("statefulsets/db")["metadata"]["uid"], uid);
    let target = lab.volume(&app.volume()).unwrap();
    assert_eq!(target["metadata"]["labels"]["backup"], "nightly");
    assert_eq!(target["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    assert_eq!(lab.volume(&source).unwrap()["spec"]["persistentVolumeReclaimPolicy"], "Retain");

    space.kubectl(&format!("delete migration {}", moved.name));
    assert_eq!(items(&space.drover("copies list -o json").json()["items"])[0]["volume"], *source);
    app.assert_runs_on(TARGET);
}

#[test]
fn a_migration_made_with_kubectl_is_carried_out_and_its_retention_kept() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let source = app.volume();
    let _engine = Engine::start();
    let manifest = |name: &str, target: &str| {
        let spec = json!({ "workload": { "kind": "StatefulSet", "name": "db" }, "targetNode": target, "keepSourceSeconds": 3 });
        json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": name }, "spec": spec })
    };
    eventually("the definition", || space.try_apply(&[], &[&manifest("astray", "nowhere")]).code == Some(0));
    let astray = Move { space: &space, name: "astray".into() }.reaches("Failed");
    assert_eq!(astray["failure"]["reason"], "NotFound");

    space.apply(&[&manifest("mine", TARGET)]);
    assert!(space.try_apply(&[], &[&manifest("mine", "server-1")]).stderr.contains("cannot be changed"));
    space.kubectl("wait migration/mine --for=condition=Succeeded --timeout=150s");
    assert!(space.kubectl("get migration mine").contains("Succeeded"));
    eventually("the retention run out", || lab.volume(&source).is_none());
    app.assert_runs_on(TARGET);
}

#[test]
fn a_mover_has_one_folder_no_token_and_only_its_own_peer() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let (_, folder) = lab.place_of(&space.volume_of("data"));
    let held = space.migrate("pvc/data --to worker-2 --hold --wait");
    let uid = text(&held.find().unwrap()["metadata"]["uid"]);
    let own = |group: &str, kind: &str| {
        lab.list(&format!(
            "/{group}/namespaces/drover-system/{kind}?labelSelector=drover.internal/migration-uid={uid}"
        ))
    };

    let [receiver, sender] = &own("api/v1", "pods")[..] else { panic!("there are not two movers") };
    for mover in [sender, receiver] {
        let volumes = items(&mover["spec"]["volumes"]);
        assert!(volumes.len() == 2 && volumes[0]["emptyDir"].is_object(), "{volumes:?}");
    }
    assert_eq!(receiver["spec"]["volumes"][1]["hostPath"]["path"], held.status()["volumes"][0]["targetPath"]);
    assert_eq!(sender["spec"]["volumes"][1]["hostPath"]["path"], *folder);
    let write = [
        "kubectl",
        "-n",
        "drover-system",
        "exec",
        &text(&sender["metadata"]["name"]),
        "--",
        "touch",
        "/data/file",
    ];
    lab.attempt(&write, "").stderr.find("Read-only file system").expect("the sender can write to the source");
    let policy = own("apis/networking.k8s.io/v1", "networkpolicies").remove(0);
    assert_eq!(
        policy["spec"]["ingress"][0]["from"][0]["podSelector"]["matchLabels"]["drover.internal/migration-uid"],
        *uid
    );
    held.tell("cancel --wait").ok();
}

#[test]
fn a_kept_copy_captures_its_old_claim_only_when_an_admin_binds_it_by_hand() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let folder = format!("/var/lib/{}", space.name);
    lab.shell(SOURCE, &format!("mkdir {folder}; echo old > {folder}/file"));
    let [volume, claim] = space.static_claim("data", Some(SOURCE), json!({ "local": { "path": folder } }));
    space.apply(&[&volume, &claim]);
    space.kubectl("wait pvc/data --for=jsonpath={.status.phase}=Bound");
    let (kept, _engine) = (space.volume_of("data"), Engine::start());
    let moved = space.migrate("pvc/data --to worker-2 --wait");
    assert!(moved.status()["warnings"].to_string().contains("remove the PersistentVolume"));

    space.apply(&[&volume]);
    eventually("it set aside again", || {
        lab.volume(&kept).unwrap()["spec"]["claimRef"]["namespace"] == "drover-system"
    });
    space.follow_the_manual(&["bind"], &[("CLAIM", "data"), ("VOLUME", &kept)]);
    space.kubectl("wait pvc/data --for=jsonpath={.status.phase}=Bound");
    assert_eq!(space.volume_of("data"), kept);
}
