//! A pass between a record's movers and its store. The bytes go through the engine, one volume after another.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use drover_model::{
    Migration, Problem, Reason, Timestamp,
    archive::{ArchivedVolume, Receipt},
    migration::{Pass, PassKind, Progress},
    names,
    problem::sentence,
    step::{Observed, Packing, Round, RoundState, Task},
    units,
};
use drover_mover::events::{self, Event, Failure, FailureKind, Frame};
use futures::TryStreamExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::{Notify, watch},
    task::JoinSet,
    time::timeout,
};

use super::shelf::Shelf;
use crate::{
    Engine, Result,
    access::random_key,
    pods::{DATA, MOVER, Session},
};

/// A mover reports several times a second while it reads.
const SILENCE: Duration = Duration::from_secs(120);
/// An unpacking mover is silent while it flushes. A node that dies meanwhile fails the restore sooner.
const FLUSH: Duration = Duration::from_secs(1800);
const UNPACKING_STATE: &str = "/drover/unpacked";

/// Dropping it ends the pass.
pub(crate) struct Stream {
    report: watch::Receiver<(Round, Option<Packing>)>,
    _task: JoinSet<()>,
}

struct Run {
    engine: Engine,
    record: Migration,
    report: watch::Sender<(Round, Option<Packing>)>,
    wake: Arc<Notify>,
}

/// Of the volumes that are done.
#[derive(Clone, Copy, Default)]
struct Sum {
    data_bytes: u64,
    files: u64,
    stored_bytes: u64,
}

impl Stream {
    pub fn start(
        engine: &Engine,
        record: &Migration,
        number: u32,
        kind: PassKind,
        wake: Arc<Notify>,
    ) -> Self {
        let round = Round { number, kind, bytes_sent: 0, state: RoundState::Running(Progress::default()) };
        let (sender, report) = watch::channel((round, None));
        let mut task = JoinSet::new();
        task.spawn(
            Run { engine: engine.clone(), record: record.clone(), report: sender, wake }.run(number, kind),
        );
        Self { report, _task: task }
    }

    pub fn report(&self, observed: &mut Observed) {
        let is_over = self.report.has_changed().is_err();
        let (mut round, packing) = self.report.borrow().clone();
        if is_over && matches!(round.state, RoundState::Running(_)) {
            round.state =
                RoundState::Failed(Problem::new(Reason::Other, "The pass ended without a result.", "Retry."));
        }
        (observed.round, observed.packing) = (Some(round), packing);
    }
}

impl Run {
    async fn run(self, number: u32, kind: PassKind) {
        let began = Timestamp::now();
        let state = self.pass(kind).await.map_or_else(RoundState::Failed, |sum| {
            let seconds = (units::seconds_between(began, Timestamp::now()) * 1000.0).ceil() / 1000.0;
            let (bytes_total, files_total, bytes_sent) = (sum.data_bytes, sum.files, sum.stored_bytes);
            let pass =
                Pass { number, kind, seconds, bytes_total, files_total, bytes_sent, ..Pass::default() };
            RoundState::Done { pass, bytes_by_volume: Default::default(), sealed: false }
        });
        self.report.send_modify(|(round, _)| round.state = state);
        self.wake.notify_one();
    }

