//! PostgreSQL under `pgbench` loses its node, and goes on from its standby. `make test-standbys` and `make bench` run these.

use std::time::Instant;

use drover_model::units;
use serde_json::json;

use super::*;
use crate::postgres::Database;

const LOAD: &str = "pgbench -n -c 4 -T 7200";
const SUMS: &str = "SELECT sum(abalance) FROM pgbench_accounts UNION SELECT sum(bbalance) FROM pgbench_branches \
    UNION SELECT coalesce(sum(delta), 0) FROM pgbench_history";

struct Failover {
    /// From the last write that survived to the last that was acknowledged.
    seconds_lost: f64,
    /// From the command to the start of PostgreSQL, which then makes its own recovery.
    seconds_to_start: f64,
    status: Value,
}

/// Powers the node off after `delay`, recovers it, and checks that the database has the transactions that Drover has named.
fn fail_over(
    space: &Space,
    database: &Database,
    node: &str,
    (run, delay): (usize, f64),
    load: Background,
) -> Failover {
    let log = format!("{}/acknowledged-{run}", space.folder());
    let insert = format!(
        "INSERT INTO acknowledged SELECT {run}, 0, count(*) + 1 FROM acknowledged WHERE run = {run} \
        RETURNING extract(epoch FROM clock_timestamp())"
    );
    let witness = database.load(&format!(r"echo '{insert} \watch 0.02' | psql -XqAt >{log}"));
    eventually("a write", || std::fs::metadata(&log).is_ok_and(|log| log.len() > 0));
    pause(delay);
    space.lab.run(&format!("stop {node}"));
    drop((witness, load));
    // This spares the minute that Kubernetes takes to notice.
    let lapse = json!({ "type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now() });
    let patch = json!({ "status": { "conditions": [lapse] } });
    space.lab.kubectl(&format!("patch node {node} --subresource status -p {patch}"));
    let began = Timestamp::now().as_duration().as_secs_f64();
    let recovered = drover(&format!("nodes recover {node} --yes --wait -o json")).json();
    let name = text(&recovered["items"][0]["migration"]["metadata"]["name"]);
    let status = Move { space, name }.reaches("Succeeded");

    database.await_answer();
    let started = database.sql("SELECT extract(epoch FROM pg_postmaster_start_time())");
    let seconds_to_start = started.parse::<f64>().unwrap() - began;
    let log = std::fs::read_to_string(log).unwrap();
    let begun_at = Vec::from_iter(log.lines().filter_map(|line| line.parse::<f64>().ok()));
    let stored = database
        .sql(&format!("SELECT count(*), coalesce(max(number), 0) FROM acknowledged WHERE run = {run}"));
    let (count, last) = stored.split_once(' ').unwrap();
    assert_eq!(count, last, "the transactions have a gap");
    let (kept, told) = (count.parse::<usize>().unwrap(), time(&status["restoredCopy"]["moment"]));
    // The first that is lost was acknowledged before the next began.
    let is_as_told = begun_at.get(kept + 1).is_none_or(|next| *next > told.as_duration().as_secs_f64());
    assert!(is_as_told, "more is lost than the writes after {told}");
    let seconds_lost = (begun_at.last().unwrap() - told.as_duration().as_secs_f64()).max(0.0);
    Failover { seconds_lost, seconds_to_start, status }
}

fn spread(mut figures: Vec<f64>) -> String {
    figures.sort_by(f64::total_cmp);
    format!("median {:.3} s, most {:.3} s", figures[figures.len() / 2], figures[figures.len() - 1])
}

#[test]
#[ignore = "it takes many minutes: `make test-standbys`"]
fn proof_of_failovers() {
    let number = |name, default: usize| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (lab, mut random) = (Lab::alone(), Random(number("SEED", 1) as u64));
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let database = Database::start(&space, 2);
    database.sql("ALTER SYSTEM SET max_wal_size = '32MB'");
    database.sql("SELECT pg_reload_conf()");
    let standby = Standby::keep(&space, "sts/db", "--every 1s --swap-roles --track-writes --pause-budget 5s");
    let failovers = Vec::from_iter((0..number("ROUNDS", 50)).map(|run| {
        let (home, other) = if run % 2 == 0 { (SOURCE, TARGET) } else { (TARGET, SOURCE) };
        let load = database.load(&format!("while psql -Xqc CHECKPOINT; do sleep 2; done & {LOAD} -R 200"));
        standby.await_round_on(other);
        for copy in items(&space.drover("copies list -o json").json()["items"]) {
            space.drover(&format!("copies discard {}", text(&copy["volume"]))).ok();
        }
        let failover =
            fail_over(&space, &database, home, (run, 1.0 + random.below(3000) as f64 / 1000.0), load);
        assert_eq!(database.sql(SUMS).lines().count(), 1, "the balances disagree");
        assert_eq!(database.run("pg_amcheck --install-missing --heapallindexed"), "");
        println!(
            "{run}: lost {:.2} s, and started after {:.1} s",
            failover.seconds_lost, failover.seconds_to_start
        );
        lab.run(&format!("start {home}"));
        readmit(&lab, home);
        failover
    }));
    let lost = spread(failovers.iter().map(|it| it.seconds_lost).collect());
    let start = spread(failovers.iter().map(|it| it.seconds_to_start).collect());
    println!("{} promoted databases are clean. Writes lost: {lost}. To its start: {start}", failovers.len());
    standby.delete("");
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_standby_of_postgres() {
    let lab = Lab::with_direct_disks();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let database = Database::start(&space, std::env::var("SCALE").map_or(680, |text| text.parse().unwrap()));
    // The first warms the caches.
    let rates = || Vec::from_iter((0..5).map(|_| database.rate(10))).split_off(1);
    let (before, with_replica) = (rates(), database.with_replica(TARGET, rates));
    let without = [before, rates()].concat();
    let (began, standby) = (Instant::now(), Standby { space: &space, workload: "sts/db" });
    space.drover("standby create sts/db --on worker-2 --track-writes").ok();
    while standby.show()["lastRound"]["number"].as_u64() < Some(3) {
        pause(5.0);
    }
    println!(
        "{}: the third round came after {:.0?}",
        database.sql("SELECT pg_size_pretty(pg_database_size('postgres'))"),
        began.elapsed()
    );
    let with = rates();
    let mean = |rates: &[f64]| rates.iter().sum::<f64>() / rates.len() as f64;
    println!("pgbench made {without:.0?} transactions a second alone");
    for (what, rates) in [("a standby", with), ("PostgreSQL's own replica", with_replica)] {
        println!("With {what} it made {rates:.0?}: {:.0}%", 100.0 * mean(&rates) / mean(&without));
    }

    let load = database.load(LOAD);
    let shown = Vec::from_iter((0..90).map(|_| {
        pause(2.0);
        standby.show()
    }));
    println!(
        "Pauses: {}",
        spread(shown.iter().filter_map(|it| it["lastRound"]["pausedSeconds"].as_f64()).collect())
    );
    println!("Ages: {}", spread(shown.iter().filter_map(|it| it["ageSeconds"].as_f64()).collect()));
    println!("The last round: {}", shown.last().unwrap()["lastRound"]);
    let log = lab.kubectl(
        "-n drover-system logs -l drover.internal/task=send --all-containers --timestamps --tail 1000",
    );
    log.lines()
        .filter(|line| line.contains(r#""event":"error""#))
        .for_each(|line| println!("A try failed: {line}"));
    let Failover { seconds_lost, seconds_to_start, status } =
        fail_over(&space, &database, SOURCE, (0, 10.0), load);
    println!(
        "It lost {seconds_lost:.1} s of writes, and started {seconds_to_start:.1} s after the admin's word"
    );
    println!("The recovery's steps: {}", status["timeline"]);
    println!("{}", space.kubectl("logs db-0 --tail 8"));
    lab.run("start worker-1");
    readmit(&lab, SOURCE);
    standby.delete("");
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_standby_twenty_quiet_ones() {
    let lab = Lab::alone();
    let (space, _engine) = (Space::new(&lab), Engine::start());
    let names = Vec::from_iter((0..20).map(|index| format!("app-{index}")));
    for name in &names {
        let mut pod = template(&space, name, &[name]);
        let script = "cd /data/*; for file in $(seq 200); do echo $file >$file; done; exec sleep 1000000";
        pod["spec"]["containers"][0]["command"][2] = json!(script);
        space.apply(&[&Space::claim(name, SOURCE), &deployment(pod)]);
    }
    for name in &names {
        space.kubectl(&format!("rollout status deploy/{name}"));
        space.drover(&format!("standby create deploy/{name} --on worker-2")).ok();
    }
    space.kubectl("wait standby --all --for condition=Ready --timeout 500s");
    pause(20.0);
    // Every process of a standby has that folder among its arguments.
    let total = |figure: &str| -> f64 {
        let script = format!(
            "for it in $(grep -las 'drover-move[r].*/run/standby/' /proc/[0-9]*/cmdline); do cd ${{it%/*}}; {figure}; done | awk '{{ sum += $1 }} END {{ print sum }}'"
        );
        [SOURCE, TARGET].iter().map(|node| lab.shell(node, &script).parse::<f64>().unwrap()).sum()
    };
    let ticks = || total("awk '{ print $14 + $15 }' stat");
    let (before, began) = (ticks(), Instant::now());
    pause(120.0);
    let share = (ticks() - before) / began.elapsed().as_secs_f64();
    let memory = units::bytes((total("awk '/^Pss:/ { print $2 }' smaps_rollup") * 1024.0 / 20.0) as u64);
    println!(
        "Twenty quiet standbys, in {} processes, took {share:.2}% of a core together, and {memory} each",
        total("echo 1")
    );
    let all = items(&space.drover("standby list -o json").json()["items"]);
    assert!(
        all.iter().all(|it| it["phase"] == "Ready" && it["lastRound"]["pausedSeconds"].is_null()),
        "{all:#?}"
    );
    space.kubectl("delete standby --all");
}
