//! One round: passes while the workload runs, one while it is paused, and the commit.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::Source;
use super::host::Departure;
use crate::disk::exact_time;
use crate::error::{Error, Result};
use crate::events::{Contents, FailureKind, PassDone, Request, Round};
use crate::examine::folder_id;
use crate::send::{Found, Sender, Stage, Status};
use crate::standby::line::{Answer, Word};
use crate::standby::{Settings, contents};
use crate::wire::{Checkpoint, Welcome};

/// A pass that is this short leaves nothing to gain by another.
const SHORT_PASS: Duration = Duration::from_millis(25);
const MOST_PASSES: usize = 8;
/// Where pauses are usually shorter than this, one that is not has met a busy disk, and is tried again.
const SHORT_PAUSE: Duration = Duration::from_millis(80);
const SHORT_TRIES: usize = 4;
/// A short pause lets so many of the next rounds try for one.
const ROUNDS_OF_HOPE: u32 = 8;
/// The journal may grow to twice the data and this much, before it is cheaper to compare both copies anew.
const JOURNAL_MARGIN: u64 = 256 << 20;

/// One pass over all folders.
struct Passed {
    /// What it read had been written by then.
    began: (i64, Instant),
    found: Vec<Found>,
    checkpoints: Vec<Checkpoint>,
    took: Duration,
}

impl Source {
    pub(super) fn round(
        &mut self,
        settings: &Settings,
        request: &Request,
        status: &Status,
    ) -> Result<PassDone> {
        self.check_place(settings, request)?;
        let standby = self.remote.exchange(&Word::Ask, status)?;
        self.was_lost |= standby.was_lost;
        let kept = standby.round.as_ref().map_or(&[][..], |round| &round.folders);
        if !self.senders.iter().all(Sender::knows_target) {
            self.bytes_uncommitted = 0;
            let found = self.end.dirs.iter().map(|dir| contents::of(dir)).collect::<Result<Vec<_>>>()?;
            self.check_not_lost(kept, &self.identified(found, settings))?;
        }
        let sent_before: u64 = self.senders.iter().map(Sender::bytes_sent).sum();
        if standby.round.is_none() && !self.is_filled && !request.seal {
            self.pass(Stage::Filling, &standby, status)?;
            self.is_filled = true;
        }
        let budget = Duration::from_secs_f64(settings.pause_budget_seconds.clamp(0.0, 1e3));
        let last = match request.seal {
            true => self.pass(Stage::Stopped, &standby, status)?,
            false => self.catch_up(budget, &standby, status)?,
        };
        self.check_not_lost(kept, &self.contents(&last, settings))?;
        let mut done = summary(&last, status);
        let passed = match self.reach_moment(last, budget, request, &standby, status) {
            Ok(passed) => passed,
            Err(error) => {
                self.limit_journal(&done, status);
                // A move needs only the passes, since it stops the workload.
                return if request.id.is_some() && error.kind == FailureKind::NoMoment {
                    Ok(done)
                } else {
                    Err(error)
                };
            }
        };
        let folders = self.contents(&passed, settings);
        self.check_not_lost(kept, &folders)?;
        self.check_place(settings, request)?;
        done.bytes_sent =
            self.senders.iter().map(Sender::bytes_sent).sum::<u64>().saturating_sub(sent_before);
        let (moment, age_seconds) = (passed.began.0, passed.began.1.elapsed().as_secs_f64());
        let (bytes_sent, untracked) = (done.bytes_sent, self.untracked.take());
        let paused_seconds = self.host.longest_pause.take();
        let round = Round { number: 0, moment, age_seconds, paused_seconds, bytes_sent, untracked, folders };
        let commit = Word::Commit { round, checkpoints: passed.checkpoints, seal: request.seal };
        (self.is_filled, self.bytes_uncommitted) = (false, 0);
        // A receiver that refuses a round may have dropped what the senders count on.
        self.remote.exchange(&commit, status).inspect_err(|_| self.forget_standby())?;
        if request.seal {
            self.senders.iter_mut().for_each(Sender::note_sealed);
            // Any round so far may have skipped data.
            (done.sealed, done.bytes_skipped) = (true, done.bytes_skipped.max(self.tracks_writes.into()));
            done.seconds = passed.began.1.elapsed().as_secs_f64();
        }
        Ok(done)
    }

    /// Makes passes for as long as they get shorter, and returns the last.
    fn catch_up(&mut self, budget: Duration, standby: &Answer, status: &Status) -> Result<Passed> {
        let mut before = Duration::MAX;
        for number in 1.. {
            let passed = self.pass(Stage::Live, standby, status)?;
            // A new tracker's first two passes read everything.
            let has_stalled = passed.took > before / 4 * 3 && (passed.took < budget || number > 2);
            if passed.is_unchanged() || passed.took < SHORT_PASS || has_stalled || number == MOST_PASSES {
                return Ok(passed);
            }
            before = passed.took;
        }
        unreachable!("the passes are counted")
    }

    fn pass(&mut self, stage: Stage, standby: &Answer, status: &Status) -> Result<Passed> {
        let targets = self.greet(standby, status)?;
        let began = (exact_time(), Instant::now());
        let found = read(&mut self.senders, stage, &targets, status)?;
        self.commit_passes(began, found)
    }

