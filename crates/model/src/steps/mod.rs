//! How to do one thing safely. A step does not know which operation calls it.
//!
//! A step is a function of a [`Context`](context::Context). It continues if its goal is already reached, and otherwise
//! breaks with the next thing to record, do or wait for. So an operation is a list of calls joined by `?`, and is run
//! from the top at every decision. Every step records its intent before it acts, and may be repeated by another engine.

pub mod archive;
pub mod cleanup;
pub mod commit;
pub mod context;
pub mod destinations;
pub mod fence;
pub mod fill;
pub mod health;
pub mod images;
pub mod lineage;
pub mod locks;
pub mod movers;
pub mod parking;
pub mod passes;
pub mod pending;
pub mod pins;
pub mod pods;
pub mod prepare;
pub mod rollback;
pub mod room;
pub mod sources;
pub mod start;
pub mod stop;
pub mod switch;
