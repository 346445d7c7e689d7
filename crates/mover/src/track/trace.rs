//! Which parts of a disk have been written, from the tracepoint `block_bio_queue`.
//!
//! The kernel fires it in the task that submits a write. So once a flush has returned, the events of all that it wrote
//! have been counted. The end of a write would be the better moment, but some kernels drop the events of an idle CPU,
//! and that is where writes end.

use std::ffi::CString;
use std::fs::File;
use std::io::read_to_string;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use roaring::RoaringBitmap;
use rustix::fs::{Mode, OFlags, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::disk::{Disk, SECTOR};
use crate::digest::PAGE;
use crate::error::{Context, Error, Result};
use crate::sys::Ring;
use crate::threads::lock;

const DRAIN_EVERY: Duration = Duration::from_millis(10);
/// A hit is counted a moment before it can be read.
const PATIENCE: Duration = Duration::from_millis(200);

/// Parts of the file system's device.
pub struct Written {
    units: RoaringBitmap,
    unit_bytes: u64,
}

pub struct Trace {
    pub disk: Disk,
    state: Arc<Mutex<State>>,
}

struct State {
    disk: Disk,
    rings: Vec<Ring>,
    fields: Fields,
    written: Written,
    /// The units that have been written since the disk last had no write under way.
    unsettled: RoaringBitmap,
    sectors_changed: u64,
    /// The disk's own count of changed sectors, from when the writes that began before the trace had ended.
    sectors_before: Option<u64>,
    /// How far the disk's own count is ahead of the events' while no write is left.
    greatest_lead: i128,
    /// A sector whose read has yet to show up.
    marker: Option<u64>,
}

/// Where an event's raw data has its fields.
struct Fields {
    sector: usize,
    sectors: usize,
    kind: usize,
}

impl Written {
    /// The written parts of `bytes`.
    pub fn within(&self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.units.range(self.units_of(&bytes)).map(move |unit| {
            let start = u64::from(unit) * self.unit_bytes;
            start.max(bytes.start)..(start + self.unit_bytes).min(bytes.end)
        })
    }

    fn units_of(&self, bytes: &Range<u64>) -> Range<u32> {
        let fit = |unit: u64| unit.try_into().unwrap_or(u32::MAX);
        fit(bytes.start / self.unit_bytes)..fit(bytes.end.div_ceil(self.unit_bytes))
    }
}

impl Trace {
    pub fn start(disk: Disk) -> Result<Self> {
        let format =
            event_format().doing(|| "read the block layer's events, which takes a privileged pod".into())?;
        let (id, fields) = parse(&format)
            .ok_or_else(|| Error::other("this kernel's block events are of an unknown form"))?;
        let filter = CString::new(format!("dev == {}", disk.number)).expect("digits hold no NUL");
        let mut rings = Vec::new();
        for cpu in 0.. {
            match Ring::open(id, cpu, &filter) {
                Err(offline) if offline.raw_os_error() == Some(libc::ENODEV) => {}
                Err(past_last) if past_last.raw_os_error() == Some(libc::EINVAL) && cpu > 0 => break,
                ring => rings.push(ring.doing(|| "trace the block layer".into())?),
            }
        }
        // The units are as small as a bitmap allows, with room for the device to double.
        let unit_bytes = (disk.len >> 31).next_power_of_two().max(PAGE as u64);
        let written = Written { units: RoaringBitmap::new(), unit_bytes };
        let state = State {
            disk: disk.clone(),
            rings,
            fields,
            written,
            unsettled: RoaringBitmap::new(),
            sectors_changed: 0,
            sectors_before: None,
            greatest_lead: i128::MIN,
            marker: None,
        };
        let trace = Self { state: Arc::new(Mutex::new(state)), disk };
        let state = Arc::downgrade(&trace.state);
        thread::spawn(move || {
            while state.upgrade().map(|state| lock(&state).settle()).is_some() {
                thread::sleep(DRAIN_EVERY);
            }
        });
        Ok(trace)
    }

    /// Whether an event can tell this byte of the file system's device from its neighbours.
    pub fn covers(&self, offset: u64) -> bool {
        offset / lock(&self.state).written.unit_bytes < u64::from(u32::MAX)
    }

    /// Whether `read` shows up as a read of this byte of the file system's device.
    pub fn sees(&self, offset: u64, read: impl FnOnce()) -> Result<bool> {
        lock(&self.state).marker = Some((self.disk.start + offset) / SECTOR);
        read();
        let mut state = lock(&self.state);
        state.catch_up()?;
        Ok(state.marker.take().is_none())
    }

    /// Takes what has been written since the last call, and again what may still have been on its way to the disk then.
    /// After an error, the trace is of no further use.
    pub fn take(&self) -> Result<Written> {
        let mut state = lock(&self.state);
        // A CPU that came online later has no ring, and another program's BPF filter can hide events from all.
        let sectors = self.disk.sectors_changed()?;
        state.catch_up()?;
        if state.sectors_before.is_some_and(|before| state.sectors_changed < sectors.wrapping_sub(before)) {
            return Err(Error::other("the disk has written more than its events show"));
        }
        state.settle();
        let unsettled = state.unsettled.clone();
        Ok(Written { units: std::mem::replace(&mut state.written.units, unsettled), ..state.written })
    }
}

impl State {
    /// Returns once every hit up to now has been drained. The count is read after the drain, since on a busy disk later
    /// events would make up for a lost one.
    fn catch_up(&mut self) -> Result<()> {
        for index in 0..self.rings.len() {
            let started = Instant::now();
            loop {
                let is_overdue = started.elapsed() > PATIENCE;
                self.drain();
                let ring = &self.rings[index];
                let hits = ring.hits().doing(|| "count the block events".into())?;
                match ring.drained() {
                    Some(drained) if drained == hits => break,
                    Some(_) if !is_overdue => thread::yield_now(),
                    _ => return Err(Error::other("some of the disk's events were lost")),
                }
            }
        }
        Ok(())
    }

    /// The disk does not count a write as under way while it waits its turn, so its total must have caught up too.
    fn settle(&mut self) {
        let sectors = self.disk.sectors_changed();
        self.drain();
        let (Ok(sectors), true) = (sectors, self.disk.has_no_write_under_way()) else { return };
        let lead = i128::from(sectors) - i128::from(self.sectors_changed);
        if lead >= self.greatest_lead {
            self.unsettled.clear();
            self.greatest_lead = lead;
        }
        self.sectors_before = self.sectors_before.or_else(|| self.disk.sectors_changed().ok());
    }

    fn drain(&mut self) {
        let Self { disk, rings, fields, written, unsettled, sectors_changed, marker, .. } = self;
        for ring in rings {
            ring.drain(|event| {
                let first = u64::from_ne_bytes(event[fields.sector..].as_chunks().0[0]);
                let count = u64::from(u32::from_ne_bytes(event[fields.sectors..].as_chunks().0[0]));
                let sectors = first..first.saturating_add(count);
                if let [b'R', ..] | [b'F', b'R', ..] = event[fields.kind..] {
                    marker.take_if(|awaited| sectors.contains(awaited));
                } else if count > 0 {
                    *sectors_changed += count;
                    let offset = |sector: u64| sector.saturating_mul(SECTOR).saturating_sub(disk.start);
                    let units = written.units_of(&(offset(sectors.start)..offset(sectors.end)));
                    unsettled.insert_range(units.clone());
                    written.units.insert_range(units);
                }
            });
        }
    }
}

/// The mount that this makes is attached nowhere, and ends with its descriptor.
fn event_format() -> std::io::Result<String> {
    let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    let mount = fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
    let file = openat(mount, "events/block/block_bio_queue/format", OFlags::CLOEXEC, Mode::empty())?;
    read_to_string(File::from(file))
}

fn parse(format: &str) -> Option<(u64, Fields)> {
    let id = format.lines().find_map(|line| line.strip_prefix("ID: "))?.parse().ok()?;
    let offset = |declaration: &str, size: &str| {
        let line = format.lines().find(|line| line.contains(declaration) && line.contains(size))?;
        line.split_once("offset:")?.1.split_once(';')?.0.parse().ok()
    };
    let (sector, sectors) = (offset(" sector;", "size:8;")?, offset(" nr_sector;", "size:4;")?);
    Some((id, Fields { sector, sectors, kind: offset(" rwbs[", "size:")? }))
}
