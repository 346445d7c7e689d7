//! 500 NFSVolumes and 500 Microservices at once.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{IDLE, crowd::Crowd, panel::Panel};
use crate::declared::{microservice, nfs_volume};
use crate::kit::*;

const EACH: usize = 500;
const LIMIT: Duration = Duration::from_secs(400);
const GROUP: &str = "/apis/drover.internal/v1";

#[test]
#[ignore = "a benchmark that spoils its lab: `make bench-declared`"]
fn bench_declared() {
    let lab = Lab::alone();
    Engine::start().await_lease();
    let crowd = Crowd::new();
    let spaces = || (0..10).map(|index| format!("team-{index}"));
    crowd.add_objects(
        spaces().map(|name| ("/api/v1/namespaces".into(), json!({ "metadata": { "name": name } }))),
    );
    crowd.add_objects(
        spaces().flat_map(|space| (0..EACH / 10).map(move |index| (space.clone(), index))).flat_map(
            |(space, index)| {
                // The lab has room for 330 pods, so these have none.
                let mut service =
                    microservice(&format!("service-{index}"), ["deployment", "statefulSet"][index % 2]);
                service["spec"]
                    .as_object_mut()
                    .unwrap()
                    .values_mut()
                    .for_each(|child| child["replicas"] = json!(0));
                service["spec"]["placement"] = json!({ "exclusive": [9000 + index, "indexer"] });
                [("nfsvolumes", nfs_volume(&format!("volume-{index}"))), ("microservices", service)]
                    .map(|(plural, object)| (format!("{GROUP}/namespaces/{space}/{plural}"), object))
            },
        ),
    );

    let began = Instant::now();
    let panel = Panel::start();
    let reached = |what: &str, path: &str, holds: fn(&Value) -> bool| {
        while lab.list(path).iter().filter(|object| holds(object)).count() < EACH {
            assert!(began.elapsed() < LIMIT, "never saw {what}");
            pause(1.0);
        }
        println!("{what}: after {:.0?}", began.elapsed());
    };
    let (volumes, services) = (format!("{GROUP}/nfsvolumes"), format!("{GROUP}/microservices"));
    println!("\n{EACH} NFSVolumes and {EACH} Microservices, from the engine's start (target 60 s)");
    reached("every Microservice has its child and a status", &services, |it| {
        it["status"]["childGeneration"] == 1
    });
    reached("every NFSVolume has its claim and its volume", "/api/v1/persistentvolumes", |_| true);
    reached("every NFSVolume is Bound", &volumes, |it| it["status"]["phase"] == "Bound");
    reached("every Microservice is Available", &services, |it| it["status"]["condition"] == "Available");
    println!("memory at its peak: {} MiB", panel.memory("VmHWM"));

    // The last Events follow the last statuses.
    pause(2.0);
    assert_only_reads(&panel.requests_during(IDLE), "once settled");
    drop(panel);
    assert_only_reads(&Panel::start().requests_during(IDLE), "after a restart");
}

fn assert_only_reads(requests: &[String], when: &str) {
    let (leases, others): (Vec<_>, Vec<_>) = requests.iter().partition(|line| line.contains("/leases/"));
    assert!(!leases.is_empty(), "no request was logged");
    let writes: Vec<_> = others.iter().filter(|line| !line.contains("GET")).collect();
    assert!(writes.is_empty(), "{writes:#?}");
    println!(
        "in {IDLE:?} {when}: {} writes and {} reads, beside {} requests for the Lease",
        writes.len(),
        others.len(),
        leases.len()
    );
}
