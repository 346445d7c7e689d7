//! Work that blocks its thread, and the bytes that it gives to a task.

use std::io::{self, Write};

use bytes::Bytes;
use drover_model::{Problem, Reason};
use tokio::sync::mpsc;

use crate::{Result, error};

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 8;

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| interrupted(&cause))?
}

pub(super) fn interrupted(cause: &dyn std::error::Error) -> Problem {
    error::failed(Reason::Other, "go on with the archive", &cause.to_string(), "Try again.")
}

/// They end with an error unless they are complete.
pub type Chunks = mpsc::Receiver<Result<Bytes>>;

/// Only a thread that may block can write to it, or drop a buffer that has anything for it.
pub(super) struct Pipe(mpsc::Sender<Result<Bytes>>);

/// Runs `produce` in the background. Its writes fail once the chunks are dropped.
pub(super) fn piped<F>(produce: impl FnOnce(io::BufWriter<Pipe>) -> F) -> Chunks
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    let producing = tokio::spawn(produce(io::BufWriter::with_capacity(CHUNK_BYTES, Pipe(sender.clone()))));
    tokio::spawn(async move {
        if let Err(problem) = producing.await.unwrap_or_else(|cause| Err(interrupted(&cause))) {
            let _ = sender.send(Err(problem)).await;
        }
    });
    chunks
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = Bytes::copy_from_slice(&bytes[..bytes.len().min(CHUNK_BYTES)]);
        let len = chunk.len();
        self.0.blocking_send(Ok(chunk)).map(|()| len).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
