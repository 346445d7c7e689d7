//! The way to the engine, on stdin and stdout. Any thread may use it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use super::messages::{self, Order, PieceId, Report};
use crate::error::{Context, Error, Result};
use crate::events::FailureKind;
use crate::threads::lock;

/// Those who wait for the answer to an offer, in the order of their offers. It is `None` once no answer can come.
type Askers = Mutex<Option<VecDeque<mpsc::Sender<Vec<bool>>>>>;

pub struct Link {
    output: Mutex<File>,
    askers: Arc<Askers>,
    bytes_sent: AtomicU64,
}

impl Link {
    /// The orders end when the engine hangs up.
    pub fn open() -> Result<(Self, mpsc::Receiver<Order>)> {
        let output = io::stdout().as_fd().try_clone_to_owned().doing(|| "open the output".into())?;
        crate::sys::widen_pipe(&output);
        let (askers, (forward, orders)) = (Arc::new(Mutex::new(Some(VecDeque::new()))), mpsc::channel());
        let link = Self { output: Mutex::new(output.into()), askers: askers.clone(), bytes_sent: 0.into() };
        thread::spawn(move || {
            while let Some(order) = read_order(&mut io::stdin()) {
                let mut askers = lock(&askers);
                match (order, askers.as_mut().filter(|waiting| !waiting.is_empty())) {
                    (Order::Wanted(answer), Some(waiting)) => {
                        drop(waiting.pop_front().map(|it| it.send(answer)))
                    }
                    (order, _) => drop(forward.send(order)),
                }
            }
            *lock(&askers) = None;
        });
        Ok((link, orders))
    }

    pub fn tell(&self, report: &Report) -> Result<()> {
        let bytes = messages::encode(report);
        self.bytes_sent.fetch_add(bytes.len() as u64, Relaxed);
        lock(&self.output).write_all(&bytes).map_err(|_| hung_up())
    }

    /// Returns, for each piece, whether the engine wants it.
    pub fn offer(&self, pieces: Vec<PieceId>) -> Result<Vec<bool>> {
        let (count, (asker, answer)) = (pieces.len(), mpsc::channel());
        let mut output = lock(&self.output);
        lock(&self.askers).as_mut().ok_or_else(hung_up)?.push_back(asker);
        output.write_all(&messages::encode(&Report::Offer(pieces))).map_err(|_| hung_up())?;
        drop(output);
        let wanted = answer.recv().map_err(|_| hung_up())?;
        if wanted.len() == count { Ok(wanted) } else { Err(Error::protocol("an answer of the wrong length")) }
    }

    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent.load(Relaxed)
    }
}

fn read_order(input: &mut impl Read) -> Option<Order> {
    let mut header = [0; 4];
    input.read_exact(&mut header).ok()?;
    let mut bytes = vec![0; messages::length(header)?];
    input.read_exact(&mut bytes).ok()?;
    messages::decode(&bytes)
}

fn hung_up() -> Error {
    Error::new(FailureKind::ConnectionLost, "the engine has hung up")
}
