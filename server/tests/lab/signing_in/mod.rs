//! Who gets in, and with which rights.

mod command_line;
mod glewlwyd;
mod members;
mod oidc;
mod sessions;
