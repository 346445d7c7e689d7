//! The outage with much data, beside what the plan expects. `make bench-large-file` gives the nodes room for it.

use serde_json::json;

use crate::{kit::*, last_pass};

/// Moves it, and prints the outage as the writer, the plan and the status have it.
fn time_move(app: &App, what: &str, to: &str, is_tracked: bool) {
    let flags = format!("sts/db --to {to} --track-writes={is_tracked} --outage-budget 1h");
    let plan = app.space.drover(&format!("migrate {flags} --dry-run -o json")).json();
    let moved = app.space.migrate(&flags);
    let status = moved.succeeds_at_length();
    app.assert_runs_on(to);
    println!(
        "{what}, tracking {}: the writer's gap {:.2} s; the plan expected {} s, and Drover reported {} s, as {}",
        status["tracking"],
        app.witness().last_gap(),
        plan["estimate"]["outageSeconds"],
        status["downtimeSeconds"],
        status["outage"]["steps"],
    );
    items(&status["warnings"])
        .iter()
        .filter(|it| it["reason"] == "Untracked")
        .for_each(|it| println!("  {}", it["message"]));
    moved.tell("discard-source --wait").ok();
}

fn evict(app: &App, repeat: &str) -> Background {
    let (node, folder) = app.space.lab.place_of(&app.volume());
    let script = format!("while dd if={folder}/table iflag=nocache count=0; do sleep 0.2; {repeat}; done");
    app.space.lab.background(&node, &script)
}

/// The file takes scattered writes, and is kept out of the page cache.
#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_large_file_kept_cold() {
    let lab = Lab::with_direct_disks();
    let _engine = Engine::start();
    for (mebibytes, rounds) in
        [(64, &[true, true, true, true, true, false][..]), (20 << 10, &[true, true, true, false])]
    {
        let space = Space::new(&lab);
        let app = App::start(&space);
        let first = last_pass::add_table(&app, mebibytes);
        for (&is_tracked, to) in rounds.iter().zip([TARGET, SOURCE].into_iter().cycle()) {
            let _evictor = evict(&app, "continue");
            time_move(&app, &format!("{mebibytes} MiB"), to, is_tracked);
            last_pass::assert_table_is_whole(&app, first);
        }
    }
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_forecast() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (app, _engine) = (App::start(&space), Engine::start());
    last_pass::add_table(&app, 2048);
    let _evictor = evict(&app, "break");
    time_move(&app, "A busy file of 2 GiB that starts cold", TARGET, false);
    app.in_volume(
        "rm pages; sleep 1; rm table; for n in $(seq 300); do mkdir $n; (cd $n; touch $(seq 1000)); done",
    );
    time_move(&app, "300,000 quiet files", SOURCE, false);
}

/// The second program renames all of its 896 MiB as it stops.
#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_with_renames() {
    let lab = Lab::with_direct_disks();
    let _engine = Engine::start();
    let renames = "for file in segments-*/*; do mv $file $file.sealed; done; mv segments-* segments-$RANDOM";
    for (what, at_stop) in [("No renames", "true"), ("Renames", renames)] {
        let space = Space::new(&lab);
        let script =
            format!("cd /data/data; trap '{at_stop}; exit 0' TERM; while true; do sleep 1 & wait; done");
        let app = App::start_with(&space, |pod| {
            let mut store = pod["containers"][0].clone();
            (store["name"], store["command"][2]) = (json!("store"), json!(script));
            pod["containers"].as_array_mut().unwrap().push(store);
        });
        app.in_volume(
            "mkdir segments-0; for n in $(seq 7); do head -c 128M /dev/urandom >segments-0/$n; done",
        );
        for to in [TARGET, SOURCE, TARGET] {
            time_move(&app, what, to, false);
        }
    }
}
