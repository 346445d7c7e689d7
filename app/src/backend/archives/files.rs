//! The dialog that lists a folder of an archive.

use std::time::Duration;

use drover_engine::archives::{ArchivedFile, FileKind};
use drover_model::view::archive::ArchiveView;
use drover_model::{Key, units};
use futures::TryFutureExt;

use crate::address::Address;
use crate::backend::Scene;
use crate::data::{BrowseDialog, FileEntry, OpenStore};
use crate::format::exact;
use crate::refusal::Refusal;

const MOST_SHOWN: usize = 500;

impl Scene<'_> {
    /// `subject` is `NAMESPACE/ID`, and then the folder's path.
    pub(crate) fn browse_dialog(
        &self,
        (subject, store): &(String, Option<OpenStore>),
    ) -> Result<BrowseDialog, Refusal> {
        let mut parts = subject.splitn(3, '/');
        let [namespace, id, path] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let key = Key::new(namespace, id);
        let archive = self.archive(&key, store.as_ref())?;
        let listing = self.reader.list_files(key, archive.store.clone(), path.into())?.map_ok(Into::into);
        let cached = format!("{:?} {subject}", archive.store);
        let files = self.backend.folders.get(cached, String::new(), Duration::MAX, listing).transpose()?;
        let title = if path.is_empty() { format!("Files in {id}") } else { path.into() };
        let mut dialog = BrowseDialog { title, is_reading: files.is_none(), ..BrowseDialog::default() };
        if let Some(receipt) = &archive.receipt {
            dialog.warnings.extend(
                receipt.live.then(|| "It was taken live, so its files may be from different moments.".into()),
            );
            dialog.warnings.extend(receipt.omission().map(|omission| omission.message));
        }
        if let Some((parent, _)) = subject.rsplit_once('/').filter(|_| !path.is_empty()) {
            dialog.entries.push(FileEntry {
                name: "..".into(),
                about: "The folder above".into(),
                opens: parent.into(),
                ..FileEntry::default()
            });
        }
        let files = files.unwrap_or_default();
        dialog.entries.extend(files.iter().take(MOST_SHOWN).map(|file| entry(&archive, file)));
        dialog.warnings.extend((files.len() > MOST_SHOWN).then(|| {
            format!(
                "These are {MOST_SHOWN} of {} entries. `drover archive ls` lists all.",
                units::count(files.len() as u64)
            )
        }));
        Ok(dialog)
    }
}

fn entry(ArchiveView { namespace, id, store, .. }: &ArchiveView, file: &ArchivedFile) -> FileEntry {
    let what = match file.kind {
        FileKind::Folder => "Folder".into(),
        FileKind::File => file.bytes.map_or("File".into(), units::bytes),
        FileKind::Symlink => "Symbolic link".into(),
        FileKind::Special => "Special file".into(),
    };
    let download =
        Address::parse(&format!("/api/v1/archives/{namespace}/{id}/file")).with("path", &file.path);
    FileEntry {
        name: file.path.rsplit('/').next().unwrap_or_default().into(),
        about: Vec::from_iter([what].into_iter().chain(file.modified.map(exact))).join(" · "),
        opens: if file.kind == FileKind::Folder {
            format!("{namespace}/{id}/{}", file.path)
        } else {
            String::new()
        },
        download: download
            .with("store", store.label())
            .with("secret", store.secret.as_deref().unwrap_or_default())
            .to_string(),
    }
}
