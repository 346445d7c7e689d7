//! The sending end. A pass is: learn the target if need be, send what differs, commit.

mod clone;
mod compare;
mod compress;
mod content;
mod copy;
mod device;
mod difference;
mod file;
mod folder;
mod handover;
mod loans;
mod model;
mod origin;
mod pacing;
mod parts;
mod peer;
mod plan;
mod quiet;
mod rehash;
mod renames;
mod rounds;
mod status;
mod survey;
mod tracked;
mod watches;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

pub(crate) use rounds::{Found, Stage};
pub use status::Status;

use self::device::DevicePass;
use self::folder::Pass;
use self::model::Model;
use self::origin::{Origin, check_mounted, unmounted};
use self::pacing::Pacer;
use self::peer::{Peer, unexpected};
use self::watches::Watches;
use crate::digest::Hasher;
use crate::disk::{Device, FileId, Root, Volume, machine_id};
use crate::error::{Error, Result};
use crate::events::{Event, FailureKind, PassDone, Request};
use crate::key::Key;
use crate::net::connect;
use crate::pause::WriteCheck;
use crate::proof::Prover;
use crate::threads::lock;
use crate::track::Tracker;
use crate::wire::{Checkpoint, Op, Reply, Space, VERSION, Welcome};

pub struct Settings {
    pub source: Volume,
    pub to: String,
    pub key: Key,
    /// Bytes a second on the wire. Zero means no limit.
    pub limit: u64,
    /// Lets an empty source empty the target.
    pub allow_empty: bool,
    /// The source folder must be a mount point.
    pub mounted: bool,
    /// Reads only those parts of large files that the disk has written.
    pub track_writes: bool,
}

/// Between requests it holds nothing of the source open.
pub struct Sender {
    settings: Settings,
    prover: Prover,
    tracker: Option<Tracker>,
    watches: Mutex<Watches>,
    peer: Option<Peer>,
    /// True for as long as the connection lasts, and after that only at `checkpoint`.
    model: Option<Model>,
    checkpoint: Option<Checkpoint>,
    /// The source's disk, and its folder if it has one, at the last pass that was committed.
    disk: Option<u64>,
    origin: Option<Origin>,
    sealed: bool,
}

enum Source {
    Folder(PathBuf, Root),
    Device(Device),
}

impl Source {
    fn disk(&self) -> u64 {
        match self {
            Self::Folder(_, root) => root.stat.id.device,
            Self::Device(device) => device.id.device,
        }
    }
}

/// How a pass over a folder is made.
#[derive(Default)]
struct Manner<'a> {
    /// It makes no proofs, which can wait for the disk.
    is_urgent: bool,
    may_be_paced: bool,
    reads_back: bool,
    is_for_standby: bool,
    writes: Option<&'a WriteCheck>,
}

type Outcome = (PassDone, (Checkpoint, Space));

impl Sender {
    pub fn new(settings: Settings) -> Self {
        let prover = Prover::default();
        Self {
            tracker: settings.track_writes.then(Tracker::default),
            watches: Mutex::new(Watches::new()),
            settings,
            prover,
            peer: None,
            model: None,
            checkpoint: None,
            disk: None,
            origin: None,
            sealed: false,
        }
    }

    pub fn check_source(&self) -> Result<()> {
        self.open_source().map(drop)
    }

    /// After a failure, the next call starts from what the target then holds.
    pub fn serve(&mut self, request: &Request, status: &Status) -> Result<Event> {
        if request.compare {
            return self.compare(request, status).map(Event::PassDone);
        }
        if self.sealed {
            return Err(Error::other("the target is sealed, and takes no further pass"));
        }
        if request.hand_over {
            return Ok(Event::HandedOver { id: request.id.clone(), bytes: self.hand_over(status)? });
        }
        let started = Instant::now();
        let source = self.open_source()?;
        let welcome = self.greet(status, request.limit.unwrap_or(self.settings.limit))?;
        let done = self.pass(request, &source, status, &welcome).inspect_err(|error| self.recover(error))?;
        self.disk = Some(source.disk());
        self.origin = self.model.as_ref().and_then(|model| model.origin);
        if request.seal {
            self.note_sealed();
        }
        let (bytes_sent, throttled) = status.link_use();
        Ok(Event::PassDone(PassDone {
            id: request.id.clone(),
            read_back: request.read_back,
            sealed: request.seal,
            bytes_sent,
            bytes_read: status.bytes_read.get(),
            bytes_skipped: status.bytes_skipped.get(),
            bytes_changed: status.bytes_changed.get(),
            bytes_cloned: status.bytes_cloned.get(),
            files_changed: status.files_changed.get(),
            mended: status.mended.get(),
            seconds: started.elapsed().as_secs_f64(),
            throttled_seconds: throttled.as_secs_f64(),
            ..done
        }))
    }

