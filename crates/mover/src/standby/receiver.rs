//! The standby's own end. It commits a round by writing its record, and only then applies it.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, RwLockWriteGuard};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::line::{Answer, Line, Word};
use super::peer::Peer;
use super::record::Record;
use super::{End, contents, seed};
use crate::control::{self, Queue, Server, print};
use crate::disk::exact_time;
use crate::error::{Context, Error, Result};
use crate::events::{Event, Failure, FailureKind, PassDone, Request, Round, Standing};
use crate::net::{Listener, connect};
use crate::receive::{self, Gate, Journalled, wait_for};
use crate::send::Status;
use crate::threads::lock;
use crate::wire::Checkpoint;

/// How often the folders are compared with their round, and a round that changed nothing is recorded.
const CHECK_EVERY: Duration = Duration::from_secs(60);
const CALL_EVERY: Duration = Duration::from_secs(3);

struct Standby {
    end: End,
    peer: Peer,
    journal: PathBuf,
    /// There are none if it was sealed and whole at the start, and so may be the true copy.
    folders: Vec<Journalled>,
    /// Whoever changes the record or applies a round holds it for writing.
    gate: Arc<RwLock<Gate>>,
    state: Mutex<State>,
}

struct State {
    record: Record,
    checked_at: Option<Instant>,
    is_connected: bool,
    trouble: Option<Failure>,
}

/// Serves until the process is ended.
pub fn receive(end: End, journal: &Path, seeds: &[PathBuf]) -> Result<()> {
    let (key, turn) = (end.key()?, File::open(journal).doing(|| format!("open the folder {journal:?}"))?);
    wait_for(|| Ok(turn.try_lock().ok()))?.ok_or_else(|| Error::other("another receiver has the journal"))?;
    let record = Record::read(journal)?.map_or_else(|| begin(&end, journal, seeds), Ok)?;
    let gate = Arc::new(RwLock::new(Gate::Closed(Error::other("the standby is starting"))));
    let is_needed = record.sealed_epoch < Some(end.epoch) || !record.unapplied.is_empty();
    let open = |(index, dir): (usize, &PathBuf)| {
        Journalled::open(dir, &journal.join(format!("changes-{index}")), &key, gate.clone())
    };
    let folders = end.dirs.iter().filter(|_| is_needed).enumerate().map(open).collect::<Result<_>>()?;
    let state = Mutex::new(State { record, checked_at: None, is_connected: false, trouble: None });
    let standby =
        Arc::new(Standby { peer: Peer::of(&end), end, journal: journal.into(), folders, gate, state });

    let any_port = SocketAddr::new(standby.end.listen.ip(), 0).to_string();
    let port = |address: String| address.parse::<SocketAddr>().map_or(0, |address| address.port());
    let ports = standby.folders.iter().map(|folder| folder.listen(&any_port, &key, drop).map(port));
    let (ports, listener) =
        (ports.collect::<Result<Vec<_>>>()?, Listener::bind(&standby.end.listen.to_string())?);
    let recovered = standby.settle(&mut standby.close_gate());
    lock(&standby.state).trouble = recovered.err().map(|error| error.into_failure(None));
    print(&Event::Listening { addr: listener.address()? });

    let queue = control::listen(&standby.end.control)?;
    let (lines, own) = (receive::admit(listener.into(), receive::acceptor(&key)?, drop), standby.clone());
    let listeners = queue.clone();
    thread::spawn(move || {
        for link in lines {
            link.peer_ip().into_iter().for_each(|ip| own.peer.hear(ip));
            own.converse(Line::new(link), &ports, &listeners);
        }
    });
    let own = standby.clone();
    thread::spawn(move || own.call_sender());
    queue.run(&mut &*standby);
    Ok(())
}

/// Makes the first record. That comes before the seeds, so that one which fails is not tried again.
fn begin(end: &End, journal: &Path, seeds: &[PathBuf]) -> Result<Record> {
    let mut record = Record::new();
    if let Some(moment) = end.settings()?.whole_at {
        let folders = end.dirs.iter().map(|dir| contents::of(dir)).collect::<Result<_>>()?;
        let age_seconds = (exact_time() - moment) as f64 / 1e9;
        record.set_round(Some(Round { moment, age_seconds, folders, ..Round::default() }));
    }
    record.write(journal)?;
    for (seed, dir) in seeds.iter().zip(&end.dirs).filter(|_| record.round().is_none()) {
        seed::copy(seed, dir, &end.control.with_extension("seed"), &end.key()?)?;
    }
    Ok(record)
}

