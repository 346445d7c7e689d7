use serde_json::json;

use super::*;

#[test]
fn an_archive_is_a_plain_tar_beside_its_receipt_and_says_whether_it_was_live() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    app.add_ballast(3);
    let live = take(&space, "sts/db");
    assert_eq!((&live["live"], &live["version"], &live["node"]), (&json!(true), &json!(1), &json!(SOURCE)));
    assert_eq!(app.witness().runs().len(), 1);

    let written = app.witness().len();
    let stopped = take(&space, "sts/db --stop");
    assert_eq!(stopped["live"], false);
    app.assert_runs_on(SOURCE);
    assert_eq!(app.witness().runs().len(), 2);
    assert!(!is_locked(&app));

    let (id, volume) = (text(&stopped["id"]), &stopped["volumes"][0]);
    let stored: Value = serde_json::from_str(&in_store(&space, &format!("cat {id}/receipt.json"))).unwrap();
    assert_eq!(stored, stopped);
    let file = format!("{id}/{}", text(&volume["file"]));
    assert_eq!(in_store(&space, &format!("sha256sum <{file} | cut -c-64")), volume["sha256"]);
    let unpack = format!(
        "mkdir ../../out; tar -xf {file} -C ../../out; cd ../../out; cksum ballast | cmp - ballast.sum"
    );
    let runs = in_store(&space, &format!("{unpack}; cut -d' ' -f2 db-0.log | uniq -c"));
    let (lines, run) = runs.split_once(' ').unwrap();
    assert!(lines.parse::<usize>().unwrap() >= written && run == app.witness().runs()[0], "{runs}");

    let newest = &space.drover("workloads -o json").json()["items"][0]["archive"];
    assert_eq!(newest["id"], *id);
    space.drover(&format!("archive verify sts/db {}", store(&space))).ok();
    space.drover(&format!("archive delete {id}")).ok();
    assert_eq!(in_store(&space, "ls -A"), live["id"]);
    assert_eq!(listed(&space, "").len(), 1);
    space.drover(&format!("archive delete {id} {}", store(&space))).refused("has no archive");
}

#[test]
fn a_move_can_take_an_archive_first_and_holds_off_archives_and_restores() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let held = space
        .migrate(&format!("sts/db --to worker-2 --hold --wait --archive-to file://{}/store", space.folder()));
    assert_eq!(listed(&space, &store(&space))[0]["receipt"]["node"], SOURCE);
    space.drover(&format!("archive create sts/db {}", store(&space))).refused("holds the lock");
    space.drover(&format!("archive restore sts/db --to worker-2 {}", store(&space))).failed("holds the lock");
    held.tell("cutover --wait").ok();
    app.assert_runs_on(TARGET);
    space.drover("archive verify").ok();
}

#[test]
fn a_bad_store_is_refused_by_name_and_stops_nothing() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    for (store, cause) in [
        ("/srv/archives".into(), "not a URL"),
        ("file://archives".into(), "three slashes"),
        ("ftp://127.0.0.1/a".into(), "neither a folder nor in S3"),
        ("s3://me:hunter2@bucket".into(), "only a bucket and a prefix"),
        ("s3://bucket --secret absent".into(), "no Secret absent"),
        (format!("file://{}/unmounted/store", space.folder()), "No such file"),
    ] {
        let refused =
            space.drover(&format!("archive create sts/db --stop --wait --store {store}")).failed(cause);
        assert!(!refused.stderr.contains("hunter2"));
    }
    space.drover(&format!("archive list {}", store(&space))).refused("No such file");
    assert_eq!(app.witness().runs().len(), 1);
    assert!(!is_locked(&app));
}

#[test]
fn a_schedule_keeps_its_newest_archives_and_leaves_the_others_alone() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let _app = App::start(&space);
    let by_hand = take(&space, "sts/db");
    space
        .drover(&format!("archive schedule sts/db {} --every 10s --keep 0", store(&space)))
        .refused("out of range");
    space.drover(&format!("archive schedule sts/db {} --every 10s --keep 1", store(&space))).ok();
    let _engine = Engine::start();
    let scheduled = || {
        Vec::from_iter(
            listed(&space, "").into_iter().filter(|it| it["schedule"].is_string() && it["state"] == "Stored"),
        )
    };
    let first = await_some("the first archive", || scheduled().pop());
    let second = await_some("the first one pruned", || {
        let now = scheduled();
        assert!(!now.is_empty(), "the last good archive was removed");
        now.iter().all(|it| it["id"] != first["id"]).then(|| now[0].clone())
    });
    space.drover("archive schedule sts/db --off").ok();
    let stored = in_store(&space, "ls");
    let has = |archive: &Value| stored.contains(&text(&archive["id"]));
    assert_eq!([&by_hand, &first, &second].map(has), [true, false, true]);
    let pruned = format!("Pruned the archive {}", text(&first["id"]));
    eventually("its line in Activity", || {
        lab.get("/api/v1/namespaces/drover-system/configmaps/drover-activity").to_string().contains(&pruned)
    });
}
