//! The passes of which a standby's rounds are made. Each is greeted, made and committed in calls of its own, so that
//! only the making falls into a pause.

use super::{Manner, Sender, Source, Status};
use crate::error::{Error, Result};
use crate::events::{PassDone, Request};
use crate::pause::WriteCheck;
use crate::wire::{Checkpoint, Welcome};

#[derive(Clone, Copy)]
pub enum Stage<'a> {
    /// The standby has no round yet. The pass gives way to a busy disk, and the copy is read back.
    Filling,
    Live,
    Paused(&'a WriteCheck),
    /// The workload has stopped, and the pass fails if anything still writes.
    Stopped,
}

/// What a pass found in one folder.
#[derive(Default)]
pub struct Found {
    /// Every entry is proven to be as an earlier pass found it.
    pub is_unchanged: bool,
    pub census: u64,
    pub done: PassDone,
}

impl Sender {
    pub(crate) fn knows_target(&self) -> bool {
        self.model.is_some()
    }

    /// Makes sure of a connection to the receiver, which may have a new address.
    pub(crate) fn greet_at(&mut self, to: String, status: &Status) -> Result<Welcome> {
        if self.settings.to != to {
            (self.settings.to, self.peer) = (to, None);
        }
        self.greet(status, 0)
    }

    pub(crate) fn pass_for_round(
        &mut self,
        stage: Stage,
        target: &Welcome,
        status: &Status,
    ) -> Result<Found> {
        let Source::Folder(dir, root) = self.open_source()? else { unreachable!("a standby has folders") };
        let writes = if let Stage::Paused(writes) = stage { Some(writes) } else { None };
        let (is_filling, is_urgent) =
            (matches!(stage, Stage::Filling), matches!(stage, Stage::Paused(_) | Stage::Stopped));
        if is_urgent && self.model.is_none() {
            return Err(Error::other("a mover has restarted, and must first compare both copies again"));
        }
        self.checkpoint = None;
        let manner =
            Manner { is_urgent, may_be_paced: is_filling, is_for_standby: true, writes, ..Manner::default() };
        let found = self.with_pass(manner, (&dir, &root), status, target, |pass, model, mut tracker| {
            if let Some(writes) = writes {
                pass.peer.hold();
                writes.drain(root.stat.id.device);
            }
            if is_filling {
                let done = pass.run(model, &Request { read_back: true, ..Request::default() }, tracker)?;
                return Ok(Found { done, ..Found::default() });
            }
            let plan = pass.plan(model)?;
            let (is_unchanged, census) = (!plan.has_doubt, plan.census);
            let done = pass.send_changes(model, plan, tracker.as_deref_mut(), !is_urgent)?;
            if matches!(stage, Stage::Stopped) {
                pass.check_quiet(model)?;
            }
            let untracked = tracker.and_then(|tracker| tracker.doubt());
            Ok(Found { is_unchanged, census, done: PassDone { untracked, ..done } })
        });
        found.inspect_err(|error| self.recover(error))
    }

    /// Returns once the receiver has all that the passes so far have sent.
    pub(crate) fn commit_pass(&mut self) -> Result<Checkpoint> {
        let committed = self.peer.as_ref().expect("greeted").commit();
        let (checkpoint, _) = committed.inspect_err(|error| self.recover(error))?;
        self.checkpoint = Some(checkpoint);
        Ok(checkpoint)
    }

    /// What the present connection has carried.
    pub(crate) fn bytes_sent(&self) -> u64 {
        self.peer.as_ref().map_or(0, |peer| peer.link.bytes_sent())
    }
}
