//! With `--track-writes`, only what was written is read, and still no change is missed.
//!
//! `TRACKER_ROUNDS=10000` runs more rounds, and `TRACKER_SEED=2` others.

pub mod writes;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use drover_mover::events::{Event, FailureKind, PassDone};
use rustix::process::Signal;

use self::writes::{FILES, SIZE, Writer, defragment, write_direct, write_unseen};
use crate::support::*;

const SEAL: &str = r#"{"seal":true}"#;
const READ_BACK: &str = r#"{"read_back":true}"#;
const COMPARE: &str = r#"{"compare":true}"#;

/// The fields are dropped in this order.
struct Scene {
    sender: Process,
    _receiver: Process,
    writer: Writer,
    pair: Pair,
    disk: Disk,
    _target: Disk,
}

impl Scene {
    fn new(kind: &str, wrapper: &[&str]) -> Self {
        let (disk, target) = (Disk::new(kind), Disk::new("tmpfs"));
        let pair = Pair::new().source_in(&disk.path).target_in(&target.path);
        let (writer, (receiver, address)) = (Writer::new(&pair), pair.receiver(&[]));
        // The sender looks for the mount's options among its own mounts.
        let enter = disk.enter();
        let wrapper = [&enter.each_ref().map(String::as_str), wrapper].concat();
        let sender = Process::start(pair.send(&wrapper, &address).args(["--follow", "--track-writes"]));
        Self { sender, _receiver: receiver, writer, pair, disk, _target: target }
    }

    /// Has made the first pass and the audit, with the files still too young for any proof.
    fn audited(kind: &str) -> Self {
        let mut scene = Self::new(kind, &[]);
        for _ in 0..2 {
            let done = scene.touch_and_pass();
            assert_eq!((done.untracked, done.bytes_skipped), (None, 0));
        }
        scene
    }

    fn touch_and_pass(&mut self) -> PassDone {
        self.pair.change("touch a b c");
        self.pair.pass(&mut self.sender)
    }

    fn write(&self, script: &str) {
        self.pair.change(&format!("touch a b c; {script}"));
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

/// Returns the first round after which the folders differ. In round `withheld`, one write has no event.
fn first_difference(kind: &str, rounds: u64, withheld: Option<u64>) -> Option<String> {
    let Scene { sender, writer, pair, disk, .. } = &mut Scene::audited(kind);
    let random = &mut Random(setting("TRACKER_SEED", 1));
    let (mut partial, mut defragmented) = (0, 0);
    for round in 0..rounds {
        if random.below(4) == 0 {
            let (during, is_over) = (&mut Random(random.next()), AtomicBool::new(false));
            let writer = &*writer;
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    (0..40).take_while(|_| !is_over.load(Relaxed)).for_each(|_| writer.change(during))
                });
                sender.pass();
                is_over.store(true, Relaxed);
            });
        }
        (0..random.below(6)).for_each(|_| writer.change(random));
        defragmented += u64::from(round % 50 == 49 && defragment(disk, kind));
        if withheld == Some(round) {
            pair.write_random("a.new", SIZE);
            pair.change("dd if=a.new of=a bs=1M conv=notrunc; rm a.new");
            (0..3).for_each(|_| _ = sender.pass());
            write_unseen(disk, FILES[0]);
        }
        let done = if round + 1 == rounds { sender.ask(SEAL).unwrap() } else { sender.pass() };
        partial += u64::from(done.bytes_skipped > 0);
        // Space that is reserved and unwritten counts as a hole only while it is not cached, so holes are not compared.
        let [source, target] =
            [&pair.source, &pair.target].map(|dir| FILES.map(|name| fs::read(dir.join(name)).unwrap()));
        let mut found =
            differences(&pair.source, &pair.target).into_iter().filter(|it| !it.contains("between holes"));
        if let Some(found) = found.next().or((source != target).then(|| "contents differ".into())) {
            return Some(format!("round {round}: {found}"));
        }
    }
    println!(
        "{kind}: {partial} of {rounds} rounds skipped data, and {defragmented} followed a defragmentation"
    );
    assert!(partial > rounds * 9 / 10, "only {partial} of {rounds} rounds rested on the tracker");
    assert!(defragmented > 0, "no blocks were ever moved");
    assert_eq!(sender.ask(COMPARE).unwrap().files_differing, 0);
    None
}

#[test]
fn no_kind_of_write_is_missed_on_ext4() {
    assert_eq!(first_difference("ext4", setting("TRACKER_ROUNDS", 100), None), None);
}

#[test]
fn no_kind_of_write_is_missed_on_xfs() {
    assert_eq!(first_difference("xfs", setting("TRACKER_ROUNDS", 100), None), None);
}

#[test]
fn those_rounds_fail_if_an_event_is_withheld() {
    assert!(first_difference("ext4", 20, Some(5)).is_some_and(|found| found.starts_with("round 5:")));
}

#[test]
fn only_the_block_that_was_written_is_read_and_only_its_part_is_sent() {
    let kinds =
        ["ext4 without a journal", "ext4 with small blocks and inline data", "ext4 on a partition", "xfs"];
    for kind in kinds {
        let mut scene = Scene::audited(kind);
        scene.touch_and_pass();
        scene.write("echo new | dd of=b bs=1M seek=1 conv=notrunc");
        let done = scene.sender.ask(SEAL).unwrap();
        // Each file's last block is always read, and a write that is not aligned on the disk counts for its neighbour too.
        assert!(done.bytes_read <= 5 << 15, "{kind}: {done:?}");
        assert_eq!((done.untracked, done.bytes_changed), (None, 1 << 13), "{kind}");
        scene.pair.assert_equal();
    }
}

