//! `pack`, `unpack` and `read-back`, and GNU tar beside them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use drover_mover::events::{Event, Failure, FailureKind, Frame, Packed};
use tempfile::TempDir;

use crate::faithful::{EVERYTHING, POD_RIGHTS};
use crate::support::*;

pub const AWKWARD: &str = r#"
    echo a >$'line\nbreak'; echo b >$'\xff\xfe'; echo c >"$(printf 'n%.0s' {1..255})"; echo d >'-= %3D'
    setfattr -n 'user.a=b%' -v 0x0a000a3d -- '-= %3D'; chown 3000000:4000000 $'\xff\xfe'
    ln -s "$(printf 't%.0s' {1..300})" far; ln "$(printf 'n%.0s' {1..255})" long-link
    truncate -s 20G hollow; echo x | dd of=late bs=1G seek=9 status=none; head -c 70000 /dev/urandom >odd
"#;

/// A source, its archive, and a folder to restore it to.
struct Bench {
    dir: TempDir,
    source: PathBuf,
    target: PathBuf,
}

impl Bench {
    fn with(script: &str) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        sh(&dir, &format!("mkdir source target; cd source; {script}"));
        Self { source: dir.path().join("source"), target: dir.path().join("target"), dir }
    }

    fn pack(&self) -> Packed {
        let mut command = mover(&["setpriv", POD_RIGHTS]);
        command.args(["pack", "--dir"]).arg(&self.source).stdout(File::create(self.archive()).unwrap());
        match last_event(&command.output().unwrap().stderr) {
            Event::Packed(packed) => packed,
            other => panic!("{other:?}"),
        }
    }

    fn archive(&self) -> PathBuf {
        self.dir.path().join("archive")
    }

    /// A receipt that matches whatever the archive now is.
    fn receipt(&self, data_bytes: u64) -> Packed {
        let (bytes, sha256) =
            (fs::metadata(self.archive()).unwrap().len(), sh(&self.dir, "sha256sum <archive"));
        Packed { bytes, sha256: sha256[..64].into(), data_bytes, files: 1000, changed: false }
    }

    fn unpack(&self, receipt: &Packed) -> Result<(), Failure> {
        self.run(&unpacking(receipt))
    }

    fn run(&self, line: &str) -> Result<(), Failure> {
        // A test's own disk is reached through /proc, which takes a right that a pod lacks.
        let mut command =
            mover(if self.target.starts_with(&self.dir) { &["setpriv", POD_RIGHTS] } else { &[] });
        command
            .args(line.split(' '))
            .args(["--state", "state", "--dir"])
            .arg(&self.target)
            .current_dir(&self.dir);
        match last_event(&command.stdin(File::open(self.archive()).unwrap()).output().unwrap().stdout) {
            Event::Unpacked(_) => Ok(()),
            Event::Error(failure) => Err(failure),
            other => panic!("{other:?}"),
        }
    }

    /// An `unpack` that has the folder, and waits for the rest of its archive, which is returned.
    fn stalled_unpack(&self, receipt: &Packed) -> (Child, Vec<u8>) {
        let mut first = fs::read(self.archive()).unwrap();
        let rest = first.split_off(first.len() - 1000);
        let mut command = mover(&[]);
        command.args(unpacking(receipt).split(' ')).args(["--state", "state", "--dir", "target"]);
        let mut child =
            command.current_dir(&self.dir).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(&first).unwrap();
        assert!(child.try_wait().unwrap().is_none());
        (child, rest)
    }

    fn round_trip(&self) -> Packed {
        let packed = self.pack();
        self.unpack(&packed).unwrap();
        self.run("read-back").unwrap();
        packed
    }

    #[track_caller]
    fn assert_refused(&self, receipt: &Packed, kind: FailureKind, cause: &str) {
        let failure = self.unpack(receipt).unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(cause), "expected {cause:?}: {failure:?}");
        assert!(self.run("read-back").is_err());
    }
}

fn unpacking(Packed { bytes, sha256, data_bytes, files, .. }: &Packed) -> String {
    format!("unpack --bytes {bytes} --sha256 {sha256} --data-bytes {data_bytes} --files {files}")
}

