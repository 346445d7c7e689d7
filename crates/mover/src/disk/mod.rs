//! File system access for both ends. Every name is opened relative to its folder's descriptor and no
//! link is followed, so paths have no length limit and cannot lead out of the tree.

mod cache;
mod census;
mod device;
mod file_system;
pub mod flags;
mod keeps;
mod node;
mod root;
mod segments;
mod stat;
mod walk;

pub use cache::{LEAST_UNCACHED_FILE, cache_room, leaving_cache_alone, leaving_segments_uncached};
pub use census::Census;
pub use device::Device;
pub use file_system::FileSystem;
pub use keeps::{Keeps, nameless, sees_trusted, supported};
pub use node::{Node, make_special};
pub use root::{Cursor, LOST_AND_FOUND, Root, join, machine_id, open_for_reading, split, vanished};
pub use segments::{Extents, PageMap, SegmentBuffer, page_runs, read_at_least};
pub use stat::{Stamp, Stat, exact_time, nanos, now, portable_hash};
pub use walk::{Found, walk};

pub use crate::wire::{FileId, Kind};

/// What is copied, or copied to.
#[derive(Clone, Debug)]
pub enum Volume {
    Folder(std::path::PathBuf),
    Device(std::path::PathBuf),
}
