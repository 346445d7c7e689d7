//! Runs an archive's hooks in the workload's pods.
//!
//! One shell in the container runs both commands of a pair, and waits between them for as long as the engine keeps
//! telling it to. So the second runs even if the engine, or the way to it, dies.

use std::time::Duration;

use drover_model::{
    Key, Problem, Reason,
    archive::hooks::{self, HookPair},
    units,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, Take},
    sync::oneshot,
    task::JoinSet,
    time::timeout,
};

use super::Run;
use crate::{Engine, Result, archives::policy, index::Indexed, pods};

const HOLD_EVERY: Duration = Duration::from_secs(10);
const MOST_OUTPUT: u64 = 16 << 20;
const MARK: &str = "drover-hook";
/// The status of a `sleep` that the line "go" has ended.
const RELEASED: &str = "143";

/// Its arguments are the two commands. It leaves no process to the container's first one, which may take that for a
/// crash, and it runs in a subshell, which outlives a runtime's kill of the command.
const SCRIPT: &str = r#"command -v sleep >/dev/null || { echo "the container has no sleep"; exit 0; }
exec 9>&2 2>/dev/null 3<&0 </dev/null
(
  trap : HUP PIPE
  run() { said=$(sh -c "$1" 2>&1 3<&- 9>&-); status=$?; printf '%s\ndrover-hook %s %s\n' "$said" $status "$2"; }
  run "$1"
  ended=142
  while [ $ended = 142 ]; do
    sleep 60 & timer=$!
    (read -r word <&3; if [ "$word" = hold ]; then kill -ALRM $timer; else kill $timer; fi) & reader=$!
    wait $timer; ended=$?
    kill $timer $reader; wait
  done
  run "$2" $ended
  exit 0
)
exit 0"#;

/// A pair that has begun. Dropping it has the container run the second command.
struct Running {
    pair: HookPair,
    pod: String,
    output: Take<BufReader<Box<dyn AsyncRead + Send + Unpin>>>,
    release: Option<oneshot::Sender<()>>,
    /// The first command has ended.
    is_waiting: bool,
    _holding: JoinSet<()>,
}

impl Run {
    /// Does `work` between the hooks.
    pub(super) async fn with_hooks<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut begun = Vec::new();
        let mut outcome = match self.begin_hooks(&mut begun).await {
            Ok(()) => work.await,
            Err(problem) => Err(problem),
        };
        for mut running in begun.into_iter().rev() {
            match running.end().await {
                Ok(true) => {}
                Ok(false) => {
                    outcome =
                        outcome.and(Err(running.problem("after", "ran too early, since Drover fell silent")))
                }
                Err(problem) => self.warn(Problem {
                    remedy: "Undo by hand what the hook before has done.".into(),
                    ..problem
                }),
            }
        }
        outcome
    }

    async fn begin_hooks(&self, begun: &mut Vec<Running>) -> Result<()> {
        let Some(asked) = &self.record.spec.archive.hooks else { return Ok(()) };
        policy::require(&self.engine).await?;
        let mut planned = Vec::new();
        for pod in self.writers().await? {
            let (fact, annotations) = (pod.fact(), pod.metadata.annotations.unwrap_or_default());
            let (spec, wanted) =
                (pod.spec.unwrap_or_default(), asked.container.as_ref().filter(|_| !fact.is_of_job()));
            let names = Vec::from_iter(
                spec.containers
                    .iter()
                    .chain(spec.init_containers.iter().flatten())
                    .map(|it| it.name.as_str()),
            );
            if let Some(absent) = wanted.filter(|name| !names.contains(&name.as_str())) {
                let message = format!("The pod {} has no container {absent} for the hooks.", fact.meta.name);
                return Err(Problem::new(
                    Reason::Hook,
                    message,
                    format!("Name one of {}.", names.join(", ")),
                ));
            }
            if let Some(first) = fact.containers.first().filter(|_| fact.is_running() && !fact.is_of_job()) {
                planned.extend(
                    hooks::of_pod(asked, &annotations, &first.name)?
                        .into_iter()
                        .map(|pair| (fact.meta.key(), pair)),
                );
            }
        }
        for (pod, pair) in planned {
            let running = begun.push_mut(Running::begin(&self.engine, &pod, pair).await?);
            match running.await_command("before").await {
                Err(problem) if running.pair.may_fail && running.is_waiting => self.warn(problem),
                ended => ended.map(drop)?,
            }
        }
        Ok(())
    }
}