    /// Returns a pass that shows one moment. `last` foretells how long its pause would be.
    fn reach_moment(
        &mut self,
        last: Passed,
        budget: Duration,
        request: &Request,
        standby: &Answer,
        status: &Status,
    ) -> Result<Passed> {
        if request.seal || last.is_unchanged() {
            return Ok(last);
        }
        if last.took > budget {
            let (needed, allowed) = (last.took.as_secs_f64(), budget.as_secs_f64());
            let message =
                format!("reading its changes takes about {needed:.1} s, and a pause may last {allowed} s");
            return Err(Error::new(FailureKind::NoMoment, message));
        }
        let tries = if self.hopeful_rounds > 0 && budget > SHORT_PAUSE { SHORT_TRIES } else { 0 };
        self.hopeful_rounds = self.hopeful_rounds.saturating_sub(1);
        for _ in 0..tries {
            let began = Instant::now();
            match self.pause(SHORT_PAUSE, standby, status) {
                Err(error) if error.kind == FailureKind::NoMoment && began.elapsed() >= SHORT_PAUSE => {
                    self.catch_up(budget, standby, status)?
                }
                outcome => return outcome,
            };
        }
        self.pause(budget, standby, status)
    }

    fn pause(&mut self, budget: Duration, standby: &Answer, status: &Status) -> Result<Passed> {
        status.check()?;
        let (targets, own) = (self.greet(standby, status)?, Status::default());
        // With no pod to pause, nothing else marks the moment.
        let (mut began, senders) = ((exact_time(), Instant::now()), &mut self.senders);
        let reading = |writes: &_| {
            began = (exact_time(), Instant::now());
            read(senders, Stage::Paused(writes), &targets, &own)
        };
        let (found, seconds) = self.host.in_one_moment(budget, reading, || own.preempt())?;
        if seconds.is_some_and(|seconds| seconds < SHORT_PAUSE.as_secs_f64()) {
            self.hopeful_rounds = ROUNDS_OF_HOPE;
        }
        self.commit_passes(began, found)
    }

    fn greet(&mut self, standby: &Answer, status: &Status) -> Result<Vec<Welcome>> {
        if standby.ports.len() != self.senders.len() {
            return Err(Error::other("the two ends have different numbers of folders"));
        }
        let ip = self.remote.address()?.ip();
        let ends = self.senders.iter_mut().zip(&standby.ports);
        ends.map(|(sender, port)| sender.greet_at(SocketAddr::new(ip, *port).to_string(), status)).collect()
    }

    fn commit_passes(&mut self, began: (i64, Instant), found: Vec<Found>) -> Result<Passed> {
        self.untracked = self.untracked.take().or(found.iter().find_map(|it| it.done.untracked.clone()));
        let checkpoints = self.senders.iter_mut().map(Sender::commit_pass).collect::<Result<_>>()?;
        Ok(Passed { began, found, checkpoints, took: began.1.elapsed() })
    }

    /// Ends the process if only a new container can reach the source, unless someone waits for an answer.
    fn check_place(&mut self, settings: &Settings, request: &Request) -> Result<()> {
        let fault = match self.host.departure(&self.end.dirs, &settings.sources) {
            None => return Ok(()),
            Some(Departure::Replaced) if *request == Request::default() => std::process::exit(1),
            Some(Departure::Replaced) => "the source is another folder now",
            Some(Departure::Missing) => "the source's folder has vanished",
        };
        Err(Error::new(FailureKind::SourceGone, fault))
    }

    /// What has been sent of a loss is dropped from the journal once the data is back.
    fn check_not_lost(&mut self, kept: &[Contents], found: &[Contents]) -> Result<()> {
        let mut pairs = kept.iter().zip(found);
        let verdict = pairs.try_for_each(|(kept, now)| contents::check_not_lost(kept, now, self.was_lost));
        self.was_lost = verdict.is_err();
        verdict.inspect_err(|_| self.forget_standby())
    }

    fn limit_journal(&mut self, done: &PassDone, status: &Status) {
        self.bytes_uncommitted += status.bytes_changed();
        if self.bytes_uncommitted > 2 * done.bytes_total + JOURNAL_MARGIN {
            self.forget_standby();
        }
    }

    fn forget_standby(&mut self) {
        self.senders.iter_mut().for_each(Sender::forget_target);
    }

    fn contents(&self, passed: &Passed, settings: &Settings) -> Vec<Contents> {
        let of = |Found { census, done, .. }: &Found| Contents {
            bytes: done.bytes_total,
            files: done.files_total,
            census: *census,
            ..Contents::default()
        };
        self.identified(passed.found.iter().map(of).collect(), settings)
    }

    fn identified(&self, mut folders: Vec<Contents>, settings: &Settings) -> Vec<Contents> {
        for ((contents, dir), source) in folders.iter_mut().zip(&self.end.dirs).zip(&settings.sources) {
            (contents.folder_id, contents.source_id) = (folder_id(dir), source.id.clone());
        }
        folders
    }
}

impl Passed {
    fn is_unchanged(&self) -> bool {
        self.found.iter().all(|found| found.is_unchanged)
    }
}

fn read(senders: &mut [Sender], stage: Stage, targets: &[Welcome], status: &Status) -> Result<Vec<Found>> {
    senders
        .iter_mut()
        .zip(targets)
        .map(|(sender, target)| sender.pass_for_round(stage, target, status))
        .collect()
}

fn summary(last: &Passed, status: &Status) -> PassDone {
    let all = || last.found.iter().map(|found| &found.done);
    PassDone {
        bytes_total: all().map(|done| done.bytes_total).sum(),
        files_total: all().map(|done| done.files_total).sum(),
        untracked: all().find_map(|done| done.untracked.clone()),
        bytes_changed: status.bytes_changed(),
        seconds: last.took.as_secs_f64(),
        ..PassDone::default()
    }
}
