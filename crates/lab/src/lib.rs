//! A real three-node Kubernetes on one machine, in Linux namespaces.
//!
//! One network namespace, with no link to the host, holds a bridge and the control plane. Each node is
//! a process tree with namespaces and a disk of its own. Every process lives under one cgroup and every
//! file under one folder, so taking the lab down needs no help from anything that runs in it.

pub mod api;
pub mod cluster;
pub mod control_plane;
pub mod csi;
pub mod datastore;
pub mod host;
pub mod images;
pub mod network;
pub mod node;
mod pki;
mod provisioner;
pub mod services;
pub mod state;
mod wait;
