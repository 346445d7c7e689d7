//! One CPU's hits of a tracepoint, through `perf_event_open`. The kernel forgets it when the process ends.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

/// Room for some 16,000 block events.
const DATA_BYTES: usize = 1 << 20;
/// Where `struct perf_event_mmap_page` has the kernel's position, and the reader's.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
const SAMPLE: u32 = 9;
/// A sample's header, and the length of its raw data.
const SAMPLE_HEAD: usize = 12;

/// The first version of `struct perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    rest: [u64; 2],
}

pub struct Ring {
    fd: OwnedFd,
    /// A page of positions, followed by the data.
    map: *mut u8,
    page: usize,
    samples: u64,
    has_gap: bool,
}

// SAFETY: the mapping belongs to this value alone, and is tied to no thread.
unsafe impl Send for Ring {}

impl Ring {
    /// Records every hit that passes `filter`, from now on.
    pub fn open(tracepoint: u64, cpu: i32, filter: &CStr) -> io::Result<Self> {
        let (is_tracepoint, raw_data, disabled, close_on_exec) = (2, 1 << 10, 1, 8 as libc::c_ulong);
        let attributes = Attributes {
            kind: is_tracepoint,
            size: size_of::<Attributes>() as u32,
            config: tracepoint,
            sample_period: 1,
            sample_type: raw_data,
            flags: disabled,
            ..Attributes::default()
        };
        // SAFETY: the kernel reads `size` bytes of `attributes`, and returns a descriptor that nothing else owns.
        let fd = unsafe {
            match libc::syscall(libc::SYS_perf_event_open, &raw const attributes, -1, cpu, -1, close_on_exec)
            {
                -1 => return Err(io::Error::last_os_error()),
                fd => OwnedFd::from_raw_fd(fd as i32),
            }
        };
        let (rights, raw) = (libc::PROT_READ | libc::PROT_WRITE, fd.as_raw_fd());
        // SAFETY: `sysconf` takes no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let map =
            unsafe { libc::mmap(std::ptr::null_mut(), page + DATA_BYTES, rights, libc::MAP_SHARED, raw, 0) };
        if map == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let ring = Self { fd, map: map.cast(), page, samples: 0, has_gap: false };
        let (set_filter, enable) = (libc::_IOW::<usize>(b'$'.into(), 6), libc::_IO(b'$'.into(), 0));
        // SAFETY: the kernel only reads `filter`, which ends with a NUL.
        match unsafe {
            libc::ioctl(raw, set_filter, filter.as_ptr()) == 0 && libc::ioctl(raw, enable, 0) == 0
        } {
            true => Ok(ring),
            false => Err(io::Error::last_os_error()),
        }
    }

    /// How many hits there have been, whether or not they found room.
    pub fn hits(&self) -> io::Result<u64> {
        let mut count = [0; 8];
        rustix::io::read(&self.fd, &mut count)?;
        Ok(u64::from_ne_bytes(count))
    }

    /// How many hits have been drained, unless the kernel has said that it dropped or held back any.
    pub fn drained(&self) -> Option<u64> {
        (!self.has_gap).then_some(self.samples)
    }

    /// Gives `visit` the raw data of each new hit.
    pub fn drain(&mut self, mut visit: impl FnMut(&[u8])) {
        let head = self.position(HEAD).load(Ordering::Acquire);
        let mut tail = self.position(TAIL).load(Ordering::Relaxed);
        let mut record = [0; 256];
        while tail < head {
            self.copy_out(tail, &mut record[..8]);
            let kind = u32::from_ne_bytes(record.as_chunks().0[0]);
            let len = usize::from(u16::from_ne_bytes(record.as_chunks().0[3]));
            if kind != SAMPLE || !(SAMPLE_HEAD..=record.len()).contains(&len) {
                self.has_gap = true;
                break;
            }
            self.copy_out(tail, &mut record[..len]);
            visit(&record[SAMPLE_HEAD..len]);
            (self.samples, tail) = (self.samples + 1, tail + len as u64);
        }
        self.position(TAIL).store(head, Ordering::Release);
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned words of the first page, which stays mapped as long as `self` lives.
        unsafe { AtomicU64::from_ptr(self.map.add(offset).cast()) }
    }

    fn copy_out(&self, position: u64, into: &mut [u8]) {
        let start = (position % DATA_BYTES as u64) as usize;
        let (first, wrapped) = into.split_at_mut(into.len().min(DATA_BYTES - start));
        for (offset, part) in [(start, first), (0, wrapped)] {
            // SAFETY: both parts lie within the data, between the two positions, where the kernel does not write.
            unsafe { self.map.add(self.page + offset).copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) }
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and nothing uses it afterwards.
        unsafe { libc::munmap(self.map.cast(), self.page + DATA_BYTES) };
    }
}
