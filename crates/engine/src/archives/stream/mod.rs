//! A pass between a record's movers and its store. The bytes go through the engine, one volume after another.

mod fill;
mod pack;

use std::sync::Arc;

use drover_model::{
    Migration, Problem, Reason, Timestamp,
    archive::{ArchivedVolume, Receipt},
    effects::{Observed, Packing, PassReport, PassState},
    migration::{Pass, PassKind, Progress, Task},
    problem::sentence,
    units,
};
use drover_mover::events::{self, Failure, FailureKind};
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};

use super::{catalog, records};
use crate::{
    Engine, Result,
    pods::{self, DATA, MOVER, Session},
};

/// A running pass between the movers and the store. Dropping it ends the pass.
pub(crate) struct Stream {
    report: watch::Receiver<(PassReport, Option<Packing>)>,
    _task: JoinSet<()>,
}

struct Run {
    engine: Engine,
    record: Migration,
    report: watch::Sender<(PassReport, Option<Packing>)>,
    wake: Arc<Notify>,
}

/// The totals of the volumes that are done.
#[derive(Clone, Copy, Default)]
struct Sum {
    data_bytes: u64,
    files: u64,
    stored_bytes: u64,
}

impl Stream {
    pub(crate) fn start(
        engine: &Engine,
        record: &Migration,
        number: u32,
        kind: PassKind,
        wake: Arc<Notify>,
    ) -> Self {
        let pass = PassReport { number, kind, bytes_sent: 0, state: PassState::Running(Progress::default()) };
        let (sender, report) = watch::channel((pass, None));
        let mut task = JoinSet::new();
        task.spawn(
            Run { engine: engine.clone(), record: record.clone(), report: sender, wake }.run(number, kind),
        );
        Self { report, _task: task }
    }

    pub(crate) fn report(&self, observed: &mut Observed) {
        let is_over = self.report.has_changed().is_err();
        let (mut pass, packing) = self.report.borrow().clone();
        if is_over && matches!(pass.state, PassState::Running(_)) {
            pass.state =
                PassState::Failed(Problem::new(Reason::Other, "The pass ended without a result.", "Retry."));
        }
        observed.hear(Some(pass), packing);
    }
}

impl Run {
    async fn run(self, number: u32, kind: PassKind) {
        let began = Timestamp::now();
        let state = self.pass(kind).await.map_or_else(PassState::Failed, |sum| {
            let seconds = (units::seconds_between(began, Timestamp::now()) * 1000.0).ceil() / 1000.0;
            let (bytes_total, files_total, bytes_sent) = (sum.data_bytes, sum.files, sum.stored_bytes);
            let pass =
                Pass { number, kind, seconds, bytes_total, files_total, bytes_sent, ..Pass::default() };
            PassState::Done { pass, bytes_by_volume: Default::default(), sealed: false, warnings: Vec::new() }
        });
        self.report.send_modify(|(pass, _)| pass.state = state);
        self.wake.notify_one();
    }

    async fn pass(&self, kind: PassKind) -> Result<Sum> {
        let (client, receipt) = records::open_archive_of(&self.engine, &self.record).await?;
        match kind {
            PassKind::Pack => self.pack(&client, receipt).await,
            PassKind::CheckArchive => self.check_archive(&client, receipt).await,
            _ => {
                let outcome = self.fill(&client, receipt, kind).await;
                if let Some(store) = self.record.spec.store().filter(|_| kind == PassKind::Unpack) {
                    catalog::record_check_result(
                        &self.engine,
                        store,
                        &receipt.namespace,
                        &receipt.id,
                        outcome.as_ref().err(),
                    )
                    .await;
                }
                outcome
            }
        }
    }

    fn tell(&self, before: Sum, now: &events::Progress) {
        let volumes = || self.record.status.volumes.iter();
        let (bytes_done, files_done) = (before.data_bytes + now.bytes_done, before.files + now.files_done);
        let bytes_total = volumes().map(|volume| volume.bytes).sum::<u64>().max(bytes_done);
        let files_total = volumes().filter_map(|volume| volume.files).sum::<u64>().max(files_done).max(1);
        self.show(
            before.stored_bytes + now.bytes_sent,
            Progress { bytes_done, bytes_total, files_done, files_total, ..Progress::default() },
        );
    }

    fn show(&self, bytes_sent: u64, counts: Progress) {
        self.report.send_modify(|(pass, _)| {
            (pass.bytes_sent, pass.state) = (bytes_sent, PassState::Running(counts))
        });
        self.wake.notify_one();
    }

    /// Runs the mover, and only in the pod whose UID was recorded.
    async fn mover(&self, task: Task, volume: usize, arguments: &str) -> Result<Session> {
        let pod = task.pod_name(&self.record, volume);
        let recorded = self.record.status.volumes[volume].movers.iter().find(|mover| mover.pod == pod);
        let script = format!(r#"[ "$POD_UID" = "$1" ]; set -f; exec {MOVER} $2 --dir {DATA}"#);
        pods::open_bulk_session(
            &self.engine,
            &pod,
            &script,
            &[recorded.map_or("", |mover| &mover.uid), arguments],
        )
        .await
    }
}

impl Sum {
    fn add(&mut self, volume: &ArchivedVolume) {
        self.data_bytes += volume.data_bytes;
        self.files += volume.files;
        self.stored_bytes += volume.bytes;
    }
}

fn lost(how: &str) -> Problem {
    Problem::new(Reason::MoverFailed, format!("The mover {how}."), "Check that its node is up, then retry.")
}

fn explain(record: &Migration, receipt: &Receipt, failure: &Failure) -> Problem {
    let cause = sentence(&failure.message);
    match failure.kind {
        FailureKind::BadArchive => receipt.damaged(&failure.message),
        FailureKind::DiskFull => {
            let message = format!("The archive does not fit on {}: {cause}", record.spec.target_node);
            Problem::new(Reason::NoSpace, message, "Free some space there, or choose another node.")
        }
        _ => {
            Problem::new(Reason::MoverFailed, format!("The mover failed: {cause}"), "Mend that, then retry.")
        }
    }
}