    async fn pass(&self, kind: PassKind) -> Result<Sum> {
        let (shelf, receipt) = self.engine.subject_of(&self.record).await?;
        match kind {
            PassKind::Pack => self.pack(&shelf, receipt).await,
            PassKind::CheckArchive => self.check_archive(&shelf, receipt).await,
            _ => {
                let outcome = self.fill(&shelf, receipt, kind).await;
                if kind == PassKind::Unpack {
                    self.engine.note_verdict(&receipt.namespace, &receipt.id, outcome.as_ref().err()).await;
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
        self.report.send_modify(|(round, _)| {
            (round.bytes_sent, round.state) = (bytes_sent, RoundState::Running(counts))
        });
        self.wake.notify_one();
    }

    /// Only ever in the very pod that was recorded.
    async fn mover(&self, task: Task, volume: usize, arguments: &str) -> Result<Session> {
        let pod = task.pod_name(&self.record, volume);
        let recorded = self.record.status.volumes[volume].movers.iter().find(|mover| mover.pod == pod);
        let script = format!(r#"[ "$POD_UID" = "$1" ]; set -f; exec {MOVER} $2 --dir {DATA}"#);
        self.engine.open_session(&pod, &script, &[recorded.map_or("", |mover| &mover.uid), arguments]).await
    }

    async fn pack(&self, shelf: &Shelf, receipt: &Receipt) -> Result<Sum> {
        let cluster = self.engine.cluster_name().into();
        let (mut packing, mut sum) =
            (Packing { began_at: Timestamp::now(), cluster, ..Packing::default() }, Sum::default());
        shelf.try_writing().await?;
        for (index, volume) in self.record.status.volumes.iter().enumerate() {
            // So that an engine which had stalled cannot overwrite what its successor has verified.
            let file = format!(
                "{}.{}.tar.zst",
                names::shorten(&volume.claim, 200),
                random_key()[..8].to_lowercase()
            );
            let mut upload =
                shelf.upload(&shelf.file(&receipt.id, &file), volume.files.map(|_| volume.bytes)).await?;
            let mut session = self.mover(Task::Send, index, "pack --framed").await?;
            let mut bytes = Vec::new();
            let packed = loop {
                if timeout(SILENCE, frame(&mut session.output, &mut bytes))
                    .await
                    .map_err(|_| lost("fell silent"))??
                    == Frame::Data
                {
                    upload.write(&bytes).await?;
                    continue;
                }
                match serde_json::from_slice(&bytes) {
                    Ok(Event::Progress(progress)) => self.tell(sum, &progress),
                    Ok(Event::Packed(packed)) => break packed,
                    Ok(Event::Error(failure)) => return Err(explain(&self.record, receipt, &failure)),
                    _ => {}
                }
            };
            upload.finish().await?;
            let events::Packed { bytes, sha256, data_bytes, files, changed } = packed;
            let archived =
                ArchivedVolume { file, bytes, sha256, data_bytes, files, ..ArchivedVolume::default() };
            sum.add(&archived);
            packing.volumes.push(archived);
            packing.changed |= changed;
        }
        self.report.send_modify(|(_, report)| *report = Some(packing));
        Ok(sum)
    }

    async fn check_archive(&self, shelf: &Shelf, receipt: &Receipt) -> Result<Sum> {
        let mut whole = Sum::default();
        receipt.volumes.iter().for_each(|volume| whole.add(volume));
        let show = |piece| {
            let read = self.report.borrow().0.bytes_sent + piece;
            // In the data's own measure, as the pass before was.
            let share = |total: u64| (total as f64 * read as f64 / whole.stored_bytes.max(1) as f64) as u64;
            let (bytes_total, files_total) = (whole.data_bytes, whole.files.max(1));
            let (bytes_done, files_done) = (share(bytes_total), share(files_total));
            self.show(
                read,
                Progress { bytes_done, bytes_total, files_done, files_total, ..Progress::default() },
            );
        };
        let remedy = "It got no receipt. Check the store's disk, then retry.".into();
        shelf.verify(receipt, show).await.map_err(|problem| match problem.reason {
            Reason::DamagedArchive => Problem { remedy, ..problem },
            _ => problem,
        })?;
        Ok(whole)
    }

    /// Unpacks each volume, or reads it back.
    async fn fill(&self, shelf: &Shelf, receipt: &Receipt, kind: PassKind) -> Result<Sum> {
        let mut sum = Sum::default();
        for (index, volume) in self.record.status.volumes.iter().enumerate() {
            let archived = receipt
                .volume_for(&volume.claim)
                .ok_or_else(|| receipt.foreign_to(&self.record.spec.workload))?;
            let ArchivedVolume { bytes, sha256, data_bytes, files, .. } = archived;
            let command = match kind {
                PassKind::Unpack => format!(
                    "unpack --bytes {bytes} --sha256 {sha256} --data-bytes {data_bytes} --files {files}"
                ),
                _ => "read-back".into(),
            };
            let mut session =
                self.mover(Task::Receive, index, &format!("{command} --state {UNPACKING_STATE}")).await?;
            let Session { input, output, .. } = &mut session;
            let fed = AtomicU64::new(0);
            let feed = async {
                if kind == PassKind::Unpack {
                    let mut pieces = shelf.download(receipt, archived).await?;
                    // If the mover has ended, it has said why.
                    while let Some(piece) = pieces.try_next().await?
                        && input.write_all(&piece).await.is_ok()
                    {
                        fed.fetch_add(piece.len() as u64, Relaxed);
                    }
                }
                std::future::pending().await
            };
            let listen = async {
                let (mut lines, mut last_words) = (BufReader::new(output).lines(), String::new());
                while let Ok(Some(line)) =
                    timeout(FLUSH, lines.next_line()).await.map_err(|_| lost("fell silent"))?
                {
                    match serde_json::from_str(&line) {
                        Ok(Event::Progress(progress)) => {
                            self.tell(sum, &events::Progress { bytes_sent: fed.load(Relaxed), ..progress })
                        }
                        Ok(Event::Unpacked(_)) => return Ok(()),
                        Ok(Event::Error(failure)) => return Err(explain(&self.record, receipt, &failure)),
                        _ => last_words = format!(", after saying {line:?}"),
                    }
                }
                Err(lost(&format!("broke off{last_words}")))
            };
            tokio::select! { outcome = listen => outcome?, failure = feed => return failure }
            sum.add(archived);
        }
        Ok(if kind == PassKind::Unpack { sum } else { Sum { stored_bytes: 0, ..sum } })
    }
}

impl Sum {
    fn add(&mut self, volume: &ArchivedVolume) {
        self.data_bytes += volume.data_bytes;
        self.files += volume.files;
        self.stored_bytes += volume.bytes;
    }
}

async fn frame(output: &mut (impl AsyncRead + Unpin), bytes: &mut Vec<u8>) -> Result<Frame> {
    let mut header = [0; 4];
    output.read_exact(&mut header).await.map_err(|_| lost("broke off"))?;
    let Some((kind, len)) = Frame::parse(header) else {
        let mut text = header.to_vec();
        let _ = output.take(300).read_to_end(&mut text).await;
        return Err(lost(&format!("broke off, after saying {:?}", String::from_utf8_lossy(&text))));
    };
    bytes.resize(len, 0);
    output.read_exact(bytes).await.map(|_| kind).map_err(|_| lost("broke off"))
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
