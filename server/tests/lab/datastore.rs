//! A cluster whose datastore is restored under a running Drover.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::kit::*;

/// A `drover nodes list --watch`, and the last row that it printed for the target.
struct Watcher(Child, Arc<Mutex<String>>);

impl Watcher {
    fn start() -> Self {
        let mut command = Command::new(program());
        let mut child = command.args(["nodes", "list", "--watch"]).stdout(Stdio::piped()).spawn().unwrap();
        let rows = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let last = Arc::<Mutex<String>>::default();
        let kept = last.clone();
        std::thread::spawn(move || {
            rows.filter(|row| row.starts_with(TARGET))
                .for_each(|row| *kept.lock().unwrap() = row.to_lowercase())
        });
        Self(child, last)
    }

    #[track_caller]
    fn sees_cordon(&self, is_cordoned: bool) {
        eventually(&format!("a row with cordoned = {is_cordoned}"), || {
            let row = self.1.lock().unwrap();
            !row.is_empty() && row.contains("cordoned") == is_cordoned
        });
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_restored_datastore_is_seen_and_followed_even_by_one_who_slept_through_it() {
    let lab = Lab::alone();
    let space = Space::new(&lab);
    let watchers = [Watcher::start(), Watcher::start()];
    let all_see = |is_cordoned| watchers.iter().for_each(|watcher| watcher.sees_cordon(is_cordoned));
    all_see(false);
    lab.run("save-datastore");
    // More than the restored cluster will write by itself while this test waits.
    for count in 0..1000 {
        let change = json!({ "metadata": { "annotations": { "count": count.to_string() } } });
        assert!(Lab::write("PATCH", &format!("/api/v1/namespaces/{}", space.name), &change));
    }
    lab.kubectl(&format!("cordon {TARGET}"));
    all_see(true);

    // This one never finds the API server away, as behind a load balancer or on a laptop.
    watchers[1].signal(Signal::STOP);
    lab.run("restore-datastore");
    watchers[1].signal(Signal::CONT);
    all_see(false);
    lab.kubectl(&format!("cordon {TARGET}"));
    all_see(true);
    lab.kubectl(&format!("uncordon {TARGET}"));
}
