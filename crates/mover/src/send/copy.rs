//! Carries out a plan: file contents on all cores, then hard links, then folders' metadata.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::fs::OFlags;

use super::Pass;
use super::file::{Closing, FileCopy, Segment};
use super::loans::Loans;
use super::model::{FileRef, Model};
use super::pacing::Pacer;
use super::peer::{Batch, unexpected};
use super::plan::Plan;
use crate::disk::{Cursor, Node, SegmentBuffer, open_for_reading, vanished};
use crate::error::{Context, Result};
use crate::threads::{self, lock};
use crate::wire::{Op, RelPath, Taken};

/// The most small files that a thread takes at once. Neighbours share a folder, here and on the target.
const MAX_RUN: usize = 256;

struct Copier<'a> {
    pass: &'a Pass<'a>,
    model: Mutex<&'a mut Model>,
    small: Mutex<&'a [FileRef]>,
    /// All threads work on one large file at a time.
    large: Mutex<(&'a [FileRef], Option<Arc<FileCopy>>)>,
    closings: Mutex<Vec<Closing>>,
    loans: Loans<'a>,
    failed: AtomicBool,
}

struct Worker<'a> {
    cursor: Cursor<'a>,
    buffer: SegmentBuffer,
    batch: Batch<'a>,
}

impl Pass<'_> {
    pub fn copy(&self, model: &mut Model, plan: &Plan) -> Result<()> {
        let copier = Copier {
            pass: self,
            model: Mutex::new(model),
            small: Mutex::new(&plan.small),
            large: Mutex::new((&plan.large, None)),
            closings: Mutex::default(),
            loans: Loans::new(self.peer),
            failed: AtomicBool::new(false),
        };
        threads::run(threads::count(), || copier.work().inspect_err(|_| copier.failed.store(true, Relaxed)))?;
        let cut_short = lock(&copier.large).1.take();
        cut_short.into_iter().for_each(|file| copier.release(file));
        for taken in copier.loans.settle()? {
            let Taken::Fetched { tag, segment, digests } = taken else { return Err(unexpected()) };
            let content = &mut lock(&copier.model)[tag].content;
            let mut segments = content.take();
            segments.insert(segment, digests);
            *content = segments.into();
        }

        let mut batch = Batch::ordered(self.peer);
        let closings = std::mem::take(&mut *lock(&copier.closings));
        closings.into_iter().try_for_each(|closing| closing.send(&mut batch, false))?;
        let finished = self.check().and_then(|()| {
            self.link(model, plan, &mut batch)?;
            self.finish_dirs(model, plan, &mut batch)
        });
        batch.send().and(finished)
    }

    fn link(&self, model: &mut Model, plan: &Plan, batch: &mut Batch) -> Result<()> {
        for (dir, name, copy) in &plan.links {
            if model[copy.id].exists && model.slot(*dir, name).is_none() {
                let (path, existing) = (model.path(*dir, name), model.path(copy.dir, &copy.name));
                batch.add(&Op::Link { path: RelPath(&path), existing: RelPath(&existing) })?;
                model.link(*dir, name, copy.id);
                model[*dir].disturb();
                self.status.files_changed.add(1);
            }
        }
        Ok(())
    }

    fn finish_dirs(&self, model: &mut Model, plan: &Plan, batch: &mut Batch) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for &id in plan.dirs.iter().rev() {
            if model[id].proven {
                continue;
            }
            self.check()?;
            let path = model.dir_path(id);
            let opened =
                cursor.parent(&path).and_then(|(dir, name)| open_for_reading(dir, name, OFlags::DIRECTORY));
            let Some(node) = vanished(opened.and_then(Node::new)).on("examine", &path)? else { continue };
            model[id].proven = self.prove(&node, model[id].stamp);
            let (meta, dropped) = node.kept_meta(self.keeps, &path)?;
            model[id].dropped = dropped;
            let digest = self.hasher.value(&meta);
            if std::mem::replace(&mut model[id].meta, digest) != digest {
                self.status.files_changed.add(1);
                batch.add(&Op::SetMeta { path: RelPath(&path), meta })?;
            }
        }
        Ok(())
    }
}

impl Copier<'_> {
    fn work(&self) -> Result<()> {
        let pass = self.pass;
        let mut worker = Worker {
            cursor: Cursor::new(pass.root),
            buffer: SegmentBuffer::new(),
            batch: Batch::concurrent(pass.peer),
        };
        while let Some(run) = self.next_small() {
            for file in run.iter().take_while(|_| self.may_go_on()) {
                self.copy_small(file, &mut worker)?;
            }
        }
        while let Some((file, segment)) = self.next_large(&mut worker.cursor)? {
            if segment.is_new() && pass.peer.link.is_local() {
                file.lend(pass, segment, &self.loans, &mut worker.batch)?;
            } else {
                file.copy(pass, segment, &mut worker.buffer, &mut worker.batch)?;
            }
            self.release(file);
            worker.batch.send_if_full()?;
        }
        worker.batch.send()
    }

    /// It may first wait for its turn on a busy disk.
    fn may_go_on(&self) -> bool {
        self.pass.pacer.iter().for_each(Pacer::wait);
        !self.failed.load(Relaxed) && self.pass.check().is_ok()
    }

    fn next_small(&self) -> Option<&[FileRef]> {
        let mut rest = lock(&self.small);
        let len = (rest.len() / (4 * threads::count())).clamp(1, MAX_RUN);
        rest.split_off(..len).filter(|_| self.may_go_on())
    }

    /// One frame creates, fills and finishes it, unless it has grown since the walk.
    fn copy_small(&self, file: &FileRef, worker: &mut Worker) -> Result<()> {
        let Some(file) = FileCopy::open(self.pass, &self.model, &mut worker.cursor, file)? else {
            return Ok(());
        };
        let mut open = false;
        while let Some(segment) = file.next_segment(self.pass)? {
            open = file.copy(self.pass, segment, &mut worker.buffer, &mut worker.batch)?;
            if !file.is_small() {
                worker.batch.send_if_full()?;
            }
        }
        if !file.is_small() {
            self.release(Arc::new(file));
            return Ok(());
        }
        file.close(self.pass, &self.model).map_or(Ok(()), |closing| closing.send(&mut worker.batch, open))
    }

    fn next_large(&self, cursor: &mut Cursor) -> Result<Option<(Arc<FileCopy>, Segment)>> {
        let (waiting, current) = &mut *lock(&self.large);
        while self.may_go_on() {
            if let Some(file) = current.take() {
                if let Some(segment) = file.next_segment(self.pass)? {
                    *current = Some(file.clone());
                    return Ok(Some((file, segment)));
                }
                self.release(file);
            }
            let Some(next) = waiting.split_off_first() else { break };
            *current = FileCopy::open(self.pass, &self.model, cursor, next)?.map(Arc::new);
        }
        Ok(None)
    }

    /// The last thread to let go of a large file closes it.
    fn release(&self, file: Arc<FileCopy>) {
        let closing = Arc::into_inner(file).and_then(|file| file.close(self.pass, &self.model));
        lock(&self.closings).extend(closing);
    }
}
