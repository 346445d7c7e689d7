//! A source whose mount goes away, and a new sender that goes on from another.

use drover_mover::events::FailureKind;

use crate::support::*;

const SEAL: &str = r#"{"seal":true}"#;
const TREE: &str = "mkdir dir; seq 500000 >dir/large; ln dir/large twin; ln -s twin link; echo one >small";

#[test]
fn a_new_sender_on_a_new_mount_reads_only_what_changed() {
    for kind in Disk::TRUSTED {
        let disk = Disk::new(kind);
        // The file system is unmounted and mounted again, while its device stays.
        let device = Loop::new(&format!("cp --sparse=always {} image", disk.image.display()), 512);
        let (mount, device) = (disk.path.join("../volume"), device.path.display());
        let options = if kind == "xfs" { "-o nouuid" } else { "" };
        disk.run(&format!("umount mount; mkdir volume; mount {options} {device} volume"));
        let pair = Pair::new().source_in(&mount);
        pair.change(TREE);
        let (_receiver, address) = pair.receiver(&[]);
        let mut first = pair.follower(&address);
        rest();
        pair.pass(&mut first);
        assert!(first.hand_over() > 0);

        pair.change("cp -p small ../before; echo two >small; touch -r ../before small");
        // The other mount takes the device number that Btrfs had.
        disk.run(&format!("umount volume; mount -t tmpfs none mount; mount {options} -o ro {device} volume"));
        let sealed = pair.follower(&address).ask(SEAL).unwrap();
        assert_eq!((sealed.sealed, sealed.bytes_read, sealed.bytes_changed), (true, 4, 4), "{kind}");
        pair.assert_equal();
    }
}

#[test]
fn a_hand_over_ends_a_pass_and_frees_the_mount() {
    for local in [false, true] {
        let disk = Disk::new("ext4");
        let pair = Pair::new().source_in(&disk.path);
        pair.write_random("large", 24 * MIB);
        let (_receiver, address) = if local { pair.local_receiver(&[]) } else { pair.receiver(&[]) };
        let mut first = pair.follower(&address);
        first.say(r#"{"limit":1000000}"#);
        wait_until("the pass is under way", || pair.target.join("large").exists());
        disk.run("if umount mount; then exit 1; fi");
        assert!(first.hand_over() > 0);
        disk.run("umount mount; mount -o loop image mount");
        assert!(pair.follower(&address).ask(SEAL).unwrap().bytes_changed < 24 * MIB as u64);
        pair.assert_equal();
    }
}

#[test]
fn an_unmounted_source_is_an_error_even_if_both_sides_are_empty() {
    let disk = Disk::new("xfs");
    let pair = Pair::new().source_in(&disk.path);
    let (_receiver, address) = pair.receiver(&[]);
    let mut first = pair.follower(&address);
    pair.pass(&mut first);
    // This fails if the idle sender holds anything open.
    disk.run("umount mount");
    assert_eq!(first.ask("").unwrap_err().kind, FailureKind::SourceGone);
    assert!(first.hand_over() > 0);
    let mut second = pair.follower(&address);
    assert_eq!(second.ask(SEAL).unwrap_err().kind, FailureKind::SourceGone);
    disk.run("mount -o loop,nouuid image mount; touch mount/file");
    assert!(second.ask(SEAL).unwrap().sealed);
    pair.assert_equal();
}

#[test]
fn a_source_that_must_be_mounted_is_refused_whatever_lies_under_it() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().source_in(&disk.path);
    pair.change("echo precious >file");
    let (_receiver, address) = pair.receiver(&[]);
    let send = || Process::start(pair.send(&[], &address).arg("--mounted")).outcome();
    send().unwrap();
    disk.run("umount mount; touch mount/stray");
    let failure = send().unwrap_err();
    assert_eq!(failure.kind, FailureKind::SourceGone);
    assert_says(&failure, &["nothing is mounted"]);
    assert_eq!(sh(&pair.target, "cat file"), "precious");
}

#[test]
fn what_was_handed_over_is_void_after_any_later_pass() {
    let pair = Pair::with(TREE);
    let (_receiver, address) = pair.receiver(&[]);
    let mut first = pair.follower(&address);
    assert_eq!(first.hand_over(), 0);
    rest();
    pair.pass(&mut first);
    first.hand_over();
    pair.change("echo two >small");
    assert_eq!(pair.pass(&mut first).bytes_read, 4);
    pair.change("echo one >small");
    assert!(pair.send_once(&address).unwrap().bytes_read > 3 * MIB as u64);
    pair.assert_equal();
    assert_eq!(first.hand_over(), 0, "what it knew is stale");
    assert_says(&first.ask(r#"{"hand_over":true,"seal":true}"#).unwrap_err(), &["neither"]);
}

#[test]
fn proofs_do_not_pass_to_another_machine_or_to_a_copy_of_the_disk() {
    let (disk, other) = (Disk::new("ext4"), Disk::new("tmpfs"));
    let pair = Pair::new().source_in(&disk.path);
    pair.change(TREE);
    let (_receiver, address) = pair.receiver(&[]);
    rest();
    let hand_over = || {
        let mut sender = pair.follower(&address);
        pair.pass(&mut sender);
        sender.hand_over();
    };
    hand_over();
    assert_eq!(pair.send_once(&address).unwrap().bytes_read, 0);

    hand_over();
    let rebooted =
        format!("mount --bind {} /proc/sys/kernel/random/boot_id; exec \"$@\"", pair.key.display());
    let elsewhere = ["unshare", "--mount", "sh", "-ec", &rebooted, "-"];
    let done = Process::start(&mut pair.send(&elsewhere, &address)).outcome().unwrap();
    assert_eq!((done.bytes_read, done.bytes_changed), (3_388_895 + 4, 0));

    // Every inode number and time is the same on this disk, and only its UUID and one byte are not.
    hand_over();
    let twin = other.path.join("image");
    // Another test's mount namespace may keep it mounted, and tune2fs takes only a checked file system.
    disk.run("sync -f mount; umount mount");
    sh(&other.path, &format!("cp {} image; e2fsck -fy image || [ $? = 1 ]", disk.image.display()));
    sh(&other.path, "tune2fs -f -U random image >&2");
    sh(&other.path, r#"printf O | dd of=image bs=4096 conv=notrunc seek=$(debugfs -R "bmap small 0" image)"#);
    disk.run(&format!("cp {} twin; mount -o loop twin mount", twin.display()));
    assert_eq!(pair.send_once(&address).unwrap().bytes_changed, 4);
    assert_eq!(sh(&pair.target, "cat small"), "One");
}
