//! The dialogs about archives and their schedules.

use drover_model::archive::{Store, schedule};
use drover_model::rights::Right;
use drover_model::view::WorkloadView;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use drover_model::{Key, copies, group, units};

use crate::backend::forms::key;
use crate::backend::scene::Scene;
use crate::command::Verb;
use crate::format::{counted, exact};
use crate::refusal::{Code, Refusal};
use crate::screen::{Input, Question};

const LIVE: &str = "Otherwise it is taken live: files are read one after another, which may leave a database unable to start.";

impl Scene<'_> {
    pub(in crate::backend) fn archival_question(
        &self,
        dialog: &str,
        subject: &str,
    ) -> Result<Option<Question>, Refusal> {
        Ok(Some(match dialog {
            "archive" => self.take(&self.reader.workload(subject)?)?,
            "schedule" => self.schedule(&self.reader.workload(subject)?)?,
            "restore" => self.restore(&self.archive(subject)?)?,
            "delete-archive" => self.delete(&self.archive(subject)?)?,
            "recover" => self.recover(subject)?,
            "restore-copy" => self.restore_copy(subject)?,
            "look" => Question {
                about: "The store alone is enough to list and restore its archives, also in a new cluster."
                    .into(),
                inputs: [
                    self.store_inputs(None, ""),
                    vec![input("Namespace", "namespace", self.rights.first_place(Right::Archive), "All")],
                ]
                .concat(),
                ..question("Look in a store".into(), Verb::Look, "List its archives")
            },
            _ => return Ok(None),
        }))
    }

    /// Looks up an archive by `NAMESPACE/ID`, first in the open store and then in the cluster's records.
    fn archive(&self, subject: &str) -> Result<ArchiveView, Refusal> {
        let key = key(subject);
        let in_store = self.in_store()?.map(|found| found.archives).unwrap_or_default();
        let found = in_store
            .iter()
            .chain(self.reader.archives())
            .find(|it| it.namespace == key.namespace && it.id == key.name);
        found.cloned().ok_or(Refusal::new(Code::NotFound, "That archive is no longer there."))
    }

    /// Returns the fields for a store, filled in with `store` or else with the last store that the namespace
    /// used.
    fn store_inputs(&self, store: Option<Store>, namespace: &str) -> Vec<Input> {
        let last = || {
            self.reader
                .archives()
                .find(|it| it.namespace == namespace && it.receipt.is_some())
                .map(|it| it.store.clone())
        };
        let Store { url, secret } = store.or_else(last).unwrap_or_default();
        vec![
            Input {
                is_required: true,
                ..input("Store", "store", &url, "file:///srv/archives or s3://bucket/prefix")
            },
            input(
                "Secret with S3's keys",
                "secret",
                &secret.unwrap_or_default(),
                "None: Drover's own environment",
            ),
        ]
    }

    fn take(&self, workload: &WorkloadView) -> Result<Question, Refusal> {
        self.rights.require(Right::Archive, &workload.namespace)?;
        let store =
            self.store_inputs(workload.archive.as_ref().map(|it| it.store.clone()), &workload.namespace);
        Ok(Question {
            about: "Drover writes its volumes to the store, reads that back, and then writes the receipt."
                .into(),
            inputs: [store, vec![stop(false)]].concat(),
            ..question(format!("Archive {}", workload.workload.name), Verb::Archive, "Take the archive")
        })
    }

    fn schedule(&self, workload: &WorkloadView) -> Result<Question, Refusal> {
        self.rights.require(Right::Schedule, &workload.namespace)?;
        let present = self.read(|cluster| {
            let group = group::resolve(cluster, &workload.namespace, &workload.workload).ok()?;
            Some(schedule::of(cluster, &group)?.spec.clone())
        });
        let (seconds, keep) = present.as_ref().map_or((86_400, 7), |spec| (spec.every_seconds, spec.keep));
        let every = if seconds % 3600 == 0 { format!("{}h", seconds / 3600) } else { format!("{seconds}s") };
        let timing = vec![
            Input { is_required: true, ..input("Every", "every", &every, "6h") },
            Input { is_required: true, ..input("Archives to keep", "keep", &keep.to_string(), "7") },
            stop(present.as_ref().is_some_and(|spec| spec.stop)),
        ];
        Ok(Question {
            about: "Older archives that this schedule took are deleted, but never the last good one.".into(),
            inputs: [self.store_inputs(present.map(|spec| spec.store), &workload.namespace), timing].concat(),
            ..question(
                format!("Schedule archives of {}", workload.workload.name),
                Verb::Schedule,
                "Save the schedule",
            )
        })
    }

    fn delete(&self, archive: &ArchiveView) -> Result<Question, Refusal> {
        self.rights.require(Right::DeleteArchives, &archive.namespace)?;
        let is_sibling = |it: &&ArchiveView| {
            it.namespace == archive.namespace && it.workload == archive.workload && it.id != archive.id
        };
        let others = match self
            .reader
            .archives()
            .filter(is_sibling)
            .filter(|it| it.state == ArchiveState::Stored)
            .count()
        {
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
        let consent = objection.as_ref().map(|_| Input { is_required: false, ..Input::last_copy() });
        let others = objection.map_or(others, |objection| objection.message);
        Ok(Question {
            about: if archive.receipt.is_none() {
                "It stored nothing, so only its record goes.".into()
            } else {
                String::new()
            },
            warning: archive
                .receipt
                .as_ref()
                .map(|_| ("This deletes it from its store, and cannot be undone.".into(), others)),
            facts: facts(archive),
            inputs: consent.into_iter().chain(archive.receipt.as_ref().map(|_| forget())).collect(),
            is_grave: true,
            ..question(
                format!("Delete this archive of {}?", archive.workload.name),
                Verb::DeleteArchive,
                "Delete the archive",
            )
        })
    }
}

pub(super) fn question(title: String, verb: Verb, confirm: &str) -> Question {
    let (about, confirm) = (String::new(), confirm.into());
    Question { title, about, warning: None, facts: vec![], inputs: vec![], verb, confirm, is_grave: false }
}

/// Makes a form field. A field with an empty label is hidden.
pub(super) fn input(label: &str, name: &str, value: &str, hint: &str) -> Input {
    Input {
        label: label.into(),
        name: name.into(),
        value: value.into(),
        hint: hint.into(),
        ..Input::default()
    }
}

fn stop(is_on: bool) -> Input {
    Input {
        is_checkbox: true,
        ..input("Stop the workload while its files are read", "stop", if is_on { "true" } else { "" }, LIVE)
    }
}

fn forget() -> Input {
    let hint = "For an archive that is really gone. Any files that it has stay in the store.";
    Input { is_checkbox: true, ..input("Only forget it", "forget", "", hint) }
}

pub(super) fn facts(archive: &ArchiveView) -> Vec<(String, String)> {
    let mut facts = vec![("Archive", archive.id.clone()), ("Store", archive.store.url.clone())];
    if let Some(receipt) = &archive.receipt {
        let how = if receipt.live { "live" } else { "while stopped" };
        facts.extend([
            ("Taken", format!("{}, {how}", exact(receipt.taken_at))),
            ("Size", units::bytes(receipt.bytes())),
        ]);
    }
    facts.into_iter().map(|(label, value)| (label.into(), value)).collect()
}
