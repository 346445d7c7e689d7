use super::*;

#[test]
fn copies_go_in_bulk_and_a_last_one_only_by_name() {
    let lab = Lab::shared();
    let (space, site) = (Space::new(&lab), Site::start());
    let claims = [("photos", SOURCE), ("emptied", SOURCE), ("books", "server-1")];
    space.apply(&claims.map(|(name, node)| Space::claim(name, node)).each_ref());
    let [photos, emptied, books] = claims.map(|(name, _)| space.volume_of(name));
    for volume in [&photos, &emptied, &books] {
        lab.in_volume(volume, "echo precious >mark");
    }
    for moved in claims.map(|(name, _)| space.migrate(&format!("pvc/{name} --to worker-2"))) {
        moved.reaches("Succeeded");
    }
    lab.in_volume(&space.volume_of("emptied"), "rm mark");

    let chosen = |flags: &str| {
        let plan = space.drover(&format!("copies discard {flags} --dry-run -o json")).json();
        Vec::from_iter(items(&plan["items"]).iter().map(|item| text(&item["volume"])))
    };
    assert_eq!(
        [chosen("--node server-1"), chosen("--workload pvc/books")],
        [[books.clone()], [books.clone()]]
    );
    assert_eq!([chosen("--older-than 1h").len(), chosen("--older-than 1s --node worker-2").len()], [0, 0]);
    assert_eq!(space.drover("copies discard").code, Some(2));
    space.drover("copies discard --node worker-1 --last-copy").refused("only by name");

    let partly = space.drover("copies discard --node worker-1 --wait").failed("1 of 2 refused");
    assert!(partly.stdout.contains("photos on worker-1 is deleted"), "{partly:#?}");
    assert!(partly.stdout.contains(&format!("{emptied} is not discarded. This is the last")), "{partly:#?}");
    assert_eq!((lab.volume(&photos), &*lab.in_volume(&emptied, "cat mark")), (None, "precious"));

    let stranger = Space::new(&lab);
    let [viewer, admin] = ["drover-viewer", "drover-admin"].map(|role| Member::within(&space, role));
    let outsider = Member::within(&stranger, "drover-admin");
    let discard = |member: &Member, body| site.call(&member.token, "DELETE kept-copies", body);
    let refusal =
        |member| discard(member, json!({ "volumes": [books] })).json()["copies"][0]["refusal"].take();
    assert_eq!([&refusal(&viewer)["reason"], &refusal(&outsider)["reason"]], ["Forbidden", "NotFound"]);
    discard(&outsider, json!({ "namespace": space.name, "node": SOURCE })).refused(403, "delete migrations");
    discard(&admin, Value::Null).refused(400, "No copies were chosen");

    let as_member = format!("--kubeconfig {} --panel {}", admin.kubeconfig(&space), site.url);
    space.drover(&format!("{as_member} copies discard {emptied} {books} --last-copy --wait")).ok();
    assert_eq!([lab.volume(&emptied), lab.volume(&books)], [None, None]);
}
