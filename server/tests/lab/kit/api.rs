//! A `drover serve`, and a signed-in client of its REST API.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Outcome, program};

/// Dropping it is SIGTERM, so the Lease is free at once.
pub struct Api {
    child: Child,
    base: String,
    cookies: NamedTempFile,
}

impl Api {
    pub fn start(flags: &str) -> Self {
        let mut command = Command::new(program());
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags.split_whitespace());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("no link").unwrap();
        let (base, sign_in) = line[line.find("http://").unwrap()..].split_once("/sign-in").unwrap();
        let api = Self { child, base: base.into(), cookies: NamedTempFile::new().unwrap() };
        api.curl(&format!("/sign-in{sign_in}"), &["--cookie-jar", api.cookies.path().to_str().unwrap()]);
        api
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.curl(path, &["--fail-with-body"])
    }

    /// `path` is under `/api/v1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("/api/v1/{path}"))).unwrap()
    }

    /// Returns the reply, which may be a refusal.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.curl(&format!("/api/v1/{path}"), &["-X", method, "--data-raw", &body.to_string()]);
        serde_json::from_str(&reply).unwrap()
    }

    #[track_caller]
    fn curl(&self, path: &str, options: &[&str]) -> String {
        let mut command = Command::new("curl");
        command.args(["-sS", "--noproxy", "*", "--max-time", "150", "--cookie"]).arg(self.cookies.path());
        let output = command.args(options).arg(format!("{}{path}", self.base)).output().unwrap();
        Outcome::new(format!("curl {path}"), output).ok()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let signal = if std::thread::panicking() { Signal::KILL } else { Signal::TERM };
        let _ = (kill_process(Pid::from_child(&self.child), signal), self.child.wait());
    }
}
