//! The same passes over a raw block device.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use drover_mover::events::{Event, FailureKind};

use crate::support::*;

const SEAL: &str = r#"{"seal":true}"#;
const BLOCK: u64 = 32 << 10;

struct Devices {
    pair: Pair,
    from: Loop,
    to: Loop,
}

impl Devices {
    fn new(source: &str, target: &str) -> Self {
        Self::of(Loop::new(source, 512), Loop::new(target, 512))
    }

    fn of(from: Loop, to: Loop) -> Self {
        Self { pair: Pair::new().source_in(&from.path).target_in(&to.path), from, to }
    }

    #[track_caller]
    fn assert_equal(&self) {
        let (mut source, target) = (self.from.bytes(), self.to.bytes());
        source.resize(target.len(), 0);
        assert!(source == target, "the devices differ");
    }
}

fn write_behind(device: &Loop, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(&device.image).unwrap().write_all_at(bytes, offset).unwrap();
}

#[test]
fn a_used_and_larger_target_ends_up_as_the_source_and_zeros() {
    let source = "head -c 1M /dev/urandom >image; truncate -s 9M image; head -c 1536 /dev/urandom >>image";
    for (sector, local) in [(512, false), (4096, true)] {
        let devices =
            Devices::of(Loop::new(source, 512), Loop::new("head -c 12292K /dev/urandom >image", sector));
        let pair = &devices.pair;
        let (mut receiver, address) = if local { pair.local_receiver(&[]) } else { pair.receiver(&[]) };
        let mut sender = pair.follower(&address);
        let first = sender.pass();
        devices.assert_equal();
        assert_eq!((first.bytes_total, first.bytes_changed), (9 * MIB as u64 + 1536, MIB as u64 + BLOCK));
        assert!(first.bytes_sent < MIB as u64 + 2 * BLOCK);
        assert!(devices.to.image.metadata().unwrap().blocks() * 512 < 2 * MIB as u64);
        let sealed = sender.ask(r#"{"read_back":true,"seal":true}"#).unwrap();
        assert_eq!((sealed.sealed, sealed.mended, sealed.bytes_changed), (true, 0, 0));
        assert!(receiver.exit().success());
    }
}

#[test]
fn a_target_that_cannot_punch_is_written_with_zeros() {
    let devices = Devices::new("truncate -s 2M image", "head -c 3M /dev/urandom >image");
    let (_receiver, address) =
        devices.pair.receiver(&["strace", "-Df", "-e", "fallocate", "--inject=fallocate:error=EOPNOTSUPP"]);
    devices.pair.send_once(&address).unwrap();
    devices.assert_equal();
}

#[test]
fn writes_are_found_on_either_side_of_the_page_cache() {
    let devices = Devices::new("head -c 4M /dev/urandom >image", "truncate -s 4M image");
    let (_receiver, mut sender) = devices.pair.start();
    sender.pass();
    let cached = fs::read(&devices.from.path).unwrap();
    write_behind(&devices.from, 100_000, b"past the cache");
    assert!(fs::read(&devices.from.path).unwrap() == cached, "the cache should be stale");
    assert_eq!(sender.pass().bytes_changed, BLOCK);
    devices.assert_equal();

    let writer = File::options().write(true).open(&devices.from.path).unwrap();
    writer.write_all_at(b"only in the cache", 3 * MIB as u64).unwrap();
    assert_eq!(sender.pass().bytes_changed, BLOCK);
    assert!(devices.to.bytes()[3 * MIB..].starts_with(b"only in the cache"));

    write_behind(&devices.from, MIB as u64, &vec![0; MIB + MIB / 2]);
    assert_eq!(sender.pass().bytes_changed, 0);
    devices.assert_equal();
}

#[test]
fn the_read_back_mends_the_data_and_the_tail() {
    let devices = Devices::new("head -c 2M /dev/urandom >image", "truncate -s 40M image");
    let (_receiver, mut sender) = devices.pair.start();
    sender.pass();
    for offset in [5000, 39 * MIB as u64] {
        fs::read(&devices.to.path).unwrap();
        write_behind(&devices.to, offset, b"rot");
        assert_eq!(sender.ask(r#"{"read_back":true}"#).unwrap().mended, 1);
        devices.assert_equal();
    }
}

#[test]
fn a_device_that_changes_under_the_seal_is_not_sealed() {
    let devices = Devices::new("head -c 24M /dev/urandom >image", "truncate -s 24M image");
    let (_receiver, address) = devices.pair.receiver(&[]);
    let relay = Relay::new(&address, 8 * MIB);
    let mut sender = devices.pair.follower(&relay.address);
    sender.say(SEAL);
    relay.wait_until_it_holds();
    (0..24).for_each(|segment| write_behind(&devices.from, segment * MIB as u64, b"late"));
    relay.release();
    assert_eq!(sender.outcome().unwrap_err().kind, FailureKind::SourceNotQuiet);
    let sealed = sender.ask(SEAL).unwrap();
    assert_eq!((sealed.sealed, sealed.bytes_read), (true, 24 * MIB as u64));
    devices.assert_equal();
}

#[test]
fn a_new_sender_or_receiver_sends_only_what_is_missing() {
    let devices = Devices::new("head -c 16M /dev/urandom >image", "truncate -s 16M image");
    let (receiver, address) = devices.pair.receiver(&[]);
    let mut first = devices.pair.follower(&address);
    first.say(r#"{"limit":1000000}"#);
    wait_until("data arrives", || devices.to.image.metadata().unwrap().blocks() > 0);
    assert!(first.hand_over() > 0);
    assert!((1..16 * MIB as u64).contains(&devices.pair.send_once(&address).unwrap().bytes_changed));
    devices.assert_equal();
    drop(receiver);
    write_behind(&devices.from, 0, b"new");
    let (_receiver, address) = devices.pair.receiver(&[]);
    assert_eq!(devices.pair.send_once(&address).unwrap().bytes_changed, BLOCK);
    devices.assert_equal();
}

#[test]
fn a_lost_write_or_a_failed_flush_fails_the_pass() {
    for (call, fault, words) in
        [("pwrite64", "retval=1048576", "does not read back"), ("fsync", "error=EIO", "flush")]
    {
        let devices = Devices::new("head -c 1M /dev/urandom >image", "truncate -s 1M image");
        let (_receiver, address) =
            devices.pair.receiver(&["strace", "-Df", "-e", call, &format!("--inject={call}:{fault}")]);
        assert_says(&devices.pair.send_once(&address).unwrap_err(), &[words]);
    }
}

#[test]
fn an_unfit_target_is_refused_and_left_alone() {
    let Devices { pair, from, to } =
        Devices::new("head -c 2M /dev/urandom >image", "head -c 1M /dev/urandom >image");
    let before = to.bytes();
    let (_receiver, address) = pair.receiver(&[]);
    let failure = pair.send_once(&address).unwrap_err();
    assert_eq!(failure.kind, FailureKind::DiskFull);
    assert_says(&failure, &["1048576", "2097152"]);
    assert_says(
        &Process::start(&mut pair.receive(&[], "127.0.0.1:0")).outcome().unwrap_err(),
        &["another receiver"],
    );

    let with_source = |source| Pair { key: pair.key.clone(), ..Pair::new() }.source_in(source);
    assert_says(&with_source(&to.path).send_once(&address).unwrap_err(), &["is the target"]);
    assert_says(&with_source(pair.scratch.path()).send_once(&address).unwrap_err(), &["folder", "device"]);
    assert!(to.bytes() == before);

    let measure = |path| Process::start(mover(&[]).args(["measure", "--device"]).arg(path)).event();
    let Event::Measured(size) = measure(&from.path) else { panic!("no size") };
    assert_eq!((size.allocated_bytes, size.sector_bytes), (2 * MIB as u64, Some(512)));
    let Event::Error(failure) = measure(&from.image) else { panic!("a file was taken for a device") };
    assert_says(&failure, &["not a block device"]);
}
