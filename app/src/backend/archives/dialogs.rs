//! The dialogs that find and delete archives.

use drover_model::archive::Store;
use drover_model::rights::Right;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use drover_model::{Key, copies, units};

use crate::backend::Scene;
use crate::data::{DeleteArchiveDialog, FactList, OpenStore};
use crate::format::{counted, exact};
use crate::refusal::{Code, Refusal};

impl Scene<'_> {
    /// Looks up an archive first in the open store, and then in the cluster's records.
    pub(super) fn archive(&self, key: &Key, store: Option<&OpenStore>) -> Result<ArchiveView, Refusal> {
        let in_store = store.map(|store| self.in_store(store)).transpose()?.flatten();
        let in_store = in_store.map(|found| found.archives).unwrap_or_default();
        let found = in_store
            .iter()
            .chain(self.reader.archives())
            .find(|it| it.namespace == key.namespace && it.id == key.name);
        found.cloned().ok_or(Refusal::new(Code::NotFound, "That archive is no longer there."))
    }

    pub(crate) fn look_dialog(&self, (): &()) -> Result<OpenStore, Refusal> {
        Ok(OpenStore { namespace: self.rights.first_place(Right::Archive).into(), ..OpenStore::default() })
    }

    pub(crate) fn delete_archive_dialog(
        &self,
        (key, store): &(Key, Option<OpenStore>),
    ) -> Result<DeleteArchiveDialog, Refusal> {
        let archive = self.archive(key, store.as_ref())?;
        self.rights.require(Right::DeleteArchives, &archive.namespace)?;
        let is_good_sibling = |it: &&ArchiveView| {
            (&it.namespace, &it.workload, it.state)
                == (&archive.namespace, &archive.workload, ArchiveState::Stored)
                && it.id != archive.id
        };
        let others = match self.reader.archives().filter(is_good_sibling).count() {
            0 => "The cluster knows of no other good archive of this workload.".into(),
            count => format!("The workload has {}.", counted(count, "other good archive")),
        };
        let objection =
            archive.receipt.as_ref().filter(|_| archive.state == ArchiveState::Stored).and_then(|receipt| {
                match archive.record {
                    Some(_) => receipt
                        .volumes
                        .iter()
                        .find_map(|it| self.objection(&Key::new(&receipt.namespace, &it.claim), &receipt.id)),
                    None => self.read(|cluster| copies::unrecorded_objection(cluster, receipt)),
                }
            });
        Ok(DeleteArchiveDialog {
            facts: facts(&archive),
            is_last_copy: objection.is_some(),
            remainder: archive
                .receipt
                .is_some()
                .then(|| objection.map_or(others, |objection| objection.message)),
            store: if archive.record.is_some() { Store::default() } else { archive.store },
            name: format!("{} in {}", archive.workload.name, archive.namespace),
        })
    }
}

pub(super) fn facts(archive: &ArchiveView) -> FactList {
    let mut facts = vec![("Archive", archive.id.clone()), ("Store", archive.store.label().into())];
    if let Some(receipt) = &archive.receipt {
        let how = if receipt.live {
            "live, so its files may be from different moments".into()
        } else {
            receipt.how()
        };
        facts.extend([
            ("Taken", format!("{}, {how}", exact(receipt.taken_at))),
            ("Size", units::bytes(receipt.bytes())),
        ]);
        facts.extend((!receipt.excluded.is_empty()).then(|| ("Left out", receipt.excluded.join(", "))));
    }
    facts.into_iter().map(|(label, value)| (label.into(), value)).collect()
}