fn last_event(output: &[u8]) -> Event {
    serde_json::from_str(String::from_utf8_lossy(output).lines().last().unwrap()).unwrap()
}

#[test]
fn an_archive_keeps_all_that_a_move_keeps() {
    let deep = "(for _ in {1..30}; do name=$(printf 'd%.0s' {1..200}); mkdir $name; cd $name; done; echo deep >file)";
    let bench = Bench::with(&format!("{AWKWARD}{deep}{EVERYTHING}"));
    UnixListener::bind(bench.source.join("socket")).unwrap();
    let packed = bench.round_trip();
    assert_equal(&bench.source, &bench.target);
    assert_eq!(Packed { files: 1000, ..packed.clone() }, bench.receipt(packed.data_bytes));
    assert!(packed.data_bytes < 8 * MIB as u64);
}

#[test]
fn gnu_tar_unpacks_it_whole() {
    let bench = Bench::with(&format!("{AWKWARD}{EVERYTHING} touch -d @1.5 char"));
    bench.pack();
    let flags = "--xattrs --xattrs-include='*' --acls --numeric-owner";
    assert_eq!(sh(&bench.dir, &format!("tar --zstd -xpf archive {flags} -C target 2>&1")), "");
    assert_equal(&bench.source, &bench.target);
}

#[test]
fn a_folder_in_use_gives_a_usable_archive_that_says_so() {
    let bench = Bench::with("mkdir busy; head -c 40M /dev/urandom >still");
    let churn = "cd busy; while :; do mkdir d; seq 50000 >d/a; ln d/a b; mv b c; : >c; rm -r d; done";
    let writer =
        Process::start(std::process::Command::new("bash").args(["-c", churn]).current_dir(&bench.source));
    wait_until("it writes", || bench.source.join("busy/c").exists());
    wait_until("an archive overlaps a write", || {
        sh(&bench.dir, "rm -rf state target; mkdir target");
        bench.round_trip().changed
    });
    drop(writer);
    sh(&bench.dir, "cmp source/still target/still");
}

#[test]
fn a_name_that_comes_twice_has_its_later_content() {
    let bench = Bench::with("mkdir name; echo old >name/inner");
    sh(
        &bench.source,
        "tar -cf ../plain .; rm -r name; echo new >name; tar -rf ../plain ./name; zstd <../plain >../archive",
    );
    bench.unpack(&bench.receipt(100)).unwrap();
    bench.run("read-back").unwrap();
    assert_eq!(sh(&bench.target, "cat name"), "new");
}

#[test]
fn damage_is_refused_and_a_later_try_starts_afresh() {
    let bench = Bench::with("head -c 3M /dev/urandom >data; echo last >tail");
    let packed = bench.pack();
    let whole = fs::read(bench.archive()).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (bytes, cause) in
        [(&flipped[..], "decompressed"), (&whole[..MIB], "cut short"), (b"hello", "decompressed")]
    {
        fs::write(bench.archive(), bytes).unwrap();
        bench.assert_refused(
            &Packed { bytes: bytes.len() as u64, ..packed.clone() },
            FailureKind::BadArchive,
            "SHA-256",
        );
        bench.assert_refused(&bench.receipt(packed.data_bytes), FailureKind::BadArchive, cause);
    }
    sh(&bench.dir, "seq 1000 | zstd >archive");
    bench.assert_refused(&bench.receipt(100), FailureKind::BadArchive, "not a tar");
    bench.round_trip();
    assert_equal(&bench.source, &bench.target);
}

#[test]
fn no_path_leads_out_of_the_folder() {
    let bench = Bench::with("echo x >file; ln file second; ln -s .. up; echo mine >../outside");
    let outside = bench.dir.path().join("outside");
    for members in [
        "--transform s,file,../outside, file".into(),
        format!("--transform s,file,{}, file", outside.display()),
        "--transform s,file,up/outside, up file".into(),
        "--transform s,file,../outside,RS file second".into(),
    ] {
        sh(&bench.source, &format!("tar -P --format=pax --zstd -cf ../archive {members}"));
        bench.assert_refused(&bench.receipt(100), FailureKind::BadArchive, "leave the");
    }
    sh(&bench.source, "tar --zstd -cf ../archive --transform s,file,up/outside,RS up file second");
    assert!(bench.unpack(&bench.receipt(100)).is_err());
    assert_eq!(sh(&bench.dir, "cat outside; stat -c %h outside"), "mine\n1");
}

