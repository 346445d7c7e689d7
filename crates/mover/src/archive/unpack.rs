//! Restores an archive to an empty folder, once.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::syncfs;

use super::fill::fill;
use super::input::Input;
use super::{BUFFER_BYTES, Meter, damaged};
use crate::disk::Root;
use crate::error::{Context, Error, Result};
use crate::events::{Event, FailureKind, Progress, Unpacked};

const BEGUN: &[u8] = b"begun";

/// What the receipt says of the archive.
pub struct Expected {
    /// The tar's length and digest. Without them it comes in frames, and only its own checksum vouches for it.
    pub file: Option<(u64, String)>,
    pub data_bytes: u64,
    pub files: u64,
}

/// Returns once the digest has matched and everything is on disk.
///
/// `state` is a file outside the folder. With it, a later run clears away what a broken one left, and writes
/// nothing once one has finished. A run whose archive has stalled gives way to a later one.
pub fn unpack(
    dir: &Path,
    state: &Path,
    archive: impl Read + Send + 'static,
    expected: &Expected,
    tell: impl FnMut(&Event),
) -> Result<Unpacked> {
    let noting = || format!("keep the state in {state:?}");
    let open = |path: &Path| File::options().read(true).write(true).create(true).truncate(false).open(path);
    let queue = open(&state.with_added_extension("queue")).doing(noting)?;
    let (mut state, mut earlier) = (open(state).doing(noting)?, Vec::new());
    queue.lock_shared().and_then(|()| state.lock()).and_then(|()| queue.unlock()).doing(noting)?;
    state.read_to_end(&mut earlier).doing(noting)?;
    if let Ok(unpacked) = serde_json::from_slice(&earlier) {
        return Ok(unpacked);
    }
    let root = Root::open(dir)?;
    clear(dir, earlier == BEGUN)?;
    state.write_all_at(BEGUN, 0).doing(noting)?;

    let mut input = Input::new(archive, expected.file.as_ref().map(|(bytes, _)| *bytes), queue);
    let mut meter = Meter::new(tell);
    meter.progress =
        Progress { bytes_total: expected.data_bytes, files_total: expected.files, ..Progress::default() };
    let sum = match fill(&root, &mut input, &mut meter) {
        Err(error) if matches!(error.kind, FailureKind::ConnectionLost | FailureKind::DiskFull) => {
            return Err(error);
        }
        filled => filled,
    };
    // Damage shows as any of many faults, so the digest speaks first.
    while io::copy(&mut input.by_ref().take(BUFFER_BYTES as u64), &mut io::sink())
        .doing(|| "read the archive".into())?
        > 0
    {
        meter.add(0, 0);
    }
    let sha256 = input.sha256();
    if let Some((_, wanted)) = expected.file.as_ref().filter(|(_, wanted)| *wanted != sha256) {
        return Err(damaged(format!("its SHA-256 is {sha256}, and its receipt says {wanted}")));
    }
    let fingerprint = format!("{:032x}", sum?);
    syncfs(&root.fd).doing(|| "flush the files to disk".into())?;
    let unpacked =
        Unpacked { data_bytes: meter.progress.bytes_done, files: meter.progress.files_done, fingerprint };
    state.rewind().and_then(|()| write!(state, "{}", serde_json::json!(unpacked))).doing(noting)?;
    Ok(unpacked)
}

fn clear(dir: &Path, is_ours: bool) -> Result<()> {
    let clearing = || format!("empty the folder {dir:?}");
    if is_ours {
        crate::unlock(dir)?;
    }
    for found in fs::read_dir(dir).doing(clearing)? {
        let found = found.doing(clearing)?;
        let is_dir = found.file_type().doing(clearing)?.is_dir();
        match (is_ours, is_dir) {
            (true, true) => fs::remove_dir_all(found.path()).doing(clearing)?,
            (true, false) => fs::remove_file(found.path()).doing(clearing)?,
            // A new file system has this one.
            (false, _) if found.file_name() == "lost+found" && fs::remove_dir(found.path()).is_ok() => {}
            (false, _) => return Err(Error::other(format!("the folder {dir:?} is not empty"))),
        }
    }
    Ok(())
}
