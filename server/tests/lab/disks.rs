//! Real sizes: measured in the background and on request, and the same for every reader.

use std::time::Instant;

use drover_model::{Timestamp, units};
use serde_json::{Value, json};

use crate::kit::*;

const ROOT: &str = "/var/lib/rancher/k3s/storage";
const MIB: u64 = 1 << 20;

fn mebibytes(bytes: &Value) -> Option<u64> {
    Some(bytes.as_u64()? / MIB)
}

fn measuring_pods(lab: &Lab) -> Vec<Value> {
    lab.list("/api/v1/namespaces/drover-system/pods?labelSelector=drover.internal/task=measure")
}

#[test]
fn a_new_volume_is_measured_unasked_and_its_readings_outlast_the_engine() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let (leader, replica) = (Api::start(""), Api::start("--measure-every 1h"));
    let began = Instant::now();
    let app = App::start(&space);
    app.add_ballast(20);
    let stray = format!("{ROOT}/{} old", space.name);
    lab.shell(SOURCE, &format!("mkdir '{stray}'; head -c 3M /dev/urandom > '{stray}/data'"));

    let workload = |api: &Api| api.get(&format!("workloads?namespace={}", space.name))[0].take();
    for api in [&leader, &replica] {
        eventually("the size", || mebibytes(&workload(api)["claims"][0]["usedBytes"]) == Some(20));
    }
    assert!(began.elapsed().as_secs() < 120 && workload(&replica)["measuredAt"].is_string());
    let strays = |node: &Value| items(&node["usage"]["strays"]);
    let node = await_some("the stray", || {
        let node = replica.get(&format!("nodes/{SOURCE}"));
        strays(&node)
            .iter()
            .any(|it| it["path"] == *stray && mebibytes(&it["usedBytes"]) == Some(3))
            .then_some(node)
    });
    assert!(strays(&node).iter().all(|it| !text(&it["path"]).contains(&app.volume())), "{node:#}");
    let (disk, usage) = (&node["disk"], &node["usage"]);
    let parts = [&usage["workloadBytes"], &usage["keptBytes"], &usage["otherBytes"], &disk["freeBytes"]];
    assert_eq!(parts.map(|part| part.as_u64().unwrap()).iter().sum::<u64>(), disk["capacityBytes"]);
    assert!(mebibytes(parts[0]) >= Some(20) && usage["root"] == ROOT, "{node:#}");
    eventually("every disk", || items(&replica.get("nodes")).iter().all(|node| node["usage"].is_object()));
    let asked = replica.send("POST", &format!("nodes/{SOURCE}/measure"), json!({}));
    assert!(text(&asked["disk"]["measuredAt"]) > text(&disk["measuredAt"]), "{asked:#}");
    let metrics = replica.text("/metrics");
    for series in [
        format!("drover_node_disk_size_bytes{{node=\"{SOURCE}\"}} {}", disk["capacityBytes"]),
        format!("drover_node_disk_used_bytes{{node=\"{SOURCE}\",by=\"workloads\"}}"),
        format!(
            "drover_claim_used_bytes{{namespace=\"{}\",claim=\"data-db-0\",node=\"{SOURCE}\"}} 2",
            space.name
        ),
    ] {
        assert!(metrics.contains(&series), "{series} is not in {metrics}");
    }

    drop((replica, leader));
    eventually("no pod left", || measuring_pods(&lab).is_empty());
    assert!(space.drover("workloads").ok().contains("20.0 MiB"));
    let shown = drover(&format!("disks {SOURCE}")).ok();
    assert!(shown.lines().any(|line| line.contains(&stray) && line.contains("3.0 MiB")), "{shown}");
    lab.shell(SOURCE, &format!("test -s '{stray}/data'; rm -r '{stray}'"));
}

