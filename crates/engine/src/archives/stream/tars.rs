//! Writes an archive as one tar for each volume.

use drover_model::{
    Reason,
    archive::{
        Receipt,
        moment::{self, Aim},
    },
    migration::Task,
    names,
};
use drover_mover::events::{Event, Frame, Packed};
use futures::future::try_join_all;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::timeout,
};

use super::{Run, SILENCE, broke_off, capture::Capture, explain, lost, moment::Moment, pack::Written};
use crate::{
    Result,
    access::random_key,
    archives::{outage::ride_out, store_client::StoreClient, transfer::Upload},
};

type Tars = Vec<(String, Packed)>;

impl Run {
    pub(super) async fn write_tars(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        aim: &Aim,
    ) -> Result<Written> {
        let store_id = ride_out(|| client.store_id()).await?;
        if let Aim::OneMoment { is_required } = aim {
            let written = match self.tars_of_one_moment(client, receipt, "tar").await {
                // A file that seemed settled has changed, so this time no file is left in its place.
                Err(problem) if problem.reason == Reason::Interference => {
                    self.tars_of_one_moment(client, receipt, "spooled-tar").await
                }
                written => written,
            };
            match written {
                Ok((moment, volumes)) => return Ok(Written { store_id, moment: Some(moment), volumes }),
                Err(problem)
                    if *is_required
                        || matches!(
                            problem.reason,
                            Reason::Store | Reason::StoreUnavailable | Reason::Hook
                        ) =>
                {
                    return Err(problem);
                }
                Err(problem) => self.warn(moment::taken_live(&problem)),
            }
        }
        Ok(Written {
            store_id,
            moment: None,
            volumes: self.with_hooks(self.tars_read_once(client, receipt)).await?,
        })
    }

    async fn tars_of_one_moment(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        form: &str,
    ) -> Result<(Moment, Tars)> {
        let mut captures = self.captures(form, None, self.record.status.tracking.is_some()).await?;
        let moment = self.reach_moment(&mut captures).await?;
        let deliveries = captures.into_iter().enumerate();
        Ok((
            moment,
            try_join_all(deliveries.map(|(index, it)| self.deliver(client, receipt, index, it))).await?,
        ))
    }

    async fn deliver(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        index: usize,
        capture: Capture<'_>,
    ) -> Result<(String, Packed)> {
        let (file, upload) = self.begin_upload(client, receipt, index).await?;
        Ok((file, capture.deliver_tar(upload).await?))
    }

    async fn begin_upload<'a>(
        &self,
        client: &'a StoreClient,
        receipt: &Receipt,
        index: usize,
    ) -> Result<(String, Upload<'a>)> {
        let volume = &self.record.status.volumes[index];
        // Each attempt has its own file name, so that a stalled engine cannot overwrite what its successor has verified.
        let file = format!("{}.{}.tar.zst", names::shorten(&volume.claim, 200), &random_key()[..8]);
        let upload =
            client.upload(&client.file(&receipt.id, &file), volume.files.map(|_| volume.bytes)).await?;
        Ok((file, upload))
    }

    async fn tars_read_once(&self, client: &StoreClient, receipt: &Receipt) -> Result<Tars> {
        let mut tars = Vec::new();
        for index in 0..self.record.status.volumes.len() {
            let (file, mut upload) = self.begin_upload(client, receipt, index).await?;
            let mut session = self.mover(Task::Send, index, "pack --framed", &self.exclude_flags()).await?;
            let mut bytes = Vec::new();
            let packed = loop {
                let kind = timeout(SILENCE, frame(&mut session.output, &mut bytes)).await;
                if kind.map_err(|_| lost("fell silent"))?? == Frame::Data {
                    upload.write(&bytes).await?;
                    continue;
                }
                match serde_json::from_slice(&bytes) {
                    Ok(Event::Progress(progress)) => self.tell(index, progress),
                    Ok(Event::Packed(packed)) => break packed,
                    Ok(Event::Error(failure)) => return Err(explain(&failure)),
                    _ => {}
                }
            };
            // The mover has stayed until now, so that none of its output is lost on the way.
            drop(session);
            upload.finish().await?;
            tars.push((file, packed));
        }
        Ok(tars)
    }
}

async fn frame(output: &mut (impl AsyncRead + Unpin), bytes: &mut Vec<u8>) -> Result<Frame> {
    let mut header = [0; 4];
    output.read_exact(&mut header).await.map_err(|_| lost("broke off"))?;
    let Some((kind, len)) = Frame::parse(header) else { return Err(broke_off(header, output).await) };
    bytes.resize(len, 0);
    output.read_exact(bytes).await.map(|_| kind).map_err(|_| lost("broke off"))
}
