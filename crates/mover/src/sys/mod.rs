//! The system calls that are made without rustix. This is the program's only `unsafe`.
#![allow(unsafe_code)]

mod memory;
mod ring;

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub(crate) use self::memory::{cached_pages, memory, page_size};
pub(crate) use self::ring::Ring;

/// Makes the process end on SIGTERM and SIGINT, which PID 1 does not do by default, and lets it open
/// as many files as it may. Stopping at any instant is safe, since every pass can be resumed.
pub fn prepare_process() {
    extern "C" fn exit_now(signal: libc::c_int) {
        // SAFETY: `_exit` is async-signal-safe and runs no destructors.
        unsafe { libc::_exit(128 + signal) }
    }
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the handler has the required signature and touches no state.
        unsafe { libc::signal(signal, exit_now as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Whatever limit remains is the one that the flush plans with.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// For a short job that must clear up after itself.
pub(crate) fn ignore_termination() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// An extent's flag: it also belongs to another file or to a snapshot.
pub(crate) const SHARED: u32 = 0x2000;

/// A run of a file's bytes, and where it begins on the file system's device.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub logical: u64,
    pub physical: u64,
    pub len: u64,
    pub flags: u32,
}

impl Extent {
    pub fn end(&self) -> u64 {
        self.logical + self.len
    }

    /// Its part from this offset in the file on.
    pub fn from(&self, offset: u64) -> Option<Self> {
        let cut = offset.saturating_sub(self.logical);
        (cut < self.len).then(|| Self {
            logical: self.logical + cut,
            physical: self.physical + cut,
            len: self.len - cut,
            ..*self
        })
    }
}

/// The next few of a file's extents, from this offset on.
pub(crate) fn extents_from(file: impl AsFd, start: u64) -> io::Result<Vec<Extent>> {
    const EXTENTS: usize = 256;
    /// The kernel's `struct fiemap`.
    #[repr(C)]
    struct Map {
        start: u64,
        len: u64,
        flags: u32,
        found: u32,
        room: u32,
        reserved: u32,
        extents: [Entry; EXTENTS],
    }
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Entry {
        place: [u64; 5],
        flags: [u32; 4],
    }
    let extents = [Entry { place: [0; 5], flags: [0; 4] }; EXTENTS];
    let mut map =
        Map { start, len: u64::MAX - start, flags: 0, found: 0, room: EXTENTS as u32, reserved: 0, extents };
    let request = libc::_IOWR::<[u64; 4]>(b'f'.into(), 11);
    // SAFETY: the kernel writes the header and at most `room` extents, all of which lie within `map`.
    if unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request, &raw mut map) } != 0 {
        let cause = io::Error::last_os_error();
        // That is the answer for an offset past the largest file that there can be.
        return if cause.raw_os_error() == Some(libc::EFBIG) { Ok(Vec::new()) } else { Err(cause) };
    }
    let extent = |&Entry { place: [logical, physical, len, ..], flags: [flags, ..] }| Extent {
        logical,
        physical,
        len,
        flags,
    };
    Ok(map.extents.iter().take(map.found as usize).map(extent).collect())
}

/// Whether any of a file's first extents is shared.
pub(crate) fn shares_extents(file: impl AsFd) -> bool {
    extents_from(file, 0).is_ok_and(|extents| extents.iter().any(|extent| extent.flags & SHARED != 0))
}

/// Makes a range of `to` share the blocks of the same range of `from`. A length of zero means up to the end.
pub(crate) fn clone_range(from: impl AsFd, to: impl AsFd, offset: u64, len: u64) -> rustix::io::Result<()> {
    let src_fd = from.as_fd().as_raw_fd().into();
    let range = libc::file_clone_range { src_fd, src_offset: offset, src_length: len, dest_offset: offset };
    // SAFETY: the kernel only reads `range`, and both descriptors are borrowed for the call's duration.
    match unsafe { libc::ioctl(to.as_fd().as_raw_fd(), libc::FICLONERANGE, &raw const range) } {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}

/// Lets a pipe hold 1 MiB, so that its two ends take turns less often. Anything else is left as it is.
pub(crate) fn widen_pipe(pipe: impl AsFd) {
    // SAFETY: the call takes no pointers, and the descriptor is borrowed for its duration.
    unsafe { libc::fcntl(pipe.as_fd().as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) };
}

/// Starts writing a range's dirty pages to disk. Only a hint: the flush that follows reports errors.
pub(crate) fn start_write_back(file: impl AsFd, offset: u64, len: u64) {
    let _ = sync_file_range(file, offset, len, libc::SYNC_FILE_RANGE_WRITE);
}

/// Returns once every page that was dirty has been written, and so write-protected in every mapping.
/// A length of zero means up to the end.
pub(crate) fn finish_write_back(file: impl AsFd, offset: u64, len: u64) -> io::Result<()> {
    let flags =
        libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    sync_file_range(file, offset, len, flags)
}

fn sync_file_range(file: impl AsFd, offset: u64, len: u64, flags: libc::c_uint) -> io::Result<()> {
    // SAFETY: the call takes no pointers, and the descriptor is borrowed for its duration.
    match unsafe { libc::sync_file_range(file.as_fd().as_raw_fd(), offset as _, len as _, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
