//! `pass_done` means verified and on disk.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::support::*;

const TREE: &str = "mkdir -p a/b; echo small >a/b/small; seq 500000 >a/large; ln a/large twin";

struct Call {
    text: String,
    start: f64,
    end: f64,
}

/// Reads the files of `strace -ff -ttt -T`, one for each thread.
fn calls(dir: &Path) -> Vec<Call> {
    let parse = |line: &str| {
        let (start, text) = line.split_once(' ')?;
        let took: f64 = text.rsplit_once('<')?.1.strip_suffix('>')?.parse().ok()?;
        let start = start.parse().ok()?;
        Some(Call { text: text.into(), start, end: start + took })
    };
    sh(dir, "cat trace.*").lines().filter_map(parse).collect()
}

/// Traces both ends. Every flush is made slow, so that one which is not waited for ends too late.
fn assert_flushed_before_done(pair: &Pair, changed: &[&str]) {
    let log = format!("--output={}/trace", pair.scratch.path().display());
    let traced = "--trace=write,pwrite64,ftruncate,fchmod,utimensat,mkdirat,linkat,unlinkat,fsync,syncfs";
    let tracer = ["strace", "-D", "-ff", "-tttTy", traced, "--inject=fsync,syncfs:delay_enter=200ms", &log];
    let (_receiver, address) = pair.receiver(&tracer);
    assert!(Process::start(&mut pair.send(&tracer, &address)).exit().success());
    let is_done = |call: &Call| call.text.contains("pass_done");
    wait_until("the trace is written", || calls(pair.scratch.path()).iter().any(is_done));
    let calls = calls(pair.scratch.path());
    let done = calls.iter().find(|call| is_done(call)).unwrap().start;
    for name in changed {
        let file = format!("<{}{name}>", pair.target.display());
        let (flushes, changes): (Vec<_>, Vec<_>) = calls
            .iter()
            .filter(|call| call.text.contains(&file) || call.text.starts_with("syncfs"))
            .partition(|call| call.text.starts_with("fsync") || call.text.starts_with("syncfs"));
        let last_change = changes.iter().map(|call| call.end).reduce(f64::max).expect("a traced change");
        let in_time =
            |call: &&Call| call.start >= last_change && call.end <= done && call.text.contains("= 0");
        assert!(flushes.iter().any(in_time), "{file} was not flushed between its last change and pass_done");
    }
    sh(&pair.scratch, "rm trace.*");
}

#[test]
fn the_flush_comes_after_the_last_write_and_before_pass_done() {
    let pair = Pair::with(&format!("{TREE}; rm twin"));
    assert_flushed_before_done(&pair, &["", "/a", "/a/b", "/a/b/small", "/a/large"]);
    pair.change("rm a/b/small; echo more >>a/large");
    assert_flushed_before_done(&pair, &["/a/b", "/a/large"]);
}

#[test]
fn the_copy_survives_a_power_cut_right_after_the_pass() {
    let changes = [
        "echo more >>a/b/small; echo new 1<>twin; mkdir c; ln twin c/third; chmod 700 a",
        "rm -r a/b; ln -s twin link; mkfifo fifo",
        "mkdir many; cd many; seq 2500 | split -l 1 -a 4",
    ];
    for kind in Disk::TRUSTED {
        let mut disk = Disk::new(kind);
        let mut pair = Pair::with(TREE);
        for change in changes {
            pair = pair.target_in(&disk.path);
            let (receiver, mut sender) = pair.start();
            sender.pass();
            pair.change(change);
            sender.pass();
            disk.cut_power((receiver, sender));
            assert_equal(&pair.source, &disk.path);
        }
    }
}

#[test]
fn what_a_killed_receiver_left_unflushed_is_flushed_by_the_next() {
    let mut disk = Disk::new("ext4");
    let pair = Pair::with(TREE).target_in(&disk.path);
    sh(&pair.source, &format!("rmdir {0}/lost+found; cp -a . {0}", disk.path.display()));
    assert_eq!(pair.copy().bytes_changed, 0);
    disk.cut_power(());
    assert_equal(&pair.source, &disk.path);
}

#[test]
fn a_flush_that_fails_fails_the_pass() {
    let pair = Pair::with(TREE);
    let (_receiver, address) = pair.receiver(&["strace", "-Df", "-e", "fsync", "--inject=fsync:error=EIO"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["flush", "os error 5"]);
}

/// The kernel reports a write-back error once, to whichever call waits for it first.
#[test]
fn a_write_back_that_fails_early_fails_the_pass() {
    let pair = Pair::with("head -c 64M /dev/urandom >large");
    let failing = ["strace", "-Df", "-e", "sync_file_range", "--inject=sync_file_range:error=EIO"];
    let (_receiver, address) = pair.receiver(&failing);
    assert_says(&pair.send_once(&address).unwrap_err(), &["flush", "os error 5"]);
}

#[test]
fn a_write_that_does_not_reach_the_file_fails_the_pass() {
    let pair = Pair::with("echo text >file");
    let (_receiver, address) =
        pair.receiver(&["strace", "-Df", "-e", "pwrite64", "--inject=pwrite64:retval=5"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["\"file\"", "does not read back"]);
}

#[test]
fn the_read_back_sees_the_disk_and_not_the_page_cache() {
    const MARK: &[u8] = b"a line that rots on the disk";
    let mut disk = Disk::new("ext4");
    let pair = Pair::new().target_in(&disk.path);
    fs::write(pair.source.join("file"), MARK).unwrap();
    let (receiver, mut sender) = pair.start();
    pair.pass(&mut sender);
    let block =
        fs::read(&disk.image).unwrap().chunks(4096).position(|block| block.starts_with(MARK)).unwrap();
    File::options().write(true).open(&disk.image).unwrap().write_all_at(b"X", block as u64 * 4096).unwrap();
    pair.assert_equal();

    assert_eq!(sender.ask(r#"{"read_back":true}"#).unwrap().mended, 1);
    disk.cut_power((receiver, sender));
    assert_equal(&pair.source, &disk.path);
}

#[test]
fn the_read_back_mends_what_another_program_did_to_the_target() {
    let pair = Pair::with(TREE);
    let (_receiver, mut sender) = pair.start();
    rest();
    pair.pass(&mut sender);
    for damage in [
        "echo X 1<>twin; touch -r ../source/twin twin",
        "chown 5 a/b",
        "rm a/b/small",
        "touch stray",
        "cp -p twin copy; mv copy twin",
    ] {
        sh(&pair.target, damage);
        assert!(sender.ask(r#"{"read_back":true}"#).unwrap().mended > 0, "{damage}");
        pair.assert_equal();
    }
}
