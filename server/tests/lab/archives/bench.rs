//! Archives of 10 GiB, beside `tar | zstd` and restic on the same node's same files. `make bench` runs them.

use std::time::Instant;

use super::{repository::RESTIC, *};

const MIB: f64 = 1024.0 * 1024.0;

/// Of the movers on a node, for as long as the result is held.
fn watch_movers(space: &Space, node: &str) -> impl Sized + use<> {
    let note = format!("grep -h VmHWM /proc/$pid/status >>{}/peaks", space.folder());
    space.lab.background(
        node,
        &format!("while sleep 1; do for pid in $(pgrep -x drover-mover); do {note}; done; done"),
    )
}

fn movers_peak(space: &Space) -> f64 {
    let peaks = std::fs::read_to_string(format!("{}/peaks", space.folder())).unwrap();
    peaks.split_whitespace().filter_map(|word| word.parse::<f64>().ok()).fold(0.0, f64::max) / 1024.0
}

/// Prints what Kubernetes takes to carry that much out of a pod, with no disk and no compression.
fn time_exec_alone(space: &Space, mebibytes: f64) {
    space.kubectl("run pipe --image=busybox --command -- sleep 9999");
    space.kubectl("wait pod/pipe --for=condition=Ready");
    let zeros = format!("exec pipe -- dd if=/dev/zero bs=1M count={mebibytes:.0} status=none");
    let began = Instant::now();
    space.lab.kubectl_unread(&format!("-n {} {zeros}", space.name));
    println!("kubectl exec alone carries {mebibytes:.0} MiB in {:.1} s", began.elapsed().as_secs_f64());
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_archive() {
    let gibibytes: u32 = std::env::var("GIB").map_or(10, |text| text.parse().unwrap());
    let lab = Lab::alone();
    let space = Space::new(&lab);
    space.apply(&[&Space::claim("data", SOURCE)]);
    let (volume, folder) = (space.volume_of("data"), space.folder());
    // Each GiB is what a database and its uploads hold: 768 MiB of rows, and 256 MiB that do not compress.
    lab.in_volume(&volume, &format!(
        r#"awk 'BEGIN {{ while (n++ < 900000) printf "%d,2026-%02d-%02d,customer-%d,%.2f,order shipped to warehouse %d,paid\n", n, n % 12 + 1, n % 28 + 1, rand() * 50000, rand() * 900, rand() * 40 }}' >rows
        truncate -s 48M rows; head -c 16M /dev/urandom >>rows
        for n in $(seq {}); do cp --reflink=never rows part-$n; done; rm rows; sync -f ."#,
        gibibytes * 16
    ));
    let timed = |work: &dyn Fn()| {
        lab.in_volume(&volume, "for file in *; do dd if=$file iflag=nocache count=0 status=none; done");
        let began = Instant::now();
        work();
        began.elapsed().as_secs_f64()
    };
    let peer = timed(&|| {
        drop(lab.in_volume(&volume, &format!("tar -c . | zstd -q >{folder}/peer; sync {folder}/peer")))
    });
    let peer_size = std::fs::metadata(format!("{folder}/peer")).unwrap().len() as f64 / MIB;
    std::fs::remove_file(format!("{folder}/peer")).unwrap();

    time_exec_alone(&space, peer_size);

    let (engine, _watching) = (Engine::start(), [SOURCE, TARGET].map(|node| watch_movers(&space, node)));
    engine.await_lease();
    let whole = timed(&|| drop(take(&space, "pvc/data")));
    let status = &record(&space, "data-archive-1")["status"];
    let (packing, size) = (
        status["passes"][0]["seconds"].as_f64().unwrap(),
        status["passes"][0]["bytesSent"].as_f64().unwrap(),
    );
    println!(
        "{gibibytes} GiB: tar | zstd {peer:.1} s, {peer_size:.0} MiB; Drover writes in {packing:.1} s ({:.2}x), {:.0} MiB, and with its start, read-back and receipt {whole:.1} s ({:.2}x)",
        peer / packing,
        size / MIB,
        peer / whole
    );
    let restoring = Move::of(&space, &space.drover("archive restore pvc/data --to worker-2 -o json").json());
    let began = Instant::now();
    while restoring.ended().is_none() {
        pause(0.5);
    }
    restoring.reaches("Succeeded");
    println!("Restored and read back in {:.1} s", began.elapsed().as_secs_f64());
    println!(
        "Peak memory: engine {:.0} MiB, mover {:.0} MiB",
        engine.peak_bytes() as f64 / MIB,
        movers_peak(&space)
    );
}

/// Takes an archive with no deadline. Returns the seconds in all and of its writing, and the MiB that crossed the API server.
fn take_at_length(space: &Space, repository: &Repository) -> (f64, f64, f64) {
    let began = Instant::now();
    let name = text(
        &space.drover(&format!("archive create pvc/data {} -o json", repository.flag())).json()["metadata"]["name"],
    );
    loop {
        let status = record(space, &name)["status"].take();
        assert_ne!(status["phase"], "Failed", "{status:#}");
        if status["phase"] == "Succeeded" {
            let [seconds, bytes] =
                ["seconds", "bytesSent"].map(|field| status["passes"][0][field].as_f64().unwrap());
            return (began.elapsed().as_secs_f64(), seconds, bytes / MIB);
        }
        pause(0.2);
    }
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_named_store() {
    let gibibytes: u64 = std::env::var("GIB").map_or(10, |text| text.parse().unwrap());
    let lab = Lab::with_direct_disks();
    let space = Space::new(&lab);
    let (repository, engine) = (Repository::in_folder(&space), Engine::start());
    space.apply(&[&Space::claim("data", SOURCE)]);
    let (volume, folder, _watching) = (space.volume_of("data"), space.folder(), watch_movers(&space, SOURCE));
    let restic = format!("RESTIC_PASSWORD=peer {RESTIC} -q --cache-dir {folder}/cache -r {folder}/peer");
    lab.in_volume(&volume, &format!("{restic} init"));
    let size = |name: &str| {
        repository.shell(&format!("mkdir -p {name}; du -sb {name} | cut -f1")).ok().parse::<f64>().unwrap()
            / MIB
    };
    let compare = |title: &str, change: &str| {
        let forget = "sync -f .; for file in part-*; do dd if=$file iflag=nocache count=0 status=none; done";
        lab.in_volume(&volume, &format!("{change}; {forget}"));
        let (before, began) = (["peer", "repositories"].map(size), Instant::now());
        lab.in_volume(&volume, &format!("{restic} backup --force ."));
        let peer = began.elapsed().as_secs_f64();
        lab.in_volume(&volume, forget);
        let (whole, writing, sent) = take_at_length(&space, &repository);
        println!(
            "{title}: restic {peer:.1} s, {:.2} MiB; Drover writes in {writing:.1} s ({:.2}x), {whole:.1} s in all ({:.2}x), sends {sent:.1} MiB and stores {:.2} MiB. Peak memory: engine {:.0} MiB, mover {:.0} MiB",
            size("peer") - before[0],
            peer / writing,
            peer / whole,
            size("repositories") - before[1],
            engine.peak_bytes() as f64 / MIB,
            movers_peak(&space)
        );
    };
    // No two pieces are alike, and all compress to about three quarters.
    compare(
        &format!("{gibibytes} GiB"),
        &format!(
            "for n in $(seq {gibibytes}); do openssl rand -base64 790000000 >part-$n; truncate -s 1G part-$n; done"
        ),
    );
    time_exec_alone(&space, size("repositories"));
    compare("Unchanged", "true");
    compare(
        "1% of the pages changed",
        r#"perl -e 'srand 1; for (<part-*>) { open F, "+<", $_; for (1..1311) { seek F, 8192 * int(rand 131072), 0; print F rand } }'"#,
    );
    compare(
        "1,000,000 files",
        r#"truncate -s 0 part-*; perl -e 'for $d (1..1000) { mkdir $d; for (1..1000) { open F, ">", "$d/$_"; print F "$d $_" } }'"#,
    );
}
