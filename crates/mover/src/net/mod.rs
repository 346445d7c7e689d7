//! One authenticated, encrypted connection between the two ends.

mod link;
mod socket;
mod throttle;
mod tls;

pub use link::{Link, LinkReader};
pub use socket::connect;
pub(crate) use socket::listen;
pub(crate) use tls::Acceptor;
