//! How to do one thing safely. A step does not know which operation calls it.
//!
//! A step is a function of a [`Context`](context::Context). It continues if its goal is already reached, and otherwise
//! breaks with the next thing to record, do or wait for. So an operation is a list of calls joined by `?`, and is run
//! from the top at every decision. Every step records its intent before it acts, and may be repeated by another engine.

pub(crate) mod archive;
pub(crate) mod cleanup;
pub(crate) mod commit;
pub(crate) mod context;
pub(crate) mod destinations;
pub(crate) mod fence;
pub(crate) mod fill;
pub(crate) mod health;
pub(crate) mod images;
pub(crate) mod lineage;
pub(crate) mod locks;
pub(crate) mod movers;
pub(crate) mod parking;
pub(crate) mod passes;
pub(crate) mod pending;
pub(crate) mod pins;
pub(crate) mod pods;
pub(crate) mod prepare;
mod promotion;
pub(crate) mod rollback;
pub(crate) mod room;
pub(crate) mod sources;
pub(crate) mod start;
pub(crate) mod stop;
pub(crate) mod switch;
pub(crate) mod tracking;
