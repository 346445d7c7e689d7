//! Gives a part of an archive to a sink, entry by entry.

use std::{collections::HashMap, ops::Range};

use drover_model::archive::Receipt;
use drover_mover::archive::{Content, Entry, Links, within};
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Repository,
    index::{Blob, Index},
    reader::Reader,
};
use crate::{
    Result,
    archives::part::{Part, Sink},
};

/// So much is planned ahead, and then fetched with few requests, wherever its blobs lie.
const WINDOW_BYTES: u64 = 24 << 20;
const WINDOW_STEPS: usize = 8192;
/// Blobs that lie no further apart share a request.
const GAP_BYTES: usize = 64 << 10;
const REQUEST_BYTES: usize = 4 << 20;
const REQUESTS_AT_ONCE: usize = 8;

enum Step<'a> {
    Entry(Entry),
    /// A blob, its offset in the file, and those of the file's runs that it has.
    Data(&'a Blob, u64, Vec<Range<u64>>),
}

struct Export<'a, S> {
    reader: &'a Reader<'a>,
    sink: &'a mut S,
    steps: Vec<Step<'a>>,
    bytes: u64,
}

impl Repository {
    /// It blocks. The sink is given nothing if the archive has no such path.
    pub(in crate::archives) fn export(
        &self,
        receipt: &Receipt,
        part: &Part,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let index = Index::load(self)?;
        let reader = Reader::new(self, &index, receipt);
        let Some(top) = reader.find(&part.volume.file, &part.path)? else { return Ok(()) };
        let (mut export, mut links) =
            (Export { reader: &reader, sink, steps: Vec::new(), bytes: 0 }, Links::default());
        reader.walk(top, &part.path, if part.is_listing { 1 } else { usize::MAX }, |path, node| {
            let mut entry = node.entry(path);
            if let Some(existing) = links.earlier_name(node.inode().filter(|_| !part.is_listing), path) {
                entry.content = Content::Link(existing);
            }
            let file = match &entry.content {
                Content::File { size, runs } if !part.is_listing => Some((*size, runs.clone())),
                _ => None,
            };
            export.plan(Step::Entry(entry))?;
            let Some((size, runs)) = file else { return Ok(()) };
            let mut offset = 0;
            for id in node.pieces() {
                let blob = reader.blob(id, false)?;
                let own = Vec::from_iter(within(&runs, offset..offset + blob.plain_length()));
                if !own.is_empty() {
                    export.plan(Step::Data(blob, offset, own))?;
                }
                offset += blob.plain_length();
            }
            let wrong = || {
                reader.damaged(&format!(
                    "the pieces of {:?} are not as long as it",
                    String::from_utf8_lossy(path)
                ))
            };
            if offset == size { Ok(()) } else { Err(wrong()) }
        })?;
        export.flush()
    }
}

impl<'a, S: Sink> Export<'a, S> {
    fn plan(&mut self, step: Step<'a>) -> Result<()> {
        if let Step::Data(blob, ..) = &step {
            self.bytes += blob.range().len() as u64;
        }
        self.steps.push(step);
        if self.bytes >= WINDOW_BYTES || self.steps.len() >= WINDOW_STEPS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let (reader, steps) = (self.reader, std::mem::take(&mut self.steps));
        self.bytes = 0;
        let blobs =
            steps.iter().filter_map(|step| if let Step::Data(blob, ..) = step { Some(*blob) } else { None });
        let (requests, request_of) = plan_requests(blobs.collect());
        let files = &reader.repository.files;
        let fetch = |(pack, range): (u32, Range<usize>)| async move {
            let bytes = files
                .read_part(&reader.index.packs[pack as usize], range.start as u64..range.end as u64)
                .await?;
            Ok((range.start, bytes.ok_or_else(|| reader.lost(pack))?))
        };
        let fetched: Result<Vec<_>> =
            files.wait(stream::iter(requests).map(fetch).buffered(REQUESTS_AT_ONCE).try_collect());
        let fetched = fetched?;
        for step in steps {
            match step {
                Step::Entry(entry) => self.sink.entry(entry)?,
                Step::Data(blob, offset, runs) => {
                    let (start, bytes) = &fetched[request_of[&blob.id]];
                    let plain = reader.open(blob, bytes, *start)?;
                    for run in runs {
                        let own = plain.get((run.start - offset) as usize..(run.end - offset) as usize);
                        self.sink.data(run.start, own.ok_or_else(|| reader.lost(blob.pack))?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The parts of packs to fetch, and which of them has each blob.
type Requests = (Vec<(u32, Range<usize>)>, HashMap<rustic_core::Id, usize>);

fn plan_requests(mut blobs: Vec<&Blob>) -> Requests {
    blobs.sort_unstable_by_key(|blob| (blob.pack, blob.range().start));
    let (mut requests, mut request_of) = Requests::default();
    for blob in blobs {
        let Range { start, end } = blob.range();
        match requests.last_mut() {
            Some((pack, range))
                if *pack == blob.pack
                    && start <= range.end + GAP_BYTES
                    && end - range.start <= REQUEST_BYTES =>
            {
                range.end = range.end.max(end);
            }
            _ => requests.push((blob.pack, start..end)),
        }
        request_of.insert(blob.id, requests.len() - 1);
    }
    (requests, request_of)
}
