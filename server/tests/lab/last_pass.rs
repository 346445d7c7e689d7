//! What keeps the last pass short: tracked writes, renames, and copying while the workload stops.

use serde_json::{Value, json};

use crate::kit::*;

const MIB: u64 = 1 << 20;

/// Gives the writer a file in which it changes one page for each line. Returns the first line for which that holds.
pub fn add_table(app: &App, mebibytes: u64) -> usize {
    app.in_volume(&format!(
        "head -c {mebibytes}M /dev/zero | openssl enc -aes-128-ctr -pbkdf2 -k $RANDOM | tail -c +17 |
            dd of=table bs=8M iflag=fullblock oflag=direct
        echo {} > pages.new; mv pages.new pages",
        mebibytes * 128
    ));
    app.witness().len() + 2
}

/// Each line from `first` on has its page in the table.
pub fn assert_table_is_whole(app: &App, first: usize) {
    let last = app.witness().len();
    let lost = app.in_volume(&format!(
        r#"perl -e 'open $t, "table"; for ({first}..{last}) {{
            seek $t, $_ * 7919 % $ARGV[0] * 8192, 0; read $t, $page, 16; print "$_ " if $page !~ /^$_\n/ }}' $(cat pages)"#
    ));
    assert!(
        last > first && lost.is_empty(),
        "of the lines {first} to {last}, these have lost their pages: {lost}"
    );
}

fn last_pass(status: &Value) -> Value {
    items(&status["passes"]).pop().filter(|pass| pass["kind"] == "Final").unwrap()
}

#[test]
fn a_tracked_move_skips_what_was_not_written_and_its_retention_waits_for_the_comparison() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let (first, source) = (add_table(&app, 64), app.volume());
    let plan = space.drover("migrate sts/db --to worker-2 --track-writes --dry-run").ok();
    assert!(plan.contains("is a privileged pod"), "{plan}");

    let _engine = Engine::start();
    let moving = space.migrate("sts/db --to worker-2 --track-writes --keep-source 0s --outage-budget 1m");
    let status = moving.reaches("Succeeded");
    assert!(last_pass(&status)["bytesSkipped"].as_u64() > Some(32 * MIB), "{status:#}");
    app.assert_runs_on(TARGET);
    assert_table_is_whole(&app, first);
    moving.assert_tidy();
    let status = moving.status();
    assert!(
        status["tracking"] == "Confirmed" && !status["warnings"].to_string().contains("Untracked"),
        "{status:#}"
    );
    eventually("the retention run", || lab.volume(&source).is_none());
}

#[test]
fn a_kept_copy_that_differs_from_what_was_delivered_is_reported_and_kept() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let (_, source) = (add_table(&app, 64), app.volume());
    let engine = Engine::freezing_at(&space, |step| step.phase == "Starting");
    let moving = space.migrate("sts/db --to worker-2 --track-writes --keep-source 0s --outage-budget 1m");
    engine.frozen();
    drop(engine);
    lab.in_volume(&source, "echo missed | dd of=table bs=1k seek=5 conv=notrunc");

    space.drover("migrate sts/db --to worker-2 --wait").failed("differs from what was delivered");
    let _engine = Engine::start();
    moving.assert_tidy();
    assert_eq!(moving.status()["tracking"], "Differs");
    assert!(lab.volume(&source).unwrap()["metadata"]["annotations"]["drover.internal/discard-at"].is_null());
    moving.tell("discard-source").failed("differs from what was delivered");
}

#[test]
fn a_label_makes_tracking_the_default_and_only_then_is_a_sender_privileged() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (_app, _engine) = (App::start(&space), Engine::start());
    let privileged_movers = |flags: &str| {
        let moving = space.migrate(&format!("sts/db --to worker-2 --hold {flags}"));
        let movers = items(&moving.reaches("Synced")["volumes"][0]["movers"]);
        let is_privileged = |name: &String| {
            let pod = lab.get(&format!("/api/v1/namespaces/drover-system/pods/{name}"));
            pod["spec"]["containers"][0]["securityContext"]["privileged"] == true
        };
        let names = movers.iter().map(|mover| text(&mover["pod"])).filter(is_privileged);
        let tasks = Vec::from_iter(names.map(|name| name.split('-').next().unwrap().to_owned()));
        moving.tell("cancel --wait").ok();
        tasks.join(" ")
    };
    assert_eq!(privileged_movers(""), "");
    lab.kubectl("label namespace drover-system drover.internal/track-writes=true");
    let with_default = ["", "--track-writes=false"].map(privileged_movers);
    lab.kubectl("label namespace drover-system drover.internal/track-writes-");
    assert_eq!(with_default, ["send", ""]);
}

#[test]
fn what_is_renamed_or_saved_while_the_workload_stops_is_not_left_to_the_last_pass() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let script = "cd /data/data; mkdir -p open
        trap 'head -c 8388608 /dev/urandom >saved; sleep 8; mv open/1 open/1.sealed; mv open closed; exit 0' TERM
        while true; do sleep 1 & wait; done";
    let app = App::start_with(&space, |pod| {
        let mut saver = pod["containers"][0].clone();
        (saver["name"], saver["command"][2]) = (json!("saver"), json!(script));
        pod["containers"].as_array_mut().unwrap().push(saver);
    });
    let sum = app.in_volume("head -c 16M /dev/urandom | tee open/1 | cksum");
    let status = space.migrate("sts/db --to worker-2 --wait --outage-budget 1m").status();
    assert!(last_pass(&status)["bytesChanged"].as_u64() < Some(MIB), "{status:#}");
    assert_eq!(app.in_volume("cksum < closed/1.sealed; wc -c < saved"), format!("{sum}\n{}", 8 * MIB));
    app.assert_runs_on(TARGET);
}
