//! One authenticated, encrypted connection between the two ends.

mod connect;
mod link;
mod listener;
mod stream;
mod throttle;
mod tls;

pub use connect::connect;
pub use link::{Link, LinkReader};
pub(crate) use listener::{Listener, bind_unix};
pub(crate) use stream::Stream;
pub(crate) use tls::Acceptor;

/// Starts an address that is the path of a Unix socket.
const UNIX: &str = "unix:";
