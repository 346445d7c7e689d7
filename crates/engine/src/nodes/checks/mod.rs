//! Runs of a node's checks. Any engine can start one, with or without the Lease: creating the report is
//! what keeps a second from starting.

mod identity;
mod network;
mod probes;
mod run;
mod volume;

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

use super::{random_word, recorded};
use crate::{
    Engine, Result, api, error,
    index::{Indexed, facts::admission::NoteMeta},
};

const STARTS: usize = 3;

/// Each of this engine's runs listens here, and lets go once it has cleared up.
#[derive(Default)]
pub(crate) struct Runs(watch::Sender<()>);

impl Engine {
    /// Starts the checks in the background, unless they are running. The node's view shows each result.
    pub async fn start_checks(&self, name: &str, uid: Option<&str>) -> Result<()> {
        let node = self.shown_node(name, uid)?;
        let held = self.read(|cluster| checks::note_of(cluster, &node).cloned());
        if held.as_ref().and_then(record::<Report>).is_some_and(|report| report.is_running(Timestamp::now()))
        {
            return Ok(());
        }
        self.begin_run(node, held).await
    }

    /// Runs the checks, or joins a run that has begun, and returns its report whether or not it passed.
    pub async fn check_node(&self, name: &str, uid: Option<&str>) -> Result<Report> {
        let node = self.shown_node(name, uid)?;
        let note = |cluster: &Cluster| checks::note_of(cluster, &node).cloned();
        for _ in 0..STARTS {
            self.start_checks(name, Some(&node.meta.uid)).await?;
            while let Some(held) = self.read(note) {
                if let Some(report) = record::<Report>(&held).filter(|report| report.finished_at.is_some()) {
                    return Ok(report);
                }
                let heartbeat =
                    self.wait_for(|cluster| (note(cluster).as_ref() != Some(&held)).then_some(()));
                if timeout(Duration::from_secs_f64(ABANDONED_SECONDS), heartbeat).await.is_err() {
                    self.begin_run(node.clone(), Some(held)).await?;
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
    pub async fn end_checks(&self) {
        self.0.checks.0.send_replace(());
        self.0.checks.0.closed().await;
    }

    /// Replaces the report `held`, unless another engine is quicker.
    async fn begin_run(&self, node: Node, held: Option<Meta>) -> Result<()> {
        self.ensure_readable("ConfigMap")?;
        self.install_namespace().await?;
        let ending = self.0.checks.0.subscribe();
        if let Some(held) = &held {
            let version = held.version();
            match self.delete::<NoteMeta>(&version, api::only_if_unchanged(&version)).await {
                Err(problem) if problem.reason == Reason::Conflict => return Ok(()),
                deleted => deleted?,
            }
            if let Some(unfinished) = record::<Report>(held).filter(|report| report.finished_at.is_none()) {
                self.remove_probes(&unfinished.run).await?;
            }
        }
        let report = Report::begin(&node.meta.name, random_word(8)?, Timestamp::now());
        let mut metadata = recorded(names::NAMESPACE, &checks::report_name(&node), "checks", &report);
        metadata["ownerReferences"] =
            json!([{ "apiVersion": "v1", "kind": "Node", "name": node.meta.name, "uid": node.meta.uid }]);
        let created = self.create::<NoteMeta>(&json!({ "metadata": metadata })).await;
        error::unless(Reason::Conflict, created.clone())?;
        let is_new = |now: &Meta| held.as_ref().is_none_or(|held| held.uid != now.uid);
        self.catch_up(|cluster| checks::note_of(cluster, &node).is_some_and(is_new)).await;
        if let Ok(note) = created {
            tokio::spawn(run::Run::new(self.clone(), node, report).carry_out(note.fact().version(), ending));
        }
        Ok(())
    }
}
