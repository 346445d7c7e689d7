//! Random trees, changed at random between passes and during them.
//!
//! `MOVER_SEEDS=100..200` runs other seeds. A seed fixes the choices, but not how far a pass has come at each.

pub mod mutate;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use drover_mover::events::FailureKind;

use self::mutate::mutate;
use crate::support::*;

/// Each has folders and movers of its own. They share one wait for the trees to come to rest.
const SEEDS_AT_ONCE: usize = 12;
const ROUNDS: usize = 6;

#[test]
fn one_pass_over_a_quiet_source_makes_the_target_exact() {
    let range = std::env::var("MOVER_SEEDS").unwrap_or("0..24".into());
    let (first, end) = range.split_once("..").expect("MOVER_SEEDS should be like 0..24");
    let seeds: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap()).collect();
    for seeds in seeds.chunks(SEEDS_AT_ONCE) {
        std::thread::scope(|scope| {
            for &seed in seeds {
                let thread = std::thread::Builder::new().name(format!("seed {seed}"));
                thread.spawn_scoped(scope, move || run(seed)).unwrap();
            }
        });
    }
}

fn run(seed: u64) {
    // A third go by TCP, a third by a Unix socket, and a third by a Unix socket on a disk with reflinks.
    let disk = (seed % 3 == 2).then(|| Disk::new("btrfs"));
    let (mut pair, random) = (Pair::new(), &mut Random(seed));
    if let Some(disk) = &disk {
        sh(&disk.path, "mkdir from to");
        pair = pair.source_in(&disk.path.join("from")).target_in(&disk.path.join("to"));
    }
    let listen = || if seed.is_multiple_of(3) { pair.receiver(&[]) } else { pair.local_receiver(&[]) };
    let change = |dir, random: &mut Random, count| (0..count).for_each(|_| mutate(dir, random));
    if seed.is_multiple_of(2) {
        change(&pair.target, random, 60);
    }
    pair.change("touch anchor");
    change(&pair.source, random, 120);
    let (mut _receiver, mut address) = listen();
    let mut sender = pair.follower(&address);
    for round in 0..ROUNDS {
        // Only then do passes skip files, which is where a change could be missed.
        if round % 3 == 0 {
            rest();
        } else if random.below(6) == 0 {
            drop((_receiver, sender));
            (_receiver, address) = listen();
            sender = pair.follower(&address);
        } else if random.below(3) == 0 {
            sender.hand_over();
            sender = pair.follower(&address);
        }
        let request = if random.below(4) == 0 { r#"{"read_back":true}"# } else { "" };
        let during = &mut Random(random.next());
        let over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in (0..100 * (round % 3)).take_while(|_| !over.load(Relaxed)) {
                    mutate(&pair.source, during);
                }
            });
            let outcome = sender.ask(request);
            over.store(true, Relaxed);
            outcome.unwrap();
        });
        let count = random.below(15);
        change(&pair.source, random, count);
        pair.pass(&mut sender);
    }

    change(&pair.source, random, 20);
    sender.say("");
    std::thread::sleep(std::time::Duration::from_micros(random.below(20_000) as u64));
    sender.say(r#"{"seal":true}"#);
    assert!(sender.outcome().err().is_none_or(|failure| failure.kind == FailureKind::Preempted));
    assert!(sender.outcome().unwrap().sealed);
    pair.assert_equal();
}
