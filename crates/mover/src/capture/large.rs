//! Files of more than one piece. Threads share each of them, and a tracker may spare most of their reading.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use super::manifest::{Data, Item, Manifest};
use super::messages::{MAX_PIECE_BYTES, PassKind, PieceId};
use super::pass::{Pass, data_runs, holes_of};
use crate::archive::within;
use crate::digest::SEGMENT;
use crate::disk::{Cursor, Kind, Node, Stat, leaving_cache_alone, vanished};
use crate::error::{Context, Result};
use crate::threads::{self, lock};
use crate::track::{Copies, Layout, Reading, TrackedFile, Tracker};

/// With one page of 8 KiB in a hundred changed, one such piece in thirteen is.
const SMALLEST_PIECE: u64 = 64 << 10;
/// A larger file gets larger pieces, since its list of them is held in memory.
const MOST_PIECES: u64 = 1 << 19;
/// A file that is changed in place, such as a database or a disk, is a whole number of these.
const SECTOR: u64 = 512;
const OPEN_AT_ONCE: usize = 64;
/// Stands for a piece that has yet to be read.
const UNREAD: PieceId = [0; 32];

#[derive(Default)]
pub struct LargeFiles {
    by_path: HashMap<Vec<u8>, LargeFile>,
    /// Counts passes.
    pass: u32,
}

#[derive(Default)]
struct LargeFile {
    size: u64,
    /// It stays as it was chosen at the first reading.
    piece_bytes: u64,
    pieces: Vec<PieceId>,
    /// The pieces that were all holes.
    holes: roaring::RoaringBitmap,
    tracked: Option<Box<TrackedFile>>,
}

/// One file that is being read.
struct Job {
    path: Vec<u8>,
    node: Node,
    item: Item,
    runs: Vec<Range<u64>>,
    piece_bytes: u64,
    /// The next pass will not read all of it again, so this one should not displace the workload's pages.
    spares_cache: bool,
    state: Mutex<(LargeFile, Option<Reading>)>,
}

impl LargeFiles {
    pub fn pieces_of(&self, path: &[u8]) -> &[PieceId] {
        &self.by_path[path].pieces
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&[u8]) -> bool) {
        self.by_path.retain(|path, _| is_kept(path));
    }
}

impl Copies for LargeFiles {
    type Key = Vec<u8>;

    fn path_of(&self, path: &Vec<u8>) -> Vec<u8> {
        path.clone()
    }

    fn slot_of(&mut self, path: &Vec<u8>) -> &mut Option<Box<TrackedFile>> {
        &mut self.by_path.entry(path.clone()).or_default().tracked
    }

    fn slots(&mut self) -> impl Iterator<Item = &mut Option<Box<TrackedFile>>> {
        self.by_path.values_mut().map(|file| &mut file.tracked)
    }

    fn grain_of(&self, path: &Vec<u8>) -> u64 {
        self.by_path.get(path).map_or(0, |file| file.piece_bytes).max(SMALLEST_PIECE)
    }

    fn place(&mut self, path: &Vec<u8>, mut tracked: Box<TrackedFile>, layout: Layout) {
        let grain = self.grain_of(path);
        let file = self.by_path.entry(path.clone()).or_default();
        let data_in = |part: Range<u64>| {
            let pieces = part.start / grain..part.end.div_ceil(grain).min(file.pieces.len() as u64);
            let with_data = pieces.filter(|index| !file.holes.contains(*index as u32));
            with_data.map(|index| index * grain..(index + 1) * grain).collect()
        };
        tracked.note_layout(layout, data_in);
        tracked.walk = self.pass;
        file.tracked = Some(tracked);
    }
}

