//! Hearing from standbys' receivers, so that the index knows of each round as it is committed.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    cluster::Change,
    migration::Task,
    problem::sentence,
    standby::{self, Report, Round},
};
use drover_mover::events::{self, Event, Failure, FailureKind, Request, Standing};
use futures::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader, Lines},
    task::{AbortHandle, JoinSet},
    time::{interval, sleep, timeout},
};

use super::commands::CONTROL_SOCKET;
use crate::{
    Engine, Result,
    pods::{self, MOVER, Session},
};

/// A receiver that has been silent for so long is asked, and one that does not answer in that time is given up.
const PATIENCE: Duration = Duration::from_secs(10);
const WHILE_FILLING: Duration = Duration::from_secs(1);
const LOOK_LIMIT: Duration = Duration::from_secs(3);
/// A mere new round wakes the index's readers only so often, however many standbys there are.
const WAKE_EVERY: Duration = Duration::from_secs(2);

/// A receiver's pod, by its name and its UID, and its standby's namespace.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Receiver {
    pod: String,
    uid: String,
    namespace: String,
}

/// An exec connection to a receiver.
pub(super) struct Line {
    session: Session,
    lines: Lines<BufReader<Box<dyn AsyncRead + Send + Unpin>>>,
}

impl Line {
    pub(super) async fn open(engine: &Engine, pod: &str) -> Result<Self> {
        let script = format!("exec {MOVER} attach --socket {CONTROL_SOCKET}");
        let mut session = pods::open_session(engine, pod, &script, &[]).await?;
        let output = std::mem::replace(&mut session.output, Box::new(tokio::io::empty()));
        Ok(Self { session, lines: BufReader::new(output).lines() })
    }

    pub(super) async fn ask(&mut self, request: &Request) -> Result<()> {
        self.session
            .input
            .write_all(format!("{}\n", serde_json::json!(request)).as_bytes())
            .await
            .map_err(|_| broken())
    }

    /// Gives `None` if nothing comes in time.
    pub(super) async fn hear(&mut self, patience: Duration) -> Result<Option<Event>> {
        match timeout(patience, self.lines.next_line()).await {
            Err(_) => Ok(None),
            Ok(Ok(Some(line))) => Ok(Some(serde_json::from_str(&line).unwrap_or(Event::Unknown))),
            Ok(_) => Err(broken()),
        }
    }
}

fn broken() -> Problem {
    Problem::new(
        Reason::MoverFailed,
        "The connection to the standby's receiver broke.",
        "Check that its node is up.",
    )
}

fn receivers(cluster: &Cluster) -> Vec<Receiver> {
    let of = |standby| {
        let pod = standby::pod(cluster, standby, Task::Receive).filter(|pod| standby::is_up(cluster, pod))?;
        Some(Receiver {
            pod: pod.meta.name.clone(),
            uid: pod.meta.uid.clone(),
            namespace: standby.meta.namespace.clone(),
        })
    };
    cluster.standbys.all().filter_map(of).collect()
}

/// Asks once how each standby stands. One that does not answer at once stays as it is recorded.
pub async fn look(engine: &Engine) {
    let ask = async |receiver: Receiver| {
        let mut line = Line::open(engine, &receiver.pod).await?;
        line.ask(&Request::default()).await?;
        loop {
            if let Some(Event::Standby(standing)) = line.hear(LOOK_LIMIT).await? {
                note(engine, &receiver, &standing);
                return Result::<()>::Ok(());
            }
        }
    };
    join_all(engine.read(receivers).into_iter().map(|receiver| timeout(LOOK_LIMIT, ask(receiver)))).await;
}

/// Follows every receiver. It never returns.
pub(crate) async fn listen(engine: &Engine) {
    let (mut changes, mut ticks, has_news) =
        (engine.changes(), interval(WAKE_EVERY), Arc::<AtomicBool>::default());
    let (mut tasks, mut followed) = (JoinSet::new(), HashMap::<Receiver, AbortHandle>::new());
    loop {
        let (wanted, spent) = engine.read(|cluster| {
            let is_spent = |pod: &&String| cluster.pods.get(drover_model::names::NAMESPACE, pod).is_none();
            (receivers(cluster), cluster.reports.keys().find(is_spent).cloned())
        });
        followed.extract_if(|receiver, _| !wanted.contains(receiver)).for_each(|(_, task)| task.abort());
        if let Some(pod) = spent {
            engine.0.index.write(|cluster| drop(cluster.reports.remove(&pod)));
        }
        for receiver in wanted {
            let start = || tasks.spawn(follow(engine.clone(), receiver.clone(), has_news.clone()));
            followed.entry(receiver.clone()).or_insert_with(start);
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(_) = tasks.join_next() => {}
            _ = ticks.tick(), if !followed.is_empty() => {
                if has_news.swap(false, Relaxed) {
                    engine.0.index.wake();
                }
            }
        }
    }
}