    pub(crate) fn note_sealed(&mut self) {
        (self.sealed, self.peer) = (true, None);
        if let Some(tracker) = self.tracker.take() {
            // The kernel takes tens of milliseconds to let go of a tracepoint, and the workload is down.
            std::thread::spawn(|| drop(tracker));
        }
    }

    pub(crate) fn compare(&mut self, request: &Request, status: &Status) -> Result<PassDone> {
        let (started, source) = (Instant::now(), self.open_source()?);
        let Some(model) = self.model.take_if(|_| self.sealed) else {
            return Err(Error::other("a source can be compared once, after its seal"));
        };
        let done = match source {
            Source::Folder(_, root) => {
                compare::with_delivered(&root, model, &Hasher::new(&self.settings.key), status)?
            }
            // Its seal has read all of it.
            Source::Device(_) => PassDone::default(),
        };
        Ok(PassDone { id: request.id.clone(), seconds: started.elapsed().as_secs_f64(), ..done })
    }

    /// Forgets the target, unless the failure left the model true.
    fn recover(&mut self, error: &Error) {
        if !matches!(
            error.kind,
            FailureKind::Preempted | FailureKind::SourceNotQuiet | FailureKind::SourceGone
        ) {
            self.forget_target();
        }
    }

    pub(crate) fn forget_target(&mut self) {
        (self.peer, self.model, self.checkpoint) = (None, None, None);
    }

    fn hand_over(&mut self, status: &Status) -> Result<u64> {
        if self.model.is_some() {
            self.greet(status, 0)?;
        }
        let (Some(peer), Some(model)) = (&self.peer, &self.model) else { return Ok(0) };
        let handed = peer.commit().and_then(|(checkpoint, _)| {
            self.checkpoint = Some(checkpoint);
            handover::deposit(peer, model, &self.prover)
        });
        handed.inspect_err(|error| self.recover(error))
    }

    fn open_source(&self) -> Result<Source> {
        let (path, source) = match &self.settings.source {
            Volume::Folder(dir) => (dir, Root::open(dir).map(|root| Source::Folder(dir.clone(), root))),
            Volume::Device(path) => (path, Device::read_only(path).map(Source::Device)),
        };
        let source = source.map_err(|error| unmounted(error.message))?;
        if let (Source::Folder(dir, root), true) = (&source, self.settings.mounted) {
            check_mounted(root, dir)?;
        }
        if self.disk.is_some_and(|disk| disk != source.disk()) {
            return Err(unmounted(format!(
                "the source {path:?} is no longer on the same disk; mount that again"
            )));
        }
        Ok(source)
    }

    /// Makes sure of a live connection, and keeps the model only if the target is still as it says.
    fn greet(&mut self, status: &Status, limit: u64) -> Result<Welcome> {
        let started = Instant::now();
        let hello = |peer: &Peer| {
            status.use_link(&peer.link, limit);
            peer.tell(&Op::Hello { version: VERSION })?;
            let Reply::Welcome(welcome) = peer.reply()? else { return Err(unexpected()) };
            Ok(welcome)
        };
        if let Some(Ok(welcome)) = self.peer.as_ref().map(hello) {
            return Ok(welcome);
        }
        self.peer = None;
        let peer =
            Peer::new(connect(&self.settings.to, &self.settings.key, started, || status.is_preempted())?);
        let welcome = hello(&peer)?;
        if welcome.checkpoint.is_none() || welcome.checkpoint != self.checkpoint {
            self.model = None;
        }
        self.peer = Some(peer);
        Ok(welcome)
    }

