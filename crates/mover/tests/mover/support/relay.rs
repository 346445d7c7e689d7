//! Stands between the two ends, to stop a transfer at a chosen byte.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{sleep, spawn};
use std::time::Duration;

use super::wait_until;

/// Passed as an allowance, ends the connection.
const CUT: usize = usize::MAX - 1;

pub struct Relay {
    pub address: String,
    state: Arc<State>,
}

struct State {
    passed: AtomicUsize,
    allowed: AtomicUsize,
}

impl Relay {
    /// Lets that many of the sender's bytes through, and then holds the rest.
    pub fn new(to: &str, allowed: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { passed: 0.into(), allowed: allowed.into() });
        let relay = Self { address: listener.local_addr().unwrap().to_string(), state: state.clone() };
        let to = to.to_owned();
        spawn(move || {
            for near in listener.incoming() {
                let ends = Arc::new([near.unwrap(), TcpStream::connect(&to).unwrap()]);
                let (replies, state) = (ends.clone(), state.clone());
                spawn(move || {
                    let _ = std::io::copy(&mut &replies[1], &mut &replies[0]);
                    let _ = replies[0].shutdown(Shutdown::Write);
                });
                spawn(move || {
                    let _ = state.forward(&ends[0], &ends[1]);
                    ends.iter().for_each(|end| _ = end.shutdown(Shutdown::Both));
                    let _ = state.allowed.compare_exchange(CUT, usize::MAX, SeqCst, SeqCst);
                });
            }
        });
        relay
    }

    fn passed(&self) -> usize {
        self.state.passed.load(SeqCst)
    }

    pub fn wait_until_it_holds(&self) {
        wait_until("the relay holds the stream", || self.passed() == self.state.allowed.load(SeqCst));
    }

    pub fn release(&self) {
        self.state.allowed.store(usize::MAX, SeqCst);
    }

    /// Drops what is held, and the connection. Later ones pass freely.
    pub fn cut(&self) {
        self.state.allowed.store(CUT, SeqCst);
        wait_until("the link is cut", || self.state.allowed.load(SeqCst) != CUT);
    }
}

impl State {
    fn forward(&self, mut from: &TcpStream, mut to: &TcpStream) -> std::io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let room = match self.allowed.load(SeqCst) {
                CUT => return Ok(()),
                allowed => (allowed - self.passed.load(SeqCst)).min(buffer.len()),
            };
            if room == 0 {
                sleep(Duration::from_millis(2));
                continue;
            }
            match from.read(&mut buffer[..room])? {
                0 => return Ok(()),
                len => to.write_all(&buffer[..len]).map(|()| self.passed.fetch_add(len, SeqCst))?,
            };
        }
    }
}
