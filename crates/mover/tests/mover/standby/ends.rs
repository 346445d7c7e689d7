//! Both ends of a standby of two folders. They make a round only when they start, and when they are asked.

use std::fs;
use std::path::{Path, PathBuf};

use drover_mover::events::{Event, Failure, PassDone, Standing};
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

pub struct Ends {
    /// It has the sources, `from/0` and `from/1`.
    pub dir: TempDir,
    /// It has the journal, `to/0` and `to/1`.
    pub home: PathBuf,
    pub sender: Option<Process>,
    pub receiver: Option<Process>,
    address: Option<String>,
    requests: u32,
}

impl Ends {
    pub fn new(home: Option<&Path>) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        let home = home.unwrap_or(dir.path()).to_owned();
        fs::write(dir.path().join("key"), drover_mover::Key::generate().unwrap()).unwrap();
        sh(&dir, "mkdir -p from/{0,1} cgroups; echo first | tee from/{0,1}/kept; echo {} >settings");
        sh(&home, "mkdir -p to/{0,1} journal");
        Self { dir, home, sender: None, receiver: None, address: None, requests: 0 }
    }

    /// Starts both, and returns once there is a round.
    pub fn started(mut self) -> Self {
        self.start_receiver(1);
        self.start_sender(1);
        self.round().unwrap();
        self
    }

    pub fn source(&self) -> PathBuf {
        self.dir.path().join("from")
    }

    fn start(&self, end: &str, epoch: u32, folders: &Path, more: &[&str]) -> (Process, String) {
        let mut command = mover(&[]);
        command.arg(format!("standby-{end}")).args(["--control", &format!("./{end}")]).args(more);
        command.args(["--peer-file", &format!("peer-of-{end}")]);
        command.args("--listen 127.0.0.1:0 --key-file key --settings settings --epoch".split(' '));
        command.arg(epoch.to_string()).current_dir(&self.dir);
        for folder in ["0", "1"] {
            command.arg("--dir").arg(folders.join(folder));
        }
        let mut process = Process::start(&mut command);
        let address = process.listening();
        (process, address)
    }

    /// Returns once it has finished the round that it had committed.
    pub fn start_receiver(&mut self, epoch: u32) {
        self.receiver = None;
        let journal = self.home.join("journal");
        let (receiver, address) =
            self.start("receive", epoch, &self.home.join("to"), &["--journal", journal.to_str().unwrap()]);
        (self.receiver, self.address) = (Some(receiver), Some(address));
        let sources = [0, 1].map(|index| json!({ "id": index.to_string(), "host_path": "/nowhere" }));
        let settings = json!({ "peer": self.address, "every_seconds": 1e6, "pause_budget_seconds": 60, "sources": sources });
        sh(&self.dir, &format!("echo '{settings}' >draft; mv draft settings"));
    }

    pub fn start_sender(&mut self, epoch: u32) {
        self.sender = None;
        let pausing = ["--cgroups", "cgroups", "--guard", "./guard"];
        self.sender = Some(self.start("send", epoch, &self.source(), &pausing).0);
    }

    /// Gives a request to `send` or `receive`, and returns without its answer.
    pub fn ask(&mut self, end: &str, seal: bool) -> Process {
        let mut line = self.attach(end);
        self.requests += 1;
        line.say(&json!({ "id": self.requests.to_string(), "seal": seal }).to_string());
        line
    }

    fn attach(&self, end: &str) -> Process {
        Process::start(mover(&[]).args(["attach", "--socket", &format!("./{end}")]).current_dir(&self.dir))
    }

    pub fn answer(&self, line: &mut Process) -> Result<PassDone, Failure> {
        let own = Some(self.requests.to_string());
        loop {
            match line.outcome() {
                Ok(done) if done.id == own => return Ok(done),
                Err(failure) if failure.id == own => return Err(failure),
                _ => {}
            }
        }
    }

    pub fn round(&mut self) -> Result<PassDone, Failure> {
        let mut line = self.ask("send", false);
        self.answer(&mut line)
    }

    pub fn seal(&mut self, end: &str) -> Result<PassDone, Failure> {
        let mut line = self.ask(end, true);
        self.answer(&mut line)
    }

    pub fn standing(&self) -> Standing {
        let mut line = self.attach("receive");
        line.say("");
        loop {
            if let Event::Standby(standing) = line.event() {
                return standing;
            }
        }
    }

    /// How the standby differs from the two folders in `folders`.
    pub fn differences(&self, folders: &Path) -> Vec<String> {
        let of = |name| differences(&folders.join(name), &self.home.join("to").join(name));
        // Every byte is compared, but not the holes: `cp` moves them, and after a cut some are zeros.
        ["0", "1"].into_iter().flat_map(of).filter(|it| !it.contains("between holes")).collect()
    }

    #[track_caller]
    pub fn assert_in_step(&self) {
        assert_eq!(self.differences(&self.source()), [""; 0]);
    }

    /// Copies the sources as they are now, and returns where to.
    pub fn remember(&self) -> PathBuf {
        sh(&self.dir, "rm -rf before; cp -a from before");
        self.dir.path().join("before")
    }
}
