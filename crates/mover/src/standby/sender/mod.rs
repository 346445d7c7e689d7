//! The source's end. It makes a round whenever one is due, and on request.

mod host;
mod remote;
mod round;

use std::time::{Duration, Instant};

use self::host::Host;
use self::remote::Remote;
use super::line::Word;
use super::peer::Peer;
use super::{End, Pausing};
use crate::Volume;
use crate::control::{self, Server, print};
use crate::error::{Error, Result};
use crate::events::{Event, FailureKind, PassDone, Request, Standing};
use crate::send::{self, Sender, Status};

const LEAST_REST: Duration = Duration::from_millis(200);
/// A burst of writes can spoil the tries for so long, and a rest would only leave the standby older.
const BURST: Duration = Duration::from_secs(30);
/// After that, a try is followed by a rest of so many times its length, so that it cannot keep the disk busy.
const REST_AFTER_FAILURE: u32 = 3;
const LONGEST_REST: Duration = Duration::from_secs(300);

struct Source {
    end: End,
    host: Host,
    remote: Remote,
    /// There is one for each folder.
    senders: Vec<Sender>,
    due: Option<Instant>,
    /// What the tries since the last round have taken, unless they only waited.
    spent_in_vain: Duration,
    /// The standby has been filled and read back since it last had no round.
    is_filled: bool,
    /// The source has looked emptied, and has not come back since.
    was_lost: bool,
    /// What has gone into the journal since the last round.
    bytes_uncommitted: u64,
    /// So many further rounds first try for a short pause.
    hopeful_rounds: u32,
    tracks_writes: bool,
    /// Why a pass since the last round has read files in full.
    untracked: Option<String>,
    trouble: Option<String>,
}

/// Serves until the process is ended.
pub fn send(end: End, pausing: Pausing, track_writes: bool) -> Result<()> {
    let (key, host) = (end.key()?, Host::new(&end.dirs, pausing)?);
    let senders = Vec::from_iter(end.dirs.iter().map(|dir| {
        let (source, to, key) = (Volume::Folder(dir.clone()), String::new(), key.clone());
        Sender::new(send::Settings {
            source,
            to,
            key,
            limit: 0,
            allow_empty: true,
            mounted: false,
            track_writes,
        })
    }));
    let (remote, queue) = (Remote::listen(end.listen, key, Peer::of(&end))?, control::listen(&end.control)?);
    queue.run(&mut Source {
        end,
        host,
        remote,
        senders,
        due: Some(Instant::now()),
        spent_in_vain: Duration::ZERO,
        is_filled: false,
        was_lost: false,
        bytes_uncommitted: 0,
        hopeful_rounds: 0,
        tracks_writes: track_writes,
        untracked: None,
        trouble: None,
    });
    Ok(())
}

impl Server for Source {
    fn serve(&mut self, request: &Request, status: &Status) -> Result<Event> {
        if request.compare {
            return self.compare(request, status).map(Event::PassDone);
        }
        if self.due.is_none() {
            return Err(Error::other("the standby is sealed, and takes no further round"));
        }
        let (began, settings) = (Instant::now(), self.end.settings());
        let every = settings.as_ref().map_or(0.0, |settings| settings.every_seconds);
        let outcome = settings.and_then(|settings| self.round(&settings, request, status));
        let rest = match &outcome {
            Ok(_) => {
                self.spent_in_vain = Duration::ZERO;
                Duration::ZERO
            }
            Err(error) if is_cheap(error) => Duration::ZERO,
            Err(_) => {
                self.spent_in_vain += began.elapsed();
                rest_after(began.elapsed(), self.spent_in_vain)
            }
        };
        self.tell_of(outcome.as_ref().err(), status);
        let due = (began + Duration::from_secs_f64(every.clamp(0.0, 1e6)))
            .max(Instant::now() + rest.max(LEAST_REST));
        self.due = Some(due).filter(|_| !request.seal || outcome.is_err());
        match request.id.is_some() || request.seal {
            true => outcome.map(|done| Event::PassDone(PassDone { id: request.id.clone(), ..done })),
            false => Ok(Event::Standby(Standing {
                trouble: outcome.err().map(|it| it.into_failure(None)),
                ..Standing::default()
            })),
        }
    }

    fn next_due(&self) -> Option<Instant> {
        self.due
    }
}

impl Source {
    /// Logs a new trouble, and tells the receiver, which is where a controller listens.
    fn tell_of(&mut self, error: Option<&Error>, status: &Status) {
        let error = error.filter(|error| error.kind != FailureKind::Preempted);
        let before = std::mem::replace(&mut self.trouble, error.map(|error| error.message.clone()));
        let Some(error) = error else { return };
        let failure = error.clone().into_failure(None);
        if before != self.trouble {
            print(&Event::Error(failure.clone()));
        }
        if error.kind != FailureKind::Unreachable {
            let _ = self.remote.exchange(&Word::Trouble(failure), status);
        }
    }

    fn compare(&mut self, request: &Request, status: &Status) -> Result<PassDone> {
        let mut all = PassDone { id: request.id.clone(), ..PassDone::default() };
        let mut failure = None;
        for sender in &mut self.senders {
            match sender.compare(request, status) {
                Ok(done) => {
                    all.files_differing += done.files_differing;
                    all.differing_example = all.differing_example.or(done.differing_example);
                }
                Err(error) => failure = Some(error),
            }
        }
        // A folder that cannot be read must not hide a difference in another.
        failure.filter(|_| all.files_differing == 0).map_or(Ok(all), Err)
    }
}

fn rest_after(failed_try: Duration, spent_in_vain: Duration) -> Duration {
    if spent_in_vain > BURST { (failed_try * REST_AFTER_FAILURE).min(LONGEST_REST) } else { Duration::ZERO }
}

/// Whether the try spent its time waiting, and not reading.
fn is_cheap(error: &Error) -> bool {
    matches!(error.kind, FailureKind::Unreachable | FailureKind::ConnectionLost | FailureKind::Preempted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_failures_that_outlast_a_burst_are_followed_by_a_rest() {
        let rest = |last, all| rest_after(Duration::from_secs(last), Duration::from_secs(all)).as_secs();
        assert_eq!([rest(7, 7), rest(7, 28), rest(7, 35), rest(600, 600)], [0, 0, 21, 300]);
    }
}
