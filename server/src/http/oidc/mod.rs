//! Signing in through an OpenID Connect provider, with the authorization code flow and PKCE.

mod args;
mod claims;
mod provider;

pub(super) use self::args::Args;
pub(super) use self::provider::{Attempt, Provider};