    fn pass(
        &mut self,
        request: &Request,
        source: &Source,
        status: &Status,
        target: &Welcome,
    ) -> Result<PassDone> {
        self.checkpoint = None;
        if self.model.is_none() {
            self.model = handover::recall(self.peer.as_ref().expect("greeted"), &mut self.prover)?;
        }
        let (done, (checkpoint, space)) = match (source, target.device_bytes) {
            (Source::Folder(dir, root), None) => self.pass_folder(request, dir, root, status, target),
            (Source::Device(device), Some(_)) => self.pass_device(request, device, status, target),
            _ => Err(Error::other(
                "one end has a folder and the other a device; give both --dir, or both --device",
            )),
        }?;
        self.checkpoint = Some(checkpoint);
        if request.seal {
            let peer = self.peer.as_ref().expect("greeted");
            peer.tell(&Op::Seal { checkpoint })?;
            let Reply::Sealed = peer.reply()? else { return Err(unexpected()) };
        }
        Ok(PassDone { target_free_bytes: space.free_bytes, target_free_inodes: space.free_inodes, ..done })
    }

    fn pass_folder(
        &mut self,
        request: &Request,
        dir: &Path,
        root: &Root,
        status: &Status,
        target: &Welcome,
    ) -> Result<Outcome> {
        // A limit is the admin's own choice of pace.
        let may_be_paced = !request.seal && request.limit.unwrap_or(self.settings.limit) == 0;
        let manner = Manner {
            is_urgent: request.seal,
            may_be_paced,
            reads_back: request.read_back,
            ..Manner::default()
        };
        self.with_pass(manner, (dir, root), status, target, |pass, model, tracker| {
            let done = pass.run(model, request, tracker)?;
            Ok((done, if request.seal { pass.commit_for_good(model)? } else { pass.peer.commit()? }))
        })
    }

    /// Begins a pass over a folder, and has `work` make it.
    fn with_pass<T>(
        &mut self,
        manner: Manner,
        (dir, root): (&Path, &Root),
        status: &Status,
        target: &Welcome,
        work: impl FnOnce(&Pass, &mut Model, Option<&mut Tracker>) -> Result<T>,
    ) -> Result<T> {
        let clock_kept_on = self.prover.begin_pass();
        // On one disk, the copy's own writes would pass for the workload's.
        let device = root.stat.id.device;
        let is_paced = self.disk.is_none()
            && manner.may_be_paced
            && local_id(target).is_none_or(|target| target.device != device);
        let pass = Pass {
            pacer: is_paced.then(|| Pacer::new(device)).flatten(),
            dir,
            root,
            peer: self.peer.as_ref().expect("greeted"),
            status,
            hasher: Hasher::new(&self.settings.key),
            prover: (!manner.is_urgent).then_some(&self.prover),
            watches: &self.watches,
            target_root: local_id(target),
            keeps: target.keeps,
            reads_all: manner.reads_back || !self.tracker.as_ref().is_some_and(Tracker::is_audited),
            is_for_standby: manner.is_for_standby,
            writes: manner.writes,
        };
        let model = match &mut self.model {
            Some(model) => model,
            none if manner.is_for_standby => none.insert(pass.learn_target()?),
            none => none.insert(pass.list_target()?),
        };
        if !clock_kept_on {
            model.forget_proofs();
        }
        let origin = Origin::of(root)?;
        if !self.settings.allow_empty {
            pass.check_not_uncovered(&origin, model.origin.or(self.origin), model)?;
        }
        model.set_origin(origin);
        lock(&self.watches).confirm(model);
        self.tracker.iter_mut().for_each(|tracker| tracker.begin_pass(root, model, manner.reads_back));
        work(&pass, model, self.tracker.as_mut())
    }

    fn pass_device(
        &mut self,
        request: &Request,
        source: &Device,
        status: &Status,
        target: &Welcome,
    ) -> Result<Outcome> {
        let target_bytes = target.device_bytes.unwrap_or_default();
        if local_id(target) == Some(source.id) {
            return Err(Error::other("the source device is the target device"));
        }
        if target_bytes < source.size {
            let message =
                format!("the target device has {target_bytes} bytes, and the source needs {}", source.size);
            return Err(Error::new(FailureKind::DiskFull, message));
        }
        let (peer, hasher) = (self.peer.as_ref().expect("greeted"), Hasher::new(&self.settings.key));
        let pass = DevicePass { source, target_bytes, peer, status, hasher };
        let done = pass.run(self.model.get_or_insert_with(Model::new), request)?;
        let untracked = self.tracker.is_some().then(|| "the source is a raw device".into());
        Ok((PassDone { untracked, ..done }, peer.commit()?))
    }
}

/// The target's identity, which means something only if both ends share a kernel.
fn local_id(target: &Welcome) -> Option<FileId> {
    (target.machine.is_some() && target.machine == machine_id()).then_some(target.root)
}
