//! Listing the files in an archive, and downloading one of them or a folder.

use std::io::{self, BufWriter, Read, Write};

use drover_model::{
    Key, Problem, Reason, Timestamp,
    archive::{Receipt, Store},
};
use drover_mover::{
    archive::{Content, Entry, Writer},
    wire::{Extras, Kind},
};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{
    blocking::{Chunks, Pipe, interrupted, piped},
    catalog::locate_archive,
    part::{Part, Sink},
    store_client::{self, StoreClient},
};
use crate::{Engine, Result};

/// A larger folder can still be downloaded.
const MOST_LISTED: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ArchivedFile {
    /// It begins with the claim. Bytes that are not UTF-8 are replaced.
    pub path: String,
    pub kind: FileKind,
    /// Only a regular file has a size, and in a tar only under its first name.
    pub bytes: Option<u64>,
    pub modified: Option<Timestamp>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
pub enum FileKind {
    Folder,
    File,
    Symlink,
    Special,
}

/// A file's own bytes, or else a tar.
pub struct FileDownload {
    /// A name to save it under.
    pub name: String,
    pub chunks: Chunks,
    /// It resolves once the store is no longer read or locked, which dropping the chunks brings about.
    pub ended: oneshot::Receiver<()>,
}

/// Lists a folder, or one file. The top of an archive has a folder for each claim.
pub async fn list_files(
    engine: &Engine,
    key: &Key,
    store: Option<&Store>,
    path: &str,
) -> Result<Vec<ArchivedFile>> {
    let (client, receipt) = open(engine, key, store).await?;
    if names_in(path)?.is_empty() {
        let claim = |volume: &drover_model::archive::ArchivedVolume| ArchivedFile {
            path: volume.claim.clone(),
            kind: FileKind::Folder,
            bytes: None,
            modified: None,
        };
        return Ok(receipt.volumes.iter().map(claim).collect());
    }
    let (part, (done, listed)) = (part_of(&receipt, path, true)?, oneshot::channel());
    let lister = Lister { claim: part.volume.claim.clone(), files: Vec::new(), done };
    client.read_part(&receipt, part, lister).await?;
    let mut files = listed.await.map_err(|cause| interrupted(&cause))?;
    if files.first().ok_or_else(|| no_such_path(&receipt, path))?.kind == FileKind::Folder {
        files.remove(0);
    }
    files.sort_by(|one, other| {
        (one.kind != FileKind::Folder, &one.path).cmp(&(other.kind != FileKind::Folder, &other.path))
    });
    Ok(files)
}

/// Returns once the path has been found.
pub async fn download(engine: &Engine, key: &Key, store: Option<&Store>, path: &str) -> Result<FileDownload> {
    let (client, receipt) = open(engine, key, store).await?;
    let (part, missing, (found, is_tar)) =
        (part_of(&receipt, path, false)?, no_such_path(&receipt, path), oneshot::channel());
    let parent_len = part.path.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
    let own = if part.path.is_empty() {
        part.volume.claim.clone()
    } else {
        String::from_utf8_lossy(&part.path[parent_len..]).into()
    };
    let (end, ended) = oneshot::channel();
    let mut chunks = piped(|pipe| async move {
        let saver = Saver { parent_len, output: Output::Undecided(pipe, found) };
        let outcome = client.read_part(&receipt, part, saver).await;
        let _ = end.send(());
        outcome
    });
    match is_tar.await {
        Ok(is_tar) => {
            Ok(FileDownload { name: if is_tar { format!("{own}.tar") } else { own }, chunks, ended })
        }
        Err(_) => Err(chunks.recv().await.and_then(Result::err).unwrap_or(missing)),
    }
}

async fn open(engine: &Engine, key: &Key, store: Option<&Store>) -> Result<(StoreClient, Receipt)> {
    let (id, store) = locate_archive(engine, key, store)?;
    let client = store_client::open_store(engine, &key.namespace, &store).await?;
    let receipt = client.existing(&id).await?;
    Ok((client, receipt))
}

fn names_in(path: &str) -> Result<Vec<&str>> {
    let names = Vec::from_iter(path.split('/').filter(|name| !matches!(*name, "" | ".")));
    match names.contains(&"..") {
        true => Err(Problem::new(
            Reason::Invalid,
            "A path in an archive has no `..`.",
            "Write it from the claim down.",
        )),
        false => Ok(names),
    }
}

/// The claim may be left out of the path if the archive has only one.
fn part_of(receipt: &Receipt, path: &str, is_listing: bool) -> Result<Part> {
    let names = names_in(path)?;
    let named = receipt.volumes.iter().find(|volume| names.first() == Some(&volume.claim.as_str()));
    let (volume, inside) = match (named, &receipt.volumes[..]) {
        (Some(volume), _) => (volume, &names[1..]),
        (None, [only]) => (only, &names[..]),
        (None, all) => {
            let claims = Vec::from_iter(all.iter().map(|volume| volume.claim.as_str())).join(", ");
            let message = format!("The archive {} has the claims {claims}.", receipt.id);
            return Err(Problem::new(Reason::Ambiguous, message, "Begin the path with one of them."));
        }
    };
    Ok(Part { volume: volume.clone(), path: inside.join("/").into(), is_listing })
}

fn no_such_path(receipt: &Receipt, path: &str) -> Problem {
    let remedy = format!("See what it has with `drover archive ls {} -n {}`.", receipt.id, receipt.namespace);
    Problem::new(Reason::NotFound, format!("The archive {} has no {path:?}.", receipt.id), remedy)
}

struct Lister {
    claim: String,
    files: Vec<ArchivedFile>,
    done: oneshot::Sender<Vec<ArchivedFile>>,
}

impl Sink for Lister {
    fn entry(&mut self, Entry { path, meta, content }: Entry) -> Result<()> {
        if self.files.len() > MOST_LISTED {
            let message = "That folder has over 100,000 entries, which are too many to list.";
            return Err(Problem::new(Reason::Invalid, message, "Download it, or name a file in it."));
        }
        let (kind, bytes) = match content {
            Content::Dir => (FileKind::Folder, None),
            Content::File { size, .. } => (FileKind::File, Some(size)),
            Content::Link(_) => (FileKind::File, None),
            Content::Special(special) if special.kind == Kind::Symlink => (FileKind::Symlink, None),
            Content::Special(_) => (FileKind::Special, None),
        };
        let path = format!("{}/{}", self.claim, String::from_utf8_lossy(&path));
        self.files.push(ArchivedFile {
            path,
            kind,
            bytes,
            modified: Timestamp::from_second(meta.mtime.0).ok(),
        });
        Ok(())
    }

    fn data(&mut self, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let _ = self.done.send(self.files);
        Ok(())
    }
}

struct Saver {
    /// So much of each path is left out, so that the tar unpacks as the folder alone.
    parent_len: usize,
    output: Output,
}

enum Output {
    /// The first entry decides, and the sender is told whether it makes a tar.
    Undecided(BufWriter<Pipe>, oneshot::Sender<bool>),
    File {
        pipe: BufWriter<Pipe>,
        written: u64,
        size: u64,
    },
    Tar(Writer<BufWriter<Pipe>>),
    Finished,
}

impl Saver {
    fn write_entry(&mut self, mut entry: Entry) -> io::Result<()> {
        self.output = match (std::mem::replace(&mut self.output, Output::Finished), &entry.content) {
            (Output::Undecided(pipe, found), &Content::File { size, .. }) => {
                let _ = found.send(false);
                Output::File { pipe, written: 0, size }
            }
            (Output::Undecided(pipe, found), _) => {
                let _ = found.send(true);
                Output::Tar(Writer::new(pipe))
            }
            (Output::File { .. }, _) => {
                return Err(io::Error::other("a live archive has two files of that name"));
            }
            (output, _) => output,
        };
        let Output::Tar(tar) = &mut self.output else { return Ok(()) };
        entry.path.drain(..self.parent_len);
        if let Content::Link(existing) = &mut entry.content {
            existing.drain(..self.parent_len);
        }
        entry.meta.flags = Extras::NONE;
        tar.entry(&entry)
    }

    fn write_data(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &mut self.output {
            Output::File { pipe, written, .. } => {
                io::copy(&mut io::repeat(0).take(offset - *written), pipe)?;
                *written = offset + bytes.len() as u64;
                pipe.write_all(bytes)
            }
            Output::Tar(tar) => tar.data(bytes),
            Output::Undecided(..) | Output::Finished => Ok(()),
        }
    }
}

impl Sink for Saver {
    fn entry(&mut self, entry: Entry) -> Result<()> {
        self.write_entry(entry).map_err(|cause| interrupted(&cause))
    }

    fn data(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.write_data(offset, bytes).map_err(|cause| interrupted(&cause))
    }

    fn finish(self) -> Result<()> {
        let flushed = match self.output {
            Output::File { mut pipe, written, size } => {
                io::copy(&mut io::repeat(0).take(size - written), &mut pipe).and_then(|_| pipe.flush())
            }
            Output::Tar(tar) => tar.finish().and_then(|mut pipe| pipe.flush()),
            Output::Undecided(..) | Output::Finished => Ok(()),
        };
        flushed.map_err(|cause| interrupted(&cause))
    }
}
