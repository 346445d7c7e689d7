//! What the kernel has in memory.

use std::io;
use std::os::fd::AsFd;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

pub(crate) fn page_size() -> usize {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The machine's free and total bytes. The page cache does not count as free.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
pub(crate) fn memory() -> (u64, u64) {
    // SAFETY: zero is a valid value for each of its fields.
    let mut info: libc::sysinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel writes only within `info`.
    unsafe { libc::sysinfo(&raw mut info) };
    [info.freeram, info.totalram].map(|units| units as u64 * u64::from(info.mem_unit)).into()
}

/// Whether each page of a range is in the page cache. To a process that may not write the file, all seem to be.
pub(crate) fn cached_pages(file: impl AsFd, offset: u64, len: usize) -> io::Result<Vec<bool>> {
    let mut flags = vec![0; len.div_ceil(page_size())];
    // SAFETY: the kernel picks the address, and nothing reads the mapping. `flags` has a byte for each of its pages.
    unsafe {
        let start = mmap(std::ptr::null_mut(), len, ProtFlags::READ, MapFlags::SHARED, file, offset)?;
        let failure = (libc::mincore(start, len, flags.as_mut_ptr()) != 0).then(io::Error::last_os_error);
        munmap(start, len)?;
        failure.map_or(Ok(flags.iter().map(|flags| flags & 1 == 1).collect()), Err)
    }
}
