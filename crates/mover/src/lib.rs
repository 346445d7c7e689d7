//! Makes one folder, or block device, equal to another over TLS.
//!
//! ```text
//! control ─ requests ─> send: walk ─ plan ─ read, hash, compress ═ net ═> receive: write, verify, flush
//! ```
//!
//! The sender keeps a model of the target and takes every decision. The receiver checks and carries
//! out the operations of [`wire`], and keeps nothing in proportion to the tree but what one sender
//! leaves for the next.

pub mod events;

#[cfg(feature = "transfer")]
pub mod archive;
#[cfg(feature = "transfer")]
pub mod control;
#[cfg(feature = "transfer")]
pub mod digest;
#[cfg(feature = "transfer")]
mod disk;
#[cfg(feature = "transfer")]
mod error;
#[cfg(feature = "transfer")]
mod examine;
#[cfg(feature = "transfer")]
mod key;
#[cfg(feature = "transfer")]
pub mod net;
#[cfg(feature = "transfer")]
pub mod receive;
#[cfg(feature = "transfer")]
pub mod send;
#[cfg(feature = "transfer")]
mod sys;
#[cfg(feature = "transfer")]
mod tally;
#[cfg(feature = "transfer")]
mod threads;
#[cfg(feature = "transfer")]
mod unlock;
#[cfg(feature = "transfer")]
pub mod wire;

#[cfg(feature = "transfer")]
pub use disk::Volume;
#[cfg(feature = "transfer")]
pub use error::{Error, Result};
#[cfg(feature = "transfer")]
pub use examine::{abilities, identify, measure, measure_device};
#[cfg(feature = "transfer")]
pub use key::Key;
#[cfg(feature = "transfer")]
pub use sys::prepare_process;
#[cfg(feature = "transfer")]
pub use unlock::unlock;
