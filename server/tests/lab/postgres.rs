//! A real PostgreSQL, moved there and back under pgbench.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::kit::*;

/// Where `scripts/setup` puts conda-forge's build.
pub const PREFIX: &str = "/var/cache/drover/postgres";

/// A fast shutdown on stop, as in the official image.
const SERVER: &str = r#"
[ -e $PGDATA/PG_VERSION ] || { initdb --auth=trust --data-checksums --no-sync; echo host all,replication all all trust >> $PGDATA/pg_hba.conf; }
postgres -h '*' -k /tmp &
trap "kill -INT $!" TERM
wait $! || wait $!"#;

/// pgbench's own transaction, plus a row that its log can be matched with.
const TRANSACTION: &str = r"\set number :number + 1
\set account random(1, 100000 * :scale)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :account;
INSERT INTO pgbench_history (aid, delta, mtime) VALUES (:account, :delta, now());
INSERT INTO acknowledged VALUES (:run, :client_id, :number);
END;
";

#[test]
fn postgres_keeps_every_committed_transaction_there_and_back() {
    there_and_back(2);
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_outage_postgres() {
    there_and_back(20);
}

/// It goes there with its writes tracked, and back without.
#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_large_file_postgres() {
    let lab = Lab::with_direct_disks();
    let _engine = Engine::start();
    for scale in [20, 500] {
        let space = Space::new(&lab);
        let database = Database::start(&space, scale);
        database.move_under_load(&[TARGET, SOURCE], |node| {
            let is_tracked = node == TARGET;
            let flags = format!("sts/db --to {node} --track-writes={is_tracked} --outage-budget 1h");
            let plan = space.drover(&format!("migrate {flags} --dry-run -o json")).json();
            let status = space.migrate(&flags).succeeds_at_length();
            println!(
                "  tracking {}: the plan expected {} s, and the steps were {}",
                status["tracking"], plan["estimate"]["outageSeconds"], status["outage"]["steps"]
            );
            status
        });
    }
}

#[test]
#[ignore = "a benchmark: `make bench`"]
fn bench_throughput_during_a_first_pass() {
    let lab = Lab::with_direct_disks();
    let space = Space::new(&lab);
    let (database, _engine) = (Database::start(&space, 100), Engine::start());
    let rate = || database.rate(10);
    rate();
    for _ in 0..3 {
        let before = rate();
        let moving = space.migrate("sts/db --to worker-2 --hold");
        moving.reaches("Copying");
        let during = rate();
        let progress = moving.status()["progress"].take();
        moving.tell("cancel --wait").ok();
        let after = rate();
        println!(
            "pgbench made {before:.0}, {during:.0} and {after:.0} transactions a second before, during and after: {:.0}%. Pass {} had then read {} of {} bytes",
            200.0 * during / (before + after),
            progress["pass"],
            progress["bytesDone"],
            progress["bytesTotal"],
        );
    }
}

/// It is installed as a chart, with a pin, a budget, a CronJob on its claim and a host folder.
#[test]
fn a_pinned_chart_follows_its_upgrade_and_keeps_every_committed_transaction() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (mut set, chart) = (server(&space), format!("{}/chart", space.folder()));
    let mut job = template(&space, "report", &["data-db-0"]);
    (job["spec"]["containers"][0]["command"][2], job["spec"]["restartPolicy"]) =
        (json!("date >>/data/data-db-0/reports"), json!("Never"));
    let pod = &mut set["spec"]["template"]["spec"];
    pod["nodeSelector"] = json!({ "kubernetes.io/hostname": "{{ .Values.node }}" });
    pod["volumes"][0]["hostPath"] =
        json!({ "path": format!("/var/lib/{}", space.name), "type": "DirectoryOrCreate" });
    let object = |version: &str, kind: &str, spec: Value| json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "db" }, "spec": spec });
    let budget = object(
        "policy/v1",
        "PodDisruptionBudget",
        json!({ "minAvailable": 1, "selector": set["spec"]["selector"] }),
    );
    let cron = object(
        "batch/v1",
        "CronJob",
        json!({ "schedule": "* * * * *", "jobTemplate": { "spec": { "template": job } } }),
    );
    std::fs::create_dir_all(format!("{chart}/templates")).unwrap();
    std::fs::write(format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: db, version: 1.0.0}").unwrap();
    let objects = [Space::claim("data-db-0", SOURCE), set, budget, cron].map(|it| format!("{it:#}"));
    std::fs::write(format!("{chart}/templates/all.yaml"), objects.join("\n---\n")).unwrap();
    let helm = |node: &str| {
        space
            .paste(&format!("{HELM} upgrade --install db {chart} -n {} --set node={node} --wait", space.name))
    };
    helm(SOURCE);
    lab.shell(SOURCE, &format!("touch /var/lib/{}/dump", space.name));

    let _engine = Engine::start();
    Database::fill(&space, 2).move_under_load(&[TARGET], |node| {
        let moving = space.migrate(&format!("sts/db --to {node} --accept DisruptionBudget,LeftBehind"));
        eventually("the edit", || moving.ended().is_some() || moving.status()["edits"].is_array());
        helm(node);
        let status = moving.reaches("Succeeded");
        helm(node);
        status
    });
}

