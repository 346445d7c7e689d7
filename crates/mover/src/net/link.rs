//! A TLS connection that one thread reads while many write. No socket call is made under the TLS
//! lock, so a full pipe in one direction never blocks the other.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use rustls::Connection;

use super::Stream;
use super::throttle::Throttle;
use crate::error::{Error, Result};
use crate::events::FailureKind;
use crate::threads::lock;
use crate::wire::{Header, MAX_FILES};

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Heartbeats are much of what a quiet standby costs.
const HEARTBEAT: Duration = Duration::from_secs(6);
const SILENCE: Duration = Duration::from_secs(20);
/// Encrypted and written at once: few system calls, and still within the processor's cache.
const PORTION: usize = 128 << 10;

pub struct Link {
    socket: Stream,
    tls: Mutex<Connection>,
    /// Held for a whole frame. The buffer is for its ciphertext.
    outgoing: Mutex<Vec<u8>>,
    sent: AtomicU64,
    pub(crate) throttle: Throttle,
}

impl Link {
    /// Shakes hands, and from then on shows the peer that this end is alive.
    pub(crate) fn open(socket: Stream, mut tls: Connection) -> io::Result<Arc<Self>> {
        socket.set_read_timeout(HANDSHAKE)?;
        while tls.is_handshaking() {
            tls.complete_io(&mut &socket).map_err(|cause| match cause.kind() {
                io::ErrorKind::WouldBlock => io::Error::new(io::ErrorKind::TimedOut, "the peer is silent"),
                _ => cause,
            })?;
        }
        socket.set_read_timeout(SILENCE)?;
        tls.set_buffer_limit(None);
        let link = Arc::new(Self {
            socket,
            tls: Mutex::new(tls),
            outgoing: Mutex::default(),
            sent: AtomicU64::new(0),
            throttle: Throttle::new(),
        });
        let weak = Arc::downgrade(&link);
        thread::Builder::new().spawn(move || beat(&weak))?;
        Ok(link)
    }

    /// For an end whose peer always reads, so that a write which stalls means that it is gone.
    pub(crate) fn limit_write_stalls(&self) -> io::Result<()> {
        self.socket.set_write_timeout(SILENCE / 2)
    }

    /// Whether the peer is on this machine, and can be lent open files.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.socket, Stream::Unix(_))
    }

    /// Counts data that the peer will read from a lent file as if it were sent, and holds it to the limit.
    pub(crate) fn charge(&self, mut bytes: usize) {
        while bytes > 0 {
            let portion = self.throttle.portion(bytes);
            self.throttle.admit(portion);
            self.sent.fetch_add(portion as u64, Relaxed);
            bytes -= portion;
        }
    }

    pub fn send(&self, header: Header, payload: &[u8]) -> Result<()> {
        self.send_with(header, payload, &[])
    }

    /// The header must count the files.
    pub fn send_with(&self, header: Header, payload: &[u8], mut files: &[OwnedFd]) -> Result<()> {
        let ciphertext = &mut lock(&self.outgoing);
        let header = header.encode();
        let (mut prefix, mut rest) = (&header[..], payload);
        while !prefix.is_empty() || !rest.is_empty() {
            let (portion, later) = rest.split_at(rest.len().min(self.throttle.portion(PORTION)));
            let written = self.encrypt(prefix, portion, ciphertext).and_then(|()| {
                self.throttle.admit(ciphertext.len());
                self.socket.write_with(ciphertext, std::mem::take(&mut files))
            });
            written.map_err(|cause| {
                Error::new(FailureKind::ConnectionLost, format!("the connection was lost: {cause}"))
            })?;
            self.sent.fetch_add(ciphertext.len() as u64, Relaxed);
            (prefix, rest) = (&[], later);
        }
        Ok(())
    }

    fn encrypt(&self, prefix: &[u8], data: &[u8], ciphertext: &mut Vec<u8>) -> io::Result<()> {
        let mut tls = lock(&self.tls);
        let taken = tls.writer().write_vectored(&[io::IoSlice::new(prefix), io::IoSlice::new(data)])?;
        if taken != prefix.len() + data.len() {
            return Err(io::ErrorKind::WriteZero.into());
        }
        ciphertext.clear();
        while tls.wants_write() {
            tls.write_tls(ciphertext)?;
        }
        Ok(())
    }

    /// There must be only one.
    pub fn reader(self: &Arc<Self>) -> LinkReader {
        LinkReader { link: self.clone(), ciphertext: vec![0; PORTION], unread: 0..0, files: VecDeque::new() }
    }

    pub(crate) fn bytes_sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    pub fn peer_ip(&self) -> Option<std::net::IpAddr> {
        let Stream::Tcp(socket) = &self.socket else { return None };
        socket.peer_addr().ok().map(|address| address.ip())
    }

    /// Also wakes every thread that waits on that direction.
    pub fn shut_down(&self, direction: Shutdown) {
        // It fails only if the connection has already ended.
        let _ = self.socket.shutdown(direction);
    }
}

fn beat(link: &Weak<Link>) {
    loop {
        thread::sleep(HEARTBEAT);
        let Some(link) = link.upgrade() else { return };
        // A frame under way shows life as well.
        if let Ok(mut ciphertext) = link.outgoing.try_lock() {
            let encrypted = link.encrypt(&Header::default().encode(), &[], &mut ciphertext);
            if encrypted.and_then(|()| (&link.socket).write_all(&ciphertext)).is_err() {
                return;
            }
        }
    }
}

pub struct LinkReader {
    link: Arc<Link>,
    ciphertext: Vec<u8>,
    unread: Range<usize>,
    files: VecDeque<OwnedFd>,
}

impl LinkReader {
    /// The files that came with the frame which has just been read.
    pub(crate) fn take_files(&mut self, count: usize) -> Result<Vec<OwnedFd>> {
        if count > self.files.len() {
            return Err(Error::protocol("a frame without the files that it counts"));
        }
        Ok(self.files.drain(..count).collect())
    }
}

impl Read for LinkReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut tls = lock(&self.link.tls);
            match tls.reader().read(out) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                done => return done,
            }
            if self.unread.is_empty() {
                drop(tls);
                // Nothing is read ahead but the start of the next frame.
                if self.files.len() > 2 * MAX_FILES {
                    return Err(io::Error::other("the peer sent files that no frame counts"));
                }
                match self.link.socket.read_with(&mut self.ciphertext, &mut self.files) {
                    // Only a reply confirms anything, so an end without TLS's own farewell hides nothing.
                    Ok(0) => return Ok(0),
                    Ok(len) => self.unread = 0..len,
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(cause),
                }
            } else {
                self.unread.start += tls.read_tls(&mut &self.ciphertext[self.unread.clone()])?;
                tls.process_new_packets().map_err(io::Error::other)?;
            }
        }
    }
}