impl Running {
    async fn begin(engine: &Engine, pod: &Key, pair: HookPair) -> Result<Self> {
        let command = ["sh", "-c", SCRIPT, "sh", &pair.before, &pair.after];
        let session = pods::open_in_workload(engine, pod, &pair.container, &command).await;
        let mut session = session.map_err(|problem| match problem.reason {
            Reason::Forbidden => {
                Problem::new(Reason::Hook, problem.message, "In the chart, set archives.hooks to true.")
            }
            _ => Problem { reason: Reason::Hook, ..problem },
        })?;
        let output = std::mem::replace(&mut session.output, Box::new(tokio::io::empty()));
        let ((release, mut released), mut holding) = (oneshot::channel(), JoinSet::new());
        holding.spawn(async move {
            let mut session = session;
            while timeout(HOLD_EVERY, &mut released).await.is_err() {
                let _ = session.input.write_all(b"hold\n").await;
            }
            let _ = session.input.write_all(b"go\n").await;
            std::future::pending().await
        });
        let output = BufReader::new(output).take(MOST_OUTPUT);
        Ok(Self {
            pair,
            pod: pod.name.clone(),
            output,
            release: Some(release),
            is_waiting: false,
            _holding: holding,
        })
    }

    /// Runs the second command. Returns whether that had waited for this.
    async fn end(&mut self) -> Result<bool> {
        self.release = None;
        if !self.is_waiting {
            return Ok(true);
        }
        Ok(self.await_command("after").await? == RELEASED || self.pair.before.is_empty())
    }

    /// Returns what follows the command's status on the line that marks its end.
    async fn await_command(&mut self, which: &str) -> Result<String> {
        let (limit, mut last_words) = (Duration::from_secs_f64(self.pair.timeout_seconds), String::new());
        let reading = async {
            let mut bytes = Vec::new();
            while self.output.read_until(b'\n', &mut bytes).await.is_ok_and(|len| len > 0) {
                let line = String::from_utf8_lossy(&std::mem::take(&mut bytes)).trim().to_owned();
                match line.strip_prefix(MARK) {
                    Some(rest) => return Some(Vec::from_iter(rest.split_whitespace().map(String::from))),
                    None if line.is_empty() => {}
                    None => {
                        last_words = format!(", after saying {:?}", &line[..line.floor_char_boundary(200)])
                    }
                }
            }
            None
        };
        let words = match timeout(limit, reading).await {
            Ok(Some(words)) => words,
            Ok(None) if last_words.is_empty() => {
                return Err(self.problem(which, "broke off, or the container has no sh"));
            }
            Ok(None) => return Err(self.problem(which, &format!("broke off{last_words}"))),
            Err(_) => {
                return Err(
                    self.problem(which, &format!("took over {}", units::duration(limit.as_secs_f64())))
                );
            }
        };
        self.is_waiting = true;
        match words.first().map_or("", String::as_str) {
            "0" => Ok(words.get(1).cloned().unwrap_or_default()),
            status => Err(self.problem(which, &format!("exited with code {status}{last_words}"))),
        }
    }

    fn problem(&self, which: &str, what: &str) -> Problem {
        let message = format!(
            "The hook {which} the archive, in {} of the pod {}, {what}.",
            self.pair.container, self.pod
        );
        Problem::new(
            Reason::Hook,
            message,
            "Try its command with `kubectl exec`, and ask again with the mended one.",
        )
    }
}
