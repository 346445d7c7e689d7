//! Named stores, beside stock restic.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use serde_json::json;

use super::*;

const FILES: &str = r#"mkdir -p 'a folder/empty' cache; echo 'top secret' >'a folder/nöte'; ln 'a folder/nöte' twin; ln -s nowhere link
head -c 20M /dev/urandom >noise; truncate -s 50M sparse; echo end >>sparse; mkfifo pipe; echo odd >"$(printf 'not\377text')"
echo junk >cache/junk; chown 12:34 noise; chmod 4750 noise; setfattr -n user.kind -v loud noise; touch -d '2001-02-03 04:05:06.789' noise"#;
const DESCRIBE: &str = r"{ find . -mindepth 1 -name cache -prune -o -printf '%p %y %m %U:%G %n %T@ %l\n'
find . -name cache -prune -o -type f -exec cksum {} +; getfattr -d noise; } | LC_ALL=C sort";

#[test]
fn a_named_store_is_encrypted_incremental_and_open_to_stock_restic() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let repository = Repository::in_folder(&space);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let in_volume = |script: &str| lab.in_volume(&space.volume_of("data"), script);
    let files = in_volume(&format!("{FILES}; {DESCRIBE}"));
    let first = repository.take("pvc/data --exclude cache");
    assert_eq!((&first["live"], &first["excluded"]), (&json!(false), &json!(["cache"])));
    repository.assert_sound();
    assert_eq!(
        repository
            .shell(&format!(
                "restic -q restore latest --target out >/dev/null; cd out/data; [ ! -e cache ]; {DESCRIBE}"
            ))
            .ok(),
        files
    );
    assert_eq!(repository.shell("grep -rlE 'top secret|a folder' repositories").code, Some(1));

    let by_url = space.drover(&format!("archive list --store file://{}/repositories", space.folder()));
    assert!(by_url.stderr.contains("encrypted repository"), "{by_url:#?}");

    let size = || repository.shell("du -sb repositories | cut -f1").ok().parse::<u64>().unwrap();
    let before = size();
    repository.take("pvc/data --exclude cache");
    assert!(size() - before < 20_000, "{before} bytes became {}", size());
    in_volume(
        "cp -p noise was; echo changed | dd of=noise bs=1M seek=9 conv=notrunc status=none; touch -r was noise; rm was",
    );
    repository.take("pvc/data");
    assert_eq!(repository.shell("restic dump latest /data/noise | cksum").ok(), in_volume("cksum <noise"));

    let (id, folder) = (text(&first["id"]), space.folder());
    let listing = space.drover(&format!("archive ls {id} 'data/a folder' -o json")).json();
    assert_eq!(
        Vec::from_iter(items(&listing["items"]).iter().map(|it| text(&it["path"]))),
        ["data/a folder/empty", "data/a folder/nöte"]
    );
    assert_eq!(space.drover(&format!("archive get {id} twin --to -")).ok(), "top secret");
    space.drover(&format!("archive get {id} 'a folder' --to {folder}/folder.tar")).ok();
    assert_eq!(in_folder(&space, "tar -xOf folder.tar './a folder/nöte'").ok(), "top secret");
    space.drover(&format!("archive get {id} noise --to {folder}/folder.tar")).refused("exists");
    assert_eq!(repository.shell("restic list locks --no-lock").ok(), "");
    space.drover(&format!("archive get {id} absent")).refused("has no");

    space.drover(&format!("archive restore pvc/data --archive {id} --to worker-2 --wait")).ok();
    assert_eq!(in_volume(DESCRIBE), files);
    assert!(in_volume("du -k sparse | cut -f1").parse::<u64>().unwrap() < 10_000);

    repository.shell("pack=$(ls -S repositories/*/data/*/* | sed -n 1p); echo rot | dd of=$pack bs=1k seek=99 conv=notrunc").ok();
    space.drover(&format!("archive verify {id}")).failed("damaged");
    space.drover(&format!("archive delete {id} --forget")).refused("Delete it instead");
    space.drover(&format!("archive delete {id}")).ok();
    let healed = text(&repository.take("pvc/data")["id"]);
    space.drover(&format!("archive verify {healed}")).ok();
}

#[test]
fn a_schedule_keeps_an_archive_whose_successors_share_damaged_data() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (repository, engine) = (Repository::in_folder(&space), Engine::start());
    space.apply(&[&Space::claim("data", SOURCE)]);
    let fill = |mebibytes| {
        lab.in_volume(&space.volume_of("data"), &format!("head -c {mebibytes}M /dev/urandom >noise"))
    };
    let stored = |count: usize| {
        let good = || Vec::from_iter(listed(&space, "").into_iter().filter(|it| it["state"] == "Stored"));
        await_some("an archive", || Some(good()).filter(|all| all.len() == count))
    };
    fill(1);
    space.drover(&format!("archive schedule pvc/data {} --every 20s --keep 2", repository.flag())).ok();
    let first = text(&stored(1)[0]["id"]);
    fill(2);
    stored(2);
    repository
        .shell("echo rot | dd of=$(ls -S repositories/*/data/*/* | sed -n 1p) bs=1k seek=99 conv=notrunc")
        .ok();
    eventually("the damage found", || listed(&space, "").iter().any(|it| it["state"] == "Damaged"));
    drop(engine);
    space.drover("archive schedule pvc/data --off").ok();
    space.drover(&format!("archive verify {first}")).ok();
}

