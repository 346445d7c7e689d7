//! Runs short commands, and starts daemons that outlive the caller.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::state::{self, Lab};

/// Returns the command's output, or an error that carries what it complained of.
pub fn run(command: &mut Command) -> Result<String> {
    run_with_input(command, "")
}

pub fn run_with_input(command: &mut Command, input: &str) -> Result<String> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().with_context(|| format!("running `{line}`"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // A command that exits without reading says why on stderr.
        stdin.write_all(input.as_bytes()).ok();
    }
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Starts a command with its output added to the named log.
pub fn spawn_logged(command: &mut Command, log: &str) -> Result<Child> {
    let file = File::options().create(true).append(true).open(state::log(log))?;
    let logged = command.current_dir("/").stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    logged.spawn().with_context(|| format!("starting {log}"))
}

/// A process in its own session and cgroup. Dropping this leaves it running.
pub struct Daemon {
    name: String,
    child: Child,
}

impl Daemon {
    /// `cgroup` is a path below the lab's. Its first part also names the log.
    pub fn start(lab: &Lab, cgroup: &str, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Self> {
        lab.cgroup.child(cgroup).create()?;
        let name = cgroup.split('/').next().unwrap_or(cgroup).to_owned();
        let mut command = lab.tools.command(state::program());
        command.args(["detach", cgroup, "--"]).args(words);
        Ok(Self { child: spawn_logged(&mut command, &name)?, name })
    }

    pub fn ensure_alive(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = fs::read_to_string(state::log(&self.name)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        bail!("{} ended ({status}):\n{}", self.name, lines[lines.len().saturating_sub(5)..].join("\n"))
    }
}

/// Becomes `words`, in the given cgroup and a new session, holding none of the caller's files.
pub fn detach(lab: &Lab, cgroup: &str, words: &[String]) -> Result<()> {
    lab.cgroup.child(cgroup).join()?;
    rustix::process::setsid().context("starting a session")?;
    release_inherited_files();
    replace_with(Command::new(&words[0]).args(&words[1..]))
}

/// Only returns if the command could not be started.
pub fn replace_with(command: &mut Command) -> Result<()> {
    let error = command.exec();
    Err(error).with_context(|| format!("running {}", command.get_program().display()))
}

/// A lock or a pipe that the caller left open would otherwise be held for as long as the lab runs.
#[expect(unsafe_code, reason = "inherited descriptors have no owner to borrow them from")]
fn release_inherited_files() {
    let open = state::entries(Path::new("/proc/self/fd"));
    let numbers = open.iter().filter(|link| link.is_symlink());
    for number in numbers.filter_map(|link| link.file_name()?.to_str()?.parse().ok()).filter(|&n| n > 2) {
        // SAFETY: the descriptor was just seen to be open, and this process has no other thread to close it.
        fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC).ok();
    }
}
