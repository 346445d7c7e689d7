//! One run, from its first check to its last probe's removal.

use std::time::Duration;

use drover_model::{
    Problem, Timestamp,
    admission::{
        Check, CheckKind, RECORD, Report,
        checks::{self, HEARTBEAT_SECONDS},
        verdicts,
    },
    cluster::{Node, Version},
};
use kube::api::DeleteParams;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{Engine, error, index::facts::admission::NoteMeta};

/// The limit for a whole run. Every step has a shorter limit, so only a cluster of very many slow nodes
/// reaches it.
const LONGEST_RUN: Duration = Duration::from_secs(240);
const FINAL_WRITES: usize = 5;

pub(super) struct Run {
    pub engine: Engine,
    pub node: Node,
    pub id: String,
    report: watch::Sender<Report>,
}

impl Run {
    pub(super) fn new(engine: Engine, node: Node, report: Report) -> Self {
        Self { engine, node, id: report.run.clone(), report: watch::Sender::new(report) }
    }

    /// Runs the checks. `note` is the ConfigMap that holds the report; the run stops early if it is deleted,
    /// or if `ending` fires.
    pub(super) async fn carry_out(self, note: Version, mut ending: watch::Receiver<()>) {
        let is_ours =
            |cluster: &_| checks::note_of(cluster, &self.node).is_some_and(|now| now.uid == note.uid);
        let work = async {
            let is_complete = tokio::select! {
                _ = timeout(LONGEST_RUN, self.measure()) => true,
                () = self.engine.wait_for(|cluster| (!is_ours(cluster)).then_some(())) => false,
                _ = ending.changed() => false,
            };
            self.clear_up().await;
            if is_complete {
                self.report.send_modify(|report| report.finish(Timestamp::now()));
            } else {
                let _ = self.engine.delete::<NoteMeta>(&note, DeleteParams::default()).await;
            }
            is_complete
        };
        let publishing = self.publish(&note);
        tokio::pin!(publishing);
        tokio::select! {
            is_complete = work => if is_complete { publishing.await },
            () = &mut publishing => {}
        }
    }

    pub(super) fn set(&self, result: Check) {
        self.report.send_modify(|report| report.set(result));
    }

    /// Fails a check that could not be carried out.
    pub(super) fn fail(&self, kind: CheckKind, problem: &Problem) {
        self.set(kind.failed(&problem.message, &problem.remedy));
    }

    async fn measure(&self) {
        self.set(verdicts::ready(&self.node));
        self.set(self.engine.read(|cluster| verdicts::architecture(cluster, &self.node)));
        let on_the_node = async {
            if self.node.ready {
                tokio::join!(self.check_with_probes(), self.check_volume());
                return;
            }
            for kind in
                [CheckKind::Pod, CheckKind::Clock, CheckKind::Volume, CheckKind::Network, CheckKind::Service]
            {
                self.set(kind.skipped("the node is not Ready"));
            }
        };
        tokio::join!(self.check_version(), self.check_identity(), on_the_node);
    }

    async fn check_version(&self) {
        match error::call("read the cluster's version", self.engine.client().apiserver_version()).await {
            Ok(server) => self.set(verdicts::version(&self.node.kubelet_version, &server.git_version)),
            Err(problem) => self.fail(CheckKind::Version, &problem),
        }
    }

    /// Writes each change, and a heartbeat between them. Returns only after the report has finished.
    async fn publish(&self, note: &Version) {
        let (mut changes, mut final_writes) = (self.report.subscribe(), 0);
        loop {
            let report = Report { updated_at: Timestamp::now(), ..changes.borrow_and_update().clone() };
            let patch = json!({ "metadata": { "annotations": { RECORD: json!(report).to_string() } } });
            let is_written = self.engine.patch_any_version::<NoteMeta>(note, patch).await.is_ok();
            if report.finished_at.is_none() {
                let _ = timeout(Duration::from_secs_f64(HEARTBEAT_SECONDS), changes.changed()).await;
                continue;
            }
            final_writes += 1;
            if is_written || final_writes == FINAL_WRITES {
                return;
            }
            sleep(Duration::from_secs(1)).await;
        }
    }
}
