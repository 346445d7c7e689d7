use serde_json::json;

use super::*;

#[test]
fn a_restore_switches_to_a_new_volume_and_keeps_the_old_one() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(3);
    app.in_volume("echo first >mark");
    let first = take(&space, "sts/db");
    app.in_volume("echo second >mark");
    take(&space, "sts/db");
    app.in_volume("echo third >mark");

    let old = app.volume();
    let restored = Move::of(
        &space,
        &space
            .drover(&format!("archive restore sts/db {} --to worker-2 --wait -o json", store(&space)))
            .json(),
    );
    assert_restored(&app, TARGET, "second");
    assert_eq!(lab.in_volume(&old, "cat mark"), "third");
    assert_eq!(space.drover("copies list -o json").json()["items"][0]["volume"], *old);
    restored.assert_tidy();

    space
        .drover(&format!(
            "archive restore sts/db --archive {} --to worker-2 --yes --wait",
            text(&first["id"])
        ))
        .ok();
    assert_restored(&app, TARGET, "first");
    assert_eq!(lab.get("/api/v1/nodes/worker-2")["spec"]["taints"], Value::Null);
}

#[test]
fn a_bad_archive_is_refused_with_its_cause_and_asking_again_retries() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(1);
    app.in_volume("echo archived >mark");
    space.apply(&[&Space::claim("other", SOURCE)]);
    space.kubectl("wait pvc/other --for=jsonpath={.status.phase}=Bound");
    let (receipt, foreign) = (take(&space, "sts/db"), take(&space, "pvc/other"));
    let (id, file, volume) = (text(&receipt["id"]), text(&receipt["volumes"][0]["file"]), app.volume());
    in_store(&space, &format!("cp -a {id} ../../whole"));

    let restore = |more: &str| {
        space.drover(&format!("archive restore sts/db {} --to worker-2 --wait {more}", store(&space)))
    };
    restore(&format!("--archive {}", text(&foreign["id"]))).refused("is foreign");
    let escape = format!(
        r#"echo x >x; tar -P --zstd --transform s,x,../x, -cf {file} x; rm x
        sed -i -E "s/(\"sha256\": \")\w+/\1$(sha256sum <{file} | cut -c-64)/; s/(\"bytes\": )\w+/\1$(stat -c %s {file})/" receipt.json"#
    );
    for (harm, cause) in [
        (format!("truncate -s -1 {file}"), "is truncated"),
        ("truncate -s 50 receipt.json".into(), "receipt of"),
        (r#"sed -i 's/"version": 1/"version": 2/' receipt.json"#.into(), "version 2"),
        (r#"sed -i -E 's/("dataBytes": )\w+/\11000000000000000/' receipt.json"#.into(), "free space"),
        (format!("echo harm | dd of={file} bs=1000 seek=100 conv=notrunc status=none"), "SHA-256"),
        (escape, "would leave the folder"),
    ] {
        in_store(&space, &format!("cp ../../whole/* {id}; cd {id}; {harm}"));
        restore("").failed(cause);
        assert_eq!((app.volume(), app.witness().runs().len()), (volume.clone(), 1), "{cause}");
    }
    assert_eq!(listed(&space, "sts/db")[0]["state"], "Damaged");
    assert!(space.drover(&format!("archive show {id}")).ok().contains("but its archive is damaged"));
    assert_eq!(space.drover("workloads -o json").json()["items"][0]["archive"], Value::Null);
    assert!(!is_locked(&app));

    in_store(&space, &format!("cp ../../whole/* {id}"));
    restore("").ok();
    assert_restored(&app, TARGET, "archived");
    assert_eq!(
        Vec::from_iter(space.migrations().iter().map(|it| it["status"]["attempt"].clone())),
        [json!(4)]
    );
    assert_eq!(listed(&space, "sts/db")[0]["state"], "Stored");
}

#[test]
fn the_store_alone_is_enough_to_bring_back_a_workload_with_two_claims() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let mut workload = deployment(template(&space, "photos", &["pictures", "thumbs"]));
    space.apply(&[&Space::claim("pictures", SOURCE), &Space::claim("thumbs", SOURCE), &workload]);
    let apps = ["pictures", "thumbs"].map(|claim| App::running(&space, "photos", claim));
    apps.iter().for_each(|app| drop(app.in_volume(&format!("echo {} >mark", app.claim))));
    take(&space, "deploy/photos --stop");
    space.kubectl("delete deploy,pvc,archives --all");

    assert_eq!((listed(&space, "").len(), listed(&space, &store(&space)).len()), (0, 1));
    let restore =
        || space.drover(&format!("archive restore deploy/photos {} --to worker-2 --wait", store(&space)));
    restore().failed("0 replicas");
    workload["spec"]["replicas"] = json!(0);
    space.apply(&[&workload]);
    restore().ok();
    space.kubectl("scale deploy/photos --replicas=1");
    apps.iter().for_each(|app| assert_restored(app, TARGET, &app.claim));
}