/// Brings these files up to date in the manifest.
pub fn read(
    pass: &Pass,
    manifest: &mut Manifest,
    listed: Vec<(Vec<u8>, Stat)>,
    mut tracker: Option<&mut Tracker>,
) -> Result<()> {
    let (paths, twins) = set_twins_apart(listed);
    manifest.large.pass += 1;
    let mut can_audit = false;
    if let Some(tracker) = &mut tracker {
        tracker.begin_pass(pass.root, &mut manifest.large, false);
        can_audit = tracker.survey(pass.root, || Ok(()), &mut manifest.large, &paths)?;
    }
    let reads_all = !tracker.as_ref().is_some_and(|tracker| tracker.is_audited());
    let mut shared = HashMap::new();
    for group in paths.chunks(OPEN_AT_ONCE) {
        read_group(pass, manifest, group, reads_all, |path, item| {
            if twins.contains_key(path) {
                shared.insert(path.to_vec(), item.clone());
            }
        })?;
    }
    let mut unlike = Vec::new();
    for (first, (path, stat)) in
        twins.iter().flat_map(|(first, names)| names.iter().map(move |it| (first, it)))
    {
        match shared.get(first).filter(|item| item.stamp == stat.stamp()) {
            Some(item) => copy_twin(manifest, first, path, item),
            None => unlike.push(path.clone()),
        }
    }
    for group in unlike.chunks(OPEN_AT_ONCE) {
        read_group(pass, manifest, group, true, |_, _| {})?;
    }
    // The first pass has nothing to compare with.
    match tracker.filter(|_| reads_all && can_audit && pass.kind == PassKind::CatchUp) {
        Some(tracker) => tracker.audit(pass.root, || Ok(()), &mut manifest.large, &paths),
        None => Ok(()),
    }
}

type Twins = HashMap<Vec<u8>, Vec<(Vec<u8>, Stat)>>;

/// Returns one name of each inode, and by that name its others. The choice is the same in each pass.
fn set_twins_apart(mut listed: Vec<(Vec<u8>, Stat)>) -> (Vec<Vec<u8>>, Twins) {
    listed.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    listed.dedup_by(|(one, _), (other, _)| one == other);
    let (mut paths, mut firsts, mut twins) = (Vec::<Vec<u8>>::new(), HashMap::new(), Twins::new());
    for (path, stat) in listed {
        let first = if stat.links > 1 { *firsts.entry(stat.id).or_insert(paths.len()) } else { paths.len() };
        match paths.get(first) {
            Some(first) => twins.entry(first.clone()).or_default().push((path, stat)),
            None => paths.push(path),
        }
    }
    (paths, twins)
}

fn copy_twin(manifest: &mut Manifest, first: &[u8], path: &[u8], item: &Item) {
    let files = &mut manifest.large.by_path;
    if let Some(file) = files.get(first) {
        let (pieces, holes) = (file.pieces.clone(), file.holes.clone());
        files.insert(path.into(), LargeFile { pieces, holes, tracked: None, ..*file });
    }
    manifest.put(path, item.clone());
}

fn read_group(
    pass: &Pass,
    manifest: &mut Manifest,
    paths: &[Vec<u8>],
    reads_all: bool,
    mut on_read: impl FnMut(&[u8], &Item),
) -> Result<()> {
    let (mut cursor, mut jobs) = (Cursor::new(pass.root), Vec::new());
    for path in paths {
        match vanished(cursor.open(path)).on("open", path)?.filter(|node| node.stat.kind == Kind::File) {
            Some(node) => jobs.push(Job::begin(pass, &mut manifest.large, path, node, reads_all)?),
            None => pass.note_vanished(),
        }
    }
    let to_read = jobs.iter().filter(|job| job.item.data == Data::Large);
    let segments =
        to_read.flat_map(|job| (0..job.item.size.div_ceil(SEGMENT as u64)).map(move |it| (job, it)));
    let segments = Mutex::new(segments);
    let next = || lock(&segments).next();
    threads::run(threads::count(), || {
        let mut buffer = vec![0; SEGMENT];
        while let Some((job, segment)) = next() {
            job.read_segment(pass, segment, &mut buffer)?;
        }
        Ok(())
    })?;
    for Job { path, node, item, state, .. } in jobs {
        let (file, reading) = state.into_inner().expect("another thread panicked");
        pass.note_change(&node, &path)?;
        on_read(&path, &item);
        if item.data == Data::Large {
            let tracked = reading.map(|reading| reading.end(true));
            manifest.large.by_path.insert(path.clone(), LargeFile { tracked, ..file });
        }
        manifest.put(&path, item);
    }
    Ok(())
}

