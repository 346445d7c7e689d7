//! A reader of server-sent events.

use std::io::{BufRead, BufReader};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub struct Stream {
    socket: TcpStream,
    /// Each event's data and time of arrival, to be searched afterwards. Absent until the first state is whole.
    events: Arc<Mutex<Option<Vec<Event>>>>,
}

type Event = (Instant, Vec<u8>);

impl Stream {
    pub fn read(socket: TcpStream) -> Self {
        let lines = BufReader::with_capacity(1 << 16, socket.try_clone().unwrap()).split(b'\n');
        let stream = Self { socket, events: Arc::default() };
        let events = stream.events.clone();
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let mut events = events.lock().unwrap();
                match &mut *events {
                    None if line == b"event: synced" || line == b"event: update" => {
                        *events = Some(Vec::new())
                    }
                    Some(events) if line.starts_with(b"data:") => events.push((Instant::now(), line)),
                    _ => {}
                }
            }
        });
        stream
    }

    /// Since the first state, or since [`Self::forget`].
    pub fn count(&self) -> usize {
        self.events.lock().unwrap().as_ref().map_or(0, Vec::len)
    }

    pub fn forget(&self) {
        self.events.lock().unwrap().iter_mut().for_each(Vec::clear);
    }

    /// When the first event that has `text` arrived.
    pub fn heard(&self, text: &str) -> Option<Instant> {
        let events = self.events.lock().unwrap();
        let has_text = |(_, data): &&Event| str::from_utf8(data).unwrap().contains(text);
        events.iter().flatten().find(has_text).map(|(at, _)| *at)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
