//! Frames that lend open source files to a receiver on this machine, and its answers to them.

use std::sync::Mutex;

use super::peer::{Batch, Peer, unexpected};
use crate::error::Result;
use crate::threads::lock;
use crate::wire::{Reply, Taken};

/// Unanswered frames: enough to keep the receiver busy, and soon over if the pass is pre-empted.
const WINDOW: usize = 16;

pub struct Loans<'a> {
    peer: &'a Peer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unanswered: usize,
    taken: Vec<Taken>,
}

impl<'a> Loans<'a> {
    pub fn new(peer: &'a Peer) -> Self {
        Self { peer, state: Mutex::default() }
    }

    pub fn send(&self, batch: &mut Batch) -> Result<()> {
        let lends = batch.lent() > 0;
        batch.send()?;
        let state = &mut *lock(&self.state);
        state.unanswered += usize::from(lends);
        self.wait(state, WINDOW)
    }

    /// Once this returns, the receiver holds none of the files.
    pub fn settle(&self) -> Result<Vec<Taken>> {
        let state = &mut *lock(&self.state);
        self.wait(state, 0).map(|()| std::mem::take(&mut state.taken))
    }

    fn wait(&self, state: &mut State, left: usize) -> Result<()> {
        while state.unanswered > left {
            let Reply::Taken(taken) = self.peer.reply()? else { return Err(unexpected()) };
            state.taken.extend(taken);
            state.unanswered -= 1;
        }
        Ok(())
    }
}
