//! The sender's view of the receiver: batches of operations out, replies in.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread;

use super::compress::Compressor;
use crate::error::{Error, Result};
use crate::events::FailureKind;
use crate::key::random;
use crate::net::{Link, LinkReader};
use crate::threads::lock;
use crate::wire::{Checkpoint, Frame, Header, Inflater, MAX_FILES, Op, Reply, Space};

/// Large enough to compress well and to make a frame's own cost small.
const BATCH_BYTES: usize = 512 << 10;
/// With more than this held back, it is sent after all.
const MOST_HELD_BYTES: usize = 64 << 20;

pub struct Peer {
    pub link: Arc<Link>,
    held: Mutex<Option<Held>>,
    replies: Mutex<mpsc::Receiver<Reply>>,
    heard: Arc<Heard>,
}

/// Frames that wait in memory, each with whether it is concurrent.
#[derive(Default)]
struct Held {
    frames: Vec<(bool, Vec<u8>)>,
    bytes: usize,
}

#[derive(Default)]
struct Heard {
    /// Why the connection ended.
    ending: OnceLock<Error>,
    link_rate: AtomicU64,
}

impl Peer {
    pub fn new(link: Arc<Link>) -> Self {
        let (forward, replies) = mpsc::channel();
        let heard = Arc::new(Heard::default());
        let peer = Self {
            link: link.clone(),
            held: Mutex::default(),
            replies: Mutex::new(replies),
            heard: heard.clone(),
        };
        thread::spawn(move || {
            let Err(ending) = listen(link.reader(), &forward, &heard);
            heard.ending.get_or_init(|| ending);
            link.shut_down(Shutdown::Both);
        });
        peer
    }

    /// Sends one operation, to run after all before it.
    pub fn tell(&self, op: &Op) -> Result<()> {
        let mut batch = Batch::ordered(self);
        batch.push(op);
        batch.send()
    }

    /// Keeps what follows in memory until a reply is awaited, so that a paused workload does not wait for the network.
    pub fn hold(&self) {
        lock(&self.held).get_or_insert_default();
    }

    /// Takes the payload, and returns true, if frames are being held.
    fn keep(&self, concurrent: bool, payload: &mut Vec<u8>) -> Result<bool> {
        let mut guard = lock(&self.held);
        let Some(held) = &mut *guard else { return Ok(false) };
        held.bytes += payload.len();
        held.frames.push((concurrent, std::mem::take(payload)));
        if held.bytes > MOST_HELD_BYTES {
            self.release(&mut guard)?;
        }
        Ok(true)
    }

    /// The caller's lock keeps later frames behind these.
    fn release(&self, held: &mut Option<Held>) -> Result<()> {
        let Some(Held { frames, .. }) = held.take() else { return Ok(()) };
        let mut batch = Batch::ordered(self);
        frames.into_iter().try_for_each(|frame| {
            (batch.concurrent, batch.payload) = frame;
            batch.transmit()
        })
    }

    pub fn reply(&self) -> Result<Reply> {
        self.release(&mut lock(&self.held))?;
        lock(&self.replies).recv().map_err(|_| self.heard.ending.wait().clone())
    }

    /// Has the target flushed.
    pub fn commit(&self) -> Result<(Checkpoint, Space)> {
        let checkpoint = random()?;
        self.tell(&Op::Commit { checkpoint, census: false })?;
        let Reply::Committed { space, .. } = self.reply()? else { return Err(unexpected()) };
        Ok((checkpoint, space))
    }

    /// Fails once the connection has ended.
    pub fn check(&self) -> Result<()> {
        self.heard.ending.get().cloned().map_or(Ok(()), Err)
    }

    /// Bytes a second that can be sent, if that is known.
    fn rate(&self) -> Option<u64> {
        let measured = Some(self.heard.link_rate.load(Relaxed)).filter(|&rate| rate > 0);
        measured.into_iter().chain(self.link.throttle.rate()).min()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.link.shut_down(Shutdown::Both);
    }
}

fn listen(
    mut input: LinkReader,
    forward: &mpsc::Sender<Reply>,
    heard: &Heard,
) -> Result<std::convert::Infallible> {
    let closed = || Error::new(FailureKind::ConnectionLost, "the receiver closed the connection");
    let (mut frame, mut inflater) = (Frame::default(), Inflater::default());
    loop {
        frame.fill(Header::read(&mut input)?.ok_or_else(closed)?, &mut input)?;
        match Reply::decode(frame.payload(&mut inflater)?)? {
            Reply::Failed { kind, message } => {
                return Err(Error::new(kind, format!("on the target: {message}")));
            }
            Reply::LinkRate(rate) => heard.link_rate.store(rate, Relaxed),
            reply => forward.send(reply).map_err(|_| closed())?,
        }
    }
}

pub fn unexpected() -> Error {
    Error::protocol("a reply that was not asked for")
}

/// Operations on their way into one frame.
pub struct Batch<'a> {
    peer: &'a Peer,
    concurrent: bool,
    payload: Vec<u8>,
    files: Vec<OwnedFd>,
    compressor: Compressor,
}

impl<'a> Batch<'a> {
    pub fn ordered(peer: &'a Peer) -> Self {
        Self {
            peer,
            concurrent: false,
            payload: Vec::new(),
            files: Vec::new(),
            compressor: Compressor::default(),
        }
    }

    pub fn concurrent(peer: &'a Peer) -> Self {
        Self { concurrent: true, ..Self::ordered(peer) }
    }

    pub fn push(&mut self, op: &Op) {
        op.encode(&mut self.payload);
    }

    /// Returns the number by which this frame's operations name the file. Such a frame goes through `Loans`.
    pub fn lend(&mut self, file: OwnedFd) -> u8 {
        self.files.push(file);
        (self.files.len() - 1) as u8
    }

    pub fn lent(&self) -> usize {
        self.files.len()
    }

    pub fn is_full(&self) -> bool {
        self.payload.len() >= BATCH_BYTES || self.files.len() == MAX_FILES
    }

    /// For an operation that need not share a frame with the next.
    pub fn add(&mut self, op: &Op) -> Result<()> {
        self.push(op);
        self.send_if_full()
    }

    pub fn send_if_full(&mut self) -> Result<()> {
        if self.is_full() { self.send() } else { Ok(()) }
    }

    pub fn send(&mut self) -> Result<()> {
        if self.payload.is_empty() || self.peer.keep(self.concurrent, &mut self.payload)? {
            return Ok(());
        }
        self.transmit()
    }

    fn transmit(&mut self) -> Result<()> {
        // Within one machine, the limit is there to spare the disks.
        let packed = match self.peer.link.is_local() {
            true => None,
            false => self.compressor.compress(&self.payload, self.peer.rate()),
        };
        let payload = packed.unwrap_or(&self.payload);
        let header = Header {
            len: payload.len(),
            compressed: packed.is_some(),
            concurrent: self.concurrent,
            files: self.files.len() as u8,
        };
        // A write fails because the connection has ended, and the reading side learns why.
        self.peer
            .link
            .send_with(header, payload, &self.files)
            .map_err(|_| self.peer.heard.ending.wait().clone())?;
        self.payload.clear();
        self.files.clear();
        Ok(())
    }
}
