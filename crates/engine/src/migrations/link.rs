//! The engine's exec connection to one sending mover. It reconnects by itself, and a pass goes on while it is
//! down.

use std::{sync::Arc, time::Duration};

use drover_model::{Problem, Reason};
use drover_mover::events::{Event, Failure, PassDone, Progress, Request};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::pods;
use crate::{
    Engine, Result,
    pods::{MOVER, Session},
};

/// A running pass reports several times a second.
const SILENCE: Duration = Duration::from_secs(6);
/// How long the mover may be out of reach, while the API server is not, before the pass counts as failed.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub(super) enum Report {
    Running(Progress),
    Done(PassDone),
    Failed(Failure),
    OutOfReach(Problem),
}

pub(super) struct Link {
    request: watch::Sender<Request>,
    /// Each report comes with the id of the request that it is about.
    report: watch::Receiver<(Option<String>, Report)>,
    _task: JoinSet<()>,
}

struct Line {
    engine: Engine,
    pod: String,
    socket: &'static str,
    request: watch::Receiver<Request>,
    report: watch::Sender<(Option<String>, Report)>,
    wake: Arc<Notify>,
    last_heard: Instant,
}

impl Link {
    /// Opens a link. `wake` is notified of every new report.
    pub(super) fn open(
        engine: &Engine,
        (pod, socket): (&str, &'static str),
        first: Request,
        wake: Arc<Notify>,
    ) -> Self {
        let (request, requests) = watch::channel(first);
        let (reports, report) = watch::channel((None, Report::Running(Progress::default())));
        let line = Line {
            engine: engine.clone(),
            pod: pod.into(),
            socket,
            request: requests,
            report: reports,
            wake,
            last_heard: Instant::now(),
        };
        let mut task = JoinSet::new();
        task.spawn(line.keep_up());
        Self { request, report, _task: task }
    }

    pub(super) fn ask(&self, request: Request) {
        self.request.send_replace(request);
    }

    /// Returns the report about the latest request, and never one about an earlier request.
    pub(super) fn report(&self) -> Report {
        match &*self.report.borrow() {
            (id, report) if *id == self.request.borrow().id => report.clone(),
            _ => Report::Running(Progress::default()),
        }
    }
}

impl Line {
    async fn keep_up(mut self) {
        loop {
            if self.is_answered() {
                let _ = self.request.changed().await;
                self.last_heard = Instant::now();
            }
            let Err(problem) = self.converse().await;
            tracing::debug!(pod = self.pod, %problem, "the line to the mover broke");
            if problem.reason == Reason::ClusterUnreachable || self.engine.trouble().is_some() {
                self.last_heard = Instant::now();
            }
            if self.last_heard.elapsed() > PATIENCE && !self.is_answered() {
                let id = self.request.borrow().id.clone();
                self.publish(id, Report::OutOfReach(problem));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    fn is_answered(&self) -> bool {
        let (id, report) = &*self.report.borrow();
        *id == self.request.borrow().id && !matches!(report, Report::Running(_))
    }

    /// Repeating a request is safe: the mover knows each by its id.
    async fn converse(&mut self) -> Result<std::convert::Infallible> {
        let script = format!("exec {MOVER} attach --socket {}", self.socket);
        let mut session = pods::open_session(&self.engine, &self.pod, &script, &[]).await?;
        let Session { input, output, .. } = &mut session;
        let mut lines = BufReader::new(output).lines();
        let broke = |cause: &str| Problem::new(Reason::MoverFailed, cause, "");
        self.request.mark_changed();
        loop {
            let patience = if self.is_answered() { Duration::MAX } else { SILENCE };
            tokio::select! {
                biased;
                _ = self.request.changed() => {
                    if patience == Duration::MAX {
                        self.last_heard = Instant::now();
                    }
                    let line = format!("{}\n", serde_json::json!(*self.request.borrow_and_update()));
                    input.write_all(line.as_bytes()).await.map_err(|_| broke("The connection broke."))?;
                }
                line = timeout(patience, lines.next_line()) => match line {
                    Ok(Ok(Some(line))) => self.hear(&line),
                    Ok(_) => return Err(broke("The connection broke.")),
                    Err(_) => return Err(broke("It fell silent.")),
                },
            }
        }
    }

    fn hear(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str::<Event>(line) else { return };
        let (id, report) = match event {
            Event::Attached => return self.last_heard = Instant::now(),
            Event::Progress(progress) => (progress.id.clone(), Report::Running(progress)),
            Event::PassDone(done) => (done.id.clone(), Report::Done(done)),
            Event::Error(failure) => (failure.id.clone(), Report::Failed(failure)),
            _ => return,
        };
        if id.is_some() {
            self.last_heard = Instant::now();
        }
        if id == self.request.borrow().id && !self.is_answered() {
            self.publish(id, report);
        }
    }

    fn publish(&self, id: Option<String>, report: Report) {
        self.report.send_replace((id, report));
        self.wake.notify_one();
    }
}
