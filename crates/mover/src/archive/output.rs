//! Where a new archive goes, along with the events about it.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use crate::error::{Context, Result};
use crate::events::{Event, Frame};

/// Standard output, without its line buffer.
pub struct Output {
    stdout: File,
    is_framed: bool,
}

impl Output {
    /// Unless it is framed, events go to standard error.
    pub fn new(is_framed: bool) -> Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned().doing(|| "open the output".into())?;
        crate::sys::widen_pipe(&stdout);
        Ok(Self { stdout: stdout.into(), is_framed })
    }

    /// If nobody listens, the next write of data fails.
    pub fn tell(&self, event: &Event) {
        let line = serde_json::json!(event).to_string();
        let _ = match self.is_framed {
            true => self.frame(Frame::Event, line.as_bytes()),
            false => writeln!(io::stderr(), "{line}"),
        };
    }

    /// Stays until the program that reads the frames hangs up. Kubernetes closes an exec's connection once the
    /// process has ended, and what a slow reader has not yet taken from it is then lost.
    pub fn await_reader(self) {
        if self.is_framed && !io::stdin().is_terminal() {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
        }
    }

    pub(super) fn data(&self, bytes: &[u8]) -> io::Result<()> {
        match self.is_framed {
            true => bytes.chunks(Frame::MAX_BYTES).try_for_each(|chunk| self.frame(Frame::Data, chunk)),
            false => (&self.stdout).write_all(bytes),
        }
    }

    fn frame(&self, kind: Frame, bytes: &[u8]) -> io::Result<()> {
        (&self.stdout).write_all(&[&kind.header(bytes.len()), bytes].concat())
    }
}
