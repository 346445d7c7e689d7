//! File system access for both ends. Every name is opened relative to its folder's descriptor and no
//! link is followed, so paths have no length limit and cannot lead out of the tree.

mod census;
mod file_system;
pub mod flags;
mod keeps;
mod node;
mod root;
mod segments;
mod stat;
mod walk;

pub use census::Census;
pub use file_system::FileSystem;
pub use keeps::{Keeps, sees_trusted, supported};
pub use node::{Node, make_special};
pub use root::{Cursor, LOST_AND_FOUND, Root, join, machine_id, open_for_reading, split, vanished};
pub use segments::{Extents, PageMap, SegmentBuffer, page_runs, read_at_least};
pub use stat::{Stamp, Stat, now};
pub use walk::{Found, walk};

pub use crate::wire::{FileId, Kind};
