//! How each thing in the cluster looks, wherever it appears.

mod archives;
mod chart;
mod checks;
mod disk;
mod drain;
mod kept;
mod lines;
mod moves;
mod node;
mod workload;

pub(crate) use self::archives::*;
pub(crate) use self::chart::*;
pub(crate) use self::checks::*;
pub(crate) use self::disk::*;
pub(crate) use self::drain::*;
pub(crate) use self::kept::*;
pub(crate) use self::lines::*;
pub(crate) use self::moves::*;
pub(crate) use self::node::*;
pub(crate) use self::workload::*;
