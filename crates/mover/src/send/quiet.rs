//! The last look at both folders before a seal.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Pass;
use super::model::{Id, Model, TOP};
use super::peer::unexpected;
use crate::disk::{Census, Kind, Root, Stat, join, walk};
use crate::error::{Error, Result, quote};
use crate::events::FailureKind;
use crate::key::random;
use crate::wire::{Checkpoint, Op, Reply, Space};

impl Pass<'_> {
    /// Commits, and meanwhile has both folders walked. Their comparison owes nothing to the model, so it
    /// also catches what another program did to the target.
    pub fn commit_for_good(&self, model: &Model) -> Result<(Checkpoint, Space)> {
        let checkpoint = random()?;
        self.peer.tell(&Op::Commit { checkpoint, census: true })?;
        let source = self.check_quiet(model);
        let Reply::Committed { space, census } = self.peer.reply()? else { return Err(unexpected()) };
        if census != Some(source?) {
            return Err(Error::other(
                "something else has changed the target folder; stop it and try again, which mends the copy",
            ));
        }
        Ok((checkpoint, space))
    }

    /// Gives the source's census, if every name and stamp is as the pass first found it.
    pub fn check_quiet(&self, model: &Model) -> Result<u64> {
        let changed = |path: &[u8]| {
            let message =
                format!("{} changed during the sealing pass; stop what writes to the source", quote(path));
            Error::new(FailureKind::SourceNotQuiet, message)
        };
        let unchanged = |id: Id, stat: &Stat| model[id].exists && model[id].stamp == stat.stamp();
        let root = Root::open(self.dir)?;
        let names = AtomicUsize::new(0);
        let census = Census::default();
        census.add(b"", b"", &root.stat);
        walk(&root, TOP, |folder, found| {
            names.fetch_add(found.len(), Relaxed);
            for entry in found {
                let slot = model.slot(folder.tag, &entry.name).filter(|slot| unchanged(slot.id, &entry.stat));
                let id = slot.ok_or_else(|| changed(&join(&folder.path, &entry.name)))?.id;
                census.add(&folder.path, &entry.name, &entry.stat);
                entry.descend = (entry.stat.kind == Kind::Dir).then_some(id);
            }
            Ok(())
        })?;
        if unchanged(TOP, &root.stat) && names.into_inner() == model.name_count() {
            Ok(census.total())
        } else {
            Err(changed(b""))
        }
    }
}
