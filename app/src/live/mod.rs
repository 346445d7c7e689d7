//! Data from the server that stays up to date.
//!
//! [`Live`] loads the answer to one of the [`crate::queries`] into a `Resource`. In a browser, one event stream
//! then follows every query on screen, and carries only the rows that changed.

mod data;
pub mod delta;
pub(crate) mod lean;
mod loading;

use std::sync::Arc;
use std::time::Duration;

use drover_model::rights::{Right, Rights};
use jiff::Timestamp;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::data::*;
pub(crate) use self::loading::Live;
use crate::queries::{Answer, AnyQuery};
use crate::refusal::Refusal;

/// A stream sends an update at least this often, so silence means that it is broken.
pub const HEARTBEAT: Duration = Duration::from_secs(10);

/// An answer, and those of the reader's rights that bear on it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    #[serde(deserialize_with = "lean::field")]
    pub rights: Rights,
    #[serde(deserialize_with = "lean::field")]
    pub answer: Answer,
}

pub type Loaded = Result<Reading, Refusal>;

/// One event of the stream.
#[derive(Serialize, Deserialize)]
pub struct Message {
    pub now: Timestamp,
    /// For each query of the stream, how its answer has changed, if it has.
    pub changes: Vec<Option<delta::Delta>>,
    /// The server ends the stream here to free a connection, and the browser should ask again shortly.
    pub is_last: bool,
}

/// The state of the browser's stream.
#[derive(Clone, Copy)]
pub(crate) struct Connection {
    /// The server's clock, since the browser's may be wrong.
    pub now: RwSignal<Timestamp>,
    pub is_lost: RwSignal<bool>,
}

pub(crate) fn use_clock() -> ReadSignal<Timestamp> {
    expect_context::<Connection>().now.read_only()
}

/// The time. Only while it `matters` is the view made again as it passes.
pub(crate) fn clock_while(matters: bool) -> Timestamp {
    if matters { use_clock().get() } else { use_clock().get_untracked() }
}

/// The reader's rights, as the nearest [`Live`] knows them.
pub(crate) fn use_rights() -> Arc<Rights> {
    expect_context()
}

/// Says that the reader lacks a right, if they do. An empty namespace means the whole cluster.
pub(crate) fn lacks(right: Right, namespace: &str) -> Option<String> {
    use_rights().obstacle(right, namespace)
}

/// Returns a [`Loaded`] as JSON text. The first page and the stream also carry it as text, so the bundle needs
/// only one decoder for it.
#[server(prefix = "/fn", endpoint = "read", input = leptos::server_fn::codec::Json)]
pub async fn read(query: AnyQuery) -> Result<String, Refusal> {
    let crate::backend::Visit { viewer, .. } = expect_context();
    Ok(delta::lines(&viewer.read(&viewer.backend.service.snapshot(), &query).await))
}

/// Tells a browser that has lost its stream whether it is still signed in, and its bundle still current.
#[server(prefix = "/fn", endpoint = "build")]
pub async fn serving_build() -> Result<String, Refusal> {
    Ok(expect_context::<crate::backend::Visit>().build.into())
}
