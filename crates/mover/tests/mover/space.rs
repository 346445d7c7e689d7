//! A target with little room.

use drover_mover::events::FailureKind;

use crate::support::*;

fn share_of(disk: &Disk, percent: usize) -> usize {
    let space = rustix::fs::statvfs(&disk.path).unwrap();
    (space.f_blocks * space.f_frsize) as usize * percent / 100
}

#[test]
fn a_file_that_takes_most_of_the_disk_is_never_there_twice() {
    let disk = Disk::new("ext4");
    let (pair, len) = (Pair::new().target_in(&disk.path), share_of(&disk, 60));
    let (_receiver, mut sender) = pair.start();
    pair.write_random("big", len);
    pair.pass(&mut sender);
    pair.write_random("other", len);
    pair.change("mv other big");
    pair.pass(&mut sender);
    pair.change("mkdir dir; mv big dir/renamed");
    pair.pass(&mut sender);
}

#[test]
fn a_full_disk_says_so_and_the_next_pass_succeeds_once_there_is_room() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().target_in(&disk.path.join("volume"));
    sh(&disk.path, &format!("mkdir volume; fallocate -l {} neighbour", share_of(&disk, 80)));
    pair.write_random("big", share_of(&disk, 40));
    let (_receiver, mut sender) = pair.start();
    let failure = sender.ask("").unwrap_err();
    assert_eq!(failure.kind, FailureKind::DiskFull);
    assert_says(&failure, &["\"big\"", "disk is full"]);
    sh(&disk.path, "rm neighbour");
    pair.pass(&mut sender);
}

#[test]
fn room_can_also_be_made_by_deleting_from_the_source() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().target_in(&disk.path);
    let (_receiver, mut sender) = pair.start();
    pair.write_random("first", share_of(&disk, 60));
    pair.write_random("second", share_of(&disk, 60));
    assert_eq!(sender.ask("").unwrap_err().kind, FailureKind::DiskFull);
    pair.change(&format!("rm {}", sh(&disk.path, "du * | sort -n | tail -1 | cut -f2")));
    pair.pass(&mut sender);
}
