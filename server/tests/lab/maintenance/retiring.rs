use super::*;

#[test]
fn a_node_is_removed_only_once_all_that_it_alone_holds_is_given_up_by_name() {
    let lab = Lab::alone();
    let worker = Worker::join(&lab, "retired");
    let (space, node) = (Space::new(&lab), worker.name);
    let claims = ["photos", "emptied"];
    space.apply(&[&Space::claim(claims[0], node), &Space::claim(claims[1], node), &bare(node)]);
    let [outdone, last] = claims.map(|claim| space.volume_of(claim));
    let stray = "/var/lib/rancher/k3s/storage/forgotten";
    lab.shell(node, &format!("mkdir {stray}; echo precious >{stray}/mark"));
    for volume in [&outdone, &last] {
        lab.in_volume(volume, "echo precious >mark");
    }
    space.migrate("pvc/emptied --to worker-2 --wait");
    lab.in_volume(&space.volume_of("emptied"), "rm mark");
    let pod = format!("{}/bare", space.name);
    let everything = format!("--give-up {last} --give-up {stray} --give-up {pod}");

    drover("nodes retire server-1").failed("part of the control plane");
    space.kubectl(r#"patch pvc photos --type json -p [{"op":"add","path":"/metadata/finalizers/-","value":"example.com/hold"}]"#);
    worker.drover("retire", &format!("{everything} --give-up {outdone}")).failed("pvc/photos");
    space.kubectl(r#"patch pvc photos --type json -p [{"op":"remove","path":"/metadata/finalizers/1"}]"#);
    let plan = worker.drover("retire", "--dry-run").ok();
    assert!(plan.contains("pvc/photos") && plan.contains(stray), "{plan}");
    assert!(worker.find().unwrap()["spec"]["unschedulable"].is_null());

    let refused = worker.drover("retire", "--to worker-1").failed(&format!("{last}, {stray}, {pod}."));
    let row = |id: &str| refused.stdout.lines().find(|row| row.starts_with(id)).unwrap();
    assert!(row(&outdone).contains("Not needed") && row(&last).contains("is empty"), "{refused:#?}");
    assert_eq!(lab.place_of(&space.volume_of("photos")).0, SOURCE);
    worker.drover("retire", &format!("--give-up {stray} --give-up {pod}")).failed(&format!(": {last}."));

    let site = Site::start();
    let operator = Member::everywhere(&space, "drover-operator");
    for (line, right) in
        [("retire", "delete nodes"), ("retirement", "patch nodes"), ("return", "patch nodes")]
    {
        site.call(&operator.token, &format!("POST nodes/{node}/{line}"), Value::Null).refused(403, right);
    }
    let admin = Member::everywhere(&space, "drover-admin");
    let retire = |body| site.call(&admin.token, "POST nodes/retired/retire", body);
    retire(json!({ "uid": "another", "giveUp": [last, stray, pod] })).refused(409, "joined again");
    retire(json!({ "giveUp": [last, pod] })).refused(409, stray);
    assert!(worker.find().is_some());

    assert!(worker.drover("retire", &everything).ok().ends_with("retired is retired."));
    assert_eq!(worker.find(), None);
    assert_eq!(lab.shell(node, &format!("cat {stray}/mark")), "precious");
    assert_eq!(lab.in_volume(&space.volume_of("photos"), "cat mark"), "precious");
    let entry = format!("Retired retired, giving up {last}, {stray}, {pod}.");
    eventually("the entry", || site.call(&admin.token, "GET activity", Value::Null).ok().contains(&entry));

    let forgotten = space.drover("copies discard --node retired --wait").failed("1 of 2 refused");
    assert!(forgotten.stdout.contains("is forgotten"), "{forgotten:#?}");
    assert_eq!([&outdone, &last].map(|volume| lab.volume(volume).is_some()), [false, true]);
    space.drover(&format!("copies discard {last} --last-copy --wait")).ok();
}

#[test]
fn a_dead_node_stays_while_it_has_a_live_volume() {
    let lab = Lab::alone();
    let worker = Worker::join(&lab, "dead");
    let space = Space::new(&lab);
    let folder = json!({ "local": { "path": "/var/lib/books" } });
    space.apply(&space.static_claim("books", Some(worker.name), folder).each_ref());
    let volume = space.volume_of("books");
    lab.run("stop dead");
    eventually("it offline", || worker.drover("show", "-o json").json()["ready"] == false);

    let everything = format!("--give-up disk --give-up {volume}");
    worker.drover("retire", &everything).failed("live volume");
    space.kubectl("delete pvc books");
    worker.drover("retire", "").failed(&format!("{volume}, disk."));
    worker.drover("retire", &everything).ok();
    assert_eq!(worker.find(), None);
    lab.kubectl(&format!("delete pv {volume}"));
}
