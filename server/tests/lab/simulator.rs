//! The simulator is like the truth: it makes the writes that the API server's audit log shows of a real engine.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
};

use drover_sim::likeness::{Condition, Request, Scenario, normalise};
use serde_json::Value;

use crate::kit::*;

const AUDIT_LOG: &str = "/var/cache/drover/lab/audit.log";
/// The simulated API server has no Events, Leases, ConfigMaps or policies.
const SIMULATED: [&str; 7] = [
    "pods",
    "persistentvolumeclaims",
    "persistentvolumes",
    "statefulsets",
    "nodes",
    "migrations",
    "archives",
];

#[test]
fn a_move_makes_the_same_writes() {
    compare(Scenario::Move, |space| {
        let moving = space.migrate("deploy/db --to worker-2");
        assert_eq!(moving.end()["phase"], "Succeeded");
        moving.assert_tidy();
    });
}

#[test]
fn a_cancel_behind_the_fence_makes_the_same_writes() {
    compare(Scenario::CancelBehindTheFence, |space| {
        let moving = space.migrate("deploy/db --to worker-2");
        eventually("the eviction", || {
            space.pods().iter().any(|pod| pod["metadata"]["deletionTimestamp"].is_string())
        });
        moving.tell("cancel").ok();
        assert_eq!(moving.end()["phase"], "Cancelled");
        moving.assert_tidy();
    });
}

#[test]
fn a_stopped_archive_makes_the_same_writes() {
    compare(Scenario::StoppedArchive, |space| {
        let line = format!("archive create deploy/db --stop --store file://{}/store -o json", space.folder());
        let name = text(&space.drover(&line).json()["metadata"]["name"]);
        let path = format!("/apis/drover.internal/v1/namespaces/{}/archives/{name}", space.name);
        eventually("the archive end", || space.lab.get(&path)["status"]["cleanup"] == "Done");
        assert_eq!(space.lab.get(&path)["status"]["phase"], "Succeeded");
    });
}

fn compare(scenario: Scenario, run: impl FnOnce(&Space)) {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let mut pod = template(&space, "db", &["data"]);
    if let Scenario::CancelBehindTheFence = scenario {
        App::set(&mut pod["spec"], "SAVE_SECONDS", "5");
    }
    space.apply(&[&Space::claim("data", SOURCE), &deployment(pod)]);
    App::running(&space, "db", "data");
    let engine = Engine::start();
    engine.await_lease();
    // A new engine first tidies up after earlier tests.
    pause(3.0);
    let mut log = File::open(AUDIT_LOG).expect("the lab's API server keeps an audit log");
    log.seek(SeekFrom::End(0)).unwrap();

    run(&space);

    let lines = BufReader::new(log).lines().map_while(Result::ok);
    let events = lines.filter_map(|line| serde_json::from_str(&line).ok());
    let real =
        normalise(&Vec::from_iter(events.filter(is_engines_write).filter_map(|event| request_of(&event))));
    let simulated = normalise(&scenario.writes(0));
    assert!(real == simulated, "The lab:\n{}\n\nThe simulator:\n{}", real.join("\n"), simulated.join("\n"));
}

/// The engine shares the lab's admin with kubectl, which names itself.
fn is_engines_write(event: &Value) -> bool {
    let (agent, user) = (event["userAgent"].as_str().unwrap_or_default(), text(&event["user"]["username"]));
    let is_drover = user == "system:admin" && !agent.starts_with("kubectl");
    is_drover
        && event["stage"] == "ResponseComplete"
        && event["responseStatus"]["code"].as_u64().is_some_and(|code| (200..300).contains(&code))
        && !text(&event["requestURI"]).contains("dryRun")
}

/// Leaves out what is not an effect: dry runs, status writes, commands in pods, the pods that only look at a node's
/// disk, and the command line's own request.
fn request_of(event: &Value) -> Option<Request> {
    let (object, body) = (&event["objectRef"], &event["requestObject"]);
    let (verb, resource) = (text(&event["verb"]), text(&object["resource"]));
    let name = object["name"].as_str().unwrap_or_default().to_owned();
    let options = if body["deleteOptions"].is_object() { &body["deleteOptions"] } else { body };
    let is_mover = ["send-", "receive-", "seed-", "pull-"].iter().any(|task| name.starts_with(task));
    let is_probe = resource == "pods" && object["namespace"] == "drover-system" && !is_mover;
    let is_request = ["migrations", "archives"].contains(&resource.as_str()) && body["spec"].is_object();
    if !SIMULATED.contains(&resource.as_str()) || options["dryRun"].is_array() || is_probe || is_request {
        return None;
    }
    let resource = match object["subresource"].as_str() {
        None => resource,
        Some(part @ ("eviction" | "binding")) => format!("{resource}/{part}"),
        Some(_) => return None,
    };
    let conditions =
        if options["preconditions"].is_object() { &options["preconditions"] } else { &body["metadata"] };
    let condition = match (conditions["resourceVersion"].is_string(), conditions["uid"].is_string()) {
        (true, _) => Condition::SameVersion,
        (false, true) => Condition::SameUid,
        (false, false) => Condition::None,
    };
    Some(Request { verb, resource, name, condition })
}
