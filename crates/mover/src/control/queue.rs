//! Takes requests from any thread, and runs their passes one at a time.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::events::{Event, Request};
use crate::send::{Sender, Status};
use crate::threads::lock;

const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// A move that is held for weeks makes passes without end, so only so many are remembered.
const REMEMBERED: usize = 4096;

/// What carries requests out.
pub trait Server {
    fn serve(&mut self, request: &Request, status: &Status) -> Result<Event>;

    /// When it is to get a plain request, if nobody has made one by then.
    fn next_due(&self) -> Option<Instant> {
        None
    }
}

impl Server for Sender {
    fn serve(&mut self, request: &Request, status: &Status) -> Result<Event> {
        Sender::serve(self, request, status)
    }
}

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    emit: Box<dyn Fn(&Event) + Send + Sync>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Request>,
    running: Option<(Request, Arc<Status>)>,
    ended: VecDeque<(String, Event)>,
    last_failed: bool,
    closed: bool,
}

impl Queue {
    pub fn new(emit: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), emit: Box::new(emit) }
    }

    /// An object that is no request is refused, so that a misspelt `seal` is not taken for a plain pass.
    pub fn submit_line(&self, line: &[u8]) {
        let Ok(object @ Value::Object(_)) = serde_json::from_slice(line) else {
            return self.submit(Request::default());
        };
        let id = object["id"].as_str().map(String::from);
        let request = serde_json::from_value::<Request>(object).map_err(|cause| cause.to_string());
        match request.and_then(check) {
            Ok(request) => self.submit(request),
            Err(cause) => {
                lock(&self.state).last_failed = true;
                (self.emit)(&Event::Error(
                    Error::other(format!("cannot read the request: {cause}")).into_failure(id),
                ));
            }
        }
    }

    pub fn submit(&self, request: Request) {
        let mut state = lock(&self.state);
        if let Some(id) = &request.id {
            if let Some((_, last)) = state.ended.iter().find(|(ended, _)| ended == id) {
                return (self.emit)(last);
            }
            let running = state.running.iter().map(|(running, _)| running);
            if running.chain(&state.waiting).any(|known| known.id == request.id) {
                return;
            }
        }
        if request.seal || request.hand_over {
            if let Some((_, status)) = state.running.as_ref().filter(|(running, _)| !running.seal) {
                status.preempt();
            }
            for overtaken in std::mem::take(&mut state.waiting) {
                if overtaken.seal || (overtaken.hand_over && request.hand_over) {
                    state.waiting.push_back(overtaken);
                } else {
                    self.end(
                        &mut state,
                        overtaken.id.clone(),
                        Event::Error(Error::preempted().into_failure(overtaken.id)),
                    );
                }
            }
        }
        state.waiting.push_back(request);
        self.changed.notify_one();
    }

    /// Tells all listeners of something that none has asked for.
    pub fn announce(&self, event: &Event) {
        (self.emit)(event);
    }

    /// No more requests will come.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.changed.notify_one();
    }

    /// Returns once the queue is closed and empty, with whether the last pass succeeded.
    pub fn run(&self, server: &mut impl Server) -> bool {
        while let Some((request, status)) = self.next(server.next_due()) {
            let (stop, stopped) = mpsc::channel::<()>();
            let progress = || (self.emit)(&Event::Progress(status.progress(request.id.clone())));
            let result = thread::scope(|scope| {
                scope.spawn(move || {
                    while stopped.recv_timeout(PROGRESS_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                        progress();
                    }
                });
                let result = server.serve(&request, &status);
                drop(stop);
                result
            });
            let mut state = lock(&self.state);
            (state.running, state.last_failed) = (None, result.is_err());
            let event = result.unwrap_or_else(|error| Event::Error(error.into_failure(request.id.clone())));
            self.end(&mut state, request.id, event);
        }
        !lock(&self.state).last_failed
    }

    fn next(&self, due: Option<Instant>) -> Option<(Request, Arc<Status>)> {
        let idle = |state: &mut State| state.waiting.is_empty() && !state.closed;
        let patience = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        let (mut state, waited) = self.changed.wait_timeout_while(lock(&self.state), patience, idle).ok()?;
        let request = state.waiting.pop_front().or(waited.timed_out().then(Request::default));
        state.running = request.map(|request| (request, Arc::default()));
        state.running.clone()
    }

    fn end(&self, state: &mut State, id: Option<String>, event: Event) {
        (self.emit)(&event);
        state.ended.extend(id.map(|id| (id, event)));
        if state.ended.len() > REMEMBERED {
            state.ended.pop_front();
        }
    }
}

fn check(request: Request) -> Result<Request, String> {
    if request.hand_over && (request.seal || request.read_back) {
        return Err("a hand-over makes no pass, so it can neither seal nor read back".into());
    }
    if request.compare && (request.seal || request.read_back || request.hand_over) {
        return Err("a comparison follows the seal, and is a request of its own".into());
    }
    Ok(request)
}
