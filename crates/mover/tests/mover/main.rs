//! Runs the real binary at both ends. Owners, devices and mounts need root: see `make test-mover`.

mod architectures;
mod archives;
mod bad_input;
mod capture;
mod changes;
mod commands;
mod devices;
mod durable;
mod faithful;
mod features;
mod flags;
mod fresh;
mod handover;
mod local;
mod network;
mod page_cache;
mod pause;
mod property;
mod renames;
mod resume;
mod seal;
mod space;
mod standby;
mod support;
mod tracking;
