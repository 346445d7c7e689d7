//! Drives the `drover-lab` binary.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_drover-lab");

pub fn run(args: &[&str], input: &str) -> Output {
    let mut command = Command::new(BINARY);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

pub fn succeed(args: &[&str], input: &str) -> String {
    let output = run(args, input);
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

pub fn lab(line: &str) -> String {
    succeed(&words(line), "")
}

pub fn works(line: &str) -> bool {
    run(&words(line), "").status.success()
}

pub fn assert_refused(line: &str, complaint: &str) {
    let output = run(&words(line), "");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(complaint), "{line}: {}: {said}", output.status);
}

pub fn shell(node: &str, script: &str) -> String {
    succeed(&["node", node, "--", "sh", "-ec", script], "")
}

pub fn create(object: &Value) {
    succeed(&["kubectl", "create", "-f", "-"], &object.to_string());
}

pub fn get(what: &str) -> Value {
    serde_json::from_str(&lab(&format!("kubectl get {what} -o json"))).unwrap()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "never saw {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Takes the lab down when a test fails.
pub struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        run(&["down"], "");
    }
}
