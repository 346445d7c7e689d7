//! The components that pages are made of.
//!
//! Every component returns an [`AnyView`](leptos::prelude::AnyView), and takes its children as [`Content`].
//! The bundle then has one copy of the rendering code, and not one for each shape of view.

mod button;
mod content;
mod dialog;
mod form;
mod icons;
mod layout;
mod state;
mod table;
mod text;
mod time;

pub(crate) use self::button::*;
pub(crate) use self::content::*;
pub(crate) use self::dialog::*;
pub use self::form::Choice;
pub(crate) use self::form::*;
pub use self::icons::Icon;
pub(crate) use self::icons::*;
pub(crate) use self::layout::*;
pub use self::state::Tone;
pub(crate) use self::state::*;
pub(crate) use self::table::*;
pub(crate) use self::text::*;
pub(crate) use self::time::*;
