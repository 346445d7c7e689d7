//! Listening for connections.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use super::{Stream, UNIX};
use crate::error::{Context, Result};

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener, String),
}

impl Listener {
    /// `[::]` means every address of both families, or of IPv4 alone on a kernel without IPv6.
    pub fn bind(address: &str) -> Result<Self> {
        if let Some(path) = address.strip_prefix(UNIX) {
            return Ok(Self::Unix(bind_unix(Path::new(path))?, address.into()));
        }
        let action = || format!("listen on {address}");
        let first = address.to_socket_addrs().doing(action)?.next();
        let wanted = first.ok_or(io::ErrorKind::AddrNotAvailable).doing(action)?;
        match bind_tcp(wanted) {
            Err(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL) if wanted.ip().is_unspecified() => {
                bind_tcp((Ipv4Addr::UNSPECIFIED, wanted.port()).into())
            }
            bound => bound,
        }
        .map(Self::Tcp)
        .doing(action)
    }

    pub fn address(&self) -> Result<String> {
        match self {
            Self::Tcp(listener) => {
                Ok(listener.local_addr().doing(|| "read the listening address".into())?.to_string())
            }
            Self::Unix(_, address) => Ok(address.clone()),
        }
    }

    /// A connection, and words for who made it.
    pub fn accept(&self) -> io::Result<(Stream, String)> {
        match self {
            Self::Tcp(listener) => {
                listener.accept().and_then(|(socket, from)| Ok((Stream::tcp(socket)?, from.to_string())))
            }
            Self::Unix(listener, _) => Ok((Stream::Unix(listener.accept()?.0), "a local process".into())),
        }
    }

    /// On Linux this refuses further connections, and wakes the thread that waits for one.
    pub fn close(&self) -> Result<()> {
        let socket = match self {
            Self::Tcp(listener) => listener.as_fd(),
            Self::Unix(listener, _) => listener.as_fd(),
        };
        net::shutdown(socket, net::Shutdown::Both).doing(|| "stop listening".into())
    }
}

/// Takes the place of a dead process's socket, but not of a live one's, nor of any other file.
/// Only this user can connect.
pub fn bind_unix(path: &Path) -> Result<UnixListener> {
    let action = || format!("listen on the socket {path:?}");
    let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err() {
        std::fs::remove_file(path).doing(action)?;
    }
    let umask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let bound = UnixListener::bind(path);
    rustix::process::umask(umask);
    bound.doing(action)
}

fn bind_tcp(address: SocketAddr) -> rustix::io::Result<TcpListener> {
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
