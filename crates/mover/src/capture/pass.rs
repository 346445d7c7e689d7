//! One pass: walks the folder, and reads whatever is not proven to be as the manifest has it.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::keeper::Keeper;
use super::manifest::{Data, Item, Manifest};
use super::messages::{MAX_PIECE_BYTES, PassKind, Passed, PieceId};
use super::{Counts, Form, Settings, large};
use crate::archive::{self, sparse, within};
use crate::disk::{self, Kind, Node, Root, Stat, join, read_at_least, vanished, walk};
use crate::error::{Context, Result};
use crate::pause::WriteCheck;
use crate::proof::Prover;
use crate::threads::lock;
use crate::track::Tracker;
use crate::wire::RelPath;

/// A file that has been at rest for so long will most likely stay so until it is delivered.
const SETTLED_NANOS: i64 = 3600 * 1_000_000_000;

pub struct Pass<'a> {
    pub kind: PassKind,
    pub root: &'a Root,
    pub keeper: &'a Keeper<'a>,
    pub counts: &'a Counts,
    settings: &'a Settings,
    prover: &'a Prover,
    has_examined: AtomicBool,
    writes: WriteCheck,
}

/// What the walk shares among its threads.
struct Findings<'a> {
    manifest: &'a mut Manifest,
    /// The large files that must be read, with their status as it was listed.
    large: Vec<(Vec<u8>, Stat)>,
}

impl<'a> Pass<'a> {
    pub fn begin(
        kind: PassKind,
        root: &'a Root,
        settings: &'a Settings,
        prover: &'a Prover,
        keeper: &'a Keeper<'a>,
        counts: &'a Counts,
    ) -> Self {
        let (has_examined, writes) = (false.into(), WriteCheck::begin());
        Self { kind, root, keeper, counts, settings, prover, has_examined, writes }
    }

    pub fn run(self, manifest: &mut Manifest, mut tracker: Option<&mut Tracker>) -> Result<Passed> {
        if self.kind == PassKind::Paused {
            self.writes.drain(self.root.stat.id.device);
        }
        let findings = Mutex::new(Findings { manifest, large: Vec::new() });
        let top = Stat::of(&self.root.fd).on("examine", b"")?;
        self.visit(&findings, self.root.fd.as_fd(), vec![(Vec::new(), top)])?;
        walk(self.root, (), |folder, found| {
            let mut listed = Vec::with_capacity(found.len());
            for entry in found {
                let path = join(&folder.path, &entry.name);
                if !self.settings.excludes.matches(&path, || entry.stat.kind == Kind::Dir) {
                    RelPath(&path).check()?;
                    entry.descend = (entry.stat.kind == Kind::Dir).then_some(());
                    listed.push((path, entry.stat));
                }
            }
            self.visit(&findings, folder.fd(), listed)
        })?;
        let Findings { manifest, large } = findings.into_inner().expect("another thread panicked");
        large::read(&self, manifest, large, tracker.as_deref_mut())?;
        self.keeper.flush()?;
        let has_lost = manifest.sweep();
        Ok(Passed {
            is_unchanged: !has_lost && !self.has_examined.into_inner(),
            was_written: self.writes.was_written(),
            bytes_read: self.counts.bytes.load(Relaxed),
            untracked: tracker.and_then(|tracker| tracker.doubt()),
        })
    }

