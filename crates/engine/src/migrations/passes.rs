//! Runs one pass on all of a move's volumes at once, and adds up what the movers say.

use std::{collections::BTreeMap, sync::Arc};

use drover_model::{
    Migration, Problem, Reason,
    effects::{Observed, PassReport, PassState},
    migration::{Pass, PassKind, Progress, Task, VolumeMove},
    problem::sentence,
};
use drover_mover::events::{Failure, FailureKind, PassDone, Request};
use tokio::sync::Notify;

use super::{
    features,
    link::{Link, Report},
};
use crate::{Engine, archives::Stream, executors::movers, standbys};

#[derive(Default)]
pub(crate) struct Passes {
    /// The links are keyed by pod. They stay open between passes, so that the last pass starts without delay.
    links: BTreeMap<String, Link>,
    /// The pass that was started last, and its senders by volume.
    current: Option<(u32, PassKind, BTreeMap<usize, String>)>,
    /// The transfer of a pass to or from a store. Such a pass has no links.
    stream: Option<Stream>,
    pub wake: Arc<Notify>,
}

impl Passes {
    pub(crate) fn start(&mut self, engine: &Engine, migration: &Migration, number: u32, kind: PassKind) {
        self.stream =
            kind.is_of_archive().then(|| Stream::start(engine, migration, number, kind, self.wake.clone()));
        if self.stream.is_some() {
            return;
        }
        let is_of_standby = migration.status.standby.is_some();
        let task = match kind {
            PassKind::Seed => Task::Seed,
            _ if is_of_standby && !migration.operation().carries_data() => Task::Receive,
            _ => Task::Send,
        };
        // A standby's mover answers for all of its volumes, and outlives the record.
        let (movers, socket, asker) = match is_of_standby {
            true => (
                1,
                standbys::CONTROL_SOCKET,
                format!("{}-{}-", migration.short_uid(), migration.status.attempt),
            ),
            false => (usize::MAX, movers::CONTROL_SOCKET, String::new()),
        };
        let volumes = migration.status.volumes.iter().enumerate().take(movers);
        let taking_part = volumes.filter(|(_, volume)| task != Task::Seed || volume.seed_volume.is_some());
        let senders: BTreeMap<_, _> =
            taking_part.map(|(index, _)| (index, task.pod_name(migration, index))).collect();
        let is_up = migration.status.down_since.is_none() && !migration.is_disrupting();
        let is_gentle = matches!(kind, PassKind::Copy | PassKind::ReadBack) && is_up;
        let limit = migration.spec.bytes_per_second.filter(|_| is_gentle);
        let request = Request {
            id: Some(format!("{asker}{kind:?}-{number}")),
            read_back: kind == PassKind::ReadBack,
            seal: kind == PassKind::Final,
            hand_over: false,
            compare: kind == PassKind::Compare,
            limit: Some(limit.map_or(0, |limit| limit.div_ceil(senders.len().max(1) as u64))),
        };
        self.links.retain(|pod, _| senders.values().any(|sender| sender == pod));
        for pod in senders.values() {
            match self.links.get(pod) {
                Some(link) => link.ask(request.clone()),
                None => drop(self.links.insert(
                    pod.clone(),
                    Link::open(engine, (pod, socket), request.clone(), self.wake.clone()),
                )),
            }
        }
        self.current = Some((number, kind, senders));
    }

    pub(crate) fn report(&mut self, migration: &Migration, observed: &mut Observed) {
        if migration.status.ending.is_some() {
            self.stream = None;
        }
        match &self.stream {
            Some(stream) => stream.report(observed),
            None => observed.hear(self.summary(migration), None),
        }
    }

    fn summary(&self, migration: &Migration) -> Option<PassReport> {
        let (number, kind, senders) = self.current.as_ref()?;
        let (mut counts, mut done, mut bytes_sent) = (Progress::default(), BTreeMap::new(), 0);
        let report = |bytes_sent, state| Some(PassReport { number: *number, kind: *kind, bytes_sent, state });
        let mut failures = Vec::new();
        for (volume, pod) in senders {
            let (sent, bytes, files) = match self.links.get(pod)?.report() {
                Report::Running(p) => {
                    (p.bytes_sent, (p.bytes_done, p.bytes_total), (p.files_done, p.files_total))
                }
                Report::Done(pass) => {
                    let figures = (
                        pass.bytes_sent,
                        (pass.bytes_total, pass.bytes_total),
                        (pass.files_total, pass.files_total),
                    );
                    done.insert(*volume, pass);
                    figures
                }
                Report::Failed(failure) => {
                    failures.push(explain(migration, &failure));
                    continue;
                }
                Report::OutOfReach(problem) => {
                    let node = migration.sending_node();
                    let message = format!("The sending mover on {node} is out of reach. {}", problem.message);
                    failures.push(Problem::new(
                        Reason::SourceUnreachable,
                        message,
                        "Check that the node is up, then retry.",
                    ));
                    continue;
                }
            };
            bytes_sent += sent;
            (counts.bytes_done, counts.bytes_total) =
                (counts.bytes_done + bytes.0, counts.bytes_total + bytes.1);
            (counts.files_done, counts.files_total) =
                (counts.files_done + files.0, counts.files_total + files.1);
        }
        let is_running = done.len() + failures.len() < senders.len();
        // One volume that cannot be compared must not hide a difference in another.
        let may_differ =
            *kind == PassKind::Compare && (is_running || done.values().any(|it| it.files_differing > 0));
        match failures.into_iter().next().filter(|_| !may_differ) {
            Some(problem) => report(0, PassState::Failed(problem)),
            None if is_running => report(bytes_sent, PassState::Running(counts)),
            None => report(bytes_sent, finished(migration, *number, *kind, &done)),
        }
    }
}

