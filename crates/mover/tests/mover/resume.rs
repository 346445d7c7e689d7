//! After any interruption, only what is missing is sent.

use drover_mover::events::FailureKind;
use rustix::process::Signal;

use crate::support::*;

const TOTAL: usize = 24 * MIB;
const ARRIVED: usize = 16 * MIB;

/// A pass over one large file, held once two thirds of it have arrived.
fn held_pass() -> (Pair, Process, String, Relay, Process) {
    let pair = Pair::new();
    pair.write_random("large", TOTAL);
    let (receiver, address) = pair.receiver(&[]);
    let relay = Relay::new(&address, ARRIVED + MIB / 2);
    let mut sender = pair.follower(&relay.address);
    sender.say("");
    relay.wait_until_it_holds();
    let written = || sh(&pair.target, "du -sB1 | cut -f1").parse::<usize>().unwrap();
    wait_until("the receiver has written what it got", || written() >= ARRIVED);
    (pair, receiver, address, relay, sender)
}

#[track_caller]
fn assert_only_the_rest(bytes_sent: u64) {
    let missing = (TOTAL - ARRIVED) as u64;
    assert!((missing..missing + MIB as u64 + missing / 100).contains(&bytes_sent), "sent {bytes_sent}");
}

#[test]
fn a_new_sender_goes_on_inside_a_file() {
    let (pair, _receiver, address, _relay, sender) = held_pass();
    drop(sender);
    assert_only_the_rest(pair.send_once(&address).unwrap().bytes_sent);
    pair.assert_equal();
}

#[test]
fn the_same_sender_goes_on_with_a_new_receiver() {
    let (pair, receiver, address, relay, mut sender) = held_pass();
    drop(receiver);
    relay.cut();
    assert_eq!(sender.outcome().unwrap_err().kind, FailureKind::ConnectionLost);
    let mut receiver = Process::start(&mut pair.receive(&[], &address));
    receiver.listening();
    assert_only_the_rest(pair.pass(&mut sender).bytes_sent);
}

#[test]
fn both_go_on_after_the_link_is_cut() {
    let (pair, _receiver, _, relay, mut sender) = held_pass();
    relay.cut();
    assert_eq!(sender.outcome().unwrap_err().kind, FailureKind::ConnectionLost);
    assert_only_the_rest(pair.pass(&mut sender).bytes_sent);
}

#[test]
fn two_new_processes_go_on() {
    let (pair, receiver, _, _relay, sender) = held_pass();
    drop((receiver, sender));
    assert_only_the_rest(pair.copy().bytes_sent);
}

#[test]
fn the_receiver_can_be_killed_at_any_step() {
    let pair = Pair::with("mkdir -p a/b c; cd a; seq 20000 | split -l 500; ln xaa ../c/twin; ln -s xaa link");
    pair.write_random("large", 3 * MIB);
    pair.change("truncate -s 5M large");
    for call in ["mkdirat", "symlinkat", "pwrite64", "ftruncate", "fchmod", "utimensat", "linkat", "fsync"] {
        sh(&pair.target, "rm -rf ./*");
        let kill = format!("--inject={call}:signal=KILL");
        let (mut receiver, address) = pair.receiver(&["strace", "-Df", "-e", call, &kill]);
        let mut sender = pair.follower(&address);
        assert!(sender.ask("").is_err(), "the receiver outlived {kill}");
        receiver.exit();
        pair.copy();
    }
}

#[test]
fn an_old_copy_is_a_seed_and_is_not_believed() {
    let pair = Pair::with("echo one >small; echo same >same");
    pair.write_random("large", 8 * MIB);
    sh(
        &pair.target,
        "cp -a ../source/. .; mkdir -p stale/dir; echo two >small; echo X 1<>large
         for name in small large; do touch -r ../source/$name $name; done",
    );
    assert_eq!(pair.copy().bytes_changed, 4 + (32 << 10));
}

#[test]
fn a_sender_does_not_trust_what_it_knew_before_another_came() {
    let pair = Pair::with("echo ours >file");
    let (_receiver, address) = pair.receiver(&[]);
    let mut sender = pair.follower(&address);
    pair.pass(&mut sender);
    let other = Pair { key: pair.key.clone(), ..Pair::with("echo them >file") };
    other.send_once(&address).unwrap();
    pair.pass(&mut sender);
}

#[test]
fn both_ends_stop_at_once_when_told_to() {
    let (_pair, mut receiver, _, _relay, mut sender) = held_pass();
    for end in [&mut sender, &mut receiver] {
        end.signal(Signal::TERM);
        assert_eq!(end.exit().code(), Some(143));
    }
}
