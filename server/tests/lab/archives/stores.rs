//! Stores that are not mounted, that another cluster shares, or that an earlier release wrote.

use serde_json::json;

use super::*;

/// What Drover 0.1.0 stored for `pvc/data` in `shop`, whose file `mark` said `released`.
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/archives/released-0.1.0");

/// `pvc/data`, which no pod uses.
fn add_claim(space: &Space) {
    space.apply(&[&Space::claim("data", SOURCE)]);
    space.volume_of("data");
}

fn in_claim(space: &Space, script: &str) -> String {
    space.lab.in_volume(&space.volume_of("data"), script)
}

/// Returns the id of an archive whose file `mark` says `mark`.
fn take_marked(space: &Space, mark: &str) -> String {
    in_claim(space, &format!("echo {mark} >mark"));
    text(&take(space, "pvc/data")["id"])
}

fn restore(space: &Space, more: &str) -> Outcome {
    space.drover(&format!("archive restore pvc/data {} --to worker-2 --wait {more}", store(space)))
}

fn in_folder(space: &Space, script: &str) -> String {
    let output = Command::new("bash").args(["-ec", script]).current_dir(space.folder()).output().unwrap();
    Outcome::new(script.into(), output).ok()
}

#[test]
fn an_unmounted_store_has_nothing_damaged_and_nothing_deleted() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    add_claim(&space);
    let id = take_marked(&space, "mounted");
    let assert_out_of_reach = || {
        for verb in ["verify", "delete", "delete"] {
            space.drover(&format!("archive {verb} {id}")).refused("may not be mounted");
        }
        space.drover(&format!("archive verify {}", store(&space))).failed("may not be mounted");
        assert!(listed(&space, "").iter().all(|archive| archive["state"] == "Stored"));
    };
    in_folder(&space, "mv store disk; mkdir store");
    assert_out_of_reach();
    let stray = take_marked(&space, "unmounted");
    assert_out_of_reach();

    in_folder(&space, "mv store beneath; mv disk store");
    space.drover(&format!("archive verify {id}")).ok();
    restore(&space, "").failed(&format!("add --archive {id}"));
    let refused = space.drover(&format!("archive delete {stray}")).failed("out of reach");
    let forget = refused.stderr.split('`').nth(1).unwrap().strip_prefix("drover ").unwrap();
    assert!(drover(forget).ok().contains("Forgot"));
    assert_eq!(in_folder(&space, &format!("ls beneath/*/{stray} | wc -l")), "2");
    space.drover(&format!("archive delete {id}")).ok();
    assert_eq!((in_folder(&space, "find store -type f"), listed(&space, "").len()), (String::new(), 0));
}

#[test]
fn a_restore_names_the_next_archive_when_the_newest_is_damaged() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    add_claim(&space);
    let (older, newest) = (take_marked(&space, "older"), take_marked(&space, "newest"));
    let way_out = format!("add --archive {older}");
    in_store(
        &space,
        &format!(
            "cp -a {newest} ../../whole; printf harm | dd of=$(ls {newest}/*.zst) seek=1 bs=20 conv=notrunc"
        ),
    );
    space.drover(&format!("archive verify {newest}")).failed("SHA-256");
    assert!(restore(&space, "").failed(&way_out).stderr.contains("known to be damaged"));

    for (harm, cause) in [
        ("rm receipt.json", "receipt is missing"),
        ("rm *.zst", "is missing"),
        ("rm -r $PWD", "has no archive"),
    ] {
        in_store(&space, &format!("cp ../../whole/* {newest}"));
        space.drover(&format!("archive verify {newest}")).ok();
        in_store(&space, &format!("cd {newest}; {harm}"));
        assert!(restore(&space, "").failed(&way_out).stderr.contains(cause), "{harm}");
        assert_eq!(listed(&space, "")[0]["state"], "Damaged");
    }
    assert!(space.migrations().is_empty());
}

#[test]
fn another_clusters_archive_is_restored_unasked_only_into_a_new_one() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    add_claim(&space);
    let (ours, theirs) = (take_marked(&space, "ours"), take_marked(&space, "theirs"));
    let uid = text(&lab.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]);
    assert_eq!(listed(&space, &store(&space))[0]["receipt"]["clusterId"], *uid);
    in_store(&space, &format!("sed -i s/{uid}/elsewhere/ {theirs}/receipt.json"));
    space.kubectl("delete archives --all");
    restore(&space, "").refused(&format!("--archive {ours} for this cluster's newest"));
    in_store(&space, &format!("rm -r {ours}"));
    restore(&space, "").refused("already had data here");

    space.kubectl("delete pvc data");
    let restored = restore(&space, "");
    assert!(restored.stderr.contains("with the id elsewhere"), "{restored:#?}");
    restored.ok();
    assert_eq!(in_claim(&space, "cat mark"), "theirs");
    assert_eq!(space.migrations()[0]["status"]["warnings"][0]["reason"], "ForeignArchive");
}

#[test]
fn what_the_first_release_stored_is_found_whole_and_restored() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let original = std::fs::read_to_string(format!("{RELEASED}/receipt.json")).unwrap();
    let mut receipt: Value = serde_json::from_str(&original).unwrap();
    receipt["namespace"] = json!(space.name);
    // It took the `%20` of its URL as part of the name, beside the folder that was meant.
    let place = format!("my%20store/{}/{}", space.name, text(&receipt["id"]));
    in_folder(
        &space,
        &format!(
            "mkdir -p 'my store' {place}; cp {RELEASED}/*.zst {place}; echo '{receipt}' >{place}/receipt.json"
        ),
    );

    let store = format!("--store file://{}/my%20store", space.folder());
    assert_eq!(listed(&space, &store)[0]["receipt"], receipt);
    space.drover(&format!("archive verify {store}")).ok();
    space.drover(&format!("archive restore pvc/data {store} --to worker-2 --wait")).ok();
    assert_eq!(in_claim(&space, "cat mark"), "released");
}

#[test]
fn an_escape_in_a_stores_url_makes_no_second_folder() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    add_claim(&space);
    in_folder(&space, "mkdir 'my store'");
    let create = || {
        space.drover(&format!("archive create pvc/data --wait --store file://{}/my%20store", space.folder()))
    };
    create().ok();
    assert_eq!(in_folder(&space, "ls -d my*; ls my*/*/*/receipt.json | wc -l"), "my store\n1");
    space.drover("archive verify").ok();
    in_folder(&space, "mkdir my%20store");
    create().refused("ambiguous");
}
