//! The last look at the source before a seal.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Pass;
use super::model::{Id, Model, TOP};
use crate::disk::{Kind, Root, Stat, join, walk};
use crate::error::{Error, Result, quote};
use crate::events::FailureKind;

impl Pass<'_> {
    /// Walks the source again, and fails unless every name and stamp is as the pass first found it.
    pub fn check_quiet(&self, model: &Model) -> Result<()> {
        let changed = |path: &[u8]| {
            let message =
                format!("{} changed during the sealing pass; stop what writes to the source", quote(path));
            Error::new(FailureKind::SourceNotQuiet, message)
        };
        let unchanged = |id: Id, stat: &Stat| model[id].exists && model[id].stamp == stat.stamp();
        let root = Root::open(self.dir)?;
        let names = AtomicUsize::new(0);
        walk(&root, TOP, |folder, found| {
            names.fetch_add(found.len(), Relaxed);
            for entry in found {
                let slot = model.slot(folder.tag, &entry.name).filter(|slot| unchanged(slot.id, &entry.stat));
                let id = slot.ok_or_else(|| changed(&join(&folder.path, &entry.name)))?.id;
                entry.descend = (entry.stat.kind == Kind::Dir).then_some(id);
            }
            Ok(())
        })?;
        if unchanged(TOP, &root.stat) && names.into_inner() == model.name_count() {
            Ok(())
        } else {
            Err(changed(b""))
        }
    }
}
