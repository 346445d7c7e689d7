//! A pass between a record's movers and its store. The bytes go through the engine.

mod capture;
mod fill;
mod hooks;
mod moment;
mod pack;
mod pause;
mod snapshot;
mod tars;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use drover_model::{
    Migration, Problem, Reason, Timestamp,
    archive::ArchivedVolume,
    effects::{Observed, Packing, PassReport, PassState},
    migration::{Pass, PassKind, Progress, Task},
    problem::sentence,
    units,
};
use drover_mover::events::{self, Failure, FailureKind};
pub(super) use fill::Filling;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::{Notify, watch},
    task::JoinSet,
};

use super::{catalog, records};
use crate::{
    Engine, Result,
    access::lock,
    pods::{self, DATA, MOVER, Session},
};

/// A mover reports several times a second while it reads.
const SILENCE: Duration = Duration::from_secs(120);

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
    /// The latest of each volume.
    progress: Mutex<BTreeMap<usize, events::Progress>>,
    warnings: Mutex<Vec<Problem>>,
}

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
        let (engine, record, (progress, warnings)) = (engine.clone(), record.clone(), Default::default());
        task.spawn(Run { engine, record, report: sender, wake, progress, warnings }.run(number, kind));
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

    /// Shows how far one volume has come.
    fn tell(&self, volume: usize, now: events::Progress) {
        let mut progress = lock(&self.progress);
        progress.insert(volume, now);
        let sum = |count: fn(&events::Progress) -> u64| progress.values().map(count).sum::<u64>();
        let (bytes_done, files_done) = (sum(|it| it.bytes_done), sum(|it| it.files_done));
        let volumes = || self.record.status.volumes.iter();
        let bytes_total = volumes().map(|volume| volume.bytes).sum::<u64>().max(bytes_done);
        let files_total = volumes().filter_map(|volume| volume.files).sum::<u64>().max(files_done).max(1);
        self.show(
            sum(|it| it.bytes_sent),
            Progress { bytes_done, bytes_total, files_done, files_total, ..Progress::default() },
        );
    }

    /// Only the first warning of an untracked write, or of a live archive, is kept.
    fn warn(&self, warning: Problem) {
        let mut warnings = lock(&self.warnings);
        if warning.reason == Reason::Hook {
            // The record gets no warnings from a pass that fails.
            tracing::warn!("{warning}");
        } else if warnings.iter().any(|known| known.reason == warning.reason) {
            return;
        }
        warnings.push(warning);
    }

    fn show(&self, bytes_sent: u64, counts: Progress) {
        self.report.send_modify(|(pass, _)| {
            (pass.bytes_sent, pass.state) = (bytes_sent, PassState::Running(counts))
        });
        self.wake.notify_one();
    }

    /// Runs the mover, and only in the pod whose UID was recorded. `command` is split into words, and `flags` are not.
    async fn mover(&self, task: Task, volume: usize, command: &str, flags: &[String]) -> Result<Session> {
        let pod = task.pod_name(&self.record, volume);
        let recorded = self.record.status.volumes[volume].movers.iter().find(|mover| mover.pod == pod);
        let script = format!(
            r#"[ "$POD_UID" = "$1" ]; set -f; words=$2; shift 2; exec {MOVER} $words --dir {DATA} "$@""#
        );
        let uid = recorded.map_or("", |mover| &mover.uid);
        let arguments = Vec::from_iter([uid, command].into_iter().chain(flags.iter().map(String::as_str)));
        pods::open_bulk_session(&self.engine, &pod, &script, &arguments).await
    }
}

impl Sum {
    fn of(volumes: &[ArchivedVolume]) -> Self {
        let sum = |count: fn(&ArchivedVolume) -> u64| volumes.iter().map(count).sum();
        Self {
            data_bytes: sum(|it| it.data_bytes),
            files: sum(|it| it.files),
            stored_bytes: sum(|it| it.bytes),
        }
    }
}

fn lost(how: &str) -> Problem {
    Problem::new(Reason::MoverFailed, format!("The mover {how}."), "Check that its node is up, then retry.")
}

/// Tells what a mover has printed in place of a frame's header.
async fn broke_off(header: [u8; 4], output: &mut (impl AsyncRead + Unpin)) -> Problem {
    let mut text = header.to_vec();
    let _ = output.take(300).read_to_end(&mut text).await;
    lost(&format!("broke off, after saying {:?}", String::from_utf8_lossy(&text)))
}

fn explain(failure: &Failure) -> Problem {
    let cause = sentence(&failure.message);
    match failure.kind {
        FailureKind::DiskFull => {
            let message = format!("The node has too little room to hold a moment: {cause}");
            Problem::new(
                Reason::NoMoment,
                message,
                "Free some space there, use a named store, or use --stop.",
            )
        }
        FailureKind::SourceNotQuiet => Problem::new(
            Reason::Interference,
            format!("The moment was lost: {cause}"),
            "Try again, or use a named store.",
        ),
        _ => {
            Problem::new(Reason::MoverFailed, format!("The mover failed: {cause}"), "Mend that, then retry.")
        }
    }
}
