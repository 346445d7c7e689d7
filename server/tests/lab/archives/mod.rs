//! Archives, restores, and recovery from a dead node.

mod bench;
mod garage;
mod interrupted;
mod minio;
mod moment;
mod named;
mod proof;
mod recovery;
mod repository;
mod restoring;
mod s3;
mod scheduling;
mod stores;
mod taking;

use std::process::Command;

use serde_json::Value;

use self::repository::Repository;
use crate::kit::*;

fn store(space: &Space) -> String {
    format!("--store file://{}/store", space.folder())
}

/// Runs a script in the namespace's part of the store.
#[track_caller]
fn in_store(space: &Space, script: &str) -> String {
    in_folder(space, &format!("cd store/{}; {script}", space.name)).ok()
}

fn in_folder(space: &Space, script: &str) -> Outcome {
    let output =
        Command::new("bash").args(["-eo", "pipefail", "-c", script]).current_dir(space.folder()).output();
    Outcome::new(script.into(), output.unwrap())
}

/// Pausing is on while this is held, so its holder must have the lab alone.
struct Pausing;

impl Pausing {
    fn on() -> Self {
        drover("archive pausing on").ok();
        Self
    }
}

impl Drop for Pausing {
    fn drop(&mut self) {
        drover("archive pausing off");
    }
}

/// Returns its receipt.
#[track_caller]
fn take(space: &Space, arguments: &str) -> Value {
    let mut archive =
        space.drover(&format!("archive create {arguments} {} --wait -o json", store(space))).json();
    assert_eq!((&archive["kind"], &archive["status"]["phase"]), (&"Archive".into(), &"Succeeded".into()));
    archive["status"]["archive"]["receipt"].take()
}

fn listed(space: &Space, arguments: &str) -> Vec<Value> {
    items(&space.drover(&format!("archive list {arguments} -o json")).json()["items"])
}

fn record(space: &Space, name: &str) -> Value {
    space.lab.get(&format!("/apis/drover.internal/v1/namespaces/{}/archives/{name}", space.name))
}

fn is_locked(app: &App) -> bool {
    app.space.lab.volume(&app.volume()).unwrap()["metadata"]["annotations"]
        .get("drover.internal/lock")
        .is_some()
}

/// Its pod is Ready on `node`, and its volume there has this in the file `mark`.
#[track_caller]
fn assert_restored(app: &App, node: &str, mark: &str) {
    assert_eq!(app.space.lab.place_of(&app.volume()).0, node);
    assert_eq!(app.in_volume("cat mark; [ ! -e ballast.sum ] || cksum ballast | cmp - ballast.sum"), mark);
    let lines = app.witness().len();
    eventually("it write again", || app.witness().len() > lines && app.witness().node() == node);
}