fn there_and_back(scale: u32) {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    Database::start(&space, scale).move_under_load(&[TARGET, SOURCE], |node| {
        space.migrate(&format!("sts/db --to {node} --wait")).status()
    });
}

pub struct Database<'a> {
    space: &'a Space<'a>,
    scale: u32,
    environment: String,
}

impl<'a> Database<'a> {
    pub fn start(space: &'a Space<'a>, scale: u32) -> Self {
        let mut set = server(space);
        // It needs no witness, and a host folder would have each plan look at the nodes.
        let pod = &mut set["spec"]["template"]["spec"];
        pod["volumes"].take();
        pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().remove(0);
        space.apply(&[&Space::claim("data-db-0", SOURCE), &set]);
        Self::fill(space, scale)
    }

    /// Its StatefulSet must exist.
    fn fill(space: &'a Space<'a>, scale: u32) -> Self {
        let database = Self { space, scale, environment: expose(space) };
        database.await_answer();
        database.run(&format!("pgbench -q -i -s {scale}"));
        database.sql("CREATE TABLE acknowledged (run int, client int, number int, PRIMARY KEY (run, client, number)); CHECKPOINT");
        database
    }

    pub fn await_answer(&self) {
        self.run("for try in $(seq 600); do pg_isready -q && break; sleep 0.2; done");
    }

    pub fn run(&self, script: &str) -> String {
        self.space.lab.shell("server-1", &format!("{}; {script}", self.environment))
    }

    pub fn sql(&self, query: &str) -> String {
        self.run(&format!("psql -XAtF ' ' -c \"{query}\""))
    }

    /// Transactions a second, with no limit, over so many seconds.
    pub fn rate(&self, seconds: u32) -> f64 {
        let script = format!("pgbench -n -c 4 -T {seconds} | awk '/^tps/ {{ print $3 }}'");
        self.run(&script).parse().expect("pgbench's rate")
    }

    /// Runs `work` while PostgreSQL's own asynchronous replica follows on this node.
    pub fn with_replica<T>(&self, node: &str, work: impl FnOnce() -> T) -> T {
        let (lab, folder) = (self.space.lab, "/var/lib/replica");
        let as_owner = |script: &str| {
            let enter = "setpriv --reuid nobody --regid nogroup --clear-groups";
            lab.shell(node, &format!("{}; cd {folder}; {enter} {script}", self.environment))
        };
        lab.shell(node, &format!("install -d -m 700 -o nobody {folder}"));
        as_owner(&format!("pg_basebackup -D {folder} -R -c fast"));
        as_owner(&format!("pg_ctl start -D {folder} -l log -t 300 -o \"-h '' -k {folder}\""));
        let outcome = work();
        assert_eq!(self.sql("SELECT state FROM pg_stat_replication"), "streaming");
        as_owner(&format!("pg_ctl stop -D {folder} -m immediate"));
        lab.shell(node, &format!("rm -r {folder}; sync -f /var/lib"));
        outcome
    }

    /// Runs a client's script until the result is dropped.
    pub fn load(&self, script: &str) -> Background {
        self.space.lab.background("server-1", &format!("{}; {script}", self.environment))
    }

