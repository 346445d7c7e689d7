//! Reading a part of an archive, entry by entry, whatever its format.

use std::{
    collections::HashMap,
    io::{self, Read, Write},
};

use bytes::{Buf, Bytes};
use drover_model::archive::{ArchivedVolume, Receipt};
use drover_mover::archive::{self, Content, Entry, Reader, Writer};
use tokio::runtime::Handle;

use super::{blocking::interrupted, store_client::StoreClient, transfer::Download};
use crate::Result;

const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Part {
    pub volume: ArchivedVolume,
    /// A file or a folder in that volume. The top folder is empty.
    pub path: Vec<u8>,
    /// Only that entry and those directly in it are wanted, and none of their data.
    pub is_listing: bool,
}

/// It is given each entry, and after a file's the bytes of its runs, in order.
pub(super) trait Sink: Send + 'static {
    fn entry(&mut self, entry: Entry) -> Result<()>;
    fn data(&mut self, offset: u64, bytes: &[u8]) -> Result<()>;
    fn finish(self) -> Result<()>;
}

/// A compressed tar for a mover to unpack.
impl<W: Write + Send + 'static> Sink for Writer<zstd::Encoder<'static, W>> {
    fn entry(&mut self, entry: Entry) -> Result<()> {
        Writer::entry(self, &entry).map_err(|cause| interrupted(&cause))
    }

    fn data(&mut self, _: u64, bytes: &[u8]) -> Result<()> {
        Writer::data(self, bytes).map_err(|cause| interrupted(&cause))
    }

    fn finish(self) -> Result<()> {
        Writer::finish(self)
            .and_then(zstd::Encoder::finish)
            .and_then(|mut it| it.flush())
            .map_err(|cause| interrupted(&cause))
    }
}

impl Part {
    fn has(&self, path: &[u8]) -> bool {
        let below = match path.strip_prefix(&self.path[..]) {
            Some(below) if self.path.is_empty() || below.is_empty() => below,
            Some([b'/', below @ ..]) => below,
            _ => return false,
        };
        !self.is_listing || !below.contains(&b'/')
    }

    /// A tar has no index, so all of it is read, and its checksum is checked. It blocks.
    pub(super) fn read_from_tar(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        sink: &mut impl Sink,
    ) -> Result<()> {
        // A hard link's data is under its first name, which may lie outside the part.
        let mut names_of = HashMap::<Vec<u8>, Vec<Vec<u8>>>::new();
        self.scan(client, receipt, sink, |entry| match &entry.content {
            _ if !self.has(&entry.path) => Vec::new(),
            Content::Link(first) if !self.is_listing && !self.has(first) => {
                names_of.entry(first.clone()).or_default().push(entry.path.clone());
                Vec::new()
            }
            _ => vec![entry.path.clone()],
        })?;
        match names_of.is_empty() {
            true => Ok(()),
            false => {
                self.scan(client, receipt, sink, |entry| names_of.remove(&entry.path).unwrap_or_default())
            }
        }
    }

    /// Gives the sink each entry under each of the names that `names_for` has for it.
    fn scan(
        &self,
        client: &StoreClient,
        receipt: &Receipt,
        sink: &mut impl Sink,
        mut names_for: impl FnMut(&Entry) -> Vec<Vec<u8>>,
    ) -> Result<()> {
        let failure = std::cell::Cell::new(None);
        let input = Downloaded {
            download: client.download(receipt, &self.volume),
            chunk: Bytes::new(),
            failure: &failure,
        };
        let damaged =
            |error: drover_mover::Error| failure.take().unwrap_or_else(|| receipt.damaged(&error.message));
        let mut tar = Reader(zstd::Decoder::new(input).map_err(|cause| interrupted(&cause))?);
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Some(entry) = tar.next_entry().map_err(damaged)? {
            let names = names_for(&entry);
            if let Some(first) = names.first() {
                sink.entry(Entry { path: first.clone(), ..entry.clone() })?;
            }
            let runs = if let Content::File { runs, .. } = &entry.content { &runs[..] } else { &[] };
            for run in runs {
                for offset in run.clone().step_by(BUFFER_BYTES) {
                    let bytes = &mut buffer[..(run.end - offset).min(BUFFER_BYTES as u64) as usize];
                    tar.fill(bytes).map_err(damaged)?;
                    if !names.is_empty() && !self.is_listing {
                        sink.data(offset, bytes)?;
                    }
                }
            }
            tar.fill(&mut buffer[..archive::padding(archive::length(runs))]).map_err(damaged)?;
            for name in names.iter().skip(1) {
                sink.entry(Entry {
                    path: name.clone(),
                    meta: entry.meta.clone(),
                    content: Content::Link(names[0].clone()),
                })?;
            }
        }
        tar.finish().map_err(damaged)
    }
}

struct Downloaded<'a> {
    download: Download<'a>,
    chunk: Bytes,
    /// The store's own problem, which a reader of bytes cannot pass on.
    failure: &'a std::cell::Cell<Option<drover_model::Problem>>,
}

impl Read for Downloaded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match Handle::current().block_on(self.download.next()) {
                Ok(Some(chunk)) => self.chunk = chunk,
                Ok(None) => break,
                Err(problem) => {
                    self.failure.set(Some(problem));
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
