//! The parts that pages are made of. Each is a plain function of its data and returns an erased view,
//! which keeps types small and lets Leptos patch the page in place when the data changes.

mod controls;
mod dialog;
mod icons;
mod layout;
mod state;
mod table;

pub use self::controls::*;
pub use self::dialog::*;
pub use self::icons::*;
pub use self::layout::*;
pub use self::state::*;
pub use self::table::*;