    /// `move_to` returns the finished move's status.
    fn move_under_load(&self, nodes: &[&str], move_to: impl Fn(&str) -> Value) {
        let Self { space, scale, environment } = self;
        let (lab, folder) = (space.lab, space.folder());
        std::fs::write(format!("{folder}/transaction"), TRANSACTION).unwrap();
        let pgbench = format!(
            "pgbench -n -c 4 -R 200 -T 5 -s {scale} -f transaction -D number=0 -D run=$run -l --log-prefix=run-$run"
        );
        let script = format!(
            "{environment}; cd {folder}; run=0; until [ -e enough ]; do run=$((run + 1)); {pgbench} || sleep 0.05; done; touch done"
        );
        let _load = lab.background("server-1", &script);
        let (mut reported, mut windows) = (Vec::new(), Vec::new());
        for &node in nodes {
            let began = jiff::Timestamp::now().as_duration().as_secs_f64();
            reported.push(move_to(node)["downtimeSeconds"].take());
            assert_eq!(space.get("pods/db-0")["spec"]["nodeName"], node);
            let count = || {
                lab.attempt(
                    &[
                        "node",
                        "server-1",
                        "--",
                        "bash",
                        "-c",
                        &format!("{environment}; psql -XAtc 'TABLE acknowledged' | wc -l"),
                    ],
                    "",
                )
                .stdout
                .parse::<u64>()
                .unwrap()
            };
            let before = await_some("the server answer", || Some(count()).filter(|rows| *rows > 0));
            eventually("more transactions", || count() > before + 100);
            windows.push(began..jiff::Timestamp::now().as_duration().as_secs_f64());
        }
        std::fs::write(format!("{folder}/enough"), "").unwrap();
        eventually("pgbench end", || std::path::Path::new(&format!("{folder}/done")).exists());

        let committed = read_logs(folder);
        let stored = self.sql("TABLE acknowledged");
        let stored: BTreeSet<_> = stored.lines().collect();
        let lost: Vec<_> = committed.iter().filter(|(_, key)| !stored.contains(key.as_str())).collect();
        assert!(
            committed.len() > 250 * nodes.len() && lost.is_empty(),
            "of {} transactions, these are lost: {lost:?}",
            committed.len()
        );
        assert_eq!(
            self.sql("SELECT sum(abalance) FROM pgbench_accounts"),
            self.sql("SELECT sum(delta) FROM pgbench_history")
        );
        assert_eq!(self.run("pg_amcheck --install-missing --heapallindexed --parent-check"), "");

        for (window, reported) in windows.into_iter().zip(reported) {
            let times: Vec<_> =
                committed.iter().map(|(time, _)| *time).filter(|time| window.contains(time)).collect();
            let gap = times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
            println!(
                "PostgreSQL at scale {scale}: the client's longest gap was {gap:.2} s, and Drover reported {reported} s"
            );
        }
        println!("{} committed transactions are all present, and pg_amcheck is clean", committed.len());
    }
}

/// Builds its image, and returns its StatefulSet.
fn server(space: &Space) -> Value {
    assert!(std::path::Path::new(PREFIX).exists(), "PostgreSQL is missing: run scripts/setup");
    space.publish_image(
        "postgres:17",
        &format!("{PREFIX}/bin/{{postgres,initdb,pg_isready}} {PREFIX}/lib/{{amcheck,plpgsql,dict_snowball}}.so"),
        &format!(
            "cp -RL --parents {PREFIX}/share/{{extension,timezonesets,tsearch_data,zoneinfo,*.sql,*.txt,*.sample,*.bki}} .
            echo postgres:x:999:999::/tmp:/bin/sh > etc/passwd"
        ),
    );

    let mut set = stateful_set(space);
    let pod = &mut set["spec"]["template"]["spec"];
    pod["securityContext"] = json!({ "runAsUser": 999 });
    let container = &mut pod["containers"][0];
    (container["image"], container["command"]) = (json!("postgres:17"), json!(["/bin/sh", "-ec", SERVER]));
    container["env"] = json!([{ "name": "PATH", "value": format!("{PREFIX}/bin") }, { "name": "PGDATA", "value": "/data/data/pg" }]);
    // Charts ask for about this much.
    container["resources"] = json!({ "requests": { "cpu": "250m" } });
    container["readinessProbe"] =
        json!({ "exec": { "command": ["pg_isready", "-h", "/tmp"] }, "periodSeconds": 1 });
    set
}

/// Returns shell settings with which a client on a node reaches it through its Service.
fn expose(space: &Space) -> String {
    space.kubectl("create service clusterip db --tcp 5432");
    let address = text(&space.get("services/db")["spec"]["clusterIP"]);
    format!("export PATH={PREFIX}/bin:$PATH PGHOST={address} PGUSER=postgres PGCONNECT_TIMEOUT=1")
}

/// When each transaction was acknowledged, and its row, in order of time.
fn read_logs(folder: &str) -> Vec<(f64, String)> {
    let mut committed = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let Some((run, _)) = name.strip_prefix("run-").and_then(|rest| rest.split_once('.')) else {
            continue;
        };
        for line in std::fs::read_to_string(entry.path()).unwrap().lines() {
            let [client, number, _, _, seconds, micros, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            committed.push((
                format!("{seconds}.{micros:0>6}").parse::<f64>().unwrap(),
                format!("{run} {client} {number}"),
            ));
        }
    }
    committed.sort_by(|one, other| one.0.total_cmp(&other.0));
    committed
}
