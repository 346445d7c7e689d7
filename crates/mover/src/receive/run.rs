//! Runs the operations of one frame.

use super::apply::Applier;
use super::{Target, inspect};
use crate::disk::{Census, SegmentBuffer, machine_id};
use crate::error::{Error, Result};
use crate::threads::lock;
use crate::wire::{Frame, Inflater, Op, Reply, VERSION};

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
    segment: SegmentBuffer,
}

impl<'a> Runner<'a> {
    pub fn new(target: &'a Target, answer: Answer<'a>) -> Self {
        Self { target, answer, inflater: Inflater::default(), segment: SegmentBuffer::new() }
    }

    pub fn run(&mut self, frame: &Frame) -> Result<Next> {
        let (target, answer) = (self.target, self.answer);
        let mut payload = frame.payload(&mut self.inflater)?;
        let mut applier = Applier::new(target);
        let mut hashes = Vec::new();
        while !payload.is_empty() {
            let op = Op::decode(&mut payload)?;
            if frame.header.concurrent && !op.is_concurrent() {
                return Err(Error::protocol("an operation that must run alone, in a concurrent frame"));
            }
            match op {
                Op::Hello { version: VERSION } => answer(&Reply::Welcome {
                    checkpoint: *lock(&target.checkpoint),
                    machine: machine_id(),
                    root: target.root.stat.id,
                    keeps: target.keeps.extras,
                })?,
                Op::Hello { version } => {
                    return Err(Error::other(format!(
                        "the sender speaks version {version} and the receiver {VERSION}; use one build for both"
                    )));
                }
                Op::List => inspect::list(target, answer)?,
                Op::Hash { path, tag, first_segment, uncached } => {
                    let request = inspect::HashRequest { path: path.0, tag, first_segment, uncached };
                    hashes.push(inspect::hash(target, &mut applier.cursor, &request, &mut self.segment)?);
                }
                Op::Commit { checkpoint, census } => {
                    applier.close()?;
                    let census = std::thread::scope(|scope| {
                        let counting = census.then(|| scope.spawn(|| Census::of(&target.root)));
                        target.flusher.flush()?;
                        counting.map(|counting| counting.join().expect("the census panicked")).transpose()
                    })?;
                    target.root.check_present(&target.path)?;
                    *lock(&target.checkpoint) = Some(checkpoint);
                    answer(&Reply::Committed { space: target.root.space()?, census })?;
                }
                Op::Seal { checkpoint } if *lock(&target.checkpoint) == Some(checkpoint) => {
                    return Ok(Next::Seal);
                }
                Op::Seal { .. } => return Err(Error::protocol("a seal that does not follow its commit")),
                change => applier.apply(change, &mut self.segment)?,
            }
            if hashes.len() >= HASHES_PER_REPLY || (payload.is_empty() && !hashes.is_empty()) {
                answer(&Reply::Hashes(std::mem::take(&mut hashes)))?;
            }
        }
        applier.close().map(|()| Next::GoOn)
    }
}
