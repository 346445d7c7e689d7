//! Pieces that wait on the node's disk. Their file has no name, so it goes with this process.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::messages::PieceId;
use crate::disk::Root;
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::threads::lock;

/// A kubelet may evict pods once less than this share of the disk is free.
const KEPT_FREE_PERCENT: u64 = 15;
/// A disk that is already that full still spares this much, or an eighth of what it has free.
const SMALLEST_ROOM: u64 = 1 << 30;

pub struct Spool {
    folder: PathBuf,
    /// It is made on first use, along with the room that it may take.
    file: OnceLock<Result<(File, u64)>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each piece's offset and length.
    places: HashMap<PieceId, (u64, u32)>,
    len: u64,
    /// What files have asked for, whether or not it has been written.
    granted: u64,
}

impl Spool {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), file: OnceLock::new(), state: Mutex::default() }
    }

    /// Grants room for data that could do without. Half of the room stays for what cannot.
    pub fn grant(&self, bytes: u64) -> bool {
        let Ok((_, room)) = self.file() else { return false };
        let state = &mut *lock(&self.state);
        let wanted = state.granted.max(state.len) + bytes;
        state.granted = if wanted <= room / 2 { wanted } else { state.granted };
        wanted <= room / 2
    }

    pub fn put(&self, id: PieceId, bytes: &[u8]) -> Result<()> {
        let ((file, room), mut state) = (self.file()?, lock(&self.state));
        if state.places.contains_key(&id) {
            return Ok(());
        }
        let offset = state.len;
        if offset + bytes.len() as u64 > *room {
            let message =
                format!("the data that is being changed needs over {} MiB of the node's disk", room >> 20);
            return Err(Error::new(FailureKind::DiskFull, message));
        }
        state.len += bytes.len() as u64;
        state.places.insert(id, (offset, bytes.len() as u32));
        drop(state);
        file.write_all_at(bytes, offset).doing(|| "write to the spool".into())
    }

    /// Fills `buffer` with a piece, and returns whether the spool has it.
    pub fn read(&self, id: &PieceId, buffer: &mut Vec<u8>) -> Result<bool> {
        let Some((offset, len)) = lock(&self.state).places.get(id).copied() else { return Ok(false) };
        buffer.resize(len as usize, 0);
        self.file()?.0.read_exact_at(buffer, offset).doing(|| "read from the spool".into())?;
        Ok(true)
    }

    /// The same, but only once for each piece.
    pub fn take(&self, id: &PieceId, buffer: &mut Vec<u8>) -> Result<bool> {
        self.read(id, buffer).inspect(|_| _ = lock(&self.state).places.remove(id))
    }

    fn file(&self) -> Result<&(File, u64)> {
        let create = || {
            let space = Root::open(&self.folder)?.space()?;
            let spare = space.free_bytes.saturating_sub(space.capacity_bytes / 100 * KEPT_FREE_PERCENT);
            let path = self.folder.join(format!("spool-{}", std::process::id()));
            let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path);
            let file = file.and_then(|file| fs::remove_file(&path).map(|()| file));
            Ok((file.doing(|| "make a spool".into())?, spare.max(SMALLEST_ROOM.min(space.free_bytes / 8))))
        };
        self.file.get_or_init(create).as_ref().map_err(Clone::clone)
    }
}