    /// Takes some entries of one folder.
    fn visit(&self, findings: &Mutex<Findings>, dir: BorrowedFd, listed: Vec<(Vec<u8>, Stat)>) -> Result<()> {
        self.counts.files.fetch_add(listed.len() as u64, Relaxed);
        let (mut doubtful, mut shared) = (Vec::new(), lock(findings));
        for (path, stat) in listed {
            let mut known = shared.manifest.find(&path);
            if known.as_mut().is_some_and(|item| item.confirm(stat.stamp())) {
                continue;
            }
            self.has_examined.store(true, Relaxed);
            let before = known.and_then(|item| item.piece());
            match is_large(&stat) {
                true => shared.large.push((path, stat)),
                false => doubtful.push((path, stat.kind, before)),
            }
        }
        drop(shared);
        let mut buffer = Vec::new();
        for (path, kind, before) in doubtful {
            let opened = Node::open_listed(dir, disk::split(&path).1, kind.is_special());
            match vanished(opened).on("open", &path)?.flatten().filter(|node| node.stat.kind == kind) {
                Some(node) if is_large(&node.stat) => lock(findings).large.push((path, node.stat)),
                Some(node) => {
                    let item = self.read_small(&node, &path, before, &mut buffer)?;
                    lock(findings).manifest.put(&path, item);
                }
                None => self.note_vanished(),
            }
        }
        Ok(())
    }

    fn read_small(
        &self,
        node: &Node,
        path: &[u8],
        before: Option<PieceId>,
        buffer: &mut Vec<u8>,
    ) -> Result<Item> {
        let (is_proven, size) = (self.prove(node), node.stat.size);
        let has_data = node.stat.kind == Kind::File && size > 0;
        let runs = if has_data { data_runs(node, path)? } else { Vec::new() };
        let mut item = Item::of(node, path, is_proven, holes_of(&runs, &node.stat))?;
        if has_data && self.stays_in_place(&node.stat, is_proven) {
            item.data = Data::InPlace;
        } else if has_data {
            buffer.resize(size as usize, 0);
            self.read(node, path, &runs, 0, buffer)?;
            item.data = Data::Piece(self.keeper.keep(buffer, before, self.kind)?);
        }
        self.note_change(node, path).map(|()| item)
    }

    /// A proof waits for the disk, which a pause must not.
    pub fn prove(&self, node: &Node) -> bool {
        self.kind != PassKind::Paused && self.prover.prove(node)
    }

    /// Whether a file is left unread until a tar is made of it.
    pub fn stays_in_place(&self, stat: &Stat, is_proven: bool) -> bool {
        let is_settled = self.settings.form == Form::Tar && self.writes.began - stat.ctime > SETTLED_NANOS;
        self.settings.form != Form::Pieces
            && is_proven
            && (is_settled || !self.keeper.spool.grant(stat.data_bytes()))
    }

    /// Fills `buffer` from `start` on. Holes, and what the file has lost since it was opened, become zeros.
    pub fn read(
        &self,
        node: &Node,
        path: &[u8],
        runs: &[Range<u64>],
        start: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let mut filled = 0;
        for run in within(runs, start..start + buffer.len() as u64) {
            let (from, to) = ((run.start - start) as usize, (run.end - start) as usize);
            buffer[filled..from].fill(0);
            let got =
                read_at_least(&node.fd, &mut buffer[from..to], run.start, to - from).on("read", path)?;
            self.counts.bytes.fetch_add(got as u64, Relaxed);
            filled = from + got;
        }
        buffer[filled..].fill(0);
        Ok(())
    }

    /// Follows the reading of an entry.
    pub fn note_change(&self, node: &Node, path: &[u8]) -> Result<()> {
        Stat::of(&node.fd).on("examine", path).map(|stat| self.writes.note(&stat))
    }

    pub fn note_vanished(&self) {
        self.writes.note_write();
    }
}

pub fn is_large(stat: &Stat) -> bool {
    stat.kind == Kind::File && stat.size > MAX_PIECE_BYTES as u64
}

pub fn data_runs(node: &Node, path: &[u8]) -> Result<Vec<Range<u64>>> {
    sparse::runs(&node.fd, node.stat.size).on("read", path)
}

/// The runs, if they leave a hole in a regular file.
pub fn holes_of(runs: &[Range<u64>], stat: &Stat) -> Option<Vec<Range<u64>>> {
    (stat.kind == Kind::File && archive::length(runs) < stat.size).then(|| runs.to_vec())
}