async fn follow(engine: Engine, receiver: Receiver, has_news: Arc<AtomicBool>) {
    let converse = async || {
        let mut line = Line::open(&engine, &receiver.pod).await?;
        let (mut patience, mut is_asked) = (Duration::ZERO, false);
        loop {
            match line.hear(patience).await? {
                Some(Event::Standby(standing)) => {
                    (patience, is_asked) =
                        (if standing.round.is_some() { PATIENCE } else { WHILE_FILLING }, false);
                    note(&engine, &receiver, &standing);
                    has_news.store(true, Relaxed);
                }
                Some(_) => {}
                None if is_asked => return Result::<()>::Err(broken()),
                None => {
                    line.ask(&Request::default()).await?;
                    (patience, is_asked) = (PATIENCE, true);
                }
            }
        }
    };
    loop {
        let ending = converse().await;
        tracing::debug!(pod = receiver.pod, ?ending, "the line to the standby broke");
        sleep(WHILE_FILLING).await;
    }
}

fn note(engine: &Engine, receiver: &Receiver, standing: &Standing) {
    let mut report = Report {
        at: Timestamp::now(),
        round: standing.round.as_ref().map(round_of),
        is_sealed: standing.sealed,
        is_connected: standing.connected,
        trouble: standing.trouble.as_ref().map(explain),
        bytes_filled: standing.bytes_filled,
    };
    let mut is_urgent = true;
    engine.0.index.write_quietly(|cluster| {
        if let Some(before) = cluster.reports.get(&receiver.pod) {
            let gist =
                |it: &Report| (it.round.is_some(), it.is_sealed, it.is_connected, it.trouble.is_some());
            is_urgent = gist(before) != gist(&report);
            // The moment is worked out anew for each report, and would waver.
            let number = |it: &Report| it.round.as_ref().map(|round| round.number);
            if number(before) == number(&report) {
                report.round.clone_from(&before.round);
            }
        }
        cluster.reports.insert(receiver.pod.clone(), report);
        Change::Namespace(&receiver.namespace)
    });
    if is_urgent {
        engine.0.index.wake();
    }
}

pub(crate) fn round_of(round: &events::Round) -> Round {
    let by_source = Timestamp::from_nanosecond(round.moment.into()).unwrap_or_default();
    Round {
        number: round.number,
        moment: standby::moment_of(by_source, round.age_seconds, Timestamp::now()),
        paused_seconds: round.paused_seconds.map(|seconds| (seconds * 1000.0).ceil() / 1000.0),
        bytes_sent: round.bytes_sent,
        bytes: round.folders.iter().map(|folder| folder.bytes).collect(),
        untracked: round.untracked.clone(),
    }
}

fn explain(failure: &Failure) -> Problem {
    let (reason, cause, remedy) = match failure.kind {
        FailureKind::SourceGone => (
            Reason::NoLocalVolume,
            "It is not mirrored, since",
            "Mount its disk again, or go back to the standby with `drover standby promote`. If that was meant, delete the standby and create it again.",
        ),
        FailureKind::DiskFull => (
            Reason::NoSpace,
            "Its disk has no room:",
            "Rounds go on once it has. The workload is not affected.",
        ),
        FailureKind::NoMoment => (
            Reason::NoMoment,
            "No round counts, since",
            "If that lasts, add --track-writes or raise --pause-budget.",
        ),
        FailureKind::Unreachable | FailureKind::ConnectionLost => {
            (Reason::MoversCannotConnect, "A round broke off:", "Check that the two nodes' pods can talk.")
        }
        _ => (Reason::MoverFailed, "A round failed:", "It is tried again."),
    };
    Problem::new(reason, format!("{cause} {}", sentence(&failure.message)), remedy)
}
