//! An archive's bytes as they arrive, with their digest taken on the way.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ring::digest::{Context, SHA256};

use super::{BUFFER_BYTES, hex};
use crate::error::Error;
use crate::events::FailureKind;

/// After this, a later run may have the folder. While none asks for it, the archive's store may just be away.
const SILENCE: Duration = Duration::from_secs(10);
const CHUNKS_AHEAD: usize = 16;

pub struct Input {
    chunks: Receiver<Vec<u8>>,
    chunk: io::Cursor<Vec<u8>>,
    left: u64,
    digest: JoinHandle<String>,
    /// Locked by each later run that waits for the folder.
    queue: File,
}

impl Input {
    /// Reads `len` bytes and no more, since a stream through Kubernetes may never signal its end.
    pub fn new(source: impl Read + Send + 'static, len: u64, queue: File) -> Self {
        let (send, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let digest = thread::spawn(move || {
            let (mut source, mut digest, mut buffer) =
                (source.take(len), Context::new(&SHA256), vec![0; BUFFER_BYTES]);
            while let Ok(got @ 1..) = source.read(&mut buffer) {
                digest.update(&buffer[..got]);
                if send.send(buffer[..got].to_vec()).is_err() {
                    break;
                }
            }
            hex(digest.finish())
        });
        Self { chunks, chunk: io::Cursor::default(), left: len, digest, queue }
    }

    fn next_chunk(&self) -> Option<Vec<u8>> {
        let is_unrivalled = || self.queue.try_lock().is_ok() && self.queue.unlock().is_ok();
        loop {
            match self.chunks.recv_timeout(SILENCE) {
                Err(RecvTimeoutError::Timeout) if is_unrivalled() => {}
                received => return received.ok(),
            }
        }
    }

    /// Once all of it has been read.
    pub fn sha256(self) -> String {
        self.digest.join().expect("the reader panicked")
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() && self.left > 0 {
            let chunk = self.next_chunk().ok_or_else(|| {
                io::Error::other(Error::new(FailureKind::ConnectionLost, "the archive stopped arriving"))
            })?;
            self.left -= chunk.len() as u64;
            self.chunk = io::Cursor::new(chunk);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.consume(amount);
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