#[test]
fn nothing_is_skipped_before_an_audit() {
    let mut scene = Scene::new("ext4", &[]);
    scene.touch_and_pass();
    write_unseen(&scene.disk, "b");
    assert_eq!(scene.sender.ask(SEAL).unwrap().bytes_skipped, 0);
    scene.pair.assert_equal();
}

#[test]
fn an_audit_that_finds_one_miss_ends_the_tracking() {
    let mut scene = Scene::audited("xfs");
    write_unseen(&scene.disk, "b");
    let reason = scene.sender.ask(READ_BACK).unwrap().untracked.unwrap();
    assert!(reason.contains(r#""b", near byte 1048576, that no event explains"#), "{reason}");
    scene.pair.assert_equal();
    for _ in 0..3 {
        let done = scene.touch_and_pass();
        assert_eq!((done.untracked.as_ref(), done.bytes_read), (Some(&reason), 3 * SIZE as u64));
    }
}

#[test]
fn an_audit_passes_while_the_files_are_being_written() {
    let Scene { sender, writer, pair, .. } = &mut Scene::audited("ext4");
    let (writer, is_over, path) = (&*writer, AtomicBool::new(false), pair.source.join("b"));
    let reasons = std::thread::scope(|scope| {
        scope.spawn(|| {
            let random = &mut Random(3);
            while !is_over.load(Relaxed) {
                write_direct(&path, 8192 * random.below(SIZE / 8192) as u64, &random.bytes(8192));
                writer.store(random);
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let audits = Vec::from_iter((0..5).map(|_| sender.ask(READ_BACK).map(|done| done.untracked)));
        is_over.store(true, Relaxed);
        audits
    });
    assert_eq!(reasons, vec![Ok(None); 5]);
}

#[test]
fn the_comparison_after_the_seal_finds_a_write_that_was_missed() {
    let mut scene = Scene::audited("ext4");
    assert_says(&scene.sender.ask(COMPARE).unwrap_err(), &["after its seal"]);
    scene.touch_and_pass();
    write_unseen(&scene.disk, "c");
    scene.sender.ask(SEAL).unwrap();
    scene.pair.change("rm b");
    let found = scene.sender.ask(COMPARE).unwrap();
    assert_eq!(found.files_differing, 2);
    assert!(matches!(found.differing_example.as_deref(), Some(r#""b""# | r#""c""#)), "{found:?}");
}

#[test]
fn a_seal_that_cuts_an_audit_short_skips_nothing() {
    let mut scene = Scene::audited("ext4");
    scene.touch_and_pass();
    write_unseen(&scene.disk, "c");
    scene.pair.write_random("slow", MIB);
    scene.sender.say(r#"{"read_back":true,"limit":2000}"#);
    assert!(matches!(scene.sender.event(), Event::Progress(_)));
    assert_eq!(scene.sender.ask(SEAL).unwrap_err().kind, FailureKind::Preempted);
    assert_eq!(scene.sender.outcome().unwrap().bytes_skipped, 0);
    scene.pair.assert_equal();
}

/// A sender that is stopped drains nothing, so its rings overflow.
#[test]
fn a_lost_event_means_a_full_read() {
    let mut scene = Scene::audited("ext4");
    scene.sender.signal(Signal::STOP);
    let flood = "taskset -c 0 dd if=/dev/zero of=flood bs=4k count=1000 oflag=direct conv=notrunc";
    scene.write(&format!("for n in $(seq 20); do {flood}; done; rm flood"));
    scene.write("echo new | taskset -c 0 dd of=b bs=4k seek=9 conv=notrunc,fsync");
    scene.sender.signal(Signal::CONT);
    let done = scene.pair.pass(&mut scene.sender);
    assert!(done.untracked.is_some_and(|reason| reason.contains("lost")));
    assert_eq!(done.bytes_read, 3 * SIZE as u64);
    let skipped = [(); 3].map(|()| scene.touch_and_pass().bytes_skipped > 0);
    assert_eq!(skipped, [false, false, true]);
}

#[test]
fn what_cannot_be_tracked_is_read_in_full_and_the_pass_says_why() {
    let unprivileged = &["setpriv", "--bounding-set=-sys_admin,-perfmon"][..];
    for (kind, wrapper, script, why) in [
        ("btrfs", &[][..], "", "neither ext4 nor XFS"),
        ("ext4 that journals data", &[], "", "mounted with data=journal"),
        (
            "ext4",
            &[],
            "for f in a b c; do cp mount/$f .; mount --bind $f mount/$f; done",
            "do not show every write to",
        ),
        ("ext4", unprivileged, "", "takes a privileged pod"),
    ] {
        let mut scene = Scene::new(kind, wrapper);
        scene.disk.run(script);
        for _ in 0..4 {
            let done = scene.touch_and_pass();
            assert!(done.untracked.as_ref().is_some_and(|reason| reason.contains(why)), "{kind}: {done:?}");
            assert_eq!(done.bytes_read, 3 * SIZE as u64);
        }
    }
}

/// The kernel ends a perf event with its last descriptor. A trace instance or a mount would outlast the process.
#[test]
fn the_tracker_holds_nothing_but_descriptors() {
    let scene = Scene::audited("ext4");
    let own = Path::new("/proc").join(scene.sender.child.id().to_string());
    assert!(sh(&own, "ls -l fd").contains("perf_event"));
    assert_eq!(
        sh(&own, "grep -c tracefs mountinfo || true"),
        sh("/proc/self", "grep -c tracefs mountinfo || true")
    );
}
