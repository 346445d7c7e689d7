//! Runs of a node's checks. Any engine can start one, with or without the Lease: creating the report is
//! what keeps a second from starting.

mod identity;
mod network;
mod probes;
mod run;
mod volume;

pub(super) use probes::remove_probes;
use std::time::Duration;

use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    admission::{
        Report,
        checks::{self, ABANDONED_SECONDS},
        record,
    },
    cluster::{Meta, Node},
    names,
};
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use super::{catch_up, ensure_readable, find_node, random_word, recorded};
use crate::{
    Engine, Result, api, error,
    index::{Indexed, facts::admission::NoteMeta},
    install,
};

const STARTS: usize = 3;

/// Tells this engine's check runs to stop. Each run holds a receiver until it has cleaned up.
#[derive(Default)]
pub(crate) struct Runs(watch::Sender<()>);

/// Starts the checks in the background, unless they are running. The node's view shows each result.
pub async fn start_checks(engine: &Engine, name: &str, uid: Option<&str>) -> Result<()> {
    let node = find_node(engine, name, uid)?;
    let held = engine.read(|cluster| checks::note_of(cluster, &node).cloned());
    if held.as_ref().and_then(record::<Report>).is_some_and(|report| report.is_running(Timestamp::now())) {
        return Ok(());
    }
    begin_run(engine, node, held).await
}

/// Runs the checks, or joins a run that has begun, and returns its report whether or not it passed.
pub async fn check_node(engine: &Engine, name: &str, uid: Option<&str>) -> Result<Report> {
    let node = find_node(engine, name, uid)?;
    let note = |cluster: &Cluster| checks::note_of(cluster, &node).cloned();
    for _ in 0..STARTS {
        start_checks(engine, name, Some(&node.meta.uid)).await?;
        while let Some(held) = engine.read(note) {
            if let Some(report) = record::<Report>(&held).filter(|report| report.finished_at.is_some()) {
                return Ok(report);
            }
            let heartbeat = engine.wait_for(|cluster| (note(cluster).as_ref() != Some(&held)).then_some(()));
            if timeout(Duration::from_secs_f64(ABANDONED_SECONDS), heartbeat).await.is_err() {
                begin_run(engine, node.clone(), Some(held)).await?;
            }
        }
    }
    let message = format!("The checks of {name} keep being cut short.");
    Err(Problem::new(
        Reason::Interference,
        message,
        "Check that the clocks of the machines that run Drover agree.",
    ))
}

/// Cuts this engine's runs short, and returns once their probes are gone.
pub async fn end_checks(engine: &Engine) {
    engine.0.checks.0.send_replace(());
    engine.0.checks.0.closed().await;
}

/// Starts a run and replaces the old report `held`, unless another engine starts one first.
async fn begin_run(engine: &Engine, node: Node, held: Option<Meta>) -> Result<()> {
    ensure_readable(engine, "ConfigMap")?;
    install::install_namespace(engine).await?;
    let ending = engine.0.checks.0.subscribe();
    if let Some(held) = &held {
        let version = held.version();
        match engine.delete::<NoteMeta>(&version, api::only_if_unchanged(&version)).await {
            Err(problem) if problem.reason == Reason::Conflict => return Ok(()),
            deleted => deleted?,
        }
        if let Some(unfinished) = record::<Report>(held).filter(|report| report.finished_at.is_none()) {
            probes::remove_probes(engine, &unfinished.run).await?;
        }
    }
    let report = Report::begin(&node.meta.name, random_word(8)?, Timestamp::now());
    let mut metadata = recorded(names::NAMESPACE, &checks::report_name(&node), "checks", &report);
    metadata["ownerReferences"] =
        json!([{ "apiVersion": "v1", "kind": "Node", "name": node.meta.name, "uid": node.meta.uid }]);
    let created = engine.create::<NoteMeta>(&json!({ "metadata": metadata })).await;
    error::unless(Reason::Conflict, created.clone())?;
    let is_new = |now: &Meta| held.as_ref().is_none_or(|held| held.uid != now.uid);
    catch_up(engine, |cluster| checks::note_of(cluster, &node).is_some_and(is_new)).await;
    if let Ok(note) = created {
        tokio::spawn(run::Run::new(engine.clone(), node, report).carry_out(note.fact().version(), ending));
    }
    Ok(())
}
