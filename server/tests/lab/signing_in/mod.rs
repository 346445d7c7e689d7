//! Who gets in, and with which rights.

mod glewlwyd;
mod members;
mod oidc;
mod sessions;
