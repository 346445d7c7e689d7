//! Runs the real binary, and reads its events.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use drover_mover::events::{Event, Failure, FailureKind, PassDone};
use rustix::process::{Pid, Signal, kill_process};

pub const MOVER: &str = env!("CARGO_BIN_EXE_drover-mover");
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// The mover, under another program if `wrapper` names one. `MOVER_COMMAND` replaces this build of it.
pub fn mover(wrapper: &[&str]) -> Command {
    let given = std::env::var("MOVER_COMMAND");
    let own = given.as_ref().map_or(vec![MOVER], |given| given.split(' ').collect());
    let words = [wrapper, &own].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}

/// What a command such as `measure` says of a folder.
pub fn ask_about(wrapper: &[&str], command: &str, dir: &Path) -> Event {
    let mut process = Process::start(mover(wrapper).args(command.split(' ')).arg("--dir").arg(dir));
    let event = process.event();
    assert_eq!(process.remaining_lines(), [""; 0]);
    event
}

/// Runs a shell script in `dir`, which must succeed, and returns what it printed.
pub fn sh(dir: impl AsRef<Path>, script: &str) -> String {
    let output = Command::new("bash").args(["-euc", script]).current_dir(dir).output().expect("bash runs");
    assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Killed when dropped.
pub struct Process {
    pub child: Child,
    lines: mpsc::Receiver<String>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = started.unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
        let output = BufReader::new(child.stdout.take().unwrap());
        let (forward, lines) = mpsc::channel();
        spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| forward.send(line)));
        Self { child, lines }
    }

    pub fn say(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the process should print a line")
    }

    /// Waits for the end of its output.
    pub fn remaining_lines(&mut self) -> Vec<String> {
        self.exit();
        self.lines.iter().collect()
    }

    pub fn event(&mut self) -> Event {
        let line = self.line();
        serde_json::from_str(&line).unwrap_or_else(|cause| panic!("{line:?} is no event: {cause}"))
    }

    /// The receiver's address.
    pub fn listening(&mut self) -> String {
        match self.event() {
            Event::Listening { addr } => addr,
            other => panic!("expected to hear of the address, got {other:?}"),
        }
    }

    /// How the next pass ends.
    pub fn outcome(&mut self) -> Result<PassDone, Failure> {
        loop {
            match self.event() {
                Event::PassDone(done) => return Ok(done),
                Event::Error(failure) => return Err(failure),
                _ => {}
            }
        }
    }

    pub fn ask(&mut self, line: &str) -> Result<PassDone, Failure> {
        self.say(line);
        self.outcome()
    }

    pub fn pass(&mut self) -> PassDone {
        self.ask("").expect("the pass should succeed")
    }

    /// Returns the bytes that the receiver keeps. A pass that is overtaken is passed over.
    pub fn hand_over(&mut self) -> u64 {
        self.say(r#"{"hand_over":true}"#);
        loop {
            match self.event() {
                Event::HandedOver { bytes, .. } => return bytes,
                Event::Error(failure) => assert_eq!(failure.kind, FailureKind::Preempted, "{failure:?}"),
                _ => {}
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// The most memory that it has held.
    pub fn peak_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        kib.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
