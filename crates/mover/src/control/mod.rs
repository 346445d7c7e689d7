//! The ways to ask a sender for passes: once, from stdin, or through a socket.

mod queue;
mod socket;

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::thread;

pub use socket::{attach, serve};

pub(crate) use self::queue::{Queue, Server};
pub(crate) use self::socket::listen;
use crate::events::{Event, Request};
use crate::send::Sender;

const MAX_LINE: u64 = 64 << 10;

/// Makes one pass, and returns whether it succeeded.
pub fn once(mut sender: Sender) -> bool {
    let queue = Queue::new(report);
    queue.submit(Request::default());
    queue.close();
    queue.run(&mut sender)
}

/// Makes a pass for each line on stdin, until that ends. Returns whether the last one succeeded.
pub fn follow(mut sender: Sender) -> bool {
    let queue = Arc::new(Queue::new(report));
    let requests = queue.clone();
    thread::spawn(move || {
        each_line(io::stdin().lock(), |line| requests.submit_line(line));
        requests.close();
    });
    queue.run(&mut sender)
}

/// Prints an event for programs on stdout, and a failure also for people on stderr.
pub fn report(event: &Event) {
    print(event);
    if let Event::Error(failure) = event {
        let _ = writeln!(io::stderr(), "error: {}", failure.message);
    }
}

/// A reader that has gone is no reason to stop a pass.
pub fn print(event: &Event) {
    let _ = io::stdout().lock().write_all(line(event).as_bytes());
}

fn line(event: &Event) -> String {
    serde_json::to_string(event).expect("events are plain data") + "\n"
}

/// Cuts a line that is longer than any request.
fn each_line(mut input: impl BufRead, mut handle: impl FnMut(&[u8])) {
    let mut line = Vec::new();
    while input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|len| len > 0) {
        if line.len() as u64 == MAX_LINE && !line.ends_with(b"\n") && input.skip_until(b'\n').is_err() {
            return;
        }
        handle(&line);
        line.clear();
    }
}
