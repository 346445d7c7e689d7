//! Follows a folder in passes, so that the one pass for which its writers are paused has little to read.
//!
//! A manifest names each file's pieces by their hashes. Every piece in it is with the engine or in a spool on this
//! node, so the folder can be delivered as the last pass found it, however it changes afterwards.

mod deliver;
mod keeper;
mod large;
mod link;
mod manifest;
pub mod messages;
mod pass;
mod spool;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use self::keeper::Keeper;
use self::link::Link;
use self::manifest::Manifest;
use self::messages::{Order, Report};
use self::pass::Pass;
use crate::archive::Excludes;
use crate::disk::Root;
use crate::error::{Error, Result};
use crate::events::Progress;
use crate::proof::Prover;
use crate::track::Tracker;

const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// How the folder is delivered.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Form {
    /// As the pieces that the engine lacks, and a listing
    Pieces,
    /// As a tar. Files that have long been at rest are read only then, and it fails if one has changed
    Tar,
    /// As a tar, with as much in the spool as there is room for
    SpooledTar,
}

pub struct Settings {
    pub dir: PathBuf,
    pub spool: PathBuf,
    pub form: Form,
    pub excludes: Excludes,
    pub track_writes: bool,
}

/// What the order in hand has done so far.
#[derive(Default)]
struct Counts {
    bytes: AtomicU64,
    files: AtomicU64,
}

/// Carries out orders until the engine hangs up. Returns false after a failure, which it has reported.
pub fn serve(settings: &Settings) -> Result<bool> {
    let (link, orders) = Link::open()?;
    let Err(error) = obey(settings, &link, &orders) else { return Ok(true) };
    link.tell(&Report::Failed(error.into_failure(None)))?;
    // Kubernetes drops what the engine has yet to read once this process ends.
    orders.iter().for_each(drop);
    Ok(false)
}

fn obey(settings: &Settings, link: &Link, orders: &mpsc::Receiver<Order>) -> Result<()> {
    let root = Root::open(&settings.dir)?;
    let keeper = Keeper::new(link, settings);
    let (mut manifest, mut prover) = (Manifest::default(), Prover::default());
    let mut tracker = settings.track_writes.then(Tracker::default);
    for order in orders {
        let counts = &Counts::default();
        let report = with_progress(link, counts, || match order {
            Order::Pass(kind) => {
                if !prover.begin_pass() {
                    manifest.forget_proofs();
                }
                let pass = Pass::begin(kind, &root, settings, &prover, &keeper, counts);
                pass.run(&mut manifest, tracker.as_mut()).map(Report::Passed)
            }
            Order::Deliver if settings.form == Form::Pieces => {
                deliver::as_pieces(&manifest, &keeper, link).map(Report::Delivered)
            }
            Order::Deliver => {
                deliver::as_tar(&manifest, &root, &keeper.spool, link, counts).map(Report::Delivered)
            }
            Order::Wanted(_) => Err(Error::protocol("an answer to no offer")),
        })?;
        root.check_present(&settings.dir)?;
        link.tell(&report)?;
    }
    Ok(())
}

fn with_progress<T>(link: &Link, counts: &Counts, work: impl FnOnce() -> T) -> T {
    let (stop, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while stopped.recv_timeout(PROGRESS_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (bytes_done, files_done) = (counts.bytes.load(Relaxed), counts.files.load(Relaxed));
                let progress =
                    Progress { bytes_done, files_done, bytes_sent: link.bytes_sent(), ..Progress::default() };
                let _ = link.tell(&Report::Progress(progress));
            }
        });
        let outcome = work();
        drop(stop);
        outcome
    })
}
