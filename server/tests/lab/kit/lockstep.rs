//! A pipe whose writer never gets more than one write ahead of its reader.

use std::{
    io::{self, Read},
    os::fd::OwnedFd,
    process::Stdio,
};

use rustix::pipe::{PIPE_BUF, PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, tee};

/// The pipe holds a single packet. A read shows that packet and leaves it in place until the next read, so the
/// writer's next write blocks for as long as the reader thinks about this one.
pub struct Lockstep {
    pipe: OwnedFd,
    mirror: (OwnedFd, OwnedFd),
    has_shown: bool,
}

impl Lockstep {
    /// Returns the reader, and the end to write to.
    pub fn new() -> (Self, Stdio) {
        let packets = || pipe_with(PipeFlags::DIRECT | PipeFlags::CLOEXEC).unwrap();
        let (pipe, writer) = packets();
        fcntl_setpipe_size(&pipe, PIPE_BUF).unwrap();
        (Self { pipe, mirror: packets(), has_shown: false }, writer.into())
    }
}

impl Read for Lockstep {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.has_shown) {
            rustix::io::read(&self.pipe, &mut *buffer)?;
        }
        if tee(&self.pipe, &self.mirror.1, buffer.len(), SpliceFlags::empty())? == 0 {
            return Ok(0);
        }
        self.has_shown = true;
        Ok(rustix::io::read(&self.mirror.0, buffer)?)
    }
}
