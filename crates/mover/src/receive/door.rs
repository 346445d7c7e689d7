//! Lets in those who show the key.

use std::collections::VecDeque;
use std::net::Shutdown;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::Duration;

use crate::error::Error;
use crate::net::{Acceptor, Link, Listener, Stream};
use crate::threads::lock;

/// Connections that have yet to prove themselves. One more pushes out the oldest.
const MAX_STRANGERS: usize = 64;

struct Door {
    acceptor: Acceptor,
    current: Mutex<Weak<Link>>,
    admit: mpsc::Sender<Arc<Link>>,
    report: fn(Error),
}

/// Gives each sender's connection in turn. `report` hears who was turned away.
pub fn admit(listener: Arc<Listener>, acceptor: Acceptor, report: fn(Error)) -> mpsc::Receiver<Arc<Link>> {
    let (admit, senders) = mpsc::channel();
    let door = Arc::new(Door { acceptor, current: Mutex::default(), admit, report });
    thread::spawn(move || door.accept(&listener));
    senders
}

impl Door {
    fn accept(self: Arc<Self>, listener: &Listener) {
        let mut strangers: VecDeque<Weak<Stream>> = VecDeque::new();
        loop {
            let (socket, from) = match listener.accept() {
                Ok((socket, from)) => (Arc::new(socket), from),
                Err(cause) if cause.kind() == std::io::ErrorKind::InvalidInput => return,
                Err(_) => {
                    thread::sleep(Duration::from_millis(20));
                    continue;
                }
            };
            strangers.retain(|stranger| stranger.strong_count() > 0);
            if strangers.len() >= MAX_STRANGERS
                && let Some(oldest) = strangers.pop_front().and_then(|oldest| oldest.upgrade())
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            strangers.push_back(Arc::downgrade(&socket));
            let door = self.clone();
            // Without a thread the connection is dropped, and a real sender tries again.
            let _ = thread::Builder::new().spawn(move || door.greet(&socket, &from));
        }
    }

    /// A sender with the key replaces the one before it, which may be dead without having said so.
    fn greet(&self, socket: &Stream, from: &str) {
        let opened = self.acceptor.connection().map_err(std::io::Error::other).and_then(|tls| {
            let link = Link::open(socket.try_clone()?, tls)?;
            link.limit_write_stalls().map(|()| link)
        });
        match opened {
            Ok(link) => {
                let mut current = lock(&self.current);
                if let Some(previous) = current.upgrade() {
                    previous.shut_down(Shutdown::Both);
                }
                *current = Arc::downgrade(&link);
                // Nobody takes it once the target is sealed.
                let _ = self.admit.send(link);
            }
            // A check that the port is open.
            Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {}
            Err(cause) => {
                (self.report)(Error::other(format!(
                    "turned away {from}, which did not show the key: {cause}"
                )));
            }
        }
    }
}
