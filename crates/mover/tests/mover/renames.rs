//! What only changes its name is not sent again.

use crate::support::*;

const LARGE: usize = 4 * MIB;

/// Each change is made to a tree that has been copied, and must send next to nothing.
#[test]
fn a_renamed_or_relinked_file_or_folder_sends_no_data() {
    let changes = [
        "mv open/1 open/1.sealed",
        "mv open closed",
        "for f in open/[12]; do mv $f $f.sealed; done; mv open closed; mkdir open; echo new >open/1",
        "mv open/2 open/3; mv open/1 open/2; echo new >open/1",
        "mv open/1 swap; mv open/2 open/1; mv swap open/2",
        "mv open swap; mv other open; mv swap other",
        "mv open/deep up; mv open up/below",
        "ln open/1 first; ln open/1 second; rm open/1",
        "mv open/1 aside; mkdir open/1; mv aside open/1/1",
        "mv open/1 aside; mv open/deep/4 .; rm -r open/deep; mv aside open/deep",
        "mv open/deep aside; ln -s nowhere open/deep",
        "chattr -i other/locked; mv other/locked open; chattr +i open/locked",
    ];
    std::thread::scope(|scope| {
        for change in changes {
            scope.spawn(move || {
                let [from, to] = ["ext4", "ext4"].map(Disk::new);
                let pair = Pair::new().source_in(&from.path).target_in(&to.path);
                pair.change("mkdir -p open/deep other");
                for name in ["open/1", "open/2", "open/deep/4", "other/5", "other/locked"] {
                    pair.write_random(name, MIB / 4);
                }
                pair.change("chattr +i other/locked");
                let (_receiver, mut sender) = pair.start();
                pair.pass(&mut sender);
                pair.change(change);
                let done = sender.ask(r#"{"seal":true}"#).unwrap();
                assert!(done.bytes_changed < 10, "`{change}` sent {} bytes", done.bytes_changed);
                pair.assert_equal();
            });
        }
    });
}

#[test]
fn the_files_of_a_renamed_folder_are_not_even_read() {
    let pair = Pair::with("mkdir open; seq 9999 >open/file");
    let (_receiver, mut sender) = pair.start();
    rest();
    pair.pass(&mut sender);
    pair.change("mv open closed");
    assert_eq!(pair.pass(&mut sender).bytes_read, 0);
}

/// ext4 gives the second new file the inode of the first old one.
#[test]
fn a_file_that_is_replaced_by_its_like_is_compared_with_its_namesake() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().source_in(&disk.path);
    ["a", "b"].into_iter().for_each(|name| pair.write_random(name, MIB));
    let (_receiver, mut sender) = pair.start();
    pair.pass(&mut sender);
    let inode = sh(&pair.source, "stat -c %i a");
    pair.change("sleep 0.05; for f in a b; do cp $f new; echo more >>new; mv new $f; done");
    assert_eq!(sh(&pair.source, "stat -c %i b"), inode);
    assert_eq!(pair.pass(&mut sender).bytes_changed, 10);
}

#[test]
fn a_rename_is_on_disk_when_its_pass_is_done() {
    for kind in ["ext4", "ext4 without a journal", "xfs", "btrfs"] {
        let mut disk = Disk::new(kind);
        let pair =
            Pair::with("mkdir -p a/inner b; seq 999 >a/file; seq 99 >a/inner/file").target_in(&disk.path);
        let (receiver, mut sender) = pair.start();
        pair.pass(&mut sender);
        pair.change("mv a/file b/moved; mv a/inner b");
        pair.pass(&mut sender);
        disk.cut_power((receiver, sender));
        assert_equal(&pair.source, &disk.path);
    }
}

/// Makes a change to a large file that a pass has proven, renames the file, and returns what the seal has read.
fn read_after_rename(kind: &str, is_local: bool, change: impl FnOnce(&Pair, &mut Process)) -> u64 {
    let disk = Disk::new(kind);
    let pair = Pair::new().source_in(&disk.path);
    pair.write_random("open", LARGE);
    pair.change("touch -d @1000 open");
    rest();
    let (_receiver, address) = if is_local { pair.local_receiver(&[]) } else { pair.receiver(&[]) };
    let mut sender = pair.follower(&address);
    pair.pass(&mut sender);
    change(&pair, &mut sender);
    pair.change("mv open sealed");
    let done = sender.ask(r#"{"seal":true}"#).unwrap();
    pair.assert_equal();
    done.bytes_read
}

#[test]
fn a_large_file_that_is_only_renamed_is_not_read_again() {
    std::thread::scope(|scope| {
        for (kind, is_local) in [("ext4", false), ("ext4", true), ("xfs", false), ("btrfs", false)] {
            scope.spawn(move || {
                let read = read_after_rename(kind, is_local, |pair, sender| {
                    pair.change("mv open aside");
                    assert_eq!(sender.pass().bytes_read, 0);
                    pair.change("mv aside open");
                });
                assert_eq!(read, 0, "{kind}");
            });
        }
    });
}

#[test]
fn a_rename_hides_no_write_whose_mtime_is_put_back() {
    let changes: [fn(&Pair, &mut Process); 5] = [
        |pair, _| pair.change("echo new | dd of=open conv=notrunc; touch -d @1000 open"),
        |pair, _| pair.change("fallocate -p -l 64k open; touch -d @1000 open"),
        |pair, _| {
            pair.change("cp -p open new; echo new | dd of=new conv=notrunc; touch -r open new; mv new open")
        },
        |pair, _| pair.change("ln open other; echo new 1<>other; touch -d @1000 other; rm other"),
        |pair, sender| {
            let mapping = Mapping::new(&pair.source.join("open"));
            mapping.store(5, 1);
            mapping.store(6, 2);
            pair.change("touch -c -h -d @1000 open");
            assert_eq!(sender.pass().bytes_read, LARGE as u64);
            mapping.store(7, 3);
        },
    ];
    std::thread::scope(|scope| {
        for change in changes {
            scope.spawn(move || assert!(read_after_rename("ext4", false, change) > LARGE as u64 / 2));
        }
    });
}

#[test]
fn damage_to_the_copy_of_a_watched_file_is_mended() {
    read_after_rename("ext4", false, |pair, sender| {
        sender.pass();
        sh(&pair.target, "echo bad 1<>open; touch -d @1000 open");
        assert!(sender.ask(r#"{"read_back":true}"#).unwrap().mended > 0);
    });
}
