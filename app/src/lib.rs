//! The panel, compiled once for the server and once for the browser.
//!
//! The server turns an [`address::Address`] into a [`screen::Screen`], and a page is a plain function of
//! that. The first screen comes with the HTML, and later ones over the event stream.

#![recursion_limit = "256"]
#![warn(unreachable_pub)]

pub mod address;
#[cfg(feature = "ssr")]
pub mod backend;
#[cfg(feature = "hydrate")]
mod browser;
pub mod command;
mod dialogs;
#[cfg(feature = "ssr")]
pub mod document;
mod felis;
mod format;
mod frame;
mod pages;
pub mod panel;
pub mod refusal;

pub mod screen;
mod ui;

#[cfg(feature = "hydrate")]
pub use browser::hydrate;
use felis as platform;
pub use ui::Tone;
