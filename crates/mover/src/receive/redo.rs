//! Applies a journal to its folder, such that it can go on after a power cut.
//!
//! The journal is cut into steps, and each is on disk before the next begins. A step is one rename, or else some
//! removals followed by changes that take no name away. Either gives the same result whatever part of it was done before:
//! all that lies under a removed name has been made by that very step.

use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Folder;
use super::apply::Applier;
use crate::disk::{Kind, SegmentBuffer, Stat, vanished};
use crate::error::{Context, Result};
use crate::unlock;
use crate::wire::{Frame, Header, Inflater, Op, RelPath};

/// What the present step has had last.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Rename,
    Removal,
    Change,
}

pub fn apply(
    folder: &Folder,
    mut frames: impl Read,
    steps_done: u64,
    may_have_begun: bool,
    mut record: impl FnMut(u64) -> Result<()>,
) -> Result<()> {
    folder.shared.write().expect("a worker panicked").get_or_insert_default();
    if may_have_begun {
        folder.flusher.note_file_system(folder.root.fd.as_fd())?;
    }
    let (mut frame, mut inflater) = (Frame::default(), Inflater::default());
    let mut buffers = [SegmentBuffer::new(), SegmentBuffer::new()];
    let (mut step, mut last) = (0, None);
    while let Some(header) = Header::read(&mut frames)? {
        frame.fill(header, &mut frames)?;
        let (mut payload, mut applier) = (frame.payload(&mut inflater)?, Applier::new(folder));
        while !payload.is_empty() {
            let op = Op::decode(&mut payload)?;
            let part = part_of(&op);
            if last.replace(part).is_some_and(|last| begins_step(last, part)) {
                step += 1;
                if step > steps_done {
                    applier.close()?;
                    folder.commit(false)?;
                    record(step)?;
                }
            }
            let is_repeated = may_have_begun && step == steps_done;
            if step >= steps_done && (!is_repeated || prepare_repeat(&mut applier, &op)?) {
                applier.apply(op, &[], &mut buffers, &mut Vec::new())?;
            }
        }
        applier.close()?;
    }
    folder.commit(false).map(drop)
}

fn part_of(op: &Op) -> Part {
    match op {
        Op::Rename { .. } => Part::Rename,
        Op::Remove { .. } => Part::Removal,
        _ => Part::Change,
    }
}

fn begins_step(last: Part, next: Part) -> bool {
    matches!((last, next), (Part::Rename, _) | (_, Part::Rename) | (Part::Change, Part::Removal))
}

/// Clears the way for an operation that may have been done before. Returns whether it is still to be done.
fn prepare_repeat<'f>(applier: &mut Applier<'_, 'f>, op: &Op<'f>) -> Result<bool> {
    match op {
        Op::MakeDir { path } | Op::MakeSpecial { path, .. } | Op::Rename { to: path, .. } => {
            Ok(kind_at(applier, path.0)?.is_none())
        }
        // It may be a name of an inode that this step has since made anew.
        Op::Link { path, .. } => {
            if kind_at(applier, path.0)?.is_some() {
                let removal = Op::Remove { path: RelPath(path.0) };
                applier.apply(
                    removal,
                    &[],
                    &mut [SegmentBuffer::new(), SegmentBuffer::new()],
                    &mut Vec::new(),
                )?;
            }
            Ok(true)
        }
        Op::Remove { path } => {
            let kind = kind_at(applier, path.0)?;
            if kind == Some(Kind::Dir) {
                empty(applier, path.0)?;
            }
            Ok(kind.is_some())
        }
        // A later pass of the round may already have written to the same block.
        Op::Verify { .. } | Op::VerifyPart { .. } => Ok(false),
        _ => Ok(true),
    }
}

fn kind_at(applier: &mut Applier, path: &[u8]) -> Result<Option<Kind>> {
    let found = applier.cursor.parent(path).and_then(|(dir, name)| Stat::at(dir, name));
    Ok(vanished(found).on("examine", path)?.map(|stat| stat.kind))
}

fn empty(applier: &mut Applier, path: &[u8]) -> Result<()> {
    let (dir, name) = applier.cursor.parent(path).on("reach", path)?;
    let folder = Path::new(&format!("/proc/self/fd/{}", dir.as_raw_fd())).join(OsStr::from_bytes(name));
    unlock(&folder)?;
    for entry in std::fs::read_dir(&folder).on("list", path)? {
        let removed = entry.and_then(|entry| match entry.file_type()?.is_dir() {
            true => std::fs::remove_dir_all(entry.path()),
            false => std::fs::remove_file(entry.path()),
        });
        removed.on("empty", path)?;
    }
    Ok(())
}
