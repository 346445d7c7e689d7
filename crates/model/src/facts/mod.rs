//! What the cluster, the stores and the movers have reported, and the records that Drover keeps in the cluster.

pub mod archive;
pub mod cluster;
pub mod declared;
pub mod headline;
pub mod migration;
pub mod names;
pub mod objects;
pub mod problem;
pub mod subject;
pub mod units;
