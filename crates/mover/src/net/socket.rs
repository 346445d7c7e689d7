//! Making connections and listening for them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::{Link, tls};
use crate::Key;
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;

/// A new pod's address, and the network policy that admits its sender, can take seconds to work.
const PATIENCE: Duration = Duration::from_secs(15);
const ATTEMPT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

/// Tries until the receiver answers, patience has run out since `started`, or `give_way` says to stop.
pub fn connect(to: &str, key: &Key, started: Instant, give_way: impl Fn() -> bool) -> Result<Arc<Link>> {
    let unreachable = |cause: &io::Error| {
        let advice = "check the address, and that a receiver runs there";
        Error::new(FailureKind::Unreachable, format!("cannot connect to {to}: {cause}; {advice}"))
    };
    let addresses: Vec<_> = to.to_socket_addrs().map_err(|cause| unreachable(&cause))?.collect();
    for address in addresses.iter().cycle() {
        let tls = tls::client(key).map_err(|cause| Error::other(format!("cannot set up TLS: {cause}")))?;
        let cause =
            match TcpStream::connect_timeout(address, ATTEMPT).and_then(|socket| Link::open(socket, tls)) {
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

/// `[::]` means every address of both families, or of IPv4 alone on a kernel without IPv6.
pub fn listen(address: &str) -> Result<TcpListener> {
    let action = || format!("listen on {address}");
    let first = address.to_socket_addrs().doing(action)?.next();
    let wanted = first.ok_or(io::ErrorKind::AddrNotAvailable).doing(action)?;
    match bind(wanted) {
        Err(rustix::io::Errno::AFNOSUPPORT | rustix::io::Errno::ADDRNOTAVAIL)
            if wanted.ip().is_unspecified() =>
        {
            bind((Ipv4Addr::UNSPECIFIED, wanted.port()).into())
        }
        bound => bound,
    }
    .doing(action)
}

fn bind(address: SocketAddr) -> rustix::io::Result<TcpListener> {
    let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    sockopt::set_socket_reuseaddr(&socket, true)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    net::bind(&socket, &address)?;
    net::listen(&socket, 128)?;
    Ok(socket.into())
}
