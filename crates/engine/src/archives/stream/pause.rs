//! Freezing a workload's pods, from one privileged pod on their node while a second stands by to thaw them.

use std::{collections::BTreeSet, time::Duration};

use drover_model::{Problem, Reason, cluster::Pod, migration::Task, names, problem::sentence};
use drover_mover::events::{Event, Thawed};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::Run;
use crate::{
    Result,
    pods::{self, DATA, Folder, HelperPod, MOVER, SOCKETS, Session},
};

const CGROUPS: &str = "/sys/fs/cgroup";
/// It is longer than the longest pause.
const PATIENCE: Duration = Duration::from_secs(90);

pub(super) struct Pauser<'a> {
    run: &'a Run,
    pod: Pod,
    guard_socket: String,
}

/// A pause that is ready to begin. Dropping it thaws.
pub(super) struct Pause {
    session: Session,
    /// It is present if the pause has ended by itself.
    ended: Option<Thawed>,
}

impl Run {
    /// The pods go with the record's other helpers. An engine that takes over uses the same two.
    pub(super) async fn start_pauser(&self) -> Result<Pauser<'_>> {
        let start = async |task: Task| {
            let pod = HelperPod::new(&self.engine, task.word(), &self.record.status.source_node)
                .named(&task.pod_name(&self.record, 0))
                .labelled(names::MIGRATION_LABEL, &self.record.meta.uid)
                .mounting(Folder::Existing(CGROUPS))
                .with_sockets()
                .privileged();
            let pod = pods::ensure_pod(&self.engine, pod.manifest()).await?;
            pods::install_mover(&self.engine, &pod).await.map(|()| pod)
        };
        let started = async {
            let (pod, guard) = tokio::try_join!(start(Task::Pause), start(Task::Thaw))?;
            let guard_socket = format!("{SOCKETS}/{}", guard.meta.name);
            let launch = r#"cd /drover; echo "guard --socket $1" >arguments.$$; mv arguments.$$ arguments"#;
            pods::exec(&self.engine, &guard.meta.name, launch, &[&guard_socket], &[], PATIENCE).await?;
            Ok(Pauser { run: self, pod, guard_socket })
        };
        started.await.map_err(|problem| Problem { reason: Reason::NoMoment, ..problem })
    }
}

impl Pauser<'_> {
    pub(super) async fn prepare(&self, pods: &BTreeSet<String>, budget_seconds: f64) -> Result<Pause> {
        let milliseconds = format!("{:.0}", (budget_seconds * 1000.0).floor());
        let script = format!(
            r#"guard=$1 limit=$2; shift 2; exec {MOVER} pause --cgroups {DATA} --guard "$guard" --milliseconds "$limit" "$@""#
        );
        let arguments =
            Vec::from_iter([&self.guard_socket, &milliseconds].into_iter().chain(pods).map(String::as_str));
        let session = pods::open_session(&self.run.engine, &self.pod.meta.name, &script, &arguments).await;
        let mut pause = Pause { session: session.map_err(|problem| cannot(&problem.message))?, ended: None };
        pause.next().await.map(|_| pause)
    }
}

impl Pause {
    /// Returns whether the pods are frozen. If not, `thaw` says why.
    pub(super) async fn freeze(&mut self) -> Result<bool> {
        self.say().await;
        if let Event::Thawed(thawed) = self.next().await? {
            self.ended = Some(thawed);
        }
        Ok(self.ended.is_none())
    }

    pub(super) async fn thaw(mut self) -> Result<Thawed> {
        if let Some(thawed) = self.ended.take() {
            return Ok(thawed);
        }
        self.say().await;
        match self.next().await? {
            Event::Thawed(thawed) => Ok(thawed),
            _ => Err(cannot("its pod spoke out of turn")),
        }
    }

    /// If the pause has ended, its output says how.
    async fn say(&mut self) {
        let _ = self.session.input.write_all(b"\n").await;
    }

    async fn next(&mut self) -> Result<Event> {
        // With a larger buffer, this could swallow the line after.
        let (mut output, mut line) = (BufReader::with_capacity(1, &mut self.session.output), String::new());
        let _ = timeout(PATIENCE, output.read_line(&mut line)).await;
        match serde_json::from_str(&line) {
            Ok(Event::Error(failure)) => Err(cannot(&failure.message)),
            Ok(event) => Ok(event),
            Err(_) => Err(cannot(&format!(
                "its pod broke off{}",
                if line.is_empty() { String::new() } else { format!(", after saying {line:?}") }
            ))),
        }
    }
}

fn cannot(cause: &str) -> Problem {
    Problem::new(
        Reason::NoMoment,
        format!("The workload could not be paused: {}", sentence(cause)),
        "Try again, or use --stop.",
    )
}
