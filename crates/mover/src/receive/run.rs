//! Runs the operations of one frame.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use super::apply::Applier;
use super::device::RawDevice;
use super::journal::Journal;
use super::ledger::Ledger;
use super::{Store, Target, inspect};
use crate::digest::SEGMENT;
use crate::disk::{SegmentBuffer, machine_id};
use crate::error::{Error, Result};
use crate::threads::lock;
use crate::wire::{Extras, Frame, Inflater, Op, Reply, Taken, VERSION, Welcome};

const HASHES_PER_REPLY: usize = 64;

pub type Answer<'a> = &'a (dyn Fn(&Reply) -> Result<()> + Sync);

#[derive(PartialEq)]
pub enum Next {
    GoOn,
    Seal,
}

/// One for each thread.
pub struct Runner<'a> {
    target: &'a Target,
    answer: Answer<'a>,
    inflater: Inflater,
    buffers: [SegmentBuffer; 2],
}

/// The target, for the length of one frame.
enum Hand<'a, 'f> {
    Folder(Box<Applier<'a, 'f>>),
    Device(&'a RawDevice),
}

impl<'a> Runner<'a> {
    pub fn new(target: &'a Target, answer: Answer<'a>) -> Self {
        Self {
            target,
            answer,
            inflater: Inflater::default(),
            buffers: [SegmentBuffer::new(), SegmentBuffer::new()],
        }
    }

    /// Closes the frame's lent files, however it ends.
    pub fn run(&mut self, frame: &mut Frame) -> Result<Next> {
        let (target, answer, files) = (self.target, self.answer, std::mem::take(&mut frame.files));
        let mut payload = frame.payload(&mut self.inflater)?;
        let gate = target.journal.as_ref().map(Journal::enter).transpose()?;
        if let Some((journal, gate)) = target.journal.as_ref().zip(gate.as_deref())
            && journal.takes(target, gate, frame, payload)?
        {
            return Ok(Next::GoOn);
        }
        let mut hand = match &target.store {
            Store::Folder(folder) => Hand::Folder(Applier::new(folder).into()),
            Store::Device(device) => Hand::Device(device),
        };
        let (mut hashes, mut taken) = (Vec::new(), Vec::new());
        while !payload.is_empty() {
            let op = Op::decode(&mut payload)?;
            if frame.header.concurrent && !op.is_concurrent() {
                return Err(Error::protocol("an operation that must run alone, in a concurrent frame"));
            }
            let buffer = &mut self.buffers[0];
            match (op, &mut hand) {
                (Op::Hello { version }, _) => answer(&Reply::Welcome(welcome(target, version)?))?,
                (Op::List, Hand::Folder(applier)) => {
                    let is_flushed = lock(&target.ledger).checkpoint.is_some();
                    inspect::list(applier.target, is_flushed, answer)?;
                }
                (Op::Hash { path, tag, first_segment, uncached }, Hand::Folder(applier)) => {
                    let request = inspect::HashRequest { path: path.0, tag, first_segment, uncached };
                    hashes.push(inspect::hash(applier.target, &mut applier.cursor, &request, buffer)?);
                }
                (Op::Hash { tag, first_segment, .. }, Hand::Device(device)) => {
                    hashes.push(device.hash(tag, first_segment, buffer)?);
                }
                (Op::CanClone { lent }, Hand::Folder(applier)) => {
                    if !applier.target.can_clone_from(lent_file(&files, lent)?) {
                        taken.push(Taken::Refused { tag: 0 });
                    }
                }
                (Op::Commit { checkpoint, census }, hand) => {
                    let (space, census) = match hand {
                        Hand::Folder(applier) => {
                            applier.close().and_then(|()| applier.target.commit(census))?
                        }
                        Hand::Device(device) => (device.commit()?, None),
                    };
                    *lock(&target.ledger) = Ledger::at(checkpoint);
                    answer(&Reply::Committed { space, census })?;
                }
                (Op::Seal { checkpoint }, _) if lock(&target.ledger).checkpoint == Some(checkpoint) => {
                    return Ok(Next::Seal);
                }
                (Op::Seal { .. }, _) => {
                    return Err(Error::protocol("a seal that does not follow its commit"));
                }
                (Op::Deposit { part }, _) => {
                    lock(&target.ledger).deposit(part)?;
                    if part.is_empty() {
                        answer(&Reply::Deposited)?;
                    }
                }
                (Op::Recall, _) => {
                    for part in lock(&target.ledger).recall().chunks(SEGMENT).chain([&[][..]]) {
                        answer(&Reply::Recalled(part.into()))?;
                    }
                }
                (change, hand) => {
                    *lock(&target.ledger) = Ledger::default();
                    match hand {
                        Hand::Folder(applier) => {
                            applier.apply(change, &files, &mut self.buffers, &mut taken)?
                        }
                        Hand::Device(device) => device.apply(change, buffer)?,
                    }
                }
            }
            if hashes.len() >= HASHES_PER_REPLY || (payload.is_empty() && !hashes.is_empty()) {
                answer(&Reply::Hashes(std::mem::take(&mut hashes)))?;
            }
        }
        if let Hand::Folder(applier) = &mut hand {
            applier.close()?;
        }
        if !files.is_empty() {
            drop(files);
            answer(&Reply::Taken(taken))?;
        }
        Ok(Next::GoOn)
    }
}

pub fn lent_file(files: &[OwnedFd], index: u8) -> Result<BorrowedFd<'_>> {
    files.get(usize::from(index)).map(AsFd::as_fd).ok_or_else(|| Error::protocol("a file that was not lent"))
}

fn welcome(target: &Target, version: u32) -> Result<Welcome> {
    if version != VERSION {
        return Err(Error::other(format!(
            "the sender speaks version {version} and the receiver {VERSION}; use one build for both"
        )));
    }
    let (root, keeps, device_bytes) = match &target.store {
        Store::Folder(folder) => (folder.root.stat.id, folder.keeps.extras, None),
        Store::Device(raw) => (raw.device.id, Extras::NONE, Some(raw.device.size)),
    };
    Ok(Welcome {
        checkpoint: lock(&target.ledger).checkpoint,
        machine: machine_id(),
        root,
        keeps,
        device_bytes,
    })
}
