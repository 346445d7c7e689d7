//! The receiving end. It runs as root, so it trusts nothing that it is sent.

mod apply;
mod device;
mod door;
mod file;
mod flush;
mod folder;
mod inspect;
mod journal;
mod ledger;
mod link_rate;
mod redo;
mod run;
mod session;
mod trail;

use std::net::Shutdown;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use self::device::RawDevice;
pub(crate) use self::door::admit;
use self::folder::Folder;
use self::journal::Journal;
pub(crate) use self::journal::{Gate, Journalled, Progress};
use self::ledger::Ledger;
use self::run::{Next, Runner};
use self::session::Ending;
use crate::Key;
use crate::digest::Hasher;
use crate::disk::Volume;
use crate::error::{Error, Result};
use crate::net::{Acceptor, Listener};
use crate::wire::{Frame, Header};

const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// What must hold before the receiver listens.
#[derive(Clone, Copy, Default)]
pub struct Guards {
    /// Waits for another receiver of the same target to end.
    pub exclusive: bool,
    /// A folder may hold nothing but an empty `lost+found`.
    pub require_empty: bool,
}

/// What outlives one connection.
struct Target {
    store: Store,
    ledger: Mutex<Ledger>,
    /// Only a standby has one.
    journal: Option<Journal>,
}

enum Store {
    Folder(Box<Folder>),
    Device(RawDevice),
}

impl Target {
    fn open(volume: &Volume, key: &Key, guards: Guards) -> Result<Self> {
        let store = match volume {
            Volume::Folder(dir) => Store::Folder(Folder::open(dir, Hasher::new(key), guards)?.into()),
            Volume::Device(path) => Store::Device(RawDevice::open(path, Hasher::new(key), guards)?),
        };
        Ok(Self { store, ledger: Mutex::default(), journal: None })
    }
}

/// Does to `dir` what a connection that carried these frames would, for fuzzing without a network.
pub fn replay(dir: &Path, key: &Key, mut stream: &[u8]) -> Result<()> {
    let target = Target::open(&Volume::Folder(dir.into()), key, Guards::default())?;
    let (mut runner, mut frame) = (Runner::new(&target, &|_| Ok(())), Frame::default());
    while let Some(header) = Header::read(&mut stream)? {
        frame.fill(header, &mut stream)?;
        if runner.run(&mut frame)? == Next::Seal {
            break;
        }
    }
    Ok(())
}

pub struct Receiver {
    target: Arc<Target>,
    listener: Arc<Listener>,
    acceptor: Acceptor,
}

impl Receiver {
    pub fn bind(volume: &Volume, address: &str, key: &Key, guards: Guards) -> Result<Self> {
        Self::of(Target::open(volume, key, guards)?.into(), address, key)
    }

    fn of(target: Arc<Target>, address: &str, key: &Key) -> Result<Self> {
        Ok(Self { target, listener: Arc::new(Listener::bind(address)?), acceptor: acceptor(key)? })
    }

    pub fn address(&self) -> Result<String> {
        self.listener.address()
    }

    /// Serves one sender after another, and returns once one has sealed the target.
    /// `report` hears why a connection ended badly.
    pub fn serve(self, report: fn(Error)) {
        for link in admit(self.listener.clone(), self.acceptor, report) {
            let ending = session::serve(&self.target, &link, &|| self.listener.close());
            link.shut_down(Shutdown::Both);
            match ending {
                Ok(Ending::Sealed) => return,
                Ok(Ending::Closed) => {}
                Err(error) => report(error),
            }
        }
    }
}

pub(crate) fn acceptor(key: &Key) -> Result<Acceptor> {
    Acceptor::new(key).map_err(|cause| Error::other(format!("cannot set up TLS: {cause}")))
}

/// Tries until another receiver has let go, or patience has run out.
pub(crate) fn wait_for<T>(attempt: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    let started = Instant::now();
    loop {
        match attempt()? {
            None if started.elapsed() < LOCK_PATIENCE => thread::sleep(Duration::from_millis(50)),
            outcome => return Ok(outcome),
        }
    }
}
