//! No change is missed, and what is proven unchanged is not read.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use crate::support::*;

/// Runs `test` on each of these file systems at once, with a sender that has yet to make a pass.
fn on_each(kinds: &[&str], test: impl Fn(&Pair, &mut Process) + Sync) {
    std::thread::scope(|scope| {
        for kind in kinds {
            let run = || {
                let disk = Disk::new(kind);
                let pair = Pair::new().source_in(&disk.path);
                let (_receiver, mut sender) = pair.start();
                test(&pair, &mut sender);
            };
            std::thread::Builder::new().name(kind.to_string()).spawn_scoped(scope, run).unwrap();
        }
    });
}

#[test]
fn a_rewrite_that_restores_size_and_mtime_is_found() {
    on_each(&Disk::TRUSTED, |pair, sender| {
        pair.change("echo one >file; echo other >quiet; touch -d @1 file");
        rest();
        pair.pass(sender);
        assert_eq!(pair.pass(sender).bytes_read, 0);
        pair.change("echo two >file; touch -d @1 file");
        assert_eq!(pair.pass(sender).bytes_read, 4);
    });
}

#[test]
fn files_that_trade_places_with_their_folders_are_found() {
    on_each(&Disk::TRUSTED, |pair, sender| {
        pair.change("mkdir a b; echo a >a/file; echo b >b/file; touch -d @1 a/file b/file");
        rest();
        pair.pass(sender);
        pair.change("mv a c; mv b a; mv c b");
        pair.pass(sender);
    });
}

/// With whole seconds for a tick, both writes and the pass between them fit into one.
#[test]
fn a_second_write_in_the_same_tick_is_found() {
    let disk = Disk::new("ext4 with whole seconds");
    let pair = Pair::new().source_in(&disk.path);
    let (_receiver, mut sender) = pair.start();
    let file = File::create(pair.source.join("file")).unwrap();
    let write = |text: &[u8]| {
        file.write_all_at(text, 0).unwrap();
        file.metadata().map(|stat| (stat.ctime(), stat.ctime_nsec())).unwrap()
    };
    wait_until("two writes share a ctime", || {
        let first = write(b"one");
        sender.pass();
        write(b"two") == first
    });
    rest();
    pair.pass(&mut sender);
}

#[test]
fn a_store_to_a_mapped_page_that_is_already_dirty_is_found() {
    on_each(&["ext4", "ext4 without a journal", "xfs", "btrfs", "tmpfs"], |pair, sender| {
        pair.write_random("table", 2 * MIB);
        let mapping = Mapping::new(&pair.source.join("table"));
        mapping.store(MIB, 1);
        rest();
        pair.pass(sender);
        mapping.store(MIB, 2);
        pair.pass(sender);
        mapping.store(MIB, 3);
        sender.ask(r#"{"seal":true}"#).unwrap();
        pair.assert_equal();
    });
}

#[test]
fn a_file_system_that_proves_nothing_is_read_every_time() {
    on_each(&["tmpfs"], |pair, sender| {
        pair.write_random("file", MIB);
        rest();
        pair.pass(sender);
        let done = pair.pass(sender);
        assert_eq!((done.bytes_read, done.bytes_changed), (MIB as u64, 0));
    });
}

/// `strace` holds the sender just after it has read the file.
#[test]
fn a_write_during_the_read_is_found_by_the_next_pass() {
    let pair = Pair::with("echo one >file; touch -d @1 file");
    let (file, log) = (pair.source.join("file"), pair.scratch.path().join("trace"));
    let (_receiver, address) = pair.receiver(&[]);
    let hold = "--inject=pread64:delay_exit=1s:when=1";
    let tracer =
        ["strace", "-Df", "-e", "pread64", hold, "-P", file.to_str().unwrap(), "-o", log.to_str().unwrap()];
    let mut sender = Process::start(pair.send(&tracer, &address).arg("--follow"));
    rest();
    sender.say("");
    wait_until("the file is read", || fs::read_to_string(&log).unwrap().contains("one"));
    pair.change("echo two 1<>file; touch -d @1 file");
    sender.outcome().unwrap();
    assert_eq!(sh(&pair.target, "cat file"), "one");
    pair.pass(&mut sender);
}

#[test]
fn what_changes_or_vanishes_under_a_pass_is_no_error() {
    let pair = Pair::with("mkdir dir");
    for index in 0..8 {
        pair.write_random(&format!("dir/{index}"), 3 * MIB);
        pair.write_random(&format!("{index}"), 3 * MIB);
    }
    let (_receiver, address) = pair.receiver(&[]);
    let relay = Relay::new(&address, MIB);
    let mut sender = pair.follower(&relay.address);
    sender.say("");
    relay.wait_until_it_holds();
    std::thread::sleep(Duration::from_millis(100));
    pair.change(
        "rm -r dir 0 1 2 3; ln -s .. dir; mkfifo 0; mkdir 1; ln -s ../key 2
         truncate -s 5 4; truncate -s 0 5; seq 900000 >>6",
    );
    relay.release();
    assert!(sender.outcome().unwrap().bytes_read < 48 * MIB as u64, "the pass was over too soon");
    pair.pass(&mut sender);
}

#[test]
fn only_the_blocks_that_changed_are_sent() {
    let pair = Pair::new();
    pair.write_random("table", 16 * MIB);
    let (_receiver, mut sender) = pair.start();
    pair.pass(&mut sender);
    pair.change("for at in 0 5 15; do echo new | dd of=table bs=1M seek=$at conv=notrunc; done");
    assert!(pair.pass(&mut sender).bytes_sent < 100_000);
}

#[test]
fn a_file_that_has_just_outgrown_its_inode_is_copied() {
    on_each(&["ext4 with small blocks and inline data"], |pair, sender| {
        let file = File::create(pair.source.join("file")).unwrap();
        [(100, 0), (900, 60)].into_iter().for_each(|(len, at)| file.write_all_at(&vec![7; len], at).unwrap());
        sender.pass();
        assert!(fs::read(pair.target.join("file")).unwrap() == [7; 960]);
    });
}
