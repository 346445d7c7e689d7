//! The sender as a daemon behind a Unix socket, and the relay that attaches to it.

use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::queue::Queue;
use super::{each_line, line};
use crate::error::{Error, Result};
use crate::events::{Event, FailureKind};
use crate::net::bind_unix;
use crate::send::Sender;
use crate::threads::lock;

const ATTACH_PATIENCE: Duration = Duration::from_secs(15);
/// Lines that a listener may fall behind by before it misses progress, and before it is dropped.
const SKIP_PROGRESS_AT: usize = 16;
const BACKLOG: usize = 1024;
/// The log gets one in so many progress events: one in ten seconds.
const LOG_PROGRESS_EVERY: usize = 40;

type Attachment = (Listener, Arc<UnixStream>);

/// Has its own thread, so that one which stalls holds up nobody.
struct Listener {
    lines: mpsc::SyncSender<String>,
    behind: Arc<AtomicUsize>,
}

impl Listener {
    fn new(mut output: impl Write + Send + 'static) -> Self {
        let (lines, queued) = mpsc::sync_channel::<String>(BACKLOG);
        let behind = Arc::new(AtomicUsize::new(0));
        let written = behind.clone();
        thread::spawn(move || {
            while queued.recv().is_ok_and(|line| output.write_all(line.as_bytes()).is_ok()) {
                written.fetch_sub(1, Relaxed);
            }
        });
        Self { lines, behind }
    }

    /// Returns false if the listener is gone, or too far behind to get this event.
    fn offer(&self, event: &Event) -> bool {
        if matches!(event, Event::Progress(_)) && self.behind.load(Relaxed) >= SKIP_PROGRESS_AT {
            return true;
        }
        self.behind.fetch_add(1, Relaxed);
        self.lines.try_send(line(event)).inspect_err(|_| _ = self.behind.fetch_sub(1, Relaxed)).is_ok()
    }
}

/// Makes the passes that attachments ask for, until the process is ended.
pub fn serve(mut sender: Sender, path: &Path) -> Result<()> {
    listen(path).map(|queue| _ = queue.run(&mut sender))
}

/// Returns the queue that attachments fill, and whose events they hear.
pub fn listen(path: &Path) -> Result<Arc<Queue>> {
    let socket = bind_unix(path)?;
    let attached: Arc<Mutex<Vec<Attachment>>> = Arc::default();
    let (log, progress_events, listeners) =
        (Listener::new(io::stdout()), AtomicUsize::new(1), attached.clone());
    let queue = Arc::new(Queue::new(move |event| {
        lock(&listeners).retain(|(listener, stream)| {
            let kept = listener.offer(event);
            if !kept {
                let _ = stream.shutdown(Shutdown::Both);
            }
            kept
        });
        let is_logged = match event {
            Event::Progress(_) => progress_events.fetch_add(1, Relaxed).is_multiple_of(LOG_PROGRESS_EVERY),
            // These come every few seconds for good.
            Event::Standby(_) => false,
            _ => true,
        };
        if is_logged {
            log.offer(event);
        }
    }));
    let requests = queue.clone();
    thread::spawn(move || {
        for stream in socket.incoming() {
            let Ok((output, stream)) = stream.and_then(|stream| Ok((stream.try_clone()?, Arc::new(stream))))
            else {
                thread::sleep(Duration::from_millis(20));
                continue;
            };
            let listener = Listener::new(output);
            let mut all = lock(&attached);
            listener.offer(&Event::Attached);
            all.push((listener, stream.clone()));
            let (requests, attached) = (requests.clone(), attached.clone());
            thread::spawn(move || {
                // Half a line is what a dying controller leaves, not a request.
                each_line(BufReader::new(&*stream), |line| {
                    if line.ends_with(b"\n") {
                        requests.submit_line(line);
                    }
                });
                lock(&attached).retain(|(_, other)| !Arc::ptr_eq(other, &stream));
            });
        }
    });
    Ok(queue)
}

/// Relays stdin to the daemon and its events to stdout, until stdin ends or the daemon goes.
pub fn attach(path: &Path) -> Result<()> {
    let started = Instant::now();
    let stream = loop {
        match UnixStream::connect(path) {
            Ok(stream) => break Arc::new(stream),
            Err(cause)
                if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused)
                    && started.elapsed() < ATTACH_PATIENCE =>
            {
                thread::sleep(Duration::from_millis(20));
            }
            Err(cause) => {
                let message =
                    format!("cannot attach to {path:?}: {cause}; check that `send --control` runs there");
                return Err(Error::new(FailureKind::Unreachable, message));
            }
        }
    };
    let input_ended = Arc::new(AtomicBool::new(false));
    let (requests, ended) = (stream.clone(), input_ended.clone());
    thread::spawn(move || {
        ended.store(relay(io::stdin().lock(), &*requests).is_ok(), Relaxed);
        let _ = requests.shutdown(Shutdown::Write);
    });
    if relay(&*stream, io::stdout().lock()).is_ok() && input_ended.load(Relaxed) {
        return Ok(());
    }
    Err(Error::new(FailureKind::ConnectionLost, "the sending daemon has gone"))
}

/// Not `io::copy`, whose `splice` holds a pipe's lock while it waits, and so blocks the pipe's reader.
fn relay(mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        match input.read(&mut buffer)? {
            0 => return Ok(()),
            len => output.write_all(&buffer[..len])?,
        }
    }
}
