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
    has_ended: bool,
    digest: JoinHandle<String>,
    /// Locked by each later run that waits for the folder.
    queue: File,
}

impl Input {
    /// Reads `len` bytes, or else frames up to an empty one, since a stream through Kubernetes may never signal its end.
    pub fn new(mut source: impl Read + Send + 'static, len: Option<u64>, queue: File) -> Self {
        let (send, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let digest = thread::spawn(move || {
            let (mut left, mut digest) = (len, Context::new(&SHA256));
            while let Ok(chunk) = read_chunk(&mut source, &mut left) {
                digest.update(&chunk);
                let is_last = chunk.is_empty();
                if send.send(chunk).is_err() || is_last {
                    break;
                }
            }
            hex(digest.finish())
        });
        Self { chunks, chunk: io::Cursor::default(), has_ended: false, digest, queue }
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

/// One frame of an archive whose length is not known beforehand. An empty one is its end.
pub fn frame(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Gives an empty chunk at the archive's end, and fails at any earlier one.
fn read_chunk(source: &mut impl Read, left: &mut Option<u64>) -> io::Result<Vec<u8>> {
    let len = match left {
        Some(left) => {
            let len = (*left).min(BUFFER_BYTES as u64);
            *left -= len;
            len
        }
        None => {
            let mut header = [0; 4];
            source.read_exact(&mut header)?;
            u32::from_be_bytes(header).into()
        }
    };
    let mut chunk = Vec::with_capacity(BUFFER_BYTES);
    match source.take(len).read_to_end(&mut chunk)? as u64 == len {
        true => Ok(chunk),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() && !self.has_ended {
            let chunk = self.next_chunk().ok_or_else(|| {
                io::Error::other(Error::new(FailureKind::ConnectionLost, "the archive stopped arriving"))
            })?;
            self.has_ended = chunk.is_empty();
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
