//! From the store to the movers, and the read-back from their disk.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use drover_model::{
    Problem, Reason,
    archive::{ArchivedVolume, Receipt},
    migration::{PassKind, Task},
    problem::sentence,
};
use drover_mover::{
    archive::frame,
    events::{Event, Failure, FailureKind, Progress},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{Run, Sum, explain, lost};
use crate::{Result, archives::store_client::StoreClient, pods::Session};

/// An unpacking mover is silent while it flushes. A node that dies meanwhile fails the restore sooner.
const FLUSH: Duration = Duration::from_secs(1800);
const UNPACKING_STATE: &str = "/drover/unpacked";

/// One volume of an archive, on its way to a mover on `node`.
pub(in crate::archives) struct Filling<'a> {
    pub client: &'a StoreClient,
    pub receipt: &'a Receipt,
    pub volume: &'a ArchivedVolume,
    pub node: &'a str,
}

impl Run {
    /// Unpacks each volume, or reads it back.
    pub(super) async fn fill(&self, client: &StoreClient, receipt: &Receipt, kind: PassKind) -> Result<Sum> {
        let (spec, unpacks, mut filled) = (&self.record.spec, kind == PassKind::Unpack, Vec::new());
        for (index, target) in self.record.status.volumes.iter().enumerate() {
            let volume =
                receipt.volume_for(&target.claim).ok_or_else(|| receipt.foreign_to(&spec.workload))?;
            let filling = Filling { client, receipt, volume, node: &spec.target_node };
            let command = if unpacks { filling.unpack_command() } else { "read-back".into() };
            let session = self
                .mover(Task::Receive, index, &format!("{command} --state {UNPACKING_STATE}"), &[])
                .await?;
            let bytes = filling.follow(session, unpacks, |progress| self.tell(index, progress)).await?;
            filled.push(ArchivedVolume { bytes, ..volume.clone() });
        }
        Ok(Sum::of(&filled))
    }
}

impl Filling<'_> {
    pub(in crate::archives) fn unpack_command(&self) -> String {
        let ArchivedVolume { bytes, sha256, data_bytes, files, .. } = self.volume;
        let tar = if self.client.is_restic() {
            "--framed".into()
        } else {
            format!("--bytes {bytes} --sha256 {sha256}")
        };
        format!("unpack {tar} --data-bytes {data_bytes} --files {files}")
    }

    /// Waits for the mover's end, and meanwhile gives it the archive if it `unpacks`. Returns how many bytes that was.
    pub(in crate::archives) async fn follow(
        &self,
        mut session: Session,
        unpacks: bool,
        tell: impl Fn(Progress),
    ) -> Result<u64> {
        let (Session { input, output, .. }, fed) = (&mut session, AtomicU64::new(0));
        let feed = async {
            if unpacks {
                self.feed(input, &fed).await?;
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
                        tell(Progress { bytes_sent: fed.load(Relaxed), ..progress })
                    }
                    Ok(Event::Unpacked(_)) => return Ok(fed.load(Relaxed)),
                    Ok(Event::Error(failure)) => return Err(self.explain(&failure)),
                    _ => last_words = format!(", after saying {line:?}"),
                }
            }
            Err(lost(&format!("broke off{last_words}")))
        };
        tokio::select! { outcome = listen => outcome, failure = feed => failure }
    }

    /// It stops without an error if the mover has ended, since that has said why.
    async fn feed(&self, input: &mut (impl AsyncWrite + Unpin), fed: &AtomicU64) -> Result<()> {
        if !self.client.is_restic() {
            let mut pieces = self.client.download(self.receipt, self.volume);
            while let Some(piece) = pieces.next().await?
                && input.write_all(&piece).await.is_ok()
            {
                fed.fetch_add(piece.len() as u64, Relaxed);
            }
            return Ok(());
        }
        let mut chunks = self.client.export_tar(self.receipt, self.volume);
        while let Some(chunk) = chunks.recv().await.transpose()? {
            if !chunk.is_empty() && input.write_all(&frame(&chunk)).await.is_err() {
                return Ok(());
            }
            fed.fetch_add(chunk.len() as u64, Relaxed);
        }
        let _ = input.write_all(&frame(&[])).await;
        Ok(())
    }

    fn explain(&self, failure: &Failure) -> Problem {
        match failure.kind {
            FailureKind::BadArchive => self.receipt.damaged(&failure.message),
            FailureKind::DiskFull => {
                let message =
                    format!("The archive does not fit on {}: {}", self.node, sentence(&failure.message));
                Problem::new(Reason::NoSpace, message, "Free some space there, or choose another node.")
            }
            _ => explain(failure),
        }
    }
}
