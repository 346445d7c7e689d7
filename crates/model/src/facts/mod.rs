//! What the cluster, the stores and the movers have reported, and the records that Drover keeps in the cluster.

pub(crate) mod archive;
pub mod cluster;
pub(crate) mod declared;
pub(crate) mod headline;
pub mod migration;
pub mod names;
pub(crate) mod objects;
pub mod problem;
pub(crate) mod standby;
pub mod subject;
pub mod units;
