//! `standby-send` and `standby-receive`. The lab's tests have pods to pause.

mod ends;

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use drover_mover::events::FailureKind;
use rustix::process::Signal;

use self::ends::Ends;
use crate::property::mutate::mutate;
use crate::support::*;

/// `STANDBY_CUTS=200` makes more, and `STANDBY_SEED=2` others.
#[test]
fn a_power_cut_at_any_instant_leaves_the_last_round_or_the_one_before() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut disk, random) = (Disk::new("xfs"), &mut Random(number("STANDBY_SEED", 1)));
    let mut ends = Ends::new(Some(&disk.path)).started();
    let (mut cuts_while_applying, mut took) = (0, Duration::ZERO);
    for cut in 0..number("STANDBY_CUTS", 6) {
        let before = ends.remember();
        (0..40).for_each(|change| mutate(&ends.source().join(["0", "1"][change % 2]), random));
        let record = ends.home.join("journal/record.json");
        let is_applying = || fs::read_to_string(&record).unwrap().contains("steps_done");
        let (line, began) = (ends.ask("send", false), Instant::now());
        // Every other cut is aimed at the applying, which is a small part of a round.
        while cut % 2 == 1 && !is_applying() && began.elapsed() < Duration::from_secs(5) {}
        sleep(took.mul_f64(random.below([1000, 1, 1000, 100][cut as usize % 4]) as f64 / 1000.0));
        let receiver = ends.receiver.take().unwrap();
        receiver.signal(Signal::STOP);
        let is_committed = is_applying();
        cuts_while_applying += u32::from(is_committed);
        ends.sender = None;
        // A process that is merely killed leaves more behind than has been flushed.
        if cut % 4 < 2 {
            disk.cut_power((receiver, line));
            ends.home.clone_from(&disk.path);
        } else {
            drop(receiver);
        }

        ends.start_receiver(1);
        let [old, new] = [&before, &ends.source()].map(|folders| ends.differences(folders));
        assert!(old.is_empty() || new.is_empty(), "cut {cut} leaves a mixture:\n{old:#?}\n{new:#?}");
        assert!(ends.standing().round.is_some());
        ends.start_sender(1);
        let began = Instant::now();
        ends.round().unwrap();
        took = began.elapsed();
        ends.assert_in_step();
    }
    assert!(cuts_while_applying > 0, "no cut came while a round was applied");
}

#[test]
fn a_round_that_was_answered_survives_and_a_restart_of_either_end_sends_only_changes() {
    let mut disk = Disk::new("ext4");
    let mut ends = Ends::new(Some(&disk.path));
    sh(ends.source(), "head -c 16M /dev/urandom >0/big");
    ends = ends.started();
    for restarts_sender in [false, true] {
        sh(ends.source(), "head -c 9 /dev/urandom | dd of=0/big bs=1M seek=7 conv=notrunc; date +%N >>1/log");
        let sent = ends.round().unwrap().bytes_sent;
        disk.cut_power(ends.receiver.take());
        ends.home.clone_from(&disk.path);
        ends.start_receiver(1);
        ends.assert_in_step();
        if restarts_sender {
            ends.start_sender(1);
        }
        ends.round().unwrap();
        let again = ends.standing().round.unwrap().bytes_sent;
        assert!(sent.max(again) < MIB as u64, "{sent} and {again} bytes were sent");
    }
}

#[test]
fn a_seal_outlasts_a_restart_and_only_a_later_epoch_makes_rounds_again() {
    for sealed_end in ["receive", "send"] {
        let mut ends = Ends::new(None).started();
        assert!(ends.seal(sealed_end).unwrap().sealed);
        let promoted = ends.remember();
        sh(ends.source(), "echo stale >0/kept");
        assert!(ends.round().unwrap_err().message.contains("sealed"));
        ends.start_receiver(1);
        ends.start_sender(1);
        assert!(ends.round().unwrap_err().message.contains("sealed"));
        // A sender of the old epoch has another key.
        ends.start_receiver(2);
        assert_eq!(ends.round().unwrap_err().kind, FailureKind::Unreachable);
        assert_eq!(ends.differences(&promoted), [""; 0]);

        ends.start_sender(2);
        ends.round().unwrap();
        ends.assert_in_step();
    }
}

#[test]
fn a_source_that_is_emptied_begun_anew_or_replaced_is_not_mirrored() {
    let mut ends = Ends::new(None);
    sh(ends.source(), "head -c 4M /dev/urandom >0/big");
    ends = ends.started();
    let before = ends.remember();
    for (loss, restarts_sender) in [
        ("rm 0/*", false),
        ("head -c 1M /dev/urandom >0/big", false),
        ("true", true),
        ("mv 0 ../aside; cp -a ../before/0 0; echo other >0/kept", true),
    ] {
        sh(ends.source(), loss);
        if restarts_sender {
            ends.start_sender(1);
        }
        assert_eq!(ends.round().unwrap_err().kind, FailureKind::SourceGone, "{loss}");
        assert_eq!(ends.standing().trouble.unwrap().kind, FailureKind::SourceGone);
        assert_eq!(ends.differences(&before), [""; 0]);
    }
    sh(ends.source(), "rm -r 0; mv ../aside 0; cp ../before/0/big 0; echo back >0/kept");
    ends.start_sender(1);
    ends.round().unwrap();
    ends.assert_in_step();
}

#[test]
fn a_full_disk_leaves_the_last_round_and_some_room() {
    let disk = Disk::new("ext4");
    let mut ends = Ends::new(Some(&disk.path)).started();
    let before = ends.remember();
    // It would fit in the journal, but not in the folder as well.
    sh(ends.source(), "echo second >0/kept; head -c 36M /dev/urandom >1/big");
    assert_eq!(ends.round().unwrap_err().kind, FailureKind::DiskFull);
    assert_eq!(ends.differences(&before), [""; 0]);
    sh(&disk.path, "head -c 30M /dev/zero >neighbour; rm neighbour");

    sh(ends.source(), "truncate -s 8M 1/big");
    ends.round().unwrap();
    ends.assert_in_step();
}

#[test]
fn a_standby_that_something_else_has_changed_is_not_promoted() {
    let mut ends = Ends::new(None).started();
    sh(&ends.home, "rm to/1/kept");
    assert!(ends.seal("receive").unwrap_err().message.contains("something else"));
    assert_eq!(ends.seal("receive").unwrap().round, None);
}

/// A receiver wrote the sample, and stopped after its commit. It has a rename, a removal, a new file and a part of a block.
#[test]
fn a_committed_round_of_format_1_is_applied() {
    let mut ends = Ends::new(None);
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mover/standby/format-1");
    sh(&ends.home, &format!("cp '{sample}'/* journal; mv journal/key ."));
    sh(ends.home.join("to"), "echo first | tee {0,1}/kept; head -c 2M /dev/zero >0/table");
    ends.start_receiver(1);
    assert_eq!(
        sh(ends.home.join("to"), "grep -r . --exclude table | sort; tail -c +40961 0/table | tr -d '\\0'"),
        "0/renamed:first\n1/new:second\npage"
    );
    assert!(ends.standing().round.is_some_and(|round| round.number > 1));
}
