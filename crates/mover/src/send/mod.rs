//! The sending end. A pass is: learn the target if need be, plan, copy, commit.

mod compress;
mod content;
mod copy;
mod file;
mod model;
mod peer;
mod plan;
mod proof;
mod quiet;
mod rehash;
mod status;
mod survey;

use std::path::{Path, PathBuf};
use std::time::Instant;

pub use status::Status;

use self::model::Model;
use self::peer::{Peer, unexpected};
use self::proof::Prover;
use crate::digest::Hasher;
use crate::disk::{FileId, Node, Root, Stamp, machine_id, sees_trusted};
use crate::error::{Error, Result};
use crate::events::{FailureKind, PassDone, Request};
use crate::key::{Key, random};
use crate::net::connect;
use crate::wire::{Checkpoint, Extras, Op, Reply, Space, VERSION};

pub struct Settings {
    pub dir: PathBuf,
    pub to: String,
    pub key: Key,
    /// Bytes a second on the wire. Zero means no limit.
    pub limit: u64,
    /// Lets an empty source empty the target.
    pub allow_empty: bool,
}

pub struct Sender {
    settings: Settings,
    prover: Prover,
    peer: Option<Peer>,
    /// True for as long as the connection lasts, and after that only at `checkpoint`.
    model: Option<Model>,
    checkpoint: Option<Checkpoint>,
    /// The source folder at the last pass that was committed.
    source: Option<FileId>,
    sealed: bool,
}

/// What the stages of one pass share.
struct Pass<'a> {
    dir: &'a Path,
    root: &'a Root,
    peer: &'a Peer,
    status: &'a Status,
    hasher: Hasher,
    /// Absent when sealing: no later pass needs a proof, and making one can wait for the disk.
    prover: Option<&'a Prover>,
    /// Known only if both ends share a kernel.
    target_root: Option<FileId>,
    keeps: Extras,
}

impl Sender {
    pub fn new(settings: Settings) -> Self {
        let prover = Prover::default();
        Self { settings, prover, peer: None, model: None, checkpoint: None, source: None, sealed: false }
    }

    pub fn check_source(&self) -> Result<()> {
        self.open_source().map(drop)
    }

    /// After a failure, the next call starts from what the target then holds.
    pub fn pass(&mut self, request: &Request, status: &Status) -> Result<PassDone> {
        let started = Instant::now();
        if self.sealed {
            return Err(Error::other("the target is sealed, and takes no further pass"));
        }
        let root = self.open_source()?;
        let target = self.greet(status, request.limit.unwrap_or(self.settings.limit))?;
        let done = self.run(request, &root, status, target).inspect_err(|error| {
            if !matches!(error.kind, FailureKind::Preempted | FailureKind::SourceNotQuiet) {
                (self.peer, self.model, self.checkpoint) = (None, None, None);
            }
        })?;
        self.source = Some(root.stat.id);
        self.sealed = done.sealed;
        self.peer.take_if(|_| done.sealed);
        let (bytes_sent, throttled) = status.link_use();
        Ok(PassDone {
            id: request.id.clone(),
            bytes_sent,
            bytes_read: status.bytes_read.get(),
            bytes_changed: status.bytes_changed.get(),
            files_changed: status.files_changed.get(),
            seconds: started.elapsed().as_secs_f64(),
            throttled_seconds: throttled.as_secs_f64(),
            ..done
        })
    }

    fn open_source(&self) -> Result<Root> {
        let dir = &self.settings.dir;
        let root = Root::open(dir)?;
        if self.source.is_some_and(|source| source.device != root.stat.id.device) {
            return Err(Error::other(format!(
                "the source {dir:?} is no longer on the same disk; mount that again"
            )));
        }
        Ok(root)
    }

