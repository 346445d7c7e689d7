//! The connection that carries commits. The sender says a word, and the receiver answers it.

use std::net::Shutdown;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::events::{Failure, FailureKind, Round};
use crate::net::{Link, LinkReader};
use crate::wire::{Checkpoint, Frame, Header};

#[derive(Serialize, Deserialize)]
pub enum Word {
    Ask,
    /// The last try gave no round.
    Trouble(Failure),
    /// The folders' journals, up to these checkpoints, make this round. It is answered once it is applied.
    Commit {
        round: Round,
        checkpoints: Vec<Checkpoint>,
        seal: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// Where each folder's receiver listens.
    pub ports: Vec<u16>,
    pub round: Option<Round>,
    pub was_lost: bool,
}

pub struct Line {
    link: Arc<Link>,
    input: LinkReader,
}

impl Line {
    pub fn new(link: Arc<Link>) -> Self {
        Self { input: link.reader(), link }
    }

    pub fn say(&self, message: &impl Serialize) -> Result<()> {
        let payload = serde_json::to_vec(message).expect("plain data can be encoded");
        self.link.send(Header { len: payload.len(), ..Header::default() }, &payload)
    }

    pub fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let closed = || Error::new(FailureKind::ConnectionLost, "the other end closed the connection");
        let mut frame = Frame::default();
        frame.fill(Header::read(&mut self.input)?.ok_or_else(closed)?, &mut self.input)?;
        serde_json::from_slice(frame.raw()).map_err(Error::protocol)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.link.shut_down(Shutdown::Both);
    }
}
