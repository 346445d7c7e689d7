//! Archives, restores, and recovery from a dead node.

mod bench;
mod interrupted;
mod minio;
mod recovery;
mod restoring;
mod s3;
mod stores;
mod taking;

use std::process::Command;

use serde_json::Value;

use crate::kit::*;

fn store(space: &Space) -> String {
    format!("--store file://{}/store", space.folder())
}

/// Runs a script in the namespace's part of the store.
#[track_caller]
fn in_store(space: &Space, script: &str) -> String {
    let script = format!("cd {}/store/{}; {script}", space.folder(), space.name);
    Outcome::new(
        script.clone(),
        Command::new("bash").args(["-eo", "pipefail", "-c", &script]).output().unwrap(),
    )
    .ok()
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
