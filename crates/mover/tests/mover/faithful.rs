//! What the target keeps.

use std::os::unix::net::UnixListener;

use crate::support::*;

pub const EVERYTHING: &str = r#"
    mkdir -p data/inner lost+found shared sticky; echo found >lost+found/orphan; chmod 700 lost+found
    echo secret >data/inner/locked; : >data/empty; chown -R 999:999 data
    chmod 000 data/inner/locked; chmod 700 data data/inner
    echo program >setuid; chown 1234:4321 setuid; chmod 6755 setuid
    echo program >capable; chown 7:7 capable; setcap cap_net_bind_service=ep capable
    chgrp 50 shared; chmod 2775 shared; chmod 1777 sticky; echo before >shared/plain
    setfacl -m u:999:rwx -m d:g:50:rx shared; echo after >shared/inherits; setfacl -m u:5:r data/empty
    setfattr -n user.binary -v 0x00ff00 setuid; setfattr -n user.empty shared
    mkfifo fifo; mknod char c 1 3; mknod block b 7 200; ln -s /no/such/file dangling; ln -s .. up
    chown -h 12:34 fifo dangling; ln fifo fifo-too; ln -P dangling dangling-too; ln data/empty empty-too
    seq 500000 >large; truncate -s 9M large; echo end >>large; setcap cap_chown=p large
    touch -h -d '2001-02-03 04:05:06.123456789' dangling data setuid; touch -d '1960-01-01 00:00:00.5' char
    chown 999:998 .; chmod 2750 .; setfattr -n user.top -v yes .; touch -d '2020-01-01 00:00:00.000000001' .
"#;

/// What containerd gives a container that runs as root.
pub const POD_RIGHTS: &str = "--bounding-set=-all,+chown,+dac_override,+fsetid,+fowner,+mknod,+net_raw,+setgid,\
    +setuid,+setfcap,+setpcap,+net_bind_service,+sys_chroot,+kill,+audit_write";

#[test]
fn every_type_and_all_metadata_arrive_with_the_rights_of_a_pod() {
    let pair = Pair::with(EVERYTHING);
    UnixListener::bind(pair.source.join("socket")).unwrap();
    let (_receiver, address) = pair.receiver(&["setpriv", POD_RIGHTS]);
    pair.pass(&mut Process::start(pair.send(&["setpriv", POD_RIGHTS], &address).arg("--follow")));
    let again = pair.copy();
    assert_eq!((again.files_changed, again.bytes_changed), (0, 0));
}

