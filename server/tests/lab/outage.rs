//! The outage of a move, beside stop, rsync, start on the same lab. `make bench` runs it.

use std::time::Instant;

use serde_json::json;

use crate::{drivers, kit::*, storage};

const ROUNDS: usize = 3;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_small() {
    compare(205, 5_000);
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_large() {
    compare(2048, 50_000);
}

fn compare(mebibytes: u32, files: u32) {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    // Files of 4 KiB in folders of a thousand, and the rest of the bytes in files of 8 MiB. Nothing compresses.
    let (large, small) = (mebibytes - files / 256, files - (mebibytes - files / 256) / 8);
    app.in_volume(&format!(
        "noise() {{ head -c $1 /dev/zero | openssl enc -aes-128-ctr -pbkdf2 -k $RANDOM | tail -c +17; }}
        noise {large}M | split -b 8M -a 3 - large-
        for n in $(seq {}); do mkdir $n; noise 4000K | split -b 4K -a 3 - $n/; done; sync -f .",
        small.div_ceil(1000)
    ));
    let _engine = Engine::start();
    let (mut gaps, mut reported) = (Vec::new(), Vec::new());
    for to in [TARGET, SOURCE].into_iter().cycle().take(ROUNDS) {
        let moved = space.migrate(&format!("sts/db --to {to} --wait"));
        app.assert_runs_on(to);
        let status = moved.status();
        println!("  gap {:.2} s, reported {}", app.witness().last_gap(), status["outage"]["steps"]);
        gaps.push(app.witness().last_gap());
        reported.push(status["downtimeSeconds"].as_f64().unwrap());
        moved.tell("discard-source --wait").ok();
    }
    let (worst, gap, by_hand) =
        (gaps.iter().copied().fold(0.0, f64::max), median(gaps), stop_rsync_start(&app));
    println!(
        "{mebibytes} MiB in {files} files: Drover's gap {gap:.2} s (worst {worst:.2} s, reported {:.2} s); stop, rsync, start {by_hand:.2} s; {:.1}x",
        median(reported),
        by_hand / gap
    );
}

/// The best that a script can do with the new volume made beforehand. Returns the writer's gap.
fn stop_rsync_start(app: &App) -> f64 {
    let (space, lab) = (app.space, app.space.lab);
    let ((from, source), keys) = (lab.place_of(&app.volume()), space.folder());
    let folder = format!("/var/lib/{}", space.name);
    let address = text(&lab.get("/api/v1/nodes/server-1")["status"]["addresses"][0]["address"]);
    lab.shell(
        "server-1",
        &format!("mkdir -p {folder} /run/sshd; ssh-keygen -q -t ed25519 -N '' -f {keys}/key"),
    );
    let options =
        format!("-f /dev/null -h {keys}/key -o AuthorizedKeysFile={keys}/key.pub -o StrictModes=no");
    let _sshd =
        lab.background("server-1", &format!("/usr/sbin/sshd -D -o ListenAddress={address}:2222 {options}"));
    let ssh = format!(
        "ssh -F none -p 2222 -i {keys}/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    );
    lab.shell(&from, &format!("{ssh} -o ConnectionAttempts=10 {address} true"));
    let [volume, mut claim] =
        space.static_claim(&app.claim, Some("server-1"), json!({ "local": { "path": folder } }));
    claim["spec"]["volumeName"] = volume["metadata"]["name"].clone();
    lab.kubectl(&format!(
        r#"patch pv {} -p {{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}"#,
        app.volume()
    ));
    lab.apply(&volume);

    space.kubectl("scale sts/db --replicas=0");
    eventually("the pod go", || space.pods().is_empty());
    lab.shell(&from, &format!("rsync -a -e '{ssh}' {source}/ {address}:{folder}/"));
    lab.shell("server-1", &format!("sync -f {folder}"));
    space.kubectl(&format!("delete pvc {}", app.claim));
    space.apply(&[&claim]);
    space.kubectl("scale sts/db --replicas=1");
    app.assert_runs_on("server-1");
    app.witness().last_gap()
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_resume_after_kill() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    App::start(&space).add_ballast(64);
    space.migrate("sts/db --to worker-2 --limit 1MiB");
    let resume = |_| {
        let began = Instant::now();
        Engine::freezing_at(&space, |_| true).frozen();
        began.elapsed().as_secs_f64()
    };
    println!(
        "From starting an engine after kill -9 to its first step: {:.2} s",
        median((0..9).map(resume).collect())
    );
}

/// Each kind of volume, beside a move between two of local-path's folders. `ROWS='local-path raw'` picks rows by name.
#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_by_storage() {
    let lab = Lab::alone();
    let _engine = Engine::start();
    let rows: [(&str, &str, [&str; 2]); 7] = [
        ("local-path, to another node", "local-path", ["--to worker-2", "--to worker-1"]),
        (
            "another size on the same node",
            "local-path",
            ["--to worker-1 --size 512Mi", "--to worker-1 --size 1Gi"],
        ),
        ("node-local CSI, to another node", "loop", ["--to worker-2", "--to worker-1"]),
        (
            "between a folder and CSI",
            "local-path",
            ["--to worker-1 --class loop", "--to worker-1 --class local-path"],
        ),
        (
            "between a folder and shared storage",
            "local-path",
            ["--to worker-2 --class shared", "--to worker-1 --class local-path"],
        ),
        (
            "between a folder and a volume made by hand",
            "local-path",
            ["--to worker-2 --class BY-HAND", "--to worker-1 --class local-path"],
        ),
        ("a raw device of 64 MiB", "", ["--to worker-2", "--to worker-1"]),
    ];
    let picks = std::env::var("ROWS").unwrap_or_default();
    let is_picked = |name: &str| picks.split(' ').any(|word| name.contains(word));
    for (name, class, there_and_back) in rows.into_iter().filter(|(name, ..)| is_picked(name)) {
        let space = Space::new(&lab);
        let app = if class.is_empty() {
            drivers::start_on_device(&space)
        } else {
            drivers::start_in(&space, class)
        };
        if !class.is_empty() {
            app.add_ballast(64);
        }
        let is_by_hand = there_and_back[0].contains("BY-HAND");
        if is_by_hand {
            storage::class(&space, "kubernetes.io/no-provisioner");
            storage::free_volume(&space, TARGET);
        }
        let gap = |flags: &str| {
            let runs = app.witness().runs().len();
            let moved = space.migrate(&format!("sts/db {} --wait", flags.replace("BY-HAND", &space.name)));
            eventually("the writer start", || app.witness().runs().len() > runs);
            println!("  {flags}: {}", moved.status()["outage"]["steps"]);
            // That makes a volume that was made by hand free again.
            if is_by_hand {
                moved.tell("discard-source --wait").ok();
            }
            app.witness().last_gap()
        };
        let gaps = Vec::from_iter(there_and_back.into_iter().cycle().take(4).map(gap));
        println!("{name}: the writer's gaps, there and back twice, are {gaps:.2?} s");
    }
}

/// The least that any move could take is a restart of the pod where it is.
#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_floor() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, _engine) = (App::start(&space), Engine::start());
    let round = |to| {
        let moved = space.migrate(&format!("sts/db --to {to} --wait"));
        app.assert_runs_on(to);
        let (move_gap, runs) = (app.witness().last_gap(), app.witness().runs().len());
        let steps = moved.status()["outage"]["steps"].take();
        moved.tell("discard-source --wait").ok();
        // A restart takes longer or shorter with where it falls between two of the kubelet's looks at its pods.
        pause(2.0 + runs as f64 * 0.37 % 1.0);
        space.kubectl("delete pod db-0 --wait=false");
        eventually("the writer start", || app.witness().runs().len() > runs);
        let restart_gap = app.witness().last_gap();
        println!("  in place {restart_gap:.2} s, moved {move_gap:.2} s, as {steps}");
        App::running(&space, "db-0", "data-db-0");
        (move_gap, restart_gap)
    };
    let (moves, restarts) = [TARGET, SOURCE].into_iter().cycle().take(9).map(round).unzip();
    println!("The writer's gap: {:.2} s in a move, {:.2} s in place", median(moves), median(restarts));
}
