//! Addresses, absent peers and the rate limit.

use std::time::{Duration, Instant};

use drover_mover::events::{Event, FailureKind};
use rustix::process::Signal;

use crate::support::*;

const NOTICE: Duration = Duration::from_secs(30);

/// In a network of its own, so the port is free.
fn copy_over(network: &Network, tracer: &[&str], listen: &str, to: &str) -> String {
    let pair = Pair::with("echo text >file");
    let mut receiver = Process::start(&mut pair.receive(&[&network.enter(), tracer].concat(), listen));
    let address = receiver.listening();
    Process::start(&mut pair.send(&network.enter(), to)).outcome().unwrap();
    pair.assert_equal();
    address
}

#[test]
fn all_addresses_means_both_families() {
    let network = Network::new("echo 1 >/proc/sys/net/ipv6/bindv6only");
    for to in ["[::1]:7000", "127.0.0.1:7000", "localhost:7000"] {
        copy_over(&network, &[], "[::]:7000", to);
    }
}

#[test]
fn all_addresses_works_where_ipv6_is_switched_off() {
    let network = Network::new("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");
    copy_over(&network, &[], "[::]:7000", "127.0.0.1:7000");
}

#[test]
fn all_addresses_works_on_a_kernel_without_ipv6() {
    let refuse = ["strace", "-Df", "-e", "socket", "--inject=socket:error=EAFNOSUPPORT:when=1"];
    assert_eq!(copy_over(&Network::new("true"), &refuse, "[::]:7000", "127.0.0.1:7000"), "0.0.0.0:7000");
}

#[test]
fn a_refused_connection_is_tried_again() {
    let (pair, network) = (Pair::with("echo text >file"), Network::new("true"));
    let mut sender = Process::start(&mut pair.send(&network.enter(), "127.0.0.1:7000"));
    std::thread::sleep(Duration::from_secs(3));
    let _receiver = Process::start(&mut pair.receive(&network.enter(), "127.0.0.1:7000"));
    sender.outcome().unwrap();
    pair.assert_equal();
}

/// One test, so that these long waits overlap.
#[test]
fn silence_is_noticed_in_time_and_idleness_is_not_taken_for_it() {
    let pairs = [(); 4].map(|()| Pair::with("echo text >file"));
    let mut ends = pairs.each_ref().map(|pair| {
        let (receiver, mut sender) = pair.start();
        sender.pass();
        (receiver, sender)
    });
    let [frozen_receiver, frozen_sender, frozen_in_a_pass, idle] = &mut ends;
    pairs[2].write_random("large", 16 * MIB);
    frozen_in_a_pass.1.say(r#"{"limit":2000000}"#);
    wait_until("the pass is under way", || pairs[2].target.join("large").exists());
    let network = Network::new("true");
    let mut unanswered = Process::start(&mut pairs[0].send(&network.enter(), "127.0.0.1:7000"));

    let started = Instant::now();
    for end in [&frozen_receiver.0, &frozen_sender.1, &frozen_in_a_pass.0] {
        end.signal(Signal::STOP);
    }
    assert_eq!(frozen_receiver.1.ask("").unwrap_err().kind, FailureKind::Unreachable);
    assert_says(&frozen_sender.0.outcome().unwrap_err(), &["silent"]);
    assert_says(&frozen_in_a_pass.1.outcome().unwrap_err(), &["silent"]);
    assert_says(&unanswered.outcome().unwrap_err(), &["127.0.0.1:7000", "refused"]);
    assert!(started.elapsed() < NOTICE, "took {:?}", started.elapsed());

    pairs[3].pass(&mut idle.1);
    idle.0.signal(Signal::TERM);
    assert_eq!(idle.0.remaining_lines(), [""; 0]);
}

/// A busy machine may make it slower, so the benchmark checks the lower bound.
#[test]
fn the_limit_is_never_exceeded_and_progress_is_reported() {
    const LIMIT: f64 = (4 * MIB) as f64;
    let pair = Pair::new();
    pair.write_random("large", 8 * MIB);
    let (_receiver, address) = pair.receiver(&[]);
    let started = Instant::now();
    let mut sender = Process::start(pair.send(&[], &address).args(["--limit", "4MiB"]));
    let mut reports = Vec::new();
    let done = loop {
        match sender.event() {
            Event::Progress(progress) => {
                assert!(progress.bytes_sent as f64 <= 1.1 * LIMIT * started.elapsed().as_secs_f64());
                reports.push(progress);
            }
            Event::PassDone(done) => break done,
            other => panic!("{other:?}"),
        }
    };
    assert!(done.bytes_sent as f64 <= 1.1 * LIMIT * done.seconds && done.throttled_seconds > 0.0);
    assert!(reports.is_sorted_by_key(|progress| progress.bytes_done));
    let total = 8 * MIB as u64;
    assert!(reports.iter().any(|at| (at.bytes_total, at.files_total) == (total, 1) && at.bytes_done < total));
    pair.assert_equal();
}

#[test]
fn a_slow_link_gets_compressed_data() {
    let pair = Pair::with("seq 1000000 >numbers");
    let (_receiver, mut sender) = pair.start();
    let done = sender.ask(r#"{"limit":10000000}"#).unwrap();
    assert!(done.bytes_sent < done.bytes_changed / 2);
    pair.assert_equal();
}
