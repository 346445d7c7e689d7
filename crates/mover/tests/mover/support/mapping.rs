//! A file that is written as a database writes it: through shared memory.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::path::Path;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

pub struct Mapping {
    start: *mut c_void,
    len: usize,
}

// SAFETY: the memory is only ever stored to, a byte at a time, and is read through the file.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(path: &Path) -> Self {
        let file = File::options().read(true).write(true).open(path).unwrap();
        let (len, rights) = (file.metadata().unwrap().len() as usize, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let start = unsafe { mmap(std::ptr::null_mut(), len, rights, MapFlags::SHARED, &file, 0) }.unwrap();
        Self { start, len }
    }

    pub fn store(&self, offset: usize, byte: u8) {
        assert!(offset < self.len);
        // SAFETY: the offset is within the mapping, to which no reference exists.
        unsafe { self.start.cast::<u8>().add(offset).write_volatile(byte) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing uses it afterwards.
        unsafe { munmap(self.start, self.len) }.unwrap();
    }
}