    /// Makes sure of a live connection, and keeps the model only if the target is still as it says.
    fn greet(&mut self, status: &Status, limit: u64) -> Result<(Option<FileId>, Extras)> {
        let started = Instant::now();
        let hello = |peer: &Peer| {
            status.use_link(&peer.link, limit);
            peer.tell(&Op::Hello { version: VERSION })?;
            match peer.reply()? {
                Reply::Welcome { checkpoint, machine, root, keeps } => {
                    Ok((checkpoint, ((machine.is_some() && machine == machine_id()).then_some(root), keeps)))
                }
                _ => Err(unexpected()),
            }
        };
        if let Some(Ok((_, root))) = self.peer.as_ref().map(hello) {
            return Ok(root);
        }
        self.peer = None;
        let peer =
            Peer::new(connect(&self.settings.to, &self.settings.key, started, || status.is_preempted())?);
        let (checkpoint, root) = hello(&peer)?;
        if checkpoint.is_none() || checkpoint != self.checkpoint {
            self.model = None;
        }
        self.peer = Some(peer);
        Ok(root)
    }

    fn run(
        &mut self,
        request: &Request,
        root: &Root,
        status: &Status,
        (target_root, keeps): (Option<FileId>, Extras),
    ) -> Result<PassDone> {
        let clock_kept_on = self.prover.begin_pass();
        let pass = Pass {
            dir: &self.settings.dir,
            root,
            peer: self.peer.as_ref().expect("greeted"),
            status,
            hasher: Hasher::new(&self.settings.key),
            prover: (!request.seal).then_some(&self.prover),
            target_root,
            keeps,
        };
        self.checkpoint = None;
        let model = match &mut self.model {
            Some(model) => model,
            none => none.insert(pass.list_target()?),
        };
        if !clock_kept_on {
            model.forget_proofs();
        }
        let may_be_empty = self.settings.allow_empty || self.source == Some(root.stat.id);

        let mut done = PassDone { read_back: request.read_back, sealed: request.seal, ..PassDone::default() };
        pass.send_changes(model, may_be_empty, &mut done)?;
        if request.read_back {
            pass.commit()?;
            done.mended = pass.read_back(model)?;
            if done.mended > 0 {
                pass.send_changes(model, may_be_empty, &mut done)?;
            }
        }
        let (checkpoint, space) = if request.seal { pass.commit_for_good(model)? } else { pass.commit()? };
        self.checkpoint = Some(checkpoint);
        if request.seal {
            pass.peer.tell(&Op::Seal { checkpoint })?;
            let Reply::Sealed = pass.peer.reply()? else { return Err(unexpected()) };
        }
        Ok(PassDone {
            target_free_bytes: space.free_bytes,
            target_free_inodes: space.free_inodes,
            dropped: model.dropped(),
            trusted_unseen: !sees_trusted(),
            ..done
        })
    }
}

impl Pass<'_> {
    fn send_changes(&self, model: &mut Model, may_be_empty: bool, done: &mut PassDone) -> Result<()> {
        let plan = self.plan(model, may_be_empty)?;
        (done.bytes_total, done.files_total) = (plan.source_bytes, plan.source_entries);
        let files = plan.small.iter().chain(&plan.large);
        let seeds: Vec<_> = files.filter(|file| !model[file.id].content.is_known()).cloned().collect();
        self.hash_target(model, &seeds, false)?;
        drop(seeds);
        self.copy(model, &plan)
    }

    /// Has the target flushed.
    fn commit(&self) -> Result<(Checkpoint, Space)> {
        let checkpoint = random()?;
        self.peer.tell(&Op::Commit { checkpoint, census: false })?;
        let Reply::Committed { space, .. } = self.peer.reply()? else { return Err(unexpected()) };
        Ok((checkpoint, space))
    }

    /// Fails if the pass should stop.
    fn check(&self) -> Result<()> {
        self.peer.check().and_then(|()| self.status.check())
    }

    /// Whether what is read from `node` from now on holds for as long as the source shows `stamp`.
    fn prove(&self, node: &Node, stamp: Stamp) -> bool {
        node.stat.stamp() == stamp && self.prover.is_some_and(|prover| prover.prove(node))
    }
}