impl Job {
    fn begin(pass: &Pass, files: &mut LargeFiles, path: &[u8], node: Node, reads_all: bool) -> Result<Self> {
        let (mut file, size) = (files.by_path.remove(path).unwrap_or_default(), node.stat.size);
        let tracked = file.tracked.take().filter(|it| it.walk == files.pass && it.is_of(&node.stat));
        let reading = tracked.map(|tracked| tracked.begin(size, file.size, reads_all));
        let piece_bytes = if file.pieces.is_empty() { piece_bytes_for(size) } else { file.piece_bytes };
        let partial = reading.as_ref().filter(|reading| reading.is_partial());
        partial.into_iter().for_each(|reading| reading.prefetch(&node, piece_bytes));
        // A proof covers only what is read after it.
        let is_proven = partial.is_none() && pass.prove(&node);
        let spares_cache =
            partial.is_none() && pass.kind != PassKind::Paused && (is_proven || reading.is_some());
        let runs = data_runs(&node, path)?;
        let mut item = Item::of(&node, path, is_proven, holes_of(&runs, &node.stat))?;
        item.data = if pass.stays_in_place(&node.stat, is_proven) { Data::InPlace } else { Data::Large };
        file.pieces.resize(size.div_ceil(piece_bytes) as usize, UNREAD);
        let state = Mutex::new((LargeFile { size, piece_bytes, ..file }, reading));
        Ok(Self { path: path.into(), node, item, runs, piece_bytes, spares_cache, state })
    }

    fn read_segment(&self, pass: &Pass, segment: u64, buffer: &mut [u8]) -> Result<()> {
        let start = segment * SEGMENT as u64;
        let end = self.item.size.min(start + SEGMENT as u64);
        let pieces =
            (start..end).step_by(self.piece_bytes as usize).map(|at| at..end.min(at + self.piece_bytes));
        let due = {
            let (_, reading) = &*lock(&self.state);
            Vec::from_iter(pieces.filter(|piece| reading.as_ref().is_none_or(|it| it.covers(piece.clone()))))
        };
        let (with_data, holes): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|piece| within(&self.runs, piece.clone()).next().is_some());
        let place = |range: &Range<u64>| (range.start - start) as usize..(range.end - start) as usize;
        let mut read = || {
            with_data.chunk_by(|one, next| one.end == next.start).try_for_each(|run| {
                let whole = run[0].start..run[run.len() - 1].end;
                pass.read(&self.node, &self.path, &self.runs, whole.start, &mut buffer[place(&whole)])
            })
        };
        match self.spares_cache && !with_data.is_empty() {
            true => leaving_cache_alone(&self.node.fd, segment, read)?,
            false => read()?,
        }
        for piece in with_data {
            let before = lock(&self.state).0.pieces[(piece.start / self.piece_bytes) as usize];
            self.note(
                piece.clone(),
                pass.keeper.keep(&buffer[place(&piece)], Some(before), pass.kind)?,
                false,
            );
        }
        for piece in holes {
            self.note(piece.clone(), pass.keeper.keep_zeros(place(&piece).len(), pass.kind)?, true);
        }
        Ok(())
    }

    fn note(&self, piece: Range<u64>, id: PieceId, is_hole: bool) {
        let ((file, reading), index) = (&mut *lock(&self.state), piece.start / self.piece_bytes);
        if std::mem::replace(&mut file.pieces[index as usize], id) != id {
            reading.iter_mut().for_each(|reading| reading.note_differing_piece(piece.clone()));
        }
        match is_hole {
            true => file.holes.insert(index as u32),
            false => file.holes.remove(index as u32),
        };
    }
}

/// The choice rests on the size alone, so that the next archive cuts the file at the same places.
fn piece_bytes_for(size: u64) -> u64 {
    let largest = MAX_PIECE_BYTES as u64;
    match size.is_multiple_of(SECTOR) {
        true => size.div_ceil(MOST_PIECES).next_power_of_two().clamp(SMALLEST_PIECE, largest),
        false => largest,
    }
}
