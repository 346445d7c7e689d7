//! Makes one folder, or block device, equal to another over TLS.
//!
//! ```text
//! control ─ requests ─> send: walk ─ plan ─ read, hash, compress ═ net ═> receive: write, verify, flush
//! ```
//!
//! The sender keeps a model of the target and takes every decision. The receiver checks and carries
//! out the operations of [`wire`], and keeps nothing in proportion to the tree but what one sender
//! leaves for the next.

pub mod archive;
pub mod capture;
pub mod control;
pub mod digest;
mod disk;
mod error;
pub mod events;
mod examine;
mod key;
pub mod net;
pub mod pause;
mod proof;
pub mod receive;
pub mod send;
pub mod standby;
mod sys;
mod tally;
mod threads;
mod track;
mod unlock;
pub mod wire;

pub use disk::Volume;
pub use error::{Error, Result};
pub use examine::{abilities, identify, measure, measure_device};
pub use key::Key;
pub use sys::prepare_process;
pub use unlock::unlock;