#[test]
fn an_archive_that_would_overfill_the_disk_is_refused_before_it_does() {
    let (mut bench, disk) = (Bench::with("head -c 100M /dev/zero >zeros"), Disk::new("ext4"));
    let packed = bench.pack();
    bench.assert_refused(
        &Packed { data_bytes: 100, ..packed.clone() },
        FailureKind::BadArchive,
        "more than its receipt",
    );
    bench.target = disk.path.clone();
    bench.assert_refused(&packed, FailureKind::DiskFull, "would overfill");
    assert_eq!(sh(&disk.path, "ls"), "");
}

#[test]
fn it_writes_only_to_an_empty_folder_and_never_again_once_it_has_finished() {
    let bench = Bench::with("echo old >file; echo precious >../target/other");
    let packed = bench.pack();
    for _ in 0..2 {
        bench.assert_refused(&packed, FailureKind::Other, "not empty");
    }
    sh(&bench.target, "rm other");
    bench.unpack(&packed).unwrap();
    sh(&bench.target, "echo new >file");
    bench.unpack(&packed).unwrap();
    assert_eq!(sh(&bench.target, "cat file"), "new");
}

#[test]
fn the_read_back_sees_every_kind_of_difference() {
    for harm in [
        "cp -p file ../was; echo 2 1<>file; touch -r ../was file",
        "chmod 600 file",
        "chown 5 dir",
        "setfattr -n user.a -v b file",
        "touch -r dir ../was; rm dir/inner; touch -r ../was dir",
    ] {
        let bench = Bench::with("seq 9000 >file; mkdir dir; : >dir/inner");
        bench.round_trip();
        sh(&bench.target, harm);
        assert!(bench.run("read-back").unwrap_err().message.contains("differ"), "{harm}");
    }
}

#[test]
fn what_was_unpacked_survives_a_power_cut() {
    let (mut bench, mut disk) =
        (Bench::with("seq 500000 >large; mkdir dir; echo a >dir/small"), Disk::new("ext4"));
    bench.target = disk.path.clone();
    bench.unpack(&bench.pack()).unwrap();
    disk.cut_power(());
    assert_equal(&bench.source, &disk.path);
}

#[test]
fn a_framed_pack_stays_until_its_reader_hangs_up() {
    let bench = Bench::with("echo a >file");
    let mut command = mover(&[]);
    command.args(["pack", "--framed", "--dir"]).arg(&bench.source);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut frames = child.stdout.take().unwrap();
    loop {
        let mut header = [0; 4];
        frames.read_exact(&mut header).unwrap();
        let mut body = vec![0; Frame::parse(header).unwrap().1];
        frames.read_exact(&mut body).unwrap();
        if matches!(serde_json::from_slice(&body), Ok(Event::Packed(_))) {
            break;
        }
    }
    // More than a pipe holds, so only a process that is still there can take it.
    child.stdin.take().unwrap().write_all(&vec![0; 4 << 20]).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_stalled_unpack_waits_on_until_a_later_one_needs_the_folder() {
    let [alone, rivalled] = [(); 2].map(|()| Bench::with("head -c 2M /dev/urandom >file"));
    let (mut patient, rest) = alone.stalled_unpack(&alone.pack());
    std::thread::sleep(Duration::from_secs(1));

    let receipt = rivalled.pack();
    let (mut stalled, _) = rivalled.stalled_unpack(&receipt);
    let _open = stalled.stdin.take();
    rivalled.unpack(&receipt).unwrap();
    rivalled.run("read-back").unwrap();
    assert!(!stalled.wait().unwrap().success());

    // It has been silent for longer than the one that gave way.
    patient.stdin.take().unwrap().write_all(&rest).unwrap();
    assert!(patient.wait().unwrap().success());
    alone.run("read-back").unwrap();
}
