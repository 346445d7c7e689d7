//! The panel, compiled once for the server and once for the browser.
//!
//! [`app`] has the routes. A page or a dialog reads one of the [`queries`] through [`live`], and its forms call
//! the server functions in [`actions`]. On the server, `backend` answers the queries.

#![recursion_limit = "256"]

pub mod actions;
pub mod address;
pub mod app;
#[cfg(feature = "ssr")]
pub mod backend;
#[cfg(feature = "hydrate")]
mod browser;
pub mod data;
mod dialogs;
#[cfg(feature = "ssr")]
pub mod document;
mod felis;
mod format;
mod frame;
pub mod live;
mod pages;
pub mod queries;
pub mod refusal;
mod ui;
mod widgets;

#[cfg(feature = "hydrate")]
pub use browser::hydrate;
use felis as platform;
pub use ui::{Choice, Icon, Tone};