fn finished(
    migration: &Migration,
    number: u32,
    kind: PassKind,
    done: &BTreeMap<usize, PassDone>,
) -> PassState {
    let total = |part: fn(&PassDone) -> u64| done.values().map(part).sum();
    let longest =
        |part: fn(&PassDone) -> f64| (done.values().map(part).fold(0.0, f64::max) * 1000.0).ceil() / 1000.0;
    let pass = Pass {
        number,
        kind,
        seconds: longest(|pass| pass.seconds),
        unlimited_seconds: longest(|pass| pass.seconds - pass.throttled_seconds),
        bytes_sent: total(|pass| pass.bytes_sent),
        bytes_changed: total(|pass| pass.bytes_changed),
        bytes_skipped: Some(total(|pass| pass.bytes_skipped)).filter(|bytes| *bytes > 0),
        files_changed: total(|pass| pass.files_changed),
        bytes_total: total(|pass| pass.bytes_total),
        files_total: total(|pass| pass.files_total),
        moment: done.values().find_map(|pass| Some(standbys::round_of(pass.round.as_ref()?).moment)),
        ..Pass::default()
    };
    let of_volumes = done.iter().filter(|_| migration.status.standby.is_none());
    let bytes_by_volume = of_volumes.map(|(volume, pass)| (*volume, pass.bytes_total)).collect();
    let dropped = done.values().flat_map(|pass| &pass.dropped);
    let mut warnings = Vec::from_iter(dropped.map(|lost| features::loss(&migration.spec.target_node, lost)));
    for (volume, pass) in done {
        warnings.extend(tracking_trouble(&migration.status.volumes[*volume], pass));
    }
    PassState::Done { pass, bytes_by_volume, warnings, sealed: done.values().all(|pass| pass.sealed) }
}

fn tracking_trouble(
    VolumeMove { claim, source_volume, .. }: &VolumeMove,
    pass: &PassDone,
) -> Option<Problem> {
    if pass.files_differing > 0 {
        let message = format!(
            "The kept copy {source_volume} of the claim {claim} differs from what was delivered, in {} of its files, such as {}. The workload may lack writes from before the move.",
            pass.files_differing,
            pass.differing_example.as_deref().unwrap_or_default()
        );
        let remedy = format!(
            "Keep that copy, and check the workload's data. `drover copies restore {source_volume}` goes back to the moment of the stop."
        );
        return Some(Problem::new(Reason::CopiesDiffer, message, remedy));
    }
    let message = format!(
        "Files of the claim {claim} were read in full, although writes were to be tracked: {}.",
        pass.untracked.as_ref()?
    );
    Some(Problem::new(
        Reason::Untracked,
        message,
        "No data is at risk. The outage may be longer than the plan expected.",
    ))
}

fn explain(migration: &Migration, failure: &Failure) -> Problem {
    let (source, target) = (migration.sending_node(), &migration.spec.target_node);
    let (reason, cause, remedy) = match failure.kind {
        FailureKind::Unreachable => (
            Reason::MoversCannotConnect,
            format!("The mover on {source} cannot reach the one on {target}"),
            "Check that both nodes are up and that their pods can talk, then retry.",
        ),
        FailureKind::ConnectionLost => (
            Reason::MoversCannotConnect,
            format!("The mover on {source} lost its connection to {target}"),
            "Check that both nodes are up, then retry: the copy goes on from where it was.",
        ),
        FailureKind::DiskFull => {
            (Reason::NoSpace, format!("The disk of {target} is full"), "Free some space there, then retry.")
        }
        FailureKind::CannotKeep => (
            Reason::CannotKeep,
            "The new volume cannot keep the files as they are".into(),
            "Cancel, and choose another class. For NFS, an export with no_root_squash may do.",
        ),
        FailureKind::SourceNotQuiet => (
            Reason::Interference,
            format!("Something on {source} still wrote to the volume after the workload had stopped"),
            "Stop that program, then retry.",
        ),
        _ => (Reason::MoverFailed, "The copy failed".into(), "Mend that, then retry."),
    };
    Problem::new(reason, format!("{cause}: {}", sentence(&failure.message)), remedy)
}
