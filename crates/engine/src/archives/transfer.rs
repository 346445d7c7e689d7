//! Streams an archive into and out of a store, in bounded memory.

use std::{fs::File, io::Read};

use bytes::Bytes;
use drover_model::archive::{ArchivedVolume, Receipt};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{GetOptions, GetRange, GetResultPayload, ObjectStoreExt, WriteMultipart, path::Path};
use ring::digest::{Context, SHA256};

use super::{
    multipart::PatientUpload,
    outage::{Failure, Outage, ride_out},
    store_client::StoreClient,
};
use crate::Result;

const MIB: u64 = 1 << 20;
/// S3 takes 10,000 parts, and a volume may grow while it is read.
const PARTS: u64 = 9000;
/// How many bytes may be on their way to the store, apart from the part that is being filled.
const IN_FLIGHT_BYTES: u64 = 24 * MIB;

/// An upload of one file. If it is dropped unfinished, it removes the parts that it has sent.
pub(super) struct Upload<'a> {
    client: &'a StoreClient,
    parts: Option<WriteMultipart>,
    in_flight: usize,
}

impl Upload<'_> {
    pub(super) async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(parts) = &mut self.parts else { return Ok(()) };
        parts
            .wait_for_capacity(self.in_flight)
            .await
            .map_err(|error| self.client.problem("write to", &error))?;
        parts.write(bytes);
        Ok(())
    }

    /// Completes the upload, and returns once the store has the file on disk.
    pub(super) async fn finish(mut self) -> Result<()> {
        let Some(parts) = self.parts.take() else { return Ok(()) };
        parts.finish().await.map(drop).map_err(|error| self.client.problem("write to", &error))
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let Some((parts, runtime)) = self.parts.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(parts.abort());
        }
    }
}

/// A download of one file. After an outage of the store, it resumes at the same offset.
pub(super) struct Download<'a> {
    client: &'a StoreClient,
    receipt: &'a Receipt,
    volume: &'a ArchivedVolume,
    offset: u64,
    pieces: Option<BoxStream<'a, Result<Bytes>>>,
}

impl<'a> Download<'a> {
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>> {
        let mut outage = Outage::default();
        loop {
            let outcome = self.try_once().await;
            let Some(cause) = outcome.as_ref().err().and_then(Failure::passing) else { return outcome };
            if !outage.bear(cause).await {
                return outcome;
            }
        }
    }

    async fn try_once(&mut self) -> Result<Option<Bytes>> {
        let mut pieces = match self.pieces.take() {
            Some(pieces) => pieces,
            None if self.offset >= self.volume.bytes.max(1) => return Ok(None),
            None => Self::open(self.client, self.receipt, &self.volume.file, self.offset).await?,
        };
        let piece = pieces.try_next().await?;
        self.offset += piece.as_ref().map_or(0, |piece| piece.len() as u64);
        self.pieces = Some(pieces);
        Ok(piece)
    }

    async fn open(
        client: &'a StoreClient,
        receipt: &Receipt,
        file: &str,
        offset: u64,
    ) -> Result<BoxStream<'a, Result<Bytes>>> {
        let options =
            GetOptions { range: (offset > 0).then_some(GetRange::Offset(offset)), ..GetOptions::default() };
        let found = client
            .ask("read from", client.objects.get_opts(&client.file(&receipt.id, file), options))
            .await?;
        match found.map(|found| found.payload) {
            None => Err(client.lack(receipt, file).await),
            Some(GetResultPayload::Stream(bytes)) => {
                Ok(bytes.map_err(|error| client.problem("read from", &error)).boxed())
            }
            Some(GetResultPayload::File(file, _)) => {
                Ok(chunks(file).map_err(|error| client.problem("read from", &error)).boxed())
            }
        }
    }
}

impl StoreClient {
    /// Starts an upload. `data_bytes` is the approximate size before compression, and sets the part size.
    pub(super) async fn upload(&self, path: &Path, data_bytes: Option<u64>) -> Result<Upload<'_>> {
        let part = match data_bytes {
            _ if self.folder.is_some() => 4 * MIB,
            Some(bytes) => (bytes / PARTS).max(8 * MIB),
            None => 48 * MIB,
        };
        let upload = match &self.s3 {
            Some((s3, _)) => Box::new(
                PatientUpload::begin(s3, path).await.map_err(|error| self.problem("write to", &error))?,
            ),
            None => self.insist("write to", self.objects.put_multipart(path)).await?,
        };
        let parts = Some(WriteMultipart::new_with_chunk_size(upload, part as usize));
        Ok(Upload { client: self, parts, in_flight: (IN_FLIGHT_BYTES / part).max(1) as usize })
    }

    pub(super) fn download<'a>(&'a self, receipt: &'a Receipt, volume: &'a ArchivedVolume) -> Download<'a> {
        Download { client: self, receipt, volume, offset: 0, pieces: None }
    }

    pub(super) async fn verify_tars(&self, receipt: &Receipt, read: impl Fn(u64)) -> Result<()> {
        ride_out(|| self.check_sizes(receipt)).await?;
        for volume in &receipt.volumes {
            let (mut pieces, mut digest) = (self.download(receipt, volume), Context::new(&SHA256));
            while let Some(piece) = pieces.next().await? {
                digest.update(&piece);
                read(piece.len() as u64);
            }
            let found: String = digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            if found != volume.sha256 {
                let (file, wanted) = (&volume.file, &volume.sha256);
                return Err(receipt
                    .damaged(&format!("the SHA-256 of {file} is {found}, and its receipt says {wanted}")));
            }
        }
        Ok(())
    }
}

/// Reads a file from the disk and not the page cache, staying a few chunks ahead of the consumer.
fn chunks(file: File) -> impl futures::Stream<Item = std::io::Result<Bytes>> {
    let (send, mut receive) = tokio::sync::mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        loop {
            let mut chunk = Vec::with_capacity(MIB as usize);
            let read = (&file).take(MIB).read_to_end(&mut chunk);
            let is_last = !matches!(read, Ok(1..));
            if send.blocking_send(read.map(|_| chunk.into())).is_err() || is_last {
                return;
            }
        }
    });
    stream::poll_fn(move |context| receive.poll_recv(context))
}
