//! What a folder can keep, and what a source uses.

use std::path::Path;

use drover_mover::events::Feature::{self, *};
use drover_mover::events::{Event, Measured};

use crate::faithful::{EVERYTHING, POD_RIGHTS};
use crate::support::*;

/// Also checks that nothing is left behind.
fn lacks(wrapper: &[&str], dir: &Path) -> Vec<Feature> {
    let look = || sh(dir, "find . -printf '%p %m %U %T@\n'");
    let before = look();
    let event = ask_about(wrapper, "abilities", dir);
    let Event::Abilities(found) = event else { panic!("{event:?}") };
    assert_eq!(look(), before);
    assert_eq!(found.keeps.len() + found.lacks.len(), 19);
    found.lacks
}

fn measured(wrapper: &[&str], command: &str, dir: &Path) -> Measured {
    let event = ask_about(wrapper, command, dir);
    let Event::Measured(measured) = event else { panic!("{event:?}") };
    measured
}

fn used(measured: &Measured) -> Vec<Feature> {
    measured.uses.iter().map(|used| used.feature).collect()
}

#[test]
fn each_file_system_says_what_it_lacks() {
    for (kind, expected) in [
        ("ext4", &[Reflinks, NoCopyOnWrite][..]),
        ("ext4 with whole seconds", &[SubsecondMtime, Reflinks, NoCopyOnWrite]),
        ("xfs", &[NoCopyOnWrite, DirSync]),
        ("btrfs", &[]),
    ] {
        assert_eq!(lacks(&[], &Disk::new(kind).path), expected, "{kind}");
    }
    // What else tmpfs keeps depends on how the kernel was built.
    let in_memory = lacks(&[], &Disk::new("tmpfs").path);
    assert!(
        in_memory.ends_with(&[NoCopyOnWrite, NoDump, NoAtime, Sync, DirSync])
            || in_memory.ends_with(&[Reflinks, NoCopyOnWrite, Sync, DirSync]),
        "{in_memory:?}"
    );
    assert!(!in_memory.contains(&Owners));
}

#[test]
fn abilities_are_those_of_the_movers_rights() {
    let disk = Disk::new("btrfs");
    let pair = Pair::new();
    let by_root = lacks(&[], &pair.target);
    let lost = |wrapper| {
        Vec::from_iter(lacks(wrapper, &pair.target).into_iter().filter(|lack| !by_root.contains(lack)))
    };
    assert_eq!(lost(&["setpriv", POD_RIGHTS]), [TrustedAttributes, Immutable, AppendOnly]);
    sh(&pair.target, "chown 65534:65534 .");
    let squashed = lost(&["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    assert_eq!(squashed, [Owners, TrustedAttributes, FileCapabilities, SpecialFiles, Immutable, AppendOnly]);

    disk.run("mount -o remount,ro mount");
    let Event::Error(failure) = ask_about(&[], "abilities", &disk.path) else { panic!("it cannot write") };
    assert_says(&failure, &["Read-only"]);
}

#[test]
fn measuring_names_only_what_the_source_uses() {
    let disk = Disk::new("btrfs");
    sh(&disk.path, "mkdir a b; echo one >a/name; echo two >b/NAME; touch -d @1 a/* b/* a b .");
    assert_eq!(used(&measured(&[], "measure", &disk.path)), [Owners, Modes]);

    sh(&disk.path, EVERYTHING);
    sh(
        &disk.path,
        "touch a/Name; cp --reflink=always large clone; setfattr -n trusted.a -v 1 a; chattr +CdASD b
         chattr +i a/name; chattr +a b/NAME",
    );
    let all = measured(&[], "measure", &disk.path);
    assert_eq!((all.uses.len(), all.trusted_unseen), (19, false), "{:?}", used(&all));
    let immutable = all.uses.iter().find(|used| used.feature == Immutable).unwrap();
    assert_eq!((immutable.files, &immutable.example[..]), (1, "\"a/name\""));
    assert_eq!(measured(&[], "measure --size-only", &disk.path).uses, []);
}

#[test]
fn measuring_says_when_it_cannot_see_trusted_attributes() {
    let pair = Pair::with("setfattr -n trusted.a -v 1 .");
    let blind = measured(&["setpriv", POD_RIGHTS], "measure", &pair.source);
    assert!(blind.trusted_unseen && !used(&blind).contains(&TrustedAttributes));
}
