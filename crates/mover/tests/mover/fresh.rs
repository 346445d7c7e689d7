//! A new file system is empty, though it holds `lost+found`.

use drover_mover::events::{Event, FailureKind};

use crate::support::*;

#[test]
fn only_an_empty_lost_and_found_counts_as_empty() {
    for (script, empty) in [
        ("true", true),
        ("mkdir lost+found", true),
        ("mkdir lost+found; touch lost+found/orphan", false),
        ("echo text >lost+found", false),
        ("ln -s ../source lost+found", false),
        ("mkdir lost+found .hidden", false),
    ] {
        let pair = Pair::new();
        sh(&pair.target, script);
        let Event::Measured(measured) = ask_about(&[], "measure", &pair.target) else { panic!("{script}") };
        assert_eq!(measured.empty, empty, "{script}");
        let look = || sh(&pair.target, "find . -printf '%p %T@ %C@\n'");
        let before = look();
        match Process::start(pair.receive(&[], "127.0.0.1:0").arg("--require-empty")).event() {
            Event::Listening { .. } if empty => {}
            Event::Error(failure) if !empty => assert_eq!(failure.kind, FailureKind::NotEmpty),
            other => panic!("{script}: {other:?}"),
        }
        assert_eq!(look(), before);
    }
}

#[test]
fn a_new_file_system_can_be_at_either_end() {
    for kinds in [["ext4", "ext4"], ["ext4", "xfs"], ["xfs", "ext4"]] {
        let [from, to] = kinds.map(Disk::new);
        let pair = Pair::new().source_in(&from.path).target_in(&to.path);
        let (_receiver, mut sender) = pair.start();
        pair.pass(&mut sender);
        pair.change("echo text >file");
        assert_eq!(sender.ask(r#"{"read_back":true,"seal":true}"#).unwrap().mended, 0, "{kinds:?}");
        pair.assert_equal();
    }
}

#[test]
fn a_new_file_system_in_the_sources_place_does_not_empty_the_target() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().source_in(&disk.path);
    sh(&pair.target, "echo precious >file");
    let (_receiver, address) = pair.receiver(&[]);
    assert_says(&pair.send_once(&address).unwrap_err(), &["is empty"]);
    assert_eq!(sh(&pair.target, "ls"), "file");
}
