//! The source's node: its folders as it sees them, and the pods that write to them.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2};

use crate::disk::{Root, Stat};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::pause::{self, Freezer, WriteCheck};
use crate::standby::writers::{self, Place};
use crate::standby::{Pausing, Source};

pub struct Host {
    pausing: Pausing,
    places: Vec<Place>,
    /// The node's own root, if this process may see it.
    root: Option<OwnedFd>,
    /// For each folder, whether it has been seen at its path on the node.
    was_seen: Vec<bool>,
    /// The longest since it was last taken, in seconds. Pauses that gave no moment count too.
    pub longest_pause: Option<f64>,
}

/// What has become of a folder's path on the node.
pub enum Departure {
    Missing,
    /// It names another folder, which only a new mount can reach.
    Replaced,
}

impl Host {
    /// Thaws what an earlier sender has left frozen, if its guard was killed along with it.
    pub fn new(dirs: &[PathBuf], pausing: Pausing) -> Result<Self> {
        let places = dirs.iter().map(|dir| Place::of(dir)).collect::<Result<_>>()?;
        let root = open("/proc/1/root", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok();
        let host = Self { pausing, places, root, was_seen: vec![false; dirs.len()], longest_pause: None };
        let left =
            fs::read(host.note()).ok().and_then(|text| serde_json::from_slice::<Vec<Freezer>>(&text).ok());
        left.iter().flatten().for_each(Freezer::thaw);
        Ok(host)
    }

    /// A mount keeps its folder when that is moved away or covered, and the workload may then write to another.
    pub fn departure(&mut self, dirs: &[PathBuf], sources: &[Source]) -> Option<Departure> {
        let root = self.root.as_ref()?;
        dirs.iter().zip(sources).zip(&mut self.was_seen).find_map(|((dir, source), was_seen)| {
            let found = openat2(
                root,
                &source.host_path,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
                ResolveFlags::IN_ROOT,
            );
            let there = found.and_then(Stat::of).ok().map(|stat| stat.id);
            let is_same = there.is_some() && there == Root::open(dir).ok().map(|root| root.stat.id);
            *was_seen |= is_same;
            (*was_seen && !is_same).then_some(if there.is_some() {
                Departure::Replaced
            } else {
                Departure::Missing
            })
        })
    }

    /// Has `read` read one moment. Returns the pause's length, if any pod had to be paused.
    pub fn in_one_moment<T: Send>(
        &mut self,
        budget: Duration,
        read: impl FnOnce(&WriteCheck) -> Result<T> + Send,
        overrun: impl FnOnce(),
    ) -> Result<(T, Option<f64>)> {
        let Pausing { cgroups, guard } = &self.pausing;
        let checked = || {
            let writes = WriteCheck::begin();
            read(&writes).map(|found| (found, writes.was_written()))
        };
        let frozen = writers::of(&self.places, cgroups);
        let ((found, was_written), seconds) = if frozen.is_empty() {
            (checked()?, None)
        } else {
            fs::write(self.note(), serde_json::json!(frozen).to_string())
                .doing(|| "note the pods to pause".into())?;
            let paused = pause::during(&frozen, guard, budget, checked, overrun);
            let _ = fs::remove_file(self.note());
            let (thawed, found) = paused.map_err(|error| discarded(&error.message))?;
            self.longest_pause = Some(thawed.seconds.max(self.longest_pause.unwrap_or(0.0)));
            match (thawed.fault, found) {
                (None, Some(found)) => (found?, Some(thawed.seconds)),
                (fault, _) => return Err(discarded(&fault.unwrap_or_default())),
            }
        };
        if !writers::of(&self.places, cgroups).iter().all(|pod| frozen.contains(pod)) {
            return Err(discarded("a new pod came to the volume"));
        }
        if was_written {
            return Err(discarded("something outside its pods wrote to the volume"));
        }
        Ok((found, seconds))
    }

    fn note(&self) -> PathBuf {
        Path::with_extension(&self.pausing.guard, "frozen")
    }
}

fn discarded(cause: &str) -> Error {
    Error::new(FailureKind::NoMoment, format!("a pause did not count, since {cause}"))
}