impl Standby {
    fn converse(&self, mut line: Line, ports: &[u16], listeners: &Queue) {
        lock(&self.state).is_connected = true;
        while let Ok(word) = line.hear() {
            let (is_news, outcome) = match word {
                Word::Ask => (false, self.check_open()),
                Word::Trouble(failure) => {
                    let noted = self.note_loss(&failure);
                    (lock(&self.state).trouble.replace(failure.clone()) != Some(failure), noted)
                }
                Word::Commit { round, checkpoints, seal } => {
                    (true, self.commit(round, &checkpoints, seal, listeners))
                }
            };
            let record = lock(&self.state).record.clone();
            let answer = outcome.map(|()| Answer {
                ports: ports.into(),
                round: record.round(),
                was_lost: record.was_lost,
            });
            // The next hearing shows if the sender has gone.
            let _ = line.say(&answer.map_err(|error| error.into_failure(None)));
            if is_news {
                listeners.announce(&self.report());
            }
        }
        lock(&self.state).is_connected = false;
        listeners.announce(&self.report());
    }

    fn note_loss(&self, failure: &Failure) -> Result<()> {
        let _gate = self.close_gate();
        let is_news = failure.kind == FailureKind::SourceGone && !lock(&self.state).record.was_lost;
        if is_news { self.change(|record| record.was_lost = true) } else { Ok(()) }
    }

    /// A pod has a new address after its node has restarted, which the sender learns from being called.
    fn call_sender(&self) {
        loop {
            let is_alone = !lock(&self.state).is_connected && !self.is_sealed();
            let peer = is_alone.then(|| self.peer.address().zip(self.end.key().ok())).flatten();
            if let Some((peer, key)) = peer {
                drop(connect(&peer.to_string(), &key, Instant::now(), || true));
            }
            sleep(CALL_EVERY);
        }
    }

    fn check_open(&self) -> Result<()> {
        let mut gate = self.close_gate();
        if matches!(*gate, Gate::Closed(_)) {
            self.settle(&mut gate)?;
        }
        if let Gate::Closed(cause) = &*gate { Err(cause.clone()) } else { Ok(()) }
    }

    fn commit(&self, round: Round, checkpoints: &[Checkpoint], seal: bool, listeners: &Queue) -> Result<()> {
        let (arrived, mut gate) = (Instant::now(), self.close_gate());
        if let Gate::Closed(cause) = &*gate {
            return Err(cause.clone());
        }
        if [checkpoints.len(), round.folders.len()] != [self.folders.len(); 2] {
            return Err(Error::protocol("a round of another number of folders"));
        }
        let flushed =
            self.folders.iter().zip(checkpoints).map(|(folder, checkpoint)| folder.flush(checkpoint));
        let unapplied = flushed.collect::<Result<Vec<_>>>()?;
        let has_changes = unapplied.iter().any(|progress| progress.bytes > 0);
        let (mut record, checked_at) = {
            let state = lock(&self.state);
            (state.record.clone(), state.checked_at)
        };
        let number = record.round().map_or(1, |last| last.number + 1);
        let is_back = std::mem::take(&mut record.was_lost);
        let is_due = seal || is_back || number == 1 || checked_at.is_none_or(|at| at.elapsed() > CHECK_EVERY);
        let age_seconds = round.age_seconds + arrived.elapsed().as_secs_f64();
        record.set_round(Some(Round { number, age_seconds, ..round }));
        record.unapplied = if has_changes { unapplied } else { Vec::new() };
        record.sealed_epoch = record.sealed_epoch.max(seal.then_some(self.end.epoch));
        if !has_changes && !is_due {
            let state = &mut *lock(&self.state);
            (state.record, state.trouble) = (record, None);
            return Ok(());
        }
        // The file may be in place even if its flush fails, so the journal must stay from here on.
        (lock(&self.state).record, *gate) =
            (record.clone(), Gate::Closed(Error::other("a round is being applied")));
        record.write(&self.journal)?;
        lock(&self.state).trouble = None;
        if has_changes {
            listeners.announce(&self.report());
        }
        self.apply(false)?;
        let checked = if is_due { self.check_folders() } else { Ok(()) };
        *gate = self.open_gate();
        checked
    }

