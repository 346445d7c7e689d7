//! Making a connection.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Link, Stream, UNIX, tls};
use crate::Key;
use crate::error::{Error, Result};
use crate::events::FailureKind;

/// A new pod's address, and the network policy that admits its sender, can take seconds to work.
const PATIENCE: Duration = Duration::from_secs(15);
const ATTEMPT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

enum Address<'a> {
    Tcp(SocketAddr),
    Unix(&'a str),
}

/// Tries until the receiver answers, patience has run out since `started`, or `give_way` says to stop.
pub fn connect(to: &str, key: &Key, started: Instant, give_way: impl Fn() -> bool) -> Result<Arc<Link>> {
    let unreachable = |cause: &io::Error| {
        let advice = "check the address, and that a receiver runs there";
        Error::new(FailureKind::Unreachable, format!("cannot connect to {to}: {cause}; {advice}"))
    };
    let addresses: Vec<_> = match to.strip_prefix(UNIX) {
        Some(path) => vec![Address::Unix(path)],
        None => to.to_socket_addrs().map_err(|cause| unreachable(&cause))?.map(Address::Tcp).collect(),
    };
    for address in addresses.iter().cycle() {
        let tls = tls::client(key).map_err(|cause| Error::other(format!("cannot set up TLS: {cause}")))?;
        let socket = match address {
            Address::Tcp(address) => TcpStream::connect_timeout(address, ATTEMPT).and_then(Stream::tcp),
            Address::Unix(path) => UnixStream::connect(path).map(Stream::Unix),
        };
        let cause = match socket.and_then(|socket| Link::open(socket, tls)) {
            Ok(link) => return Ok(link),
            Err(cause) => cause,
        };
        match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                return Err(Error::other(format!(
                    "the receiver at {to} has another key; give both ends the same"
                )));
            }
            Some(other) => return Err(Error::other(format!("what answers at {to} is no receiver: {other}"))),
            None if started.elapsed() >= PATIENCE => return Err(unreachable(&cause)),
            None if give_way() => return Err(Error::preempted()),
            None => sleep(PAUSE),
        }
    }
    Err(unreachable(&io::ErrorKind::AddrNotAvailable.into()))
}