#[test]
fn neither_an_empty_archive_nor_a_copy_of_the_store_is_taken_for_the_real_one() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let volume = space.volume_of("data");
    lab.in_volume(&volume, "echo kept >mark");
    let full = text(&take(&space, "pvc/data")["id"]);
    lab.in_volume(&volume, "rm mark");
    take(&space, "pvc/data");
    space.drover(&format!("archive restore pvc/data {} --to worker-2", store(&space))).refused(&full);

    in_store(&space, &format!("cp -a .. ../../copy; truncate -s 1 ../../copy/*/{full}/*.zst"));
    let copy = format!("--store file://{}/copy", space.folder());
    space
        .drover(&format!("archive restore pvc/data {copy} --archive {full} --to worker-2"))
        .refused("truncated");
    assert!(listed(&space, "").iter().all(|archive| archive["state"] == "Stored"));

    in_store(&space, &format!("rm -r {full}"));
    space.drover(&format!("archive delete {full}")).refused("delete it again");
    space.drover(&format!("archive delete {full}")).ok();
}

#[test]
fn a_workload_whose_claim_has_no_volume_waits_for_its_restore() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.in_volume("echo archived >mark");
    let id = text(&take(&space, "sts/db")["id"]);
    space.kubectl("delete sts,pvc --all");
    space.drover(&format!("archive delete {id}")).refused("last reachable copy");

    // Its pod can be given no node, and so its claim no volume, until the restore is asked for.
    let mut set = stateful_set(&space);
    let pod = &mut set["spec"]["template"]["spec"];
    pod["containers"][0]["command"][2] =
        json!("ls /data/data/mark >>/witness/found 2>&1; trap exit TERM; sleep 999 & wait");
    pod["nodeSelector"] = json!({ &space.name: "yes" });
    space.apply(&[&set]);
    eventually("its claim", || space.find("persistentvolumeclaims/data-db-0").is_some());
    let restore = format!("archive restore sts/db {} --to worker-2 --wait", store(&space));
    space.drover(&restore).failed("node selector");
    lab.kubectl(&format!("label node worker-2 {}=yes", space.name));
    eventually("its pod get a node", || space.get("pods/db-0")["spec"]["nodeName"] == TARGET);
    space.drover(&restore).ok();
    assert_eq!(std::fs::read_to_string(format!("{}/found", space.folder())).unwrap(), "/data/data/mark\n");
    assert_eq!(items(&space.drover("copies list -o json").json()["items"]), [] as [Value; 0]);
}

#[test]
fn a_workload_that_has_begun_anew_is_stopped_before_its_restore_fills_the_volume() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    App::start(&space).in_volume("echo archived >mark");
    take(&space, "sts/db");
    space.kubectl("delete sts,pvc --all");
    pause(1.0);
    let app = App::start(&space);
    let restore = format!("archive restore sts/db {} --to worker-2 --wait -o json", store(&space));
    let steps = items(&space.drover(&restore).json()["status"]["outage"]["steps"]);
    assert!(steps.iter().any(|step| step["name"] == "restore"), "{steps:?}");
    assert_restored(&app, TARGET, "archived");
}
