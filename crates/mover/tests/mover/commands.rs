//! The command line and the requests.

use drover_mover::events::Event;

use crate::support::*;

#[test]
fn following_makes_one_pass_for_each_line_and_none_before() {
    let pair = Pair::with("echo text >file");
    let (_receiver, mut sender) = pair.start();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(sh(&pair.target, "ls"), "");
    ["", "go", "[1]"].into_iter().for_each(|line| sender.say(line));
    drop(sender.child.stdin.take());
    let lines = sender.remaining_lines();
    assert_eq!(lines.iter().filter(|line| line.starts_with(r#"{"event":"pass_done""#)).count(), 3);
    assert!(sender.exit().success());
}

#[test]
fn a_misspelt_request_is_refused() {
    let pair = Pair::with("echo text >file");
    let (_receiver, mut sender) = pair.start();
    assert_says(&sender.ask(r#"{"sael":true}"#).unwrap_err(), &["sael"]);
    assert_eq!(sh(&pair.target, "ls"), "");
}

#[test]
fn a_pass_outlives_the_attachment_that_asked_for_it() {
    let pair = Pair::new();
    pair.write_random("large", 2 * MIB);
    let socket = pair.scratch.path().join("control");
    let (_receiver, address) = pair.receiver(&[]);
    let _daemon = Process::start(pair.send(&[], &address).arg("--control").arg(&socket));
    let attach = || {
        let mut attached = Process::start(mover(&[]).args(["attach", "--socket"]).arg(&socket));
        assert_eq!(attached.event(), Event::Attached);
        attached.say(r#"{"id":"one","limit":2000000}"#);
        attached
    };
    assert!(matches!(attach().event(), Event::Progress(_)));
    let done = attach().outcome().unwrap();
    assert_eq!(done.bytes_changed, 2 * MIB as u64);
    assert_eq!(attach().outcome(), Ok(done));
    assert_eq!(sh(&pair.scratch, "stat -c %a control"), "700");
    pair.assert_equal();
}

#[test]
fn measuring_counts_an_inode_once_and_no_holes() {
    let pair = Pair::with("head -c 1M /dev/urandom >a; ln a b; truncate -s 1G a");
    let event = Process::start(mover(&[]).args(["measure", "--dir"]).arg(&pair.source)).event();
    let Event::Measured(size) = event else { panic!("{event:?}") };
    assert_eq!((size.files, size.apparent_bytes, size.allocated_bytes), (2, 1 << 30, 1 << 20));
}

#[test]
fn wrong_usage_says_what_is_right() {
    let pair = Pair::new();
    let unreadable = ["fast", "1.2.3", "5 parsecs", "", "-5M"].map(|limit| (limit, "64MiB"));
    let in_bits =
        [("64Mb", "ambiguous"), ("64 mb/s", "ambiguous"), ("64Mbps", "ambiguous"), ("64Mbit", "in bits")];
    for (limit, cause) in unreadable.into_iter().chain(in_bits) {
        let output = pair.send(&[], "127.0.0.1:0").arg(format!("--limit={limit}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{limit}");
    }
    sh(&pair.scratch, "echo short >key");
    assert_says(&pair.send_once("127.0.0.1:0").unwrap_err(), &["keygen"]);
}

#[test]
fn a_missing_or_unmounted_source_is_never_an_empty_tree() {
    let pair = Pair::with("echo precious >file");
    let (_receiver, address) = pair.receiver(&[]);
    let mut sender = pair.follower(&address);
    pair.pass(&mut sender);
    sh(&pair.scratch, "mv source away");
    assert_says(&sender.ask("").unwrap_err(), &["source", "No such file"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["source", "No such file"]);
    sh(&pair.scratch, "mkdir source");
    assert_says(&sender.ask("").unwrap_err(), &["is empty", "mount"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["is empty", "mount"]);

    let other_disk = Disk::new("tmpfs");
    sh(
        &pair.scratch,
        &format!("rmdir source; ln -s {} source; touch source/stray", other_disk.path.display()),
    );
    assert_says(&sender.ask("").unwrap_err(), &["no longer on the same disk"]);
    assert_eq!(sh(&pair.target, "cat file"), "precious");
}

#[test]
fn a_source_that_is_really_empty_empties_the_target() {
    let pair = Pair::with("touch file");
    let (_receiver, address) = pair.receiver(&[]);
    let mut sender = pair.follower(&address);
    pair.pass(&mut sender);
    pair.change("rm file");
    pair.pass(&mut sender);
    sh(&pair.target, "touch stale");
    Process::start(pair.send(&[], &address).arg("--allow-empty")).outcome().unwrap();
    pair.assert_equal();
}

#[test]
fn folders_that_overlap_are_refused() {
    for (source, target) in [("dir", "dir"), ("dir", "dir/inner"), ("dir/inner", "dir")] {
        let pair = Pair::with("mkdir -p dir/inner; echo a >dir/a; echo b >dir/inner/b");
        let top = pair.source.clone();
        let pair = pair.source_in(&top.join(source)).target_in(&top.join(target));
        let (_receiver, address) = pair.receiver(&[]);
        assert_says(&pair.send_once(&address).unwrap_err(), &["inside"]);
        assert_eq!(sh(&top, "find . -type f | sort | xargs"), "./dir/a ./dir/inner/b");
        assert_eq!(sh(&top, "find . -type d | sort | xargs"), ". ./dir ./dir/inner");
    }
}
