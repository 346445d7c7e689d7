//! 500 NFSVolumes and 500 Microservices at once.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{IDLE, crowd::Crowd, panel::Panel};
use crate::declared::{microservice, nfs_volume};
use crate::kit::*;

const EACH: usize = 500;
const LIMIT: Duration = Duration::from_secs(400);
const GROUP: &str = "/apis/drover.internal/v1";

type Milestone = (&'static str, &'static str, fn(&Value) -> bool);
const MILESTONES: [Milestone; 3] = [
    ("every Microservice has its child", "microservices", |it| it["status"]["childGeneration"] == 1),
    ("every Microservice is Available", "microservices", |it| it["status"]["condition"] == "Available"),
    ("every NFSVolume is Bound", "nfsvolumes", |it| it["status"]["phase"] == "Bound"),
];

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
    let rate = std::env::var("DROVER_LAB_CONTROLLER_QPS").unwrap_or("the default 20".into());
    println!("\n{EACH} of each resource, from the engine's start (target 60 s)");
    println!("with {rate} requests a second for each of Kubernetes's controllers");
    let (mut open, mut has_pairs) = (Vec::from(MILESTONES), false);
    while !open.is_empty() {
        assert!(began.elapsed() < LIMIT, "never saw that {}", open[0].0);
        pause(2.0);
        if !has_pairs && count_volumes(&lab) == EACH {
            println!("every NFSVolume has its claim and its volume: after {:.0?}", began.elapsed());
            has_pairs = true;
        }
        open.retain(|(what, plural, holds)| {
            // Drover comes to this namespace last, and listing only that is cheap.
            let last = lab.list(&format!("{GROUP}/namespaces/team-9/{plural}"));
            let is_reached = last.iter().all(holds)
                && lab.list(&format!("{GROUP}/{plural}")).iter().filter(|it| holds(it)).count() == EACH;
            if is_reached {
                println!("{what}: after {:.0?}", began.elapsed());
            }
            !is_reached
        });
    }
    println!("memory at its peak: {} MiB", panel.memory("VmHWM"));

    // The last Events follow the last statuses.
    pause(2.0);
    assert_only_reads(&panel.requests_during(IDLE), "once settled");
    drop(panel);
    assert_only_reads(&Panel::start().requests_during(IDLE), "after a restart");
}

fn count_volumes(lab: &Lab) -> usize {
    let page = lab.get("/api/v1/persistentvolumes?limit=1");
    items(&page["items"]).len() + page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0) as usize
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
