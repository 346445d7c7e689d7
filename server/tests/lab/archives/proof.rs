//! Busy databases come out of every archive clean, and do not out of live ones. `make test-archives` runs these.

use serde_json::json;

use super::*;
use crate::postgres::{Database, PREFIX};

/// Takes archives, and runs `check` on the files of each, in `out`.
fn prove(space: &Space, name: &str, check: &str) {
    let rounds: usize = std::env::var("ROUNDS").map_or(50, |text| text.parse().unwrap());
    let (repository, _pausing, _engine) = (Repository::in_folder(space), Pausing::on(), Engine::start());
    let take_and_check = |flags: &str| {
        let receipt = repository.take(&format!("sts/db {flags}"));
        let get =
            format!("{} -n {} archive get {} data-db-0 --to -", program(), space.name, text(&receipt["id"]));
        in_folder(space, &format!("rm -rf out; mkdir out; {get} | tar -xC out")).ok();
        (receipt["pausedSeconds"].as_f64(), in_folder(space, check))
    };
    let mut pauses = Vec::from_iter((0..rounds).map(|round| {
        // Half of them track writes. The budget allows for a loaded machine.
        let (seconds, checked) = take_and_check(&format!("--pause-budget 5s --track-writes={}", round % 2));
        checked.ok();
        seconds.expect("a pause")
    }));
    pauses.sort_by(f64::total_cmp);
    println!(
        "{name}: {rounds} archives are clean. The median pause was {} s, and the longest {} s",
        pauses[rounds / 2],
        pauses[rounds - 1]
    );
    // A named store reads again what has changed, which leaves too short a time for damage to be likely. A bare URL does not.
    let live = |number| {
        let receipt = take(space, "sts/db --live");
        let file =
            format!("store/{}/{}/{}", space.name, text(&receipt["id"]), text(&receipt["volumes"][0]["file"]));
        in_folder(space, &format!("rm -rf out; mkdir out; tar --zstd -xf {file} -C out; rm {file}")).ok();
        (number, in_folder(space, check))
    };
    let damaged = (1..=50).map(live).find(|(_, checked)| checked.code != Some(0));
    let (number, checked) = damaged.expect("a damaged live archive, without which the check shows nothing");
    println!("{name}: live archive {number} is damaged: {:.300} {:.300}", checked.stdout, checked.stderr);
}

#[test]
#[ignore = "it takes many minutes: `make test-archives`"]
fn proof_postgres() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let database = Database::start(&space, 5);
    for statement in
        ["ALTER SYSTEM SET max_wal_size = '32MB'", "SELECT pg_reload_conf()", "CREATE EXTENSION amcheck"]
    {
        database.sql(statement);
    }
    let _load =
        database.load("while psql -Xqc CHECKPOINT; do sleep 2; done & pgbench -n -c 4 -R 300 -T 7200");
    let check = format!(
        r#"export PATH={PREFIX}/bin:$PATH PGHOST=$PWD/out PGUSER=postgres; chmod 777 out; rm out/pg/postmaster.pid
        control() {{ setpriv --reuid 999 --regid 999 --clear-groups pg_ctl -s -D out/pg "$@"; }}
        control -l out/log -o "-k $PGHOST -h '' -F" start || {{ tail -n 5 out/log; exit 1; }}
        trap 'control -m immediate stop' EXIT
        sums=$(psql -XAt -c 'SELECT sum(abalance) FROM pgbench_accounts UNION SELECT sum(bbalance) FROM pgbench_branches
            UNION SELECT sum(delta) FROM pgbench_history' -c 'SELECT FROM pgbench_accounts HAVING count(*) <> 500000')
        echo "$sums"; [[ $sums =~ ^-?[0-9]+$ ]]; pg_amcheck --heapallindexed"#
    );
    prove(&space, "PostgreSQL", &check);
}

#[test]
#[ignore = "it takes many minutes: `make test-archives`"]
fn proof_sqlite() {
    const WRITER: &str = "{
        echo 'PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 100; BEGIN;
            CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance, note); CREATE INDEX by_note ON accounts (note);
            INSERT INTO accounts SELECT value, 0, randomblob(80) FROM generate_series(0, 99999); COMMIT;'
        change() { echo \"UPDATE accounts SET balance = balance + $1, note = randomblob(80) WHERE id = $((RANDOM * 3));\"; }
        while sleep 0.002; do echo 'BEGIN;'; change 7; change -7; echo 'COMMIT;'; done
    } | /usr/bin/sqlite3 /data/data/db";
    let lab = Lab::alone();
    let space = Space::new(&lab);
    space.publish_image("sqlite:3", "/usr/bin/sqlite3", "ln -s sh bin/sleep");
    let mut set = stateful_set(&space);
    let container = &mut set["spec"]["template"]["spec"]["containers"][0];
    (container["image"], container["command"]) = (json!("sqlite:3"), json!(["/bin/sh", "-ec", WRITER]));
    space.apply(&[&Space::claim("data-db-0", SOURCE), &set]);
    eventually("the table", || {
        lab.in_volume(&space.volume_of("data-db-0"), "find . -name db -size +10M") == "./db"
    });
    let check = "said=$(sqlite3 out/db 'PRAGMA integrity_check; SELECT count(*), sum(balance) FROM accounts')
        echo $said; [ \"$(echo $said)\" = 'ok 100000|0' ]";
    prove(&space, "SQLite", check);
}
