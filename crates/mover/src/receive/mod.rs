//! The receiving end. It runs as root, so it trusts nothing that it is sent.

mod apply;
mod file;
mod flush;
mod inspect;
mod link_rate;
mod run;
mod session;
mod trail;

use std::collections::{HashSet, VecDeque};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use self::flush::Flusher;
use self::run::{Next, Runner};
use self::session::Ending;
use crate::Key;
use crate::digest::Hasher;
use crate::disk::{FileId, Keeps, Root, flags};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::net::{Acceptor, Link, listen};
use crate::threads::lock;
use crate::wire::{Checkpoint, Extras, Frame, Header};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// Connections that have yet to prove themselves. One more pushes out the oldest.
const MAX_STRANGERS: usize = 64;

/// The folder, and what outlives one connection.
struct Target {
    path: PathBuf,
    root: Root,
    hasher: Hasher,
    keeps: Keeps,
    flusher: Flusher,
    /// The last commit, until anything is changed.
    checkpoint: Mutex<Option<Checkpoint>>,
    /// Inodes that also have a name outside the folder. Nothing may be changed until they are known.
    shared: RwLock<Option<HashSet<FileId>>>,
}

impl Target {
    fn open(dir: &Path, key: &Key) -> Result<Self> {
        let root = Root::open(dir)?;
        Ok(Self {
            path: dir.into(),
            keeps: keeps(&root).doing(|| format!("write to the folder {dir:?}"))?,
            root,
            hasher: Hasher::new(key),
            flusher: Flusher::new(),
            checkpoint: Mutex::default(),
            shared: RwLock::default(),
        })
    }
}

/// An earlier pass may have left the folder immutable, and then not even a nameless file can be made.
fn keeps(root: &Root) -> Result<Keeps, Errno> {
    if !flags::get(&root.fd)?.has_any(Extras::IMMUTABLE) {
        return Keeps::of(&root.fd);
    }
    let locks = flags::unlock(&root.fd)?;
    let keeps = Keeps::of(&root.fd);
    flags::set(&root.fd, locks, Extras::LOCKS).and(keeps)
}

/// Does to `dir` what a connection that carried these frames would, for fuzzing without a network.
pub fn replay(dir: &Path, key: &Key, mut stream: &[u8]) -> Result<()> {
    let target = Target::open(dir, key)?;
    let (mut runner, mut frame) = (Runner::new(&target, &|_| Ok(())), Frame::default());
    while let Some(header) = Header::read(&mut stream)? {
        frame.fill(header, &mut stream)?;
        if runner.run(&frame)? == Next::Seal {
            break;
        }
    }
    Ok(())
}

pub struct Receiver {
    target: Target,
    listener: Arc<TcpListener>,
    acceptor: Acceptor,
}

impl Receiver {
    pub fn bind(dir: &Path, address: &str, key: &Key, exclusive: bool) -> Result<Self> {
        let target = Target::open(dir, key)?;
        if exclusive {
            lock_folder(&target.root, dir)?;
        }
        let acceptor =
            Acceptor::new(key).map_err(|cause| Error::other(format!("cannot set up TLS: {cause}")))?;
        Ok(Self { target, listener: Arc::new(listen(address)?), acceptor })
    }

    /// Fails if the folder holds anything but an empty `lost+found`.
    pub fn require_empty(&self) -> Result<()> {
        if self.target.root.is_empty()? {
            return Ok(());
        }
        let message = format!("the folder {:?} is not empty; empty it, or choose another", self.target.path);
        Err(Error::new(FailureKind::NotEmpty, message))
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().doing(|| "read the listening address".into())
    }

    /// Serves one sender after another, and returns once one has sealed the target.
    /// `report` hears why a connection ended badly.
    pub fn serve(self, report: fn(Error)) {
        let (admit, senders) = mpsc::channel();
        let door = Arc::new(Door { acceptor: self.acceptor, current: Mutex::default(), admit, report });
        let listener = self.listener.clone();
        thread::spawn(move || door.accept(&listener));
        // On Linux this closes the port, and wakes the thread that waits on it.
        let close_port = || rustix::net::shutdown(&*self.listener, rustix::net::Shutdown::Both);
        for link in senders {
            let ending =
                session::serve(&self.target, &link, &|| close_port().doing(|| "stop listening".into()));
            link.shut_down(Shutdown::Both);
            match ending {
                Ok(Ending::Sealed) => return,
                Ok(Ending::Closed) => {}
                Err(error) => report(error),
            }
        }
    }
}

struct Door {
    acceptor: Acceptor,
    current: Mutex<Weak<Link>>,
    admit: mpsc::Sender<Arc<Link>>,
    report: fn(Error),
}

impl Door {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        let mut strangers: VecDeque<Weak<TcpStream>> = VecDeque::new();
        loop {
            let (socket, from) = match listener.accept() {
                Ok((socket, from)) => (Arc::new(socket), from),
                Err(cause) if cause.kind() == std::io::ErrorKind::InvalidInput => return,
                Err(_) => {
                    thread::sleep(Duration::from_millis(20));
                    continue;
                }
            };
            strangers.retain(|stranger| stranger.strong_count() > 0);
            if strangers.len() >= MAX_STRANGERS
                && let Some(oldest) = strangers.pop_front().and_then(|oldest| oldest.upgrade())
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            strangers.push_back(Arc::downgrade(&socket));
            let door = self.clone();
            // Without a thread the connection is dropped, and a real sender tries again.
            let _ = thread::Builder::new().spawn(move || door.greet(&socket, from));
        }
    }

    /// A sender with the key replaces the one before it, which may be dead without having said so.
    fn greet(&self, socket: &TcpStream, from: SocketAddr) {
        let opened = self.acceptor.connection().map_err(std::io::Error::other).and_then(|tls| {
            let link = Link::open(socket.try_clone()?, tls)?;
            link.limit_write_stalls().map(|()| link)
        });
        match opened {
            Ok(link) => {
                let mut current = lock(&self.current);
                if let Some(previous) = current.upgrade() {
                    previous.shut_down(Shutdown::Both);
                }
                *current = Arc::downgrade(&link);
                // Nobody takes it once the target is sealed.
                let _ = self.admit.send(link);
            }
            // A check that the port is open.
            Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {}
            Err(cause) => {
                (self.report)(Error::other(format!(
                    "turned away {from}, which did not show the key: {cause}"
                )));
            }
        }
    }
}

fn lock_folder(root: &Root, dir: &Path) -> Result<()> {
    let started = Instant::now();
    loop {
        match flock(&root.fd, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) if started.elapsed() < LOCK_PATIENCE => {
                thread::sleep(Duration::from_millis(50))
            }
            Err(Errno::WOULDBLOCK) => {
                return Err(Error::other(format!(
                    "another receiver has the folder {dir:?}; stop that one first"
                )));
            }
            locked => return locked.doing(|| format!("lock the folder {dir:?}")),
        }
    }
}
