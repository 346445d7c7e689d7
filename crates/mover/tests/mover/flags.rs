//! Inode flags and `trusted.*` attributes are kept where the target can, and named where it cannot.

use std::path::Path;

use drover_mover::events::{Event, FailureKind, Feature, PassDone};

use crate::faithful::POD_RIGHTS;
use crate::support::*;

const LOCKED: &str = "mkdir -p vault/inner logs; echo one >vault/file; seq 500000 >large; echo one >logs/log
    echo one >quiet; ln large twin; setfattr -n trusted.mark -v 1 large
    chattr +dAS quiet; chattr +a logs/log logs; chattr +i large vault/file vault/inner vault .";

/// Each entry's flags, as `lsattr` reads them.
fn flags(dir: &Path) -> String {
    sh(
        dir,
        r#"find . | sort | xargs lsattr -d | while read -r set name; do echo "$name ${set//[^iaCdASD]}"; done"#,
    )
}

#[track_caller]
fn pass_keeps_flags(pair: &Pair, sender: &mut Process) -> PassDone {
    let done = pair.pass(sender);
    assert_eq!(flags(&pair.target), flags(&pair.source));
    done
}

fn dropped(done: &PassDone) -> Vec<(Feature, u64)> {
    done.dropped.iter().map(|dropped| (dropped.feature, dropped.files)).collect()
}

#[test]
fn locked_entries_arrive_and_can_still_be_changed_and_removed() {
    for kind in Disk::TRUSTED {
        let [from, to] = [kind; 2].map(Disk::new);
        let pair = Pair::new().source_in(&from.path).target_in(&to.path);
        pair.change(LOCKED);
        let (_receiver, mut sender) = pair.start();
        let first = pass_keeps_flags(&pair, &mut sender);
        assert_eq!((first.dropped, first.trusted_unseen), (vec![], false));
        assert!(flags(&to.path).contains("./vault/file i"));
        rest();
        for change in [
            "echo two >>logs/log; echo new >logs/new",
            "chattr -i large; echo X 1<>large; chattr +i large",
            "chattr -i large; truncate -s 2M large; chown 5 large; chattr +i large",
            "chattr -i large vault; ln large vault/third; chattr +i large vault",
            "chattr -i large .; rm twin; chattr +i large .",
            "chattr -dA quiet; chattr +d logs/new",
            "chattr -R -ia vault logs .; rm -r vault logs; chattr +i .",
        ] {
            pair.change(change);
            pass_keeps_flags(&pair, &mut sender);
        }
        assert_eq!(sender.ask(r#"{"read_back":true,"seal":true}"#).unwrap().mended, 0, "{kind}");
        assert_eq!(pair.copy().files_changed, 0, "{kind}");
    }
}

#[test]
fn a_copy_can_be_deleted_once_it_is_unlocked() {
    let [from, to] = ["ext4", "xfs"].map(Disk::new);
    let pair = Pair::new().source_in(&from.path).target_in(&to.path);
    pair.change(LOCKED);
    pair.copy();
    sh(&to.path, "if rm -rf ./*; then exit 1; fi");
    assert_eq!(ask_about(&[], "unlock", &to.path), Event::Unlocked { files: 7 });
    assert_eq!(sh(&to.path, "rm -rf ./*; ls -A"), "");
}

/// Btrfs ignores the flag on a file that holds data, so finding it shows that it came first.
#[test]
fn no_copy_on_write_is_set_before_the_data_and_follows_a_replaced_file() {
    let [from, to] = ["btrfs"; 2].map(Disk::new);
    let pair = Pair::new().source_in(&from.path).target_in(&to.path);
    pair.change(
        "mkdir db; seq 500000 >db/plain; chattr +CD db; seq 900000 >db/table; echo one >db/small
         touch alone; chattr +C alone; seq 500000 >alone",
    );
    sh(&to.path, "chattr +c .");
    let (_receiver, mut sender) = pair.start();
    pass_keeps_flags(&pair, &mut sender);
    assert!(flags(&to.path).contains("./db/table C"));
    for change in [
        "cat db/plain >db/new; mv db/new db/plain",
        "cat alone >new; mv new alone",
        "seq 9 >late; mv late db",
    ] {
        pair.change(change);
        pass_keeps_flags(&pair, &mut sender);
    }
    pair.change("cat db/table >new; mv new db/table");
    pair.copy();
    assert_eq!(flags(&to.path), flags(&from.path));
}

#[test]
fn every_pass_names_the_flags_that_the_target_cannot_keep() {
    let [from, to] = ["btrfs", "xfs"].map(Disk::new);
    let pair = Pair::new().source_in(&from.path).target_in(&to.path);
    pair.change("mkdir db; chattr +C db; echo one >db/table; chattr +d db/table; mkdir safe; chattr +D safe");
    let (_receiver, mut sender) = pair.start();
    rest();
    for _ in 0..2 {
        let done = pair.pass(&mut sender);
        assert_eq!(dropped(&done), [(Feature::NoCopyOnWrite, 2), (Feature::DirSync, 1)]);
        assert_eq!(done.dropped[1].example, "\"safe\"");
    }
    assert!(flags(&to.path).contains("./db/table d"));
    pair.change("rm -r db");
    let sealed = sender.ask(r#"{"read_back":true,"seal":true}"#).unwrap();
    assert_eq!((dropped(&sealed), sealed.mended), (vec![(Feature::DirSync, 1)], 0));
}

#[test]
fn movers_with_the_rights_of_a_pod_say_what_they_drop_and_what_they_cannot_see() {
    let from = Disk::new("ext4");
    let pair = Pair::new().source_in(&from.path);
    pair.change(
        "echo one >file; setfattr -n trusted.a -v 1 file; setfattr -n user.a -v 1 file; chattr +id file",
    );
    let (_receiver, address) = pair.receiver(&["setpriv", POD_RIGHTS]);
    let seeing = pair.follower(&address).ask(r#"{"read_back":true}"#).unwrap();
    assert_eq!(dropped(&seeing), [(Feature::TrustedAttributes, 1), (Feature::Immutable, 1)]);
    assert_eq!((seeing.trusted_unseen, seeing.mended), (false, 0));
    assert_eq!(sh(&pair.target, "getfattr -m - file | tail -n +2"), "user.a");
    assert!(flags(&pair.target).contains("./file d"));

    for rights in [&["setpriv", POD_RIGHTS][..], &["unshare", "--map-root-user"]] {
        // A process with fewer rights may not look through /proc into the disk's holder.
        let local =
            Pair { key: pair.key.clone(), ..Pair::with("touch file; setfattr -n trusted.a -v 1 file") };
        let blind = Process::start(&mut local.send(rights, &address)).outcome().unwrap();
        assert_eq!((dropped(&blind), blind.trusted_unseen), (vec![], true));
    }
}

#[test]
fn a_target_that_squashes_root_fails_the_first_pass() {
    let pair = Pair::with("echo text >file");
    sh(&pair.target, "chown 65534:65534 .");
    let (_receiver, address) =
        pair.receiver(&["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    let failure = pair.send_once(&address).unwrap_err();
    assert_eq!(failure.kind, FailureKind::CannotKeep);
    assert_says(&failure, &["\"file\"", "0:0", "no_root_squash"]);
}
