//! Drover's binary against the lab's real Kubernetes. `make test-lab` starts a lab and runs these.

mod admission;
mod archives;
mod control;
mod conventions;
mod crashes;
mod datastore;
mod declared;
#[cfg(feature = "panel")]
mod disks;
mod drivers;
mod faults;
mod felis;
#[cfg(feature = "panel")]
mod install;
mod kinds;
mod kit;
mod large_data;
mod last_copy;
mod last_pass;
#[cfg(feature = "panel")]
mod maintenance;
mod moves;
mod outage;
mod pinned;
mod plans;
mod postgres;
mod refusals;
mod repeats;
#[cfg(feature = "panel")]
mod scale;
#[cfg(feature = "panel")]
mod signing_in;
mod simulator;
mod standbys;
mod storage;
mod surroundings;
mod ties;
#[cfg(feature = "panel")]
mod told;
mod troubled_nodes;
