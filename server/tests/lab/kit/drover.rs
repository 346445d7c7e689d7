//! The `drover` binary: one command, a running engine, and a move's record.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Output, Stdio},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver},
    },
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;

use super::{Space, await_some, eventually, items, lockstep::Lockstep, text};

pub fn program() -> String {
    std::env::var("DROVER").unwrap_or_else(|_| env!("CARGO_BIN_EXE_drover").into())
}

/// Runs `drover` with the words of `line`, which single quotes can group. A command that hangs is ended, and fails its test.
pub fn drover(line: &str) -> Outcome {
    drover_with(line, &[])
}

/// With more variables in its environment, and none of this machine's own for S3.
pub fn drover_with(line: &str, variables: &[(&str, &str)]) -> Outcome {
    let words = shlex::split(line).filter(|_| line.contains(" '"));
    let words = words.unwrap_or_else(|| line.split_whitespace().map(Into::into).collect());
    let mut command = Command::new("timeout");
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
        command.env_remove(name);
    }
    command.args(["-s", "KILL", "150", &program()]).args(words).envs(variables.iter().copied());
    let outcome = Outcome::new(format!("drover {line}"), command.output().unwrap());
    assert!(!outcome.stderr.contains(['\x1b', '\r']), "a bar or a colour off a terminal: {outcome:#?}");
    outcome
}

#[derive(Debug)]
pub struct Outcome {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn new(command: String, output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
        Self { command, code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}\n{}", self.command, self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// It exited with 1, and its last line has `cause`.
    #[track_caller]
    pub fn failed(self, cause: &str) -> Self {
        let last = self.stderr.lines().last().unwrap_or_default();
        assert!(self.code == Some(1) && last.contains(cause), "expected {cause:?} from {self:#?}");
        self
    }

    /// It failed, and said nothing but one line.
    #[track_caller]
    pub fn refused(self, cause: &str) {
        let failed = self.failed(cause);
        assert!(failed.stdout.is_empty() && failed.stderr.lines().count() == 1, "{failed:#?}");
    }
}

/// A point just before or just after one step of a move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub phase: String,
    /// As in `after step: Fence`.
    pub name: String,
}

type Trap = Box<dyn FnMut(&Step) -> bool + Send>;

/// A `drover serve`. Dropping it is `kill -9`.
pub struct Engine {
    child: Child,
    sprung: Receiver<Step>,
    log: Arc<Mutex<Vec<String>>>,
}

impl Engine {
    pub fn start() -> Self {
        Self::spawn(None, Box::new(|_| false))
    }

    /// Freezes with SIGSTOP at the first step of a move in `space` for which `trap` holds. The engine may have
    /// carried out a step that it has just announced, but has not begun the next.
    pub fn freezing_at(space: &Space, trap: impl FnMut(&Step) -> bool + Send + 'static) -> Self {
        Self::spawn(Some(format!("{}/", space.name)), Box::new(trap))
    }

    fn spawn(prefix: Option<String>, mut trap: Trap) -> Self {
        let mut command = Command::new(program());
        command.args(["serve", "--log-format", "json"]).env("RUST_LOG", "drover_engine=debug");
        if cfg!(feature = "panel") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let (log_reader, log_writer) = Lockstep::new();
        let child = command.stdout(Stdio::null()).stderr(log_writer).spawn().unwrap();
        let (pid, lines) = (Pid::from_child(&child), BufReader::new(log_reader).lines());
        let (spring, sprung) = mpsc::channel();
        let log = Arc::new(Mutex::new(Vec::new()));
        let (kept, mut prefix) = (log.clone(), prefix);
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                if let Some(step) =
                    prefix.as_ref().and_then(|prefix| step_of(&line, prefix)).filter(&mut trap)
                {
                    let _ = kill_process(pid, Signal::STOP);
                    let stopped = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
                    let _ = waitid(WaitId::Pid(pid), stopped);
                    let _ = spring.send(step);
                    prefix = None;
                }
                kept.lock().unwrap().push(line);
            }
        });
        Self { child, sprung, log }
    }

    /// Where it froze, or nothing if `is_over` came true first.
    #[track_caller]
    pub fn frozen_unless(&self, mut is_over: impl FnMut() -> bool) -> Option<Step> {
        await_some("the engine reach the step", || {
            match self.sprung.recv_timeout(Duration::from_millis(300)) {
                Ok(step) => Some(Some(step)),
                Err(_) => is_over().then_some(None),
            }
        })
    }

    #[track_caller]
    pub fn frozen(&self) -> Step {
        self.frozen_unless(|| false).unwrap()
    }

    /// The most memory that it has held.
    pub fn peak_bytes(&self) -> u64 {
        self.status_field("VmHWM:").trim_end_matches(" kB").parse::<u64>().unwrap() << 10
    }

    /// A frozen engine holds its signals until it is thawed.
    pub fn has_a_signal_pending(&self) -> bool {
        self.status_field("ShdPnd:").contains(|digit| digit != '0')
    }

    fn status_field(&self, name: &str) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().into()
    }

    pub fn freeze(&self) {
        kill_process(Pid::from_child(&self.child), Signal::STOP).unwrap();
    }

    pub fn thaw(&self) {
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }

    pub fn has_logged(&self, text: &str) -> bool {
        self.log.lock().unwrap().iter().any(|line| line.contains(text))
    }

    pub fn await_lease(&self) {
        eventually("the engine take the Lease", || self.has_logged("holds the Lease"));
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log.lock().unwrap();
            eprintln!("The engine's last words:\n{}", log[log.len().saturating_sub(30)..].join("\n"));
        }
    }
}