#[test]
fn all_of_it_crosses_between_file_systems() {
    for kinds in [["ext4", "xfs"], ["xfs", "btrfs"], ["btrfs", "tmpfs"], ["tmpfs", "ext4"]] {
        let [from, to] = kinds.map(Disk::new);
        let pair = Pair::new().source_in(&from.path).target_in(&to.path);
        pair.change(EVERYTHING);
        pair.change("setfattr -h -n trusted.link -v yes dangling");
        let (_receiver, mut sender) = pair.start();
        assert_eq!(sender.ask(r#"{"read_back":true}"#).unwrap().mended, 0, "{kinds:?}");
        assert!(sender.ask(r#"{"seal":true}"#).unwrap().sealed);
        pair.assert_equal();
    }
}

/// Each change must also be one that the comparison sees, or no other test means anything.
#[test]
fn a_change_to_metadata_alone_arrives_without_data() {
    let pair = Pair::with(EVERYTHING);
    let (_receiver, mut sender) = pair.start();
    rest();
    pair.pass(&mut sender);
    for change in [
        "chmod 640 large",
        "chown 5 capable",
        "chown 8 setuid; chmod 6755 setuid",
        "chown -h 6:6 dangling",
        "chmod 604 fifo",
        "touch -d '2001-02-03 04:05:06.123456788' data",
        "setfattr -n user.binary -v other setuid",
        "setfattr -x user.empty shared",
        "setfacl -m u:6:r shared/inherits",
        "setfacl -k shared",
        "setcap -r large",
        "chmod 711 .",
        "setfattr -x user.top .",
    ] {
        pair.change(change);
        assert!(!differences(&pair.source, &pair.target).is_empty(), "{change}");
        let done = pair.pass(&mut sender);
        assert_eq!((done.files_changed, done.bytes_changed), (1, 0), "{change}");
    }
}

#[test]
fn a_write_does_not_cost_a_file_its_capabilities_or_setuid_bit() {
    let pair = Pair::with("echo one >small; seq 500000 >large");
    let grant = "for file in *; do chmod 4755 $file; setcap cap_chown=p $file; touch -d @1 $file; done";
    pair.change(grant);
    let (_receiver, mut sender) = pair.start();
    pair.pass(&mut sender);
    pair.change(&format!("echo two 1<>small; echo two 1<>large; {grant}"));
    pair.pass(&mut sender);
}

#[test]
fn a_huge_sparse_file_costs_only_its_data() {
    let pair = Pair::with("head -c 1M /dev/urandom >disk; truncate -s 100G disk; sync disk");
    for done in [pair.copy(), pair.copy()] {
        assert_eq!(done.bytes_read, MIB as u64);
        assert!(done.bytes_sent < MIB as u64 + 8192);
    }
    let [source, target] = [&pair.source, &pair.target].map(|dir| sh(dir, "stat -c '%s %b' disk"));
    assert_eq!(source, target);
}

#[test]
fn holes_come_and_go() {
    let pair = Pair::new();
    pair.write_random("file", 3 * MIB + 100);
    let (_receiver, mut sender) = pair.start();
    for change in [
        "true",
        "fallocate -p -o 4096 -l 8192 file",
        "fallocate -p -o 1M -l 1M file",
        "dd if=/dev/zero of=file bs=4096 seek=1 count=1 conv=notrunc",
        "truncate -s 2500000 file; truncate -s 5M file",
        "echo far | dd of=file bs=1G seek=9",
        "truncate -s 0 file; truncate -s 4M file",
    ] {
        pair.change(change);
        pair.pass(&mut sender);
    }
}

#[test]
fn hard_links_follow_names_that_are_added_and_removed() {
    let pair = Pair::with("mkdir x y; head -c 2M /dev/urandom >a; ln a x/b; ln a y/c");
    let (_receiver, mut sender) = pair.start();
    assert_eq!(pair.pass(&mut sender).bytes_changed, 2 * MIB as u64);
    for change in ["ln a d", "rm a", "rm -r x; ln d y/e", "mv d f"] {
        pair.change(change);
        assert_eq!(pair.pass(&mut sender).bytes_changed, 0, "{change}");
    }
    for change in ["cp -p f new; mv new y/c", "echo more >>f", "ln -f y/c f", "ln f ../outside"] {
        pair.change(change);
        assert!(change.contains("outside") || !differences(&pair.source, &pair.target).is_empty());
        pair.pass(&mut sender);
    }
}

#[test]
fn any_name_and_any_depth() {
    let pair = Pair::with(
        r#"long=$(printf 'n%.0s' {1..255})
        for name in $'\xff\xfe' $'two\nlines' ' ' -rf '..a' '\' $long; do echo text >"./$name"; done
        ln -s $'\xff\n' link
        for level in {1..40}; do mkdir d${long:1}; cd d${long:1}; done
        echo deep >file; ln file twin; ln -s file link; mkfifo fifo; setfattr -n user.deep -v 1 file"#,
    );
    pair.copy();
    assert_eq!(pair.copy().files_changed, 0);
    pair.change("rm -r dnnn*");
    pair.copy();
}

#[test]
fn any_type_replaces_any_other() {
    let makers = ["echo text >$n", "mkdir -p $n/a/b", "ln -s ../elsewhere $n", "mkfifo $n", "mknod $n c 1 3"];
    let pair = Pair::new();
    let (_receiver, mut sender) = pair.start();
    for side in 0..2 {
        let cases =
            (0..25).map(|case| format!("n={case}; rm -rf $n; {};", makers[[case / 5, case % 5][side]]));
        pair.change(&cases.collect::<String>());
        pair.pass(&mut sender);
    }
}

#[test]
fn a_receiver_that_may_not_chown_fails_with_the_path_and_the_cause() {
    let pair = Pair::with("echo text >theirs; chown 999:999 theirs");
    let (_receiver, address) = pair.receiver(&["setpriv", "--bounding-set=-chown"]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["\"theirs\"", "999:999", "not permitted"]);
}

#[test]
fn a_plain_user_can_copy_and_update_read_only_things() {
    let pair = Pair::with("mkdir dir; echo one >dir/file; chmod 444 dir/file; chmod 555 dir");
    sh(&pair.scratch, "chown -R 999:999 source target");
    let (_receiver, address) = pair.receiver(&["setpriv", "--reuid=999", "--regid=999", "--clear-groups"]);
    let mut sender = pair.follower(&address);
    pair.pass(&mut sender);
    pair.change("echo two >dir/file; cp -p dir/file dir/new");
    pair.pass(&mut sender);
}

#[test]
fn a_target_that_cannot_hold_a_time_says_so() {
    let disk = Disk::new("ext4 with whole seconds");
    let pair = Pair::with("touch -d @1.5 precise").target_in(&disk.path);
    let (_receiver, address) = pair.receiver(&[]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["\"precise\"", "1.500000000"]);
}

#[test]
fn the_source_is_left_exactly_as_it_was() {
    let pair = Pair::with("mkdir dir; echo text >dir/file; touch -a -d @1 dir/file dir .");
    let status = || sh(&pair.source, "stat -c '%x %y %z' . dir dir/file");
    let before = status();
    let (_receiver, mut sender) = pair.start();
    sender.ask(r#"{"read_back":true,"seal":true}"#).unwrap();
    assert_eq!(status(), before);
}
