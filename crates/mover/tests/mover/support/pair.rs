//! A source, a target and a key.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use drover_mover::events::{Failure, PassDone};
use tempfile::TempDir;

use super::{Process, Random, assert_equal, mover, sh};

pub const MIB: usize = 1 << 20;

pub struct Pair {
    pub source: PathBuf,
    pub target: PathBuf,
    pub key: PathBuf,
    pub scratch: TempDir,
}

impl Pair {
    pub fn new() -> Self {
        assert!(rustix::process::geteuid().is_root(), "these tests need root; run `make test-mover`");
        // Not /tmp, which is often in memory.
        let scratch = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        sh(&scratch, "chmod 755 .; mkdir source target");
        let [source, target, key] = ["source", "target", "key"].map(|name| scratch.path().join(name));
        fs::write(&key, mover(&[]).arg("keygen").output().unwrap().stdout).unwrap();
        Self { source, target, key, scratch }
    }

    /// With a source that this script has filled.
    pub fn with(script: &str) -> Self {
        let pair = Self::new();
        pair.change(script);
        pair
    }

    pub fn source_in(self, dir: &Path) -> Self {
        Self { source: dir.into(), ..self }
    }

    pub fn target_in(self, dir: &Path) -> Self {
        Self { target: dir.into(), ..self }
    }

    pub fn change(&self, script: &str) {
        sh(&self.source, script);
    }

    pub fn write_random(&self, name: &str, len: usize) {
        let seed = name.bytes().fold(len as u64, |seed, byte| seed.rotate_left(8) ^ u64::from(byte));
        fs::write(self.source.join(name), Random(seed).bytes(len)).unwrap();
    }

    pub fn receive(&self, wrapper: &[&str], address: &str) -> Command {
        let mut command = mover(wrapper);
        command.args(["receive", "--listen", address, option_for(&self.target)]).arg(&self.target);
        command.arg("--key-file").arg(&self.key);
        command
    }

    pub fn send(&self, wrapper: &[&str], address: &str) -> Command {
        let mut command = mover(wrapper);
        command
            .args(["send", "--to", address, option_for(&self.source)])
            .arg(&self.source)
            .arg("--key-file")
            .arg(&self.key);
        command
    }

    /// A receiver and its address.
    pub fn receiver(&self, wrapper: &[&str]) -> (Process, String) {
        let mut receiver = Process::start(&mut self.receive(wrapper, "127.0.0.1:0"));
        let address = receiver.listening();
        (receiver, address)
    }

    /// The same on a Unix socket.
    pub fn local_receiver(&self, wrapper: &[&str]) -> (Process, String) {
        let address = format!("unix:{}/socket", self.scratch.path().display());
        let mut receiver = Process::start(&mut self.receive(wrapper, &address));
        assert_eq!(receiver.listening(), address);
        (receiver, address)
    }

    pub fn follower(&self, address: &str) -> Process {
        Process::start(self.send(&[], address).arg("--follow"))
    }

    /// A receiver, and a sender that waits for requests.
    pub fn start(&self) -> (Process, Process) {
        let (receiver, address) = self.receiver(&[]);
        (receiver, self.follower(&address))
    }

    /// One pass by a new sender, whose exit status must agree with its last event.
    pub fn send_once(&self, address: &str) -> Result<PassDone, Failure> {
        let mut sender = Process::start(&mut self.send(&[], address));
        let outcome = sender.outcome();
        assert_eq!(sender.exit().code(), Some(outcome.is_err().into()));
        outcome
    }

    /// One pass between new processes, after which the folders must be equal.
    pub fn copy(&self) -> PassDone {
        let (_receiver, address) = self.receiver(&[]);
        let done = self.send_once(&address).unwrap();
        self.assert_equal();
        done
    }

    /// One more pass, after which the folders must be equal.
    pub fn pass(&self, sender: &mut Process) -> PassDone {
        let done = sender.pass();
        self.assert_equal();
        done
    }

    pub fn assert_equal(&self) {
        assert_equal(&self.source, &self.target);
    }
}

fn option_for(volume: &Path) -> &'static str {
    if volume.metadata().is_ok_and(|found| found.file_type().is_block_device()) {
        "--device"
    } else {
        "--dir"
    }
}

/// Lets enough time go by for the next pass to prove small files unchanged.
pub fn rest() {
    std::thread::sleep(Duration::from_millis(3300));
}

#[track_caller]
pub fn assert_says(failure: &Failure, words: &[&str]) {
    assert!(words.iter().all(|word| failure.message.contains(word)), "expected {words:?} in {failure:?}");
}
