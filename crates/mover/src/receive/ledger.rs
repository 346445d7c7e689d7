//! The last commit and what a sender left with it. Both are void once the target changes.

use crate::error::{Error, Result};
use crate::wire::{Checkpoint, MAX_DEPOSIT};

#[derive(Default)]
pub struct Ledger {
    pub checkpoint: Option<Checkpoint>,
    deposit: Vec<u8>,
    is_whole: bool,
}

impl Ledger {
    pub fn at(checkpoint: Checkpoint) -> Self {
        Self { checkpoint: Some(checkpoint), ..Self::default() }
    }

    /// An empty part completes the deposit.
    pub fn deposit(&mut self, part: &[u8]) -> Result<()> {
        if self.checkpoint.is_none() || self.is_whole {
            return Err(Error::protocol("a deposit that does not follow its commit"));
        }
        if self.deposit.len() + part.len() > MAX_DEPOSIT {
            return Err(Error::protocol("an oversized deposit"));
        }
        self.deposit.extend_from_slice(part);
        self.is_whole = part.is_empty();
        Ok(())
    }

    pub fn recall(&self) -> &[u8] {
        if self.is_whole { &self.deposit } else { &[] }
    }
}
