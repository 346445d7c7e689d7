//! Both ends on one machine, joined by a Unix socket.

use std::os::unix::net::UnixStream;

use drover_mover::events::FailureKind;

use crate::faithful::{EVERYTHING, POD_RIGHTS};
use crate::support::*;

const CHECKED: &str = r#"{"read_back":true}"#;
const SEAL: &str = r#"{"seal":true}"#;

fn start(pair: &Pair) -> (Process, Process) {
    let (receiver, address) = pair.local_receiver(&[]);
    (receiver, pair.follower(&address))
}

/// Two folders of one disk. As in a pod, the sender has its folder through a read-only mount of its own.
fn on_one_disk(disk: &Disk) -> (Pair, Process, Process) {
    disk.run("mkdir -p mount/from mount/to view; mount --bind -o ro mount/from view");
    let pair = Pair::new().source_in(&disk.path.join("../view")).target_in(&disk.path.join("to"));
    let (receiver, sender) = start(&pair);
    (pair.source_in(&disk.path.join("from")), receiver, sender)
}

fn used_bytes(disk: &Disk) -> usize {
    sh(&disk.path, "sync -f .");
    let space = rustix::fs::statvfs(&disk.path).unwrap();
    ((space.f_blocks - space.f_bfree) * space.f_frsize) as usize
}

#[test]
fn everything_arrives_without_a_network_and_only_changes_follow() {
    let pair = Pair::with(EVERYTHING);
    pair.write_random("big", 5 * MIB + 77);
    let isolated = ["unshare", "--net", "setpriv", POD_RIGHTS];
    let (mut receiver, address) = pair.local_receiver(&isolated);
    let mut sender = Process::start(pair.send(&isolated, &address).arg("--follow"));
    assert!(pair.pass(&mut sender).bytes_sent > 5 * MIB as u64);
    pair.change("echo X 1<>big");
    assert_eq!(pair.pass(&mut sender).bytes_changed, 32 << 10);
    pair.change("seq 900000 >>big; fallocate -p -o 1M -l 1500K big");
    pair.pass(&mut sender);
    let checked = sender.ask(CHECKED).unwrap();
    assert_eq!((checked.mended, checked.bytes_changed), (0, 0));
    assert!(sender.ask(SEAL).unwrap().sealed);
    assert!(UnixStream::connect(&address["unix:".len()..]).is_err());
    assert!(receiver.exit().success());
    pair.assert_equal();
}

#[test]
fn one_disk_is_reflinked_and_nothing_is_read() {
    for kind in ["xfs", "btrfs"] {
        let disk = Disk::new(kind);
        let (pair, _receiver, mut sender) = on_one_disk(&disk);
        pair.change(EVERYTHING);
        pair.change("echo start >huge; truncate -s 600M huge; echo end >>huge; chattr +i huge");
        pair.write_random("big", 16 * MIB + 5);
        let look = || sh(&pair.source, "stat -c '%y %z' big");
        let before = (used_bytes(&disk), look());
        rest();
        let first = pair.pass(&mut sender);
        assert_eq!((first.bytes_read, first.bytes_changed), (0, 0), "{kind}");
        assert!(first.bytes_cloned > 16 * MIB as u64 && used_bytes(&disk) < before.0 + 2 * MIB, "{kind}");
        assert_eq!(look(), before.1);
        assert_eq!(pair.pass(&mut sender).bytes_cloned, 0, "{kind}");

        for change in [
            "echo X 1<>big",
            "truncate -s 3000001 big",
            "fallocate -p -o 1M -l 1M big",
            "seq 9 >>big",
            ": >large",
        ] {
            pair.change(change);
            assert_eq!(pair.pass(&mut sender).bytes_read, 0, "{kind}: {change}");
        }
        assert_eq!(sender.ask(CHECKED).unwrap().mended, 0, "{kind}");
        pair.change("echo Y 1<>big");
        assert!(sender.ask(SEAL).unwrap().sealed);
        pair.assert_equal();
    }
}

#[test]
fn the_read_back_finds_damage_to_a_clone() {
    let disk = Disk::new("xfs");
    let (pair, _receiver, mut sender) = on_one_disk(&disk);
    pair.change("seq 500000 >written; cp written punched; echo text >small; echo text >whole");
    rest();
    pair.pass(&mut sender);
    sh(
        &pair.target,
        "echo X 1<>written; echo X 1<>small; fallocate -p -l 8M punched
         for name in *; do touch -r ../from/$name $name; done",
    );
    assert_eq!(sender.ask(CHECKED).unwrap().mended, 3);
    pair.assert_equal();
}

#[test]
fn a_clone_survives_a_power_cut() {
    for kind in ["xfs", "btrfs"] {
        let mut disk = Disk::new(kind);
        let (pair, receiver, mut sender) = on_one_disk(&disk);
        pair.change("seq 500000 >large; echo text >small");
        sender.pass();
        disk.cut_power((receiver, sender));
        assert_eq!(sh(&disk.path, "seq 500000 | cmp - to/large; cat to/small"), "text");
    }
}

#[test]
fn what_cannot_be_cloned_is_copied() {
    let [disk, other] = ["xfs"; 2].map(Disk::new);
    sh(&disk.path, "mkdir from to; seq 500000 >from/large; echo text >from/small");
    let pair = Pair::new().source_in(&disk.path.join("from")).target_in(&other.path);
    let (_receiver, mut sender) = start(&pair);
    assert_eq!(pair.pass(&mut sender).bytes_cloned, 0);

    // The kernel refuses to clone a file on a mount inside the source.
    disk.run(
        "mkdir mount/from/inner; mount -t tmpfs none mount/from/inner; seq 500000 >mount/from/inner/large",
    );
    let pair = Pair::new().source_in(&disk.path.join("from")).target_in(&disk.path.join("to"));
    let (_receiver, mut sender) = start(&pair);
    let done = pair.pass(&mut sender);
    assert_eq!((done.bytes_changed, done.bytes_cloned), (3_388_895, 3_388_895 + 5));
}

#[test]
fn a_direct_copy_that_does_not_reach_the_file_fails_the_pass() {
    let pair = Pair::new();
    pair.write_random("large", 2 * MIB);
    let (_receiver, address) =
        pair.local_receiver(&["strace", "-Df", "-e", "pwrite64", "--inject=pwrite64:retval=1048576"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["\"large\"", "does not read back"]);
}

#[test]
fn a_limited_direct_copy_gives_way_to_a_seal_and_keeps_what_it_copied() {
    let pair = Pair::new();
    pair.write_random("large", 40 * MIB);
    let (_receiver, mut sender) = start(&pair);
    sender.say(r#"{"limit":2000000}"#);
    wait_until("the pass is under way", || pair.target.join("large").exists());
    sender.say(SEAL);
    assert_eq!(sender.outcome().unwrap_err().kind, FailureKind::Preempted);
    assert!((1..40 * MIB as u64).contains(&sender.outcome().unwrap().bytes_changed));
    pair.assert_equal();
}

#[test]
fn a_new_receiver_takes_a_dead_ones_socket_and_asks_for_the_key() {
    let pair = Pair::with("seq 500000 >large");
    let (receiver, mut sender) = start(&pair);
    pair.pass(&mut sender);
    drop(receiver);
    let (_receiver, address) = pair.local_receiver(&[]);
    assert_says(&Pair::with("touch x").send_once(&address).unwrap_err(), &["another key"]);
    assert_eq!(pair.pass(&mut sender).bytes_changed, 0);
}
