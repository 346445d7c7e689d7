//! What the lab needs from the machine: programs, cgroups and processes.

pub mod cgroup;
pub mod process;
pub mod tools;
