//! The command line behaves as kubectl's users, and their scripts, expect.

mod proxies;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::kit::*;

/// A bound claim, which is all that a list of workloads needs.
fn add_claim(space: &Space, name: &str) {
    let folder = json!({ "local": { "path": format!("/var/lib/{}/{name}", space.name) } });
    let [volume, claim] = space.static_claim(name, Some(SOURCE), folder);
    space.apply(&[&volume, &claim]);
    space.volume_of(name);
}

#[test]
fn lists_come_as_tables_json_and_yaml_and_can_be_watched() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    add_claim(&space, "first");
    let listed = space.drover("workloads -o json").json();
    assert_eq!(listed["items"][0]["workload"]["name"], "first");
    assert_eq!(serde_saphyr::from_str::<Value>(&space.drover("workloads -o yaml").ok()).unwrap(), listed);
    assert!(!drover("workloads").ok().contains(&space.name));
    let everywhere = drover("workloads -A").ok();
    let row = everywhere.lines().find(|row| row.starts_with(&space.name)).unwrap();
    assert_eq!(row.find(SOURCE), everywhere.find("NODE"), "{everywhere}");

    let mut watch = Command::new("timeout");
    watch.args(["150", &program(), "workloads", "--watch", "-n", &space.name]);
    let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("first")));
    add_claim(&space, "second");
    assert!(lines.any(|line| line.contains("second")));
    kill_process(Pid::from_child(&watch), Signal::TERM).unwrap();
    watch.wait().unwrap();
}

#[test]
fn it_is_a_kubectl_plugin_and_completes_in_a_shell() {
    let lab = Lab::shared();
    let space = Space::new(&lab);
    std::os::unix::fs::symlink(program(), format!("{}/kubectl-drover", space.folder())).unwrap();
    let shell = |script: &str| {
        let script = format!("PATH={}:$PATH; {script}", space.folder());
        Outcome::new(script.clone(), Command::new("bash").args(["-ec", &script]).output().unwrap()).ok()
    };
    assert!(shell("$DROVER_LAB kubectl drover nodes list").contains(SOURCE));
    assert!(shell("kubectl-drover --help").contains("Usage: kubectl drover"));
    let complete = "source <(kubectl-drover completions bash); COMP_WORDS=(drover nodes app); COMP_CWORD=2
        _drover drover app nodes; echo ${COMPREPLY[*]}";
    assert_eq!(shell(complete), "approve");

    // `script` lends it a terminal.
    let help = |setting: &str| {
        shell(&format!("env -u NO_COLOR TERM=xterm {setting} script -qec 'kubectl-drover --help' /dev/null"))
    };
    assert!(help("").contains('\x1b') && !help("NO_COLOR=1").contains('\x1b'));
}

#[test]
#[cfg(feature = "panel")]
fn sigterm_stops_the_server_cleanly_and_frees_the_lease() {
    let lab = Lab::alone();
    let mut server = Command::new(program());
    server.args(["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]).env("RUST_LOG", "drover=debug");
    let mut server = server.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut log = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    assert!(log.any(|entry| entry["message"] == "this engine holds the Lease"));

    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    assert_eq!(server.wait().unwrap().code(), Some(0));
    let lease = lab.get("/apis/coordination.k8s.io/v1/namespaces/drover-system/leases/drover-engine");
    assert_eq!(lease["spec"]["holderIdentity"].as_str().unwrap_or_default(), "");
}
