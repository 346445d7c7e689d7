//! The sender's way to the receiver, whose address can change.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::Key;
use crate::control::print;
use crate::error::{Error, Result};
use crate::events::{Event, Failure, FailureKind};
use crate::net::{Link, Listener, connect};
use crate::receive::acceptor;
use crate::send::Status;
use crate::standby::line::{Answer, Line, Word};
use crate::standby::peer::Peer;

/// After so long, the settings are read again for a new address.
const ATTEMPT: Duration = Duration::from_secs(2);

pub struct Remote {
    key: Key,
    peer: Arc<Peer>,
    line: Option<(SocketAddr, Line)>,
}

impl Remote {
    pub fn listen(address: SocketAddr, key: Key, peer: Peer) -> Result<Self> {
        let (listener, acceptor) = (Listener::bind(&address.to_string())?, acceptor(&key)?);
        print(&Event::Listening { addr: listener.address()? });
        let peer = Arc::new(peer);
        let caller = Arc::clone(&peer);
        thread::spawn(move || {
            loop {
                let proven = listener.accept().ok().and_then(|(socket, from)| {
                    Link::open(socket, acceptor.connection().ok()?).ok()?;
                    from.parse::<SocketAddr>().ok()
                });
                match proven {
                    Some(from) => caller.hear(from.ip()),
                    None => sleep(Duration::from_millis(20)),
                }
            }
        });
        Ok(Self { key, peer, line: None })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.peer
            .address()
            .ok_or_else(|| Error::new(FailureKind::Unreachable, "the settings name no receiver"))
    }

    /// Saying a word twice does no harm, so one that gets no answer on an old connection is said on a new one.
    pub fn exchange(&mut self, word: &Word, status: &Status) -> Result<Answer> {
        let address = self.address()?;
        let ask = |line: &mut Line| line.say(word).and_then(|()| line.hear::<Result<Answer, Failure>>());
        let old = self.line.take().filter(|(to, _)| *to == address);
        let (line, answer) =
            match old.and_then(|(_, mut line)| ask(&mut line).ok().map(|answer| (line, answer))) {
                Some(answered) => answered,
                None => {
                    let began = Instant::now();
                    let link = connect(&address.to_string(), &self.key, began, || {
                        status.is_preempted() || began.elapsed() > ATTEMPT
                    });
                    let unreachable = |_| {
                        Error::new(
                            FailureKind::Unreachable,
                            format!("no receiver with this key answers at {address}"),
                        )
                    };
                    let mut line = Line::new(link.map_err(unreachable)?);
                    let answer = ask(&mut line)?;
                    (line, answer)
                }
            };
        self.line = Some((address, line));
        answer.map_err(|failure| Error::new(failure.kind, format!("on the standby: {}", failure.message)))
    }
}
