//! `pause` and `guard`, on a cgroup of the test's own in each version that this machine has mounted.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use drover_mover::events::Event;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

const HOUR: u64 = 3_600_000;

/// A process that appends to a file, in a cgroup that is named as a pod's.
struct Pod {
    uid: String,
    /// What a node's `/sys/fs/cgroup` stands for.
    cgroups: PathBuf,
    folder: PathBuf,
    is_v2: bool,
    dir: TempDir,
    writer: Option<Process>,
}

impl Pod {
    fn in_each_version() -> Vec<Self> {
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let pods = Vec::from_iter(mounts.lines().filter_map(|line| {
            let [_, path, kind, options] = *line.split(' ').collect::<Vec<_>>().first_chunk()?;
            let has_freezer = kind == "cgroup2" || kind == "cgroup" && options.contains("freezer");
            (has_freezer && path.starts_with("/sys/fs/cgroup"))
                .then(|| Self::start(path.into(), kind == "cgroup2"))
        }));
        assert!(!pods.is_empty(), "no cgroup freezer is mounted");
        pods
    }

    fn start(mount: PathBuf, is_v2: bool) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-test-").tempdir().unwrap();
        let uid = dir.path().file_name().unwrap().to_str().unwrap().to_owned();
        let (cgroups, name) = match is_v2 {
            true => (mount.clone(), format!("kubepods-besteffort-pod{}.slice", uid.replace('-', "_"))),
            false => (mount.parent().unwrap().into(), format!("pod{uid}")),
        };
        let folder = mount.join(name);
        fs::create_dir_all(folder.join("container")).unwrap();
        let script = "echo 0 >$0/container/cgroup.procs; while :; do echo >>log; read -t 0.005 || :; done";
        let writer =
            Process::start(Command::new("bash").args(["-ec", script]).arg(&folder).current_dir(&dir));
        let pod = Self { uid, cgroups, folder, is_v2, dir, writer: Some(writer) };
        pod.await_writes();
        pod
    }

    fn written(&self) -> u64 {
        fs::metadata(self.dir.path().join("log")).map_or(0, |log| log.len())
    }

    fn await_writes(&self) {
        let before = self.written();
        wait_until("the pod writes", || self.written() > before);
    }

    fn guard(&self) -> Process {
        Process::start(mover(&[]).args(["guard", "--socket", "./thaw-1"]).current_dir(&self.dir))
    }

    fn pause(&self, milliseconds: u64) -> Process {
        let mut command = mover(&[]);
        command.args(["pause", "--guard", "thaw-1", "--milliseconds", &milliseconds.to_string(), &self.uid]);
        Process::start(command.arg("--cgroups").arg(&self.cgroups).current_dir(&self.dir))
    }

    fn frozen(&self, milliseconds: u64) -> Process {
        let mut pause = self.pause(milliseconds);
        assert_eq!(pause.event(), Event::Attached);
        pause.say("");
        assert_eq!(pause.event(), Event::Frozen);
        pause
    }

    fn set(&self, is_frozen: bool) {
        let (file, words) =
            if self.is_v2 { ("cgroup.freeze", ["0", "1"]) } else { ("freezer.state", ["THAWED", "FROZEN"]) };
        fs::write(self.folder.join(file), words[usize::from(is_frozen)]).unwrap();
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.set(false);
        self.writer = None;
        wait_until("the cgroup is empty", || fs::remove_dir(self.folder.join("container")).is_ok());
        fs::remove_dir(&self.folder).unwrap();
    }
}

fn fault_of(pause: &mut Process) -> Option<String> {
    match pause.event() {
        Event::Thawed(thawed) => thawed.fault,
        other => panic!("{other:?}"),
    }
}

#[test]
fn nothing_is_written_between_the_freeze_and_the_thaw() {
    for pod in Pod::in_each_version() {
        let _guard = pod.guard();
        for _ in 0..2 {
            let (mut pause, before) = (pod.frozen(HOUR), pod.written());
            sleep(Duration::from_millis(200));
            assert_eq!(pod.written(), before);
            pause.say("");
            assert_eq!(fault_of(&mut pause), None);
            pod.await_writes();
        }
    }
}

#[test]
fn a_pod_thaws_whoever_dies_or_stalls() {
    for pod in Pod::in_each_version() {
        let guard = pod.guard();
        assert!(fault_of(&mut pod.frozen(2000)).unwrap().contains("time was up"));
        pod.await_writes();

        let mut hung_up = pod.frozen(HOUR);
        hung_up.child.stdin = None;
        assert!(fault_of(&mut hung_up).unwrap().contains("hung up"));
        pod.await_writes();

        let mut stalled = pod.frozen(2000);
        stalled.signal(Signal::STOP);
        pod.await_writes();
        stalled.say("");
        stalled.signal(Signal::CONT);
        assert!(fault_of(&mut stalled).is_some());

        // Both pods are deleted at once.
        let killed = pod.frozen(HOUR);
        guard.signal(Signal::TERM);
        sleep(Duration::from_millis(50));
        killed.signal(Signal::KILL);
        pod.await_writes();
        drop(guard);

        let guard = pod.guard();
        let mut unguarded = pod.frozen(HOUR);
        guard.signal(Signal::KILL);
        assert!(fault_of(&mut unguarded).unwrap().contains("has ended"));
        pod.await_writes();
    }
}

#[test]
fn a_pause_does_not_count_if_another_thawed_it_and_leaves_anothers_freeze_alone() {
    for pod in Pod::in_each_version() {
        let _guard = pod.guard();
        let mut pause = pod.frozen(HOUR);
        pod.set(false);
        pod.set(true);
        sleep(Duration::from_millis(100));
        pause.say("");
        assert!(fault_of(&mut pause).unwrap().contains("something else thawed"));

        pod.set(true);
        let mut second = pod.pause(HOUR);
        second.say("");
        assert_eq!(second.event(), Event::Attached);
        assert!(
            matches!(second.event(), Event::Error(failure) if failure.message.contains("something else"))
        );
        let before = pod.written();
        sleep(Duration::from_millis(200));
        assert_eq!(pod.written(), before);
    }
}
