//! From the movers to the store, and the read-back from there.

use std::time::Duration;

use drover_model::{
    Problem, Reason, Timestamp,
    archive::{ArchivedVolume, Receipt},
    effects::Packing,
    migration::Progress,
    migration::Task,
    names,
};
use drover_mover::events::{self, Event, Frame};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::timeout,
};

use super::{Run, Sum, explain, lost};
use crate::{
    Result,
    access::random_key,
    archives::{outage::ride_out, store_client::StoreClient},
};

/// A mover reports several times a second while it reads.
const SILENCE: Duration = Duration::from_secs(120);

impl Run {
    pub(super) async fn pack(&self, client: &StoreClient, receipt: &Receipt) -> Result<Sum> {
        ride_out(|| client.try_writing()).await?;
        let (cluster, store_id) = (self.engine.cluster_name().into(), ride_out(|| client.store_id()).await?);
        let (mut packing, mut sum) =
            (Packing { began_at: Timestamp::now(), cluster, store_id, ..Packing::default() }, Sum::default());
        for (index, volume) in self.record.status.volumes.iter().enumerate() {
            // Each attempt has its own file name, so that a stalled engine cannot overwrite what its
            // successor has verified.
            let file = format!(
                "{}.{}.tar.zst",
                names::shorten(&volume.claim, 200),
                random_key()[..8].to_lowercase()
            );
            let mut upload =
                client.upload(&client.file(&receipt.id, &file), volume.files.map(|_| volume.bytes)).await?;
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
            // The mover has stayed until now, so that none of its output is lost on the way.
            drop(session);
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

    pub(super) async fn check_archive(&self, client: &StoreClient, receipt: &Receipt) -> Result<Sum> {
        let mut whole = Sum::default();
        receipt.volumes.iter().for_each(|volume| whole.add(volume));
        let show = |piece| {
            let read = self.report.borrow().0.bytes_sent + piece;
            // Progress is counted in uncompressed bytes, as it was in the pass before.
            let share = |total: u64| (total as f64 * read as f64 / whole.stored_bytes.max(1) as f64) as u64;
            let (bytes_total, files_total) = (whole.data_bytes, whole.files.max(1));
            let (bytes_done, files_done) = (share(bytes_total), share(files_total));
            self.show(
                read,
                Progress { bytes_done, bytes_total, files_done, files_total, ..Progress::default() },
            );
        };
        let remedy = "It got no receipt. Check the store's disk, then retry.".into();
        client.verify(receipt, show).await.map_err(|problem| match problem.reason {
            Reason::DamagedArchive => Problem { remedy, ..problem },
            _ => problem,
        })?;
        Ok(whole)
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
