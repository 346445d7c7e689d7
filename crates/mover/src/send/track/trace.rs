//! Which parts of a disk have been written, from the tracepoint `block_rq_complete`.
//!
//! The kernel fires it before it tells anyone that a request is done. So once a flush has returned, the events
//! of all that it wrote have been counted.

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
    /// The disk's count of changed sectors when the trace had just begun.
    sectors_before: u64,
    state: Arc<Mutex<State>>,
}

struct State {
    rings: Vec<Ring>,
    fields: Fields,
    start: u64,
    written: Written,
    sectors_changed: u64,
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
        let state = State { rings, fields, start: disk.start, written, sectors_changed: 0, marker: None };
        let trace =
            Self { sectors_before: disk.sectors_changed()?, state: Arc::new(Mutex::new(state)), disk };
        let state = Arc::downgrade(&trace.state);
        thread::spawn(move || {
            while state.upgrade().map(|state| lock(&state).drain()).is_some() {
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

    /// Takes what has been written since the last call. After an error, the trace is of no further use.
    pub fn take(&self) -> Result<Written> {
        // A CPU that came online later has no ring, and another program's BPF filter can hide events from all.
        let expected = self.disk.sectors_changed()?.wrapping_sub(self.sectors_before);
        let mut state = lock(&self.state);
        state.catch_up()?;
        if state.sectors_changed < expected {
            return Err(Error::other("the disk has written more than its events show"));
        }
        Ok(Written { units: std::mem::take(&mut state.written.units), ..state.written })
    }
}

impl State {
    /// Returns once every hit up to now has been drained.
    fn catch_up(&mut self) -> Result<()> {
        let hits = self.rings.iter().map(Ring::hits).collect::<Result<Vec<_>, _>>();
        let (hits, started) = (hits.doing(|| "count the block events".into())?, Instant::now());
        loop {
            let is_overdue = started.elapsed() > PATIENCE;
            self.drain();
            let drained: Option<Vec<_>> = self.rings.iter().map(Ring::drained).collect();
            match drained {
                Some(drained) if drained.iter().zip(&hits).all(|(drained, hits)| drained >= hits) => {
                    return Ok(());
                }
                Some(_) if !is_overdue => thread::sleep(Duration::from_millis(1)),
                _ => return Err(Error::other("some of the disk's events were lost")),
            }
        }
    }

    fn drain(&mut self) {
        let Self { rings, fields, start, written, sectors_changed, marker } = self;
        for ring in rings {
            ring.drain(|event| {
                let first = u64::from_ne_bytes(event[fields.sector..].as_chunks().0[0]);
                let count = u64::from(u32::from_ne_bytes(event[fields.sectors..].as_chunks().0[0]));
                let sectors = first..first.saturating_add(count);
                if let [b'R', ..] | [b'F', b'R', ..] = event[fields.kind..] {
                    marker.take_if(|awaited| sectors.contains(awaited));
                } else if count > 0 {
                    *sectors_changed += count;
                    let offset = |sector: u64| sector.saturating_mul(SECTOR).saturating_sub(*start);
                    written
                        .units
                        .insert_range(written.units_of(&(offset(sectors.start)..offset(sectors.end))));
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
    let file = openat(mount, "events/block/block_rq_complete/format", OFlags::CLOEXEC, Mode::empty())?;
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