    /// Finishes the committed round, if one is left, and lets changes in again.
    fn settle(&self, gate: &mut Gate) -> Result<()> {
        // It may be only in memory, after a failed write.
        let record = lock(&self.state).record.clone();
        let rewritten = if self.folders.is_empty() { Ok(()) } else { record.write(&self.journal) };
        let applied = rewritten.and_then(|()| self.apply(true));
        *gate = applied.clone().map_or_else(Gate::Closed, |()| self.open_gate());
        self.folders.iter().for_each(Journalled::forget_sender);
        applied
    }

    fn apply(&self, may_have_begun: bool) -> Result<()> {
        let unapplied = lock(&self.state).record.unapplied.clone();
        for (index, (folder, progress)) in self.folders.iter().zip(&unapplied).enumerate() {
            let note = |steps| self.change(|record| record.unapplied[index].steps_done = steps);
            folder.apply(*progress, may_have_begun, note)?;
        }
        if !unapplied.is_empty() {
            self.change(|record| record.unapplied.clear())?;
        }
        self.folders.iter().try_for_each(Journalled::clear)
    }

    /// Gives the round up if the folders are not as it left them. The sender then mends them.
    fn check_folders(&self) -> Result<()> {
        let round = lock(&self.state).record.round();
        for (folder, wanted) in self.folders.iter().zip(round.iter().flat_map(|round| &round.folders)) {
            if folder.census()? != wanted.census {
                self.folders.iter().for_each(Journalled::forget_sender);
                self.change(|record| record.set_round(None))?;
                return Err(Error::other("something else has changed the standby's folder"));
            }
        }
        lock(&self.state).checked_at = Some(Instant::now());
        Ok(())
    }

    /// Takes no further round, and returns once the folders are at the last.
    fn seal(&self) -> Result<PassDone> {
        let (began, mut gate) = (Instant::now(), self.close_gate());
        let was_sealed = self.is_sealed();
        self.change(|record| record.sealed_epoch = record.sealed_epoch.max(Some(self.end.epoch)))?;
        self.settle(&mut gate)?;
        // After an earlier seal, the workload may be running on the folders.
        if !was_sealed {
            self.check_folders()?;
        }
        let round = lock(&self.state).record.round();
        let folders = || round.iter().flat_map(|round| &round.folders);
        let (bytes_total, files_total) =
            (folders().map(|it| it.bytes).sum(), folders().map(|it| it.files).sum());
        let (seconds, round) = (began.elapsed().as_secs_f64(), round.map(Box::new));
        Ok(PassDone { sealed: true, bytes_total, files_total, seconds, round, ..PassDone::default() })
    }

    fn change(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut record = lock(&self.state).record.clone();
        change(&mut record);
        record.write(&self.journal).map(|()| lock(&self.state).record = record)
    }

    /// Waits for the frames that run, and holds further ones back.
    fn close_gate(&self) -> RwLockWriteGuard<'_, Gate> {
        self.gate.write().expect("another thread panicked")
    }

    fn open_gate(&self) -> Gate {
        let has_round = lock(&self.state).record.round().is_some();
        match has_round {
            _ if self.is_sealed() => Gate::Closed(Error::other("the standby is sealed")),
            true => Gate::Journalled,
            false => Gate::InPlace,
        }
    }

    fn is_sealed(&self) -> bool {
        lock(&self.state).record.sealed_epoch >= Some(self.end.epoch)
    }

    fn report(&self) -> Event {
        let (sealed, bytes_filled) =
            (self.is_sealed(), self.folders.iter().map(Journalled::bytes_filled).sum());
        let State { record, is_connected, trouble, .. } = &*lock(&self.state);
        // No other trouble may hide a loss.
        let loss = || Error::new(FailureKind::SourceGone, "the source has lost its data").into_failure(None);
        let trouble = trouble.clone().filter(|it| !record.was_lost || it.kind == FailureKind::SourceGone);
        Event::Standby(Standing {
            round: record.round(),
            sealed,
            connected: *is_connected,
            trouble: trouble.or_else(|| record.was_lost.then(loss)),
            bytes_filled,
        })
    }
}

impl Server for &Standby {
    fn serve(&mut self, request: &Request, _: &Status) -> Result<Event> {
        match request.seal {
            true => Ok(Event::PassDone(PassDone { id: request.id.clone(), ..self.seal()? })),
            false => Ok(self.report()),
        }
    }
}
