//! A folder as one zstd-compressed pax tar, and back. Both directions stream, and GNU tar reads the result.

mod acl;
mod entry;
mod exclude;
mod fill;
mod fingerprint;
mod input;
mod links;
mod output;
mod pack;
mod read;
pub(crate) mod sparse;
mod unpack;
mod write;

use std::time::{Duration, Instant};

pub use entry::{Content, Entry, length, padding, within};
pub use exclude::Excludes;
pub use fingerprint::read_back;
pub use input::frame;
pub use links::{Inode, Links};
pub use output::Output;
pub(crate) use pack::compressed;
pub use pack::pack;
pub use read::Reader;
pub use unpack::{Expected, unpack};
pub use write::Writer;

use crate::error::Error;
use crate::events::{Event, FailureKind, Progress};

const REPORT_EVERY: Duration = Duration::from_millis(200);
const BUFFER_BYTES: usize = 256 << 10;

/// Counts work, and reports it a few times a second.
struct Meter<F> {
    progress: Progress,
    told: Instant,
    tell: F,
}

impl<F: FnMut(&Event)> Meter<F> {
    fn new(tell: F) -> Self {
        Self { progress: Progress::default(), told: Instant::now(), tell }
    }

    fn add(&mut self, bytes: u64, files: u64) {
        self.progress.bytes_done += bytes;
        self.progress.files_done += files;
        if self.told.elapsed() >= REPORT_EVERY {
            (self.tell)(&Event::Progress(self.progress.clone()));
            self.told = Instant::now();
        }
    }
}

fn damaged(fault: impl Into<String>) -> Error {
    Error::new(FailureKind::BadArchive, fault)
}

fn hex(digest: ring::digest::Digest) -> String {
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
