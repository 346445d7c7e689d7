//! Who gets in, and with which rights.

mod members;
mod sessions;
