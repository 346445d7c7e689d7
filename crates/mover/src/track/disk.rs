//! The disk under a source folder, if every change to a file's data must pass through that disk's queue.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{major, minor};

use crate::disk::{FileSystem, Root};
use crate::error::{Context, Error, Result};

pub const SECTOR: u64 = 512;

#[derive(Clone)]
pub struct Disk {
    /// The file system's device, as a file's status names it.
    pub device: u64,
    /// The whole disk, as the kernel's events name it.
    pub number: u64,
    /// Where the file system's partition begins, and its length, in bytes.
    pub start: u64,
    pub len: u64,
    /// The whole disk's folder in sysfs.
    folder: PathBuf,
}

impl Disk {
    /// The error says why the disk cannot be tracked.
    pub fn under(root: &Root) -> Result<Self> {
        let file_system = FileSystem::of(&root.fd);
        if !file_system.can_be_tracked() {
            return Err(Error::other("the source is on neither ext4 nor XFS"));
        }
        let device = root.stat.id.device;
        let label = format!("{}:{}", major(device), minor(device));
        let own = fs::canonicalize(format!("/sys/dev/block/{label}"))
            .doing(|| format!("find the device {label}"))?;
        let name = own.file_name().unwrap_or_default().to_string_lossy();
        let (folder, start) = match own.join("partition").exists() {
            true => (own.parent().unwrap_or(&own), number(&own.join("start"))? * SECTOR),
            false => (own.as_path(), 0),
        };
        let is_stacked = fs::read_dir(folder.join("slaves")).is_ok_and(|mut below| below.next().is_some());
        if is_stacked || !folder.join("mq").exists() {
            return Err(Error::other(format!("{name} is not a plain disk or partition")));
        }
        if number(&folder.join("queue/iostats"))? == 0 {
            return Err(Error::other(format!("{name} keeps no I/O statistics to check its events against")));
        }
        // Only this file shows the options that ext4 takes from its superblock.
        let options = match file_system {
            FileSystem::Ext4 => text(&Path::new("/proc/fs/ext4").join(&*name).join("options"))?,
            _ => mount_options(&text(Path::new("/proc/self/mountinfo"))?, &label),
        };
        if let Some(option) = options.split([',', '\n']).find(|option| bypasses_queue(option)) {
            return Err(Error::other(format!("{name} is mounted with {option}")));
        }
        let whole = text(&folder.join("dev"))?;
        let parts =
            whole.trim().split_once(':').and_then(|(high, low)| high.parse().ok().zip(low.parse().ok()));
        let (high, low): (u64, u64) = parts.ok_or_else(|| unreadable(folder))?;
        let len = number(&own.join("size"))? * SECTOR;
        Ok(Self { device, number: high << 20 | low, start, len, folder: folder.into() })
    }

    pub fn has_no_write_under_way(&self) -> bool {
        text(&self.folder.join("inflight")).is_ok_and(|counts| counts.split_whitespace().nth(1) == Some("0"))
    }

    /// The kernel's own count of the sectors that the disk has written or discarded.
    pub fn sectors_changed(&self) -> Result<u64> {
        let path = self.folder.join("stat");
        let counts =
            Vec::from_iter(text(&path)?.split_whitespace().map_while(|word| word.parse::<u64>().ok()));
        counts
            .get(6)
            .zip(counts.get(13))
            .map(|(written, discarded)| written + discarded)
            .ok_or_else(|| unreadable(&path))
    }
}

/// With these, data rests in a journal, is stored past the block layer, or lies on another device.
fn bypasses_queue(option: &str) -> bool {
    matches!(option, "data=journal" | "dax" | "dax=always" | "dax=inode") || option.starts_with("rtdev=")
}

fn mount_options(mounts: &str, label: &str) -> String {
    let own = mounts.lines().filter(|line| line.split(' ').nth(2) == Some(label));
    Vec::from_iter(own.filter_map(|line| line.rsplit(' ').next())).join(",")
}

fn text(path: &Path) -> Result<String> {
    fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into()).doing(|| format!("read {path:?}"))
}

fn number(path: &Path) -> Result<u64> {
    text(path)?.trim().parse().map_err(|_| unreadable(path))
}

fn unreadable(path: &Path) -> Error {
    Error::other(format!("{path:?} is not in the form that is known"))
}
