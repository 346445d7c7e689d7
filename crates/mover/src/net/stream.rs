//! A connection by TCP, or within one machine by a Unix socket, which can also carry open files.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use crate::wire::MAX_FILES;

pub enum Stream {
    Tcp(TcpStream),
    Unix(UnixStream),
}

macro_rules! either {
    ($stream:expr, $socket:ident => $call:expr) => {
        match $stream {
            Stream::Tcp($socket) => $call,
            Stream::Unix($socket) => $call,
        }
    };
}

impl Stream {
    pub fn tcp(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true).map(|()| Self::Tcp(socket))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        match self {
            Self::Tcp(socket) => socket.try_clone().map(Self::Tcp),
            Self::Unix(socket) => socket.try_clone().map(Self::Unix),
        }
    }

    pub fn set_read_timeout(&self, limit: Duration) -> io::Result<()> {
        either!(self, socket => socket.set_read_timeout(Some(limit)))
    }

    pub fn set_write_timeout(&self, limit: Duration) -> io::Result<()> {
        either!(self, socket => socket.set_write_timeout(Some(limit)))
    }

    pub fn shutdown(&self, direction: Shutdown) -> io::Result<()> {
        either!(self, socket => socket.shutdown(direction))
    }

    /// The files arrive with the first of the bytes.
    pub fn write_with(&self, bytes: &[u8], files: &[OwnedFd]) -> io::Result<()> {
        let mut sent = 0;
        if let (Self::Unix(socket), [_, ..]) = (self, files) {
            let files: Vec<_> = files.iter().map(AsFd::as_fd).collect();
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            assert!(control.push(SendAncillaryMessage::ScmRights(&files)), "too many files for one frame");
            sent = rustix::io::retry_on_intr(|| {
                sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)
            })?;
        }
        Write::write_all(&mut &*self, &bytes[sent..])
    }

    pub fn read_with(&self, bytes: &mut [u8], files: &mut VecDeque<OwnedFd>) -> io::Result<usize> {
        let Self::Unix(socket) = self else { return Read::read(&mut &*self, bytes) };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(arrived) = message {
                files.extend(arrived);
            }
        }
        // With one file missing, every later one would be taken for another.
        if received.flags.contains(rustix::net::ReturnFlags::CTRUNC) {
            return Err(io::Error::other("the kernel withheld an open file that the peer sent"));
        }
        Ok(received.bytes)
    }
}

impl Read for &Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        either!(*self, socket => (&mut &*socket).read(bytes))
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        either!(*self, socket => (&mut &*socket).write(bytes))
    }

    /// After a failed handshake, rustls makes one such call to send all that is left, with its alert last.
    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        either!(*self, socket => (&mut &*socket).write_vectored(parts))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
