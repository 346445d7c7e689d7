//! The answers to the [`crate::queries`], already narrowed to their reader.

mod dialogs;
mod keys;
mod lists;
mod pages;

pub use self::dialogs::*;
pub(crate) use self::keys::*;
pub use self::lists::*;
pub use self::pages::*;
