//! A standby's folder, whose changes wait in a file until their round is committed.
//!
//! The file holds the frames as they came. A sender's model counts on them, so they are dropped only when a sender lists
//! the folder, which it does if it has no model.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::thread;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::{Folder, Guards, Receiver, Store, Target, redo};
use crate::Key;
use crate::disk::{Census, Volume};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::threads::lock;
use crate::wire::{Checkpoint, Frame, Op};

/// k3s evicts pods once a twentieth of the disk is free, so a standby leaves a little more.
const KEPT_FREE_DIVISOR: u64 = 16;

/// What becomes of the changes to all of a standby's folders.
pub enum Gate {
    /// There is no whole round that they could tear.
    InPlace,
    Journalled,
    /// None is taken, for this reason.
    Closed(Error),
}

/// How far a committed round has been applied to one folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The length of the journal.
    pub bytes: u64,
    /// So many of its steps are on disk.
    pub steps_done: u64,
}

pub struct Journal {
    /// It is held for reading while a frame runs.
    gate: Arc<RwLock<Gate>>,
    file: File,
    tail: Mutex<Tail>,
    bytes_filled: AtomicU64,
}

#[derive(Default)]
struct Tail {
    len: u64,
    /// The most that the folder can grow by when the journal is applied.
    inflated: u64,
}

impl Journal {
    pub(super) fn enter(&self) -> Result<RwLockReadGuard<'_, Gate>> {
        let gate = self.gate.read().expect("another thread panicked");
        if let Gate::Closed(cause) = &*gate { Err(cause.clone()) } else { Ok(gate) }
    }

    /// Returns whether the frame has gone into the journal. Otherwise it is to be run.
    pub(super) fn takes(&self, target: &Target, gate: &Gate, frame: &Frame, payload: &[u8]) -> Result<bool> {
        let (mut rest, mut ops) = (payload, Vec::new());
        while !rest.is_empty() {
            ops.push(Op::decode(&mut rest)?);
        }
        let tail = &mut *lock(&self.tail);
        if ops.iter().all(Op::can_be_journalled) {
            let taken = self.take(folder_of(target), gate, tail, frame, payload.len() as u64);
            *lock(&target.ledger) = Ledger::default();
            // The connection ends, and the sender forgets the folder.
            return taken.inspect_err(|_| _ = self.clear(tail));
        }
        for op in ops {
            match op {
                Op::List => {
                    self.clear(tail)?;
                    lock(&target.ledger).checkpoint.take_if(|_| matches!(gate, Gate::Journalled));
                }
                Op::Hash { .. } if tail.len == 0 => {}
                Op::Hello { .. } | Op::Commit { .. } => {}
                _ => return Err(Error::protocol("an operation that a standby does not take now")),
            }
        }
        Ok(false)
    }

    fn take(
        &self,
        folder: &Folder,
        gate: &Gate,
        tail: &mut Tail,
        frame: &Frame,
        inflated: u64,
    ) -> Result<bool> {
        let space = folder.root.space()?;
        if space.free_bytes < space.capacity_bytes / KEPT_FREE_DIVISOR + tail.inflated + inflated {
            let message = format!("only {} MiB of the disk is free; free some space", space.free_bytes >> 20);
            return Err(Error::new(FailureKind::DiskFull, message));
        }
        if matches!(gate, Gate::InPlace) {
            self.bytes_filled.fetch_add(inflated, Relaxed);
            return Ok(false);
        }
        for bytes in [&frame.header.encode()[..], frame.raw()] {
            self.file.write_all_at(bytes, tail.len).doing(writing)?;
            tail.len += bytes.len() as u64;
        }
        tail.inflated += inflated;
        Ok(true)
    }

    fn clear(&self, tail: &mut Tail) -> Result<()> {
        *tail = Tail::default();
        self.file.set_len(0).doing(writing)
    }
}

/// The standby's handle on one folder. Whoever commits or applies holds the gate for writing.
pub struct Journalled(Arc<Target>);

impl Journalled {
    /// It leaves the file as it is, since that may hold a committed round.
    pub fn open(dir: &Path, file: &Path, key: &Key, gate: Arc<RwLock<Gate>>) -> Result<Self> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).truncate(false).mode(0o600).open(file);
        let (file, tail) = (file.doing(writing)?, Mutex::default());
        let journal = Some(Journal { gate, file, tail, bytes_filled: 0.into() });
        Ok(Self(
            Target { journal, ..Target::open(&Volume::Folder(dir.into()), key, Guards::default())? }.into(),
        ))
    }

    /// Serves senders from now on, and returns the address.
    pub fn listen(&self, address: &str, key: &Key, report: fn(Error)) -> Result<String> {
        let receiver = Receiver::of(self.0.clone(), address, key)?;
        let address = receiver.address();
        thread::spawn(move || receiver.serve(report));
        address
    }

    /// Puts the journal on disk, if it ends at this checkpoint.
    pub fn flush(&self, checkpoint: &Checkpoint) -> Result<Progress> {
        if lock(&self.0.ledger).checkpoint.as_ref() != Some(checkpoint) {
            return Err(Error::new(FailureKind::ConnectionLost, "the round did not arrive whole"));
        }
        let (journal, bytes) = (self.journal(), lock(&self.journal().tail).len);
        if bytes > 0 {
            // After a failed flush, the next would succeed without having written anything.
            journal.file.sync_all().doing(writing).inspect_err(|_| self.forget_sender())?;
        }
        Ok(Progress { bytes, steps_done: 0 })
    }

    /// Goes on from `progress`, and returns once the folder is on disk. `may_have_begun` says that part of the next
    /// step may have been done. `record` must have put a number of steps on disk before it returns.
    pub fn apply(
        &self,
        progress: Progress,
        may_have_begun: bool,
        record: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let (mut file, reading) = (&self.journal().file, || "read the journal".to_owned());
        if file.metadata().doing(reading)?.len() < progress.bytes {
            return Err(Error::other("the journal is shorter than its committed round"));
        }
        file.rewind().doing(reading)?;
        let frames = BufReader::new(file).take(progress.bytes);
        redo::apply(folder_of(&self.0), frames, progress.steps_done, may_have_begun, record)
    }

    /// Empties the journal, once nothing in it is needed.
    pub fn clear(&self) -> Result<()> {
        self.journal().clear(&mut lock(&self.journal().tail))
    }

    /// Refuses any round that a sender has begun.
    pub fn forget_sender(&self) {
        *lock(&self.0.ledger) = Ledger::default();
    }

    pub fn census(&self) -> Result<u64> {
        Census::of(&folder_of(&self.0).root)
    }

    pub fn bytes_filled(&self) -> u64 {
        self.journal().bytes_filled.load(Relaxed)
    }

    fn journal(&self) -> &Journal {
        self.0.journal.as_ref().expect("it was opened with one")
    }
}

fn folder_of(target: &Target) -> &Folder {
    let Store::Folder(folder) = &target.store else { unreachable!("only a folder has a journal") };
    folder
}

fn writing() -> String {
    "write the journal".into()
}
