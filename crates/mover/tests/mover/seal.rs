//! A sealed target is equal to the source, and is never written again.

use std::net::TcpStream;

use drover_mover::events::FailureKind;

use crate::support::*;

const SEAL: &str = r#"{"id":"final","seal":true}"#;

#[test]
fn nothing_changes_a_sealed_target() {
    let pair = Pair::with("echo old >file");
    let (mut receiver, address) = pair.receiver(&[]);
    let (mut stalled, mut sender) = (pair.follower(&address), pair.follower(&address));
    stalled.pass();
    let sealed = sender.ask(SEAL).unwrap();
    assert!(sealed.sealed);
    assert!(TcpStream::connect(&address).is_err(), "the port must close before the seal is confirmed");
    assert!(receiver.exit().success());
    pair.assert_equal();

    sh(&pair.target, "echo true >file");
    assert_eq!(sender.ask(SEAL), Ok(sealed), "a repeated request gets the same answer");
    for request in ["", r#"{"id":"again","seal":true}"#] {
        assert_says(&sender.ask(request).unwrap_err(), &["sealed"]);
    }
    assert_eq!(stalled.ask("").unwrap_err().kind, FailureKind::Unreachable);
    assert_eq!(sh(&pair.target, "cat file"), "true");
}

#[test]
fn a_source_that_changes_under_the_seal_is_not_sealed() {
    for change in ["echo new >dir/small", "rm dir/small", "touch dir/new", "chmod 700 .", "echo X 1<>large"] {
        let pair = Pair::with("mkdir dir; echo old >dir/small; touch -d @1 dir/small");
        pair.write_random("large", 20 * MIB);
        let (_receiver, address) = pair.receiver(&[]);
        let relay = Relay::new(&address, MIB);
        let mut sender = pair.follower(&relay.address);
        sender.say(r#"{"seal":true}"#);
        relay.wait_until_it_holds();
        pair.change(change);
        relay.release();
        assert_eq!(sender.outcome().unwrap_err().kind, FailureKind::SourceNotQuiet, "{change}");
        assert!(sender.ask(SEAL).unwrap().sealed);
        pair.assert_equal();
    }
}

#[test]
fn a_target_that_another_program_changed_is_not_sealed() {
    for damage in ["rm -r dir", "echo new 1<>dir/file", "chown 5 dir/file", "mv dir/file dir/elsewhere"] {
        let pair = Pair::with("mkdir dir; echo old >dir/file; touch -d @1 dir/file");
        let (_receiver, mut sender) = pair.start();
        sender.pass();
        sh(&pair.target, damage);
        assert_says(&sender.ask(r#"{"seal":true}"#).unwrap_err(), &["changed the target"]);
        assert!(sender.ask(SEAL).unwrap().sealed);
        pair.assert_equal();
    }
}

#[test]
fn a_deleted_target_is_not_sealed() {
    let pair = Pair::new();
    let (_receiver, mut sender) = pair.start();
    sender.pass();
    sh(&pair.scratch, "rmdir target");
    assert_says(&sender.ask(SEAL).unwrap_err(), &["on the target", "deleted"]);
}

#[test]
fn a_seal_overtakes_slow_passes_and_keeps_what_they_copied() {
    let pair = Pair::new();
    pair.write_random("large", 24 * MIB);
    let (_receiver, mut sender) = pair.start();
    sender.say(r#"{"id":"slow","limit":1000000}"#);
    sender.say(r#"{"id":"waiting"}"#);
    wait_until("the pass is under way", || pair.target.join("large").exists());
    sender.say(SEAL);
    for id in ["waiting", "slow"] {
        let failure = sender.outcome().unwrap_err();
        assert_eq!((failure.id.as_deref(), failure.kind), (Some(id), FailureKind::Preempted));
    }
    assert!(sender.outcome().unwrap().bytes_changed < 24 * MIB as u64);
    pair.assert_equal();
}

#[test]
fn an_exclusive_receiver_waits_for_the_one_before_it() {
    let pair = Pair::new();
    let start = || Process::start(pair.receive(&[], "127.0.0.1:0").arg("--exclusive"));
    let mut first = start();
    first.listening();
    let mut second = start();
    std::thread::sleep(std::time::Duration::from_secs(1));
    second.signal(rustix::process::Signal::TERM);
    assert_eq!(second.remaining_lines(), [""; 0]);
    let mut third = start();
    drop(first);
    third.listening();
}