#[test]
fn a_new_cluster_lists_a_stores_archives_and_other_namespaces_need_leave() {
    let lab = Lab::alone();
    let (space, staging) = (Space::new(&lab), Space::new(&lab));
    let (repository, app) = (Repository::in_folder(&space), App::start(&space));
    app.in_volume("echo archived >mark");
    let id = text(&repository.take("sts/db --stop")["id"]);
    let (name, folder, flag) = (&space.name, space.folder(), repository.flag());
    drover(&format!("stores remove {name}")).ok();
    space.kubectl("delete archives.drover.internal --all");
    std::fs::write(format!("{folder}/wrong"), "a guess").unwrap();
    drover(&format!("stores add {name}-b --url file://{folder}/repositories --password-file {folder}/wrong"))
        .refused("password");
    let _repository = Repository::in_folder(&space);
    eventually("the archive listed", || {
        listed(&space, "").iter().any(|it| it["id"] == id && it["state"] == "Stored")
    });

    let restore =
        format!("archive restore pvc/copy {flag} --from sts/db --from-namespace {name} --to worker-2 --wait");
    staging.drover(&restore).failed("may not use");
    staging.drover(&format!("archive list {flag}")).refused("may not use");
    drover(&format!("stores set {name} --namespaces {name},{}", staging.name)).ok();
    assert!(listed(&staging, &flag).is_empty());
    staging.drover(&format!("archive ls {id} {flag}")).refused("has no archive");

    let from = json!({ "namespace": name, "workload": { "kind": "StatefulSet", "name": "db" } });
    let spec = json!({ "workload": { "kind": "PersistentVolumeClaim", "name": "copy" }, "targetNode": TARGET, "restore": { "store": { "name": name }, "from": from } });
    let theft = json!({ "apiVersion": "drover.internal/v1", "kind": "Migration", "metadata": { "name": "theft" }, "spec": spec });
    let member = Member::within(&staging, "drover-admin");
    staging.try_apply(&["--as", &member.name], &[&theft]).failed("get archives/files");

    assert!(staging.drover(&format!("{restore} --dry-run")).ok().ends_with("copy."));
    let restored = staging.drover(&restore);
    assert!(restored.code == Some(0) && !restored.stderr.contains("is kept"), "{restored:#?}");
    assert_eq!(lab.in_volume(&staging.volume_of("copy"), "cat mark"), "archived");
    app.assert_runs_on(SOURCE);
}

#[test]
fn pruning_by_either_program_harms_no_archive_and_neither_does_a_killed_engine() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let repository = Repository::in_folder(&space);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let fill = |mebibytes| {
        lab.in_volume(
            &space.volume_of("data"),
            &format!("head -c {mebibytes}M /dev/urandom >noise; cksum <noise"),
        )
    };
    fill(1);
    let mut last = text(&repository.take("pvc/data")["id"]);

    let (engine, sum) = (Engine::start(), fill(300));
    space.drover(&format!("archive create pvc/data {}", repository.flag())).ok();
    eventually("some packs", || {
        repository.shell("find repositories -path '*/data/*' -size +3M | wc -l").ok() != "0"
    });
    engine.freeze();
    assert!(repository.shell("restic unlock; restic prune").stderr.contains("already locked"));
    assert!(!engine.has_a_signal_pending(), "restic would have ended the engine");
    drop(engine);
    repository.shell("restic unlock --remove-all; restic prune").ok();
    let _engine = Engine::start();
    eventually("the archive end", || record(&space, "data-archive-2")["status"]["phase"] == "Succeeded");
    assert_eq!(repository.shell("restic dump latest /data/noise | cksum").ok(), sum);

    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..40 {
                if is_over.load(Relaxed) {
                    break;
                }
                repository.shell(&format!("restic prune --max-unused 0 & sleep 1.{}; pkill -KILL -P $!; wait; restic unlock; sleep 1", round % 10));
            }
        });
        for _ in 0..4 {
            let sum = fill(20);
            let id = text(&repository.take("pvc/data")["id"]);
            space.drover(&format!("archive delete {} --last-copy", std::mem::replace(&mut last, id))).ok();
            assert_eq!(
                repository.shell("restic -q dump --retry-lock 1m latest /data/noise | cksum").ok(),
                sum
            );
        }
        is_over.store(true, Relaxed);
    });
    repository.assert_sound();
}
