//! The parts that pages are made of. Each is a plain function of its data and returns an erased view,
//! which keeps types small and lets Leptos patch the page in place when the data changes.

mod controls;
mod dialog;
mod icons;
mod layout;
mod state;
mod table;

pub(crate) use self::controls::*;
pub(crate) use self::dialog::*;
pub(crate) use self::icons::*;
pub(crate) use self::layout::*;
pub use self::state::*;
pub(crate) use self::table::*;
