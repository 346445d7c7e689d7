//! A pass over a folder: plan, clone or copy, read back if asked, commit.

use std::path::Path;
use std::sync::Mutex;

use super::model::Model;
use super::origin::{Origin, unmounted};
use super::pacing::Pacer;
use super::peer::Peer;
use super::plan::Plan;
use super::rehash::{Reading, hash_target};
use super::status::Status;
use super::watches::Watches;
use crate::digest::Hasher;
use crate::disk::{FileId, Node, Root, Stamp, sees_trusted};
use crate::error::Result;
use crate::events::{PassDone, Request};
use crate::pause::WriteCheck;
use crate::proof::Prover;
use crate::track::Tracker;
use crate::wire::Extras;

/// What the stages of one pass share.
pub struct Pass<'a> {
    pub dir: &'a Path,
    pub root: &'a Root,
    pub peer: &'a Peer,
    pub status: &'a Status,
    pub hasher: Hasher,
    /// Absent when sealing: no later pass needs a proof, and making one can wait for the disk.
    pub prover: Option<&'a Prover>,
    /// Present in a first pass that gives way to the workload.
    pub pacer: Option<Pacer>,
    pub watches: &'a Mutex<Watches>,
    /// Known only if both ends share a kernel.
    pub target_root: Option<FileId>,
    pub keeps: Extras,
    /// Tracked files are read in full all the same, as for an audit.
    pub reads_all: bool,
    pub is_for_standby: bool,
    /// Present while the workload is paused.
    pub writes: Option<&'a WriteCheck>,
}

impl Pass<'_> {
    /// Takes an empty folder for what lies under a mount, unless it is the one that was copied `before`.
    pub fn check_not_uncovered(&self, origin: &Origin, before: Option<Origin>, model: &Model) -> Result<()> {
        let fault = match before {
            Some(before) if before.is_same_folder(origin) => return Ok(()),
            Some(_) => "is not the folder that was copied before",
            None if model.is_empty() => return Ok(()),
            None => "the target is not",
        };
        if self.root.is_empty()? {
            let dir = self.dir;
            return Err(unmounted(format!(
                "the source {dir:?} is empty and {fault}; mount its disk, or pass --allow-empty"
            )));
        }
        Ok(())
    }

    /// Does all but the last commit.
    pub fn run(
        &self,
        model: &mut Model,
        request: &Request,
        mut tracker: Option<&mut Tracker>,
    ) -> Result<PassDone> {
        let mut plan = self.plan(model)?;
        self.clone_files(model, &mut plan)?;
        let mut done = self.send_changes(model, plan, tracker.as_deref_mut(), !request.seal)?;
        if request.read_back {
            self.peer.commit()?;
            if self.read_back(model)? {
                let plan = self.plan(model)?;
                done = self.send_changes(model, plan, tracker.as_deref_mut(), false)?;
            }
        }
        let untracked = tracker.and_then(|tracker| tracker.doubt());
        Ok(PassDone { untracked, dropped: model.dropped(), trusted_unseen: !sees_trusted(), ..done })
    }

    pub fn send_changes(
        &self,
        model: &mut Model,
        plan: Plan,
        tracker: Option<&mut Tracker>,
        may_audit: bool,
    ) -> Result<PassDone> {
        let files = plan.small.iter().chain(&plan.large);
        let seeds: Vec<_> = files.filter(|file| !model[file.id].content.is_known()).cloned().collect();
        hash_target(self.peer, self.status, model, &seeds, Reading::Seed)?;
        drop(seeds);
        match tracker {
            Some(tracker) => {
                let can_audit = tracker.survey(self.root, || self.check(), model, &plan.large)?;
                self.copy(model, &plan)?;
                if self.reads_all && can_audit && may_audit {
                    tracker.audit(self.root, || self.check(), model, &plan.large)?;
                }
            }
            None => self.copy(model, &plan)?,
        }
        Ok(PassDone {
            bytes_total: plan.source_bytes,
            files_total: plan.source_entries,
            ..PassDone::default()
        })
    }

    /// Fails if the pass should stop.
    pub fn check(&self) -> Result<()> {
        self.peer.check().and_then(|()| self.status.check())
    }

    /// Whether what is read from `node` from now on holds for as long as the source shows `stamp`.
    pub fn prove(&self, node: &Node, stamp: Stamp) -> bool {
        node.stat.stamp() == stamp && self.prover.is_some_and(|prover| prover.prove(node))
    }
}