fn step_of(line: &str, prefix: &str) -> Option<Step> {
    let entry: Value = serde_json::from_str(line).ok()?;
    entry["migration"].as_str().filter(|migration| migration.starts_with(prefix))?;
    let name = entry["message"].as_str().filter(|message| message.contains(" step: "))?;
    Some(Step { phase: entry["phase"].as_str()?.into(), name: name.into() })
}

pub struct Move<'a> {
    pub space: &'a Space<'a>,
    pub name: String,
}

impl<'a> Move<'a> {
    pub fn of(space: &'a Space<'a>, printed: &Value) -> Self {
        assert_eq!(
            (&printed["apiVersion"], &printed["kind"]),
            (&"drover.internal/v1".into(), &"Migration".into())
        );
        Self { space, name: text(&printed["metadata"]["name"]) }
    }

    pub fn find(&self) -> Option<Value> {
        self.space.lab.find(&format!(
            "/apis/drover.internal/v1/namespaces/{}/migrations/{}",
            self.space.name, self.name
        ))
    }

    pub fn status(&self) -> Value {
        self.find().expect("the migration is gone")["status"].take()
    }

    /// Runs `drover migrations VERB NAME`.
    pub fn tell(&self, verb: &str) -> Outcome {
        self.space.drover(&format!("migrations {verb} {}", self.name))
    }

    /// Waits until it is in a final phase with no retry pending, and returns its status.
    #[track_caller]
    pub fn end(&self) -> Value {
        await_some(&format!("{} end", self.name), || self.ended())
    }

    /// Waits with no deadline for it to succeed and clean up, as a benchmark of much data must.
    #[track_caller]
    pub fn succeeds_at_length(&self) -> Value {
        while self.ended().is_none() || self.status()["cleanup"] != "Done" {
            super::pause(1.0);
        }
        self.reaches("Succeeded")
    }

    pub fn ended(&self) -> Option<Value> {
        let Value::Object(mut record) = self.find()? else { return None };
        let status = record.remove("status")?;
        let is_final = ["Succeeded", "Failed", "Cancelled"].iter().any(|phase| status["phase"] == *phase);
        (is_final && status["attempt"] == record["spec"]["attempt"]).then_some(status)
    }

    #[track_caller]
    pub fn reaches(&self, phase: &str) -> Value {
        await_some(&format!("{} reach {phase}", self.name), || {
            let (ended, status) = (self.ended(), self.status());
            assert!(ended.is_none() || status["phase"] == phase, "expected {phase}, but: {status:#}");
            (status["phase"] == phase).then_some(status)
        })
    }

    /// Waits until nothing of it is left but its record and what it keeps on purpose.
    #[track_caller]
    pub fn assert_tidy(&self) {
        eventually("the cleanup end", || self.status()["cleanup"] == "Done");
        let (lab, uid) = (self.space.lab, text(&self.find().unwrap()["metadata"]["uid"]));
        for kind in ["pods", "persistentvolumeclaims"] {
            let path = format!(
                "/api/v1/namespaces/drover-system/{kind}?labelSelector=drover.internal/migration-uid={uid}"
            );
            assert_eq!(lab.list(&path), [] as [Value; 0], "{kind} are left");
        }
        for volume in lab.list("/api/v1/persistentvolumes") {
            assert_ne!(volume["metadata"]["annotations"]["drover.internal/lock"], *uid, "a lock is left");
        }
        assert!(self.space.pods().iter().all(|pod| items(&pod["metadata"]["finalizers"]).is_empty()));
    }
}
