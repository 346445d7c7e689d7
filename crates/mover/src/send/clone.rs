//! Reflinks whole files, where both folders are on one file system.
//!
//! A clone has the source's own blocks, so there is no copy to verify. Nothing is read, and the model
//! holds no digests for it until a read-back takes them from the target.

use std::collections::HashSet;
use std::sync::Mutex;

use super::Pass;
use super::content::Content;
use super::file::FileCopy;
use super::loans::Loans;
use super::model::{FileRef, Model};
use super::peer::{Batch, unexpected};
use super::plan::Plan;
use crate::disk::Cursor;
use crate::error::{Context, Result};
use crate::threads::{self, lock};
use crate::wire::{Op, Taken};

/// Files that a thread takes at once. Neighbours share a folder, here and on the target.
const RUN: usize = 256;

impl Pass<'_> {
    /// Leaves in the plan the files that must still be copied.
    pub fn clone_files(&self, model: &mut Model, plan: &mut Plan) -> Result<()> {
        if (plan.small.is_empty() && plan.large.is_empty()) || !self.can_clone()? {
            return Ok(());
        }
        let (loans, shared) = (Loans::new(self.peer), Mutex::new(&mut *model));
        let runs = Mutex::new(plan.large.chunks(1).chain(plan.small.chunks(RUN)));
        let next = || lock(&runs).next();
        threads::run(threads::count(), || {
            let (mut cursor, mut batch) = (Cursor::new(self.root), Batch::concurrent(self.peer));
            for file in std::iter::from_fn(next).flatten().take_while(|_| self.check().is_ok()) {
                let Some(file) = FileCopy::open(self, &shared, &mut cursor, file)? else { continue };
                let is_small = file.is_small();
                file.clone_whole(self, &shared, &mut batch);
                if batch.is_full() || !is_small {
                    loans.send(&mut batch)?;
                }
            }
            loans.send(&mut batch)
        })?;

        let mut refused = HashSet::new();
        for taken in loans.settle()? {
            let Taken::Refused { tag } = taken else { return Err(unexpected()) };
            refused.insert(tag);
        }
        for files in [&mut plan.small, &mut plan.large] {
            files.retain(|file| refused.contains(&file.id));
            for &FileRef { id, .. } in files.iter() {
                if let Content::Unknown(bytes) = model[id].content {
                    self.status.bytes_cloned.subtract(bytes);
                }
                model[id].disturb();
            }
        }
        self.check()
    }

    fn can_clone(&self) -> Result<bool> {
        if !self.peer.link.is_local() {
            return Ok(false);
        }
        let (loans, mut batch) = (Loans::new(self.peer), Batch::ordered(self.peer));
        let lent = batch.lend(self.root.fd.try_clone().on("open", b"")?);
        batch.push(&Op::CanClone { lent });
        loans.send(&mut batch)?;
        Ok(loans.settle()?.is_empty())
    }
}