#[test]
fn a_node_is_measured_on_request_and_its_trend_goes_on() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let [own, absent, shared] = ["own", "absent", "shared"].map(|name| match name {
        "shared" => space.folder().to_owned(),
        _ => format!("/var/lib/{}/{name}", space.name),
    });
    for (name, path) in [("own", &own), ("absent", &absent), ("shared", &shared)] {
        space.apply(&space.static_claim(name, Some(TARGET), json!({ "local": { "path": path } })).each_ref());
        space.volume_of(name);
    }
    let fill = format!("head -c 5M /dev/urandom > {own}/data; head -c 2M /dev/urandom > {shared}/data");
    lab.shell(TARGET, &format!("mkdir -p {own}; {fill}; chown -R 999 {own}; chmod 700 {own}"));
    let measure = || drover(&format!("disks {TARGET} --measure -o json")).json();
    let first = measure();
    let claims = items(&space.drover("workloads -o json").json()["items"]);
    let claims = Vec::from_iter(claims.iter().map(|workload| &workload["claims"][0]));
    assert_eq!(Vec::from_iter(claims.iter().map(|it| mebibytes(&it["usedBytes"]))), [None, Some(5), Some(2)]);
    assert_eq!(claims[0]["sizeFault"], "Its folder is missing.");
    assert!(mebibytes(&first["usage"]["elsewhereBytes"]) >= Some(2), "{first:#}");
    lab.shell(TARGET, &format!("test ! -e {absent}"));

    // The last three days are written into the record, as if the disk had taken 512 MiB on each.
    let path = format!("/api/v1/namespaces/drover-system/configmaps/disk-usage.{TARGET}");
    let mut stored: Value = serde_json::from_str(&text(&lab.get(&path)["data"]["usage.json"])).unwrap();
    let [capacity, free] = ["capacityBytes", "freeBytes"].map(|key| first["disk"][key].as_u64().unwrap());
    lab.shell(TARGET, &format!("fallocate -l 1536M {own}/grown"));
    let sample = |day: u64| {
        let at = units::after(Timestamp::now(), (day as f64 - 3.0) * 86_400.0);
        json!({ "at": at, "usedBytes": capacity - free + day * 512 * MIB })
    };
    stored["trend"] = (0..3).map(sample).collect();
    assert!(Lab::write("PATCH", &path, &json!({ "data": { "usage.json": stored.to_string() } })));
    let node = measure();
    let (usage, free) = (&node["usage"], node["disk"]["freeBytes"].as_u64().unwrap());
    assert_eq!(items(&usage["trend"]).len(), 4);
    assert!(usage["fullInDays"].as_u64().unwrap().abs_diff(free / (512 * MIB)) <= 1, "{node:#}");
    assert!(drover("disks").ok().contains(&format!("{} days", usage["fullInDays"])));

    drover("disks worker-9 --measure").refused("no node named");
    lab.shell(TARGET, &format!("rm -r /var/lib/{}", space.name));
    lab.kubectl(&format!("delete pv --wait=false {0}-own {0}-absent {0}-shared", space.name));
}

#[test]
fn safety_names_what_a_dead_node_would_cost() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    let app = App::start(&space);
    let exposure = |flags: &str| space.drover(&format!("safety {flags} -o json")).json()["items"][0].take();
    assert_eq!((&exposure("")["concern"], &exposure("")["fallback"]), (&json!("NoArchive"), &Value::Null));
    assert!(space.drover("safety --check").failed("1 of 1").stdout.contains("would be lost"));

    let kept = app.volume();
    space.migrate("sts/db --to worker-2 --wait");
    assert_eq!(exposure("")["fallback"]["id"], kept);

    space
        .drover(&format!("archive create sts/db --stop --store file://{}/store --wait", space.folder()))
        .ok();
    assert_eq!(space.drover("safety --check").ok(), "");
    assert_eq!(exposure("--all")["fallback"]["role"], "Archived");
    let api = Api::start("--measure-every off");
    let ask = |more: &str| api.get(&format!("safety?namespace={}{more}", space.name));
    assert_eq!(ask(""), json!({ "workloads": 1, "atRisk": 0, "items": [] }));
    assert_eq!(ask("&withinSeconds=0")["items"][0]["concern"], "OldArchive");
}
