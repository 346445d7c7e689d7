//! From the store to the movers, and the read-back from their disk.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use drover_model::{
    archive::{ArchivedVolume, Receipt},
    migration::PassKind,
    migration::Task,
};
use drover_mover::events::{self, Event};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{Run, Sum, explain, lost};
use crate::{Result, archives::store_client::StoreClient, pods::Session};

/// An unpacking mover is silent while it flushes. A node that dies meanwhile fails the restore sooner.
const FLUSH: Duration = Duration::from_secs(1800);
const UNPACKING_STATE: &str = "/drover/unpacked";

impl Run {
    /// Unpacks each volume, or reads it back.
    pub(super) async fn fill(&self, client: &StoreClient, receipt: &Receipt, kind: PassKind) -> Result<Sum> {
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
                    let mut pieces = client.download(receipt, archived);
                    // If the mover has ended, it has said why.
                    while let Some(piece) = pieces.next().await?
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
