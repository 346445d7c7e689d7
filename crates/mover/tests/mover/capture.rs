//! `capture`, with the test in the engine's place.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use drover_mover::archive::Content;
use drover_mover::capture::messages::{self, Order, PassKind, PassKind::*, Passed, PieceId, Report};
use drover_mover::events::{Failure, FailureKind};
use tempfile::TempDir;

use crate::archives::AWKWARD;
use crate::faithful::EVERYTHING;
use crate::property::mutate::mutate;
use crate::support::*;
use crate::tracking::writes::{FILES, SIZE, Writer, write_unseen};

struct Capture {
    child: Child,
    scratch: TempDir,
    pieces: HashMap<PieceId, Vec<u8>>,
    /// How many times the mover has asked anything of the engine.
    offers: usize,
    tar: Vec<u8>,
    /// The bytes of each listed file.
    files: HashMap<String, Vec<u8>>,
}

impl Capture {
    fn start(wrapper: &[&str], source: &Path, flags: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        let mut command = mover(wrapper);
        command.args(["capture", "--dir"]).arg(source).args(flags.split(' '));
        if !flags.contains("--spool") {
            command.arg("--spool").arg(scratch.path());
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { child, scratch, pieces: HashMap::new(), offers: 0, tar: Vec::new(), files: HashMap::new() }
    }

    fn tell(&mut self, order: &Order) {
        self.child.stdin.as_mut().unwrap().write_all(&messages::encode(order)).unwrap();
    }

    fn ask(&mut self, order: &Order) -> Result<Passed, Failure> {
        self.tell(order);
        loop {
            let (output, mut header) = (self.child.stdout.as_mut().unwrap(), [0; 4]);
            output.read_exact(&mut header).unwrap();
            let mut bytes = vec![0; messages::length(header).unwrap()];
            output.read_exact(&mut bytes).unwrap();
            match messages::decode(&bytes).unwrap() {
                Report::Progress(_) => {}
                Report::Offer(ids) => {
                    self.offers += 1;
                    self.tell(&Order::Wanted(ids.iter().map(|id| !self.pieces.contains_key(id)).collect()))
                }
                Report::Pieces(pieces) => {
                    let plain = pieces.iter().map(|piece| zstd::decode_all(&piece.compressed[..]).unwrap());
                    self.pieces.extend(plain.map(|bytes| (messages::piece_id(&bytes), bytes)));
                }
                Report::Listed(listed) => {
                    for file in listed.iter().filter(|it| matches!(it.entry.content, Content::File { .. })) {
                        let bytes = file.pieces.iter().flat_map(|id| &self.pieces[id]).copied().collect();
                        self.files.insert(String::from_utf8_lossy(&file.entry.path).into(), bytes);
                    }
                }
                Report::Tar(bytes) => self.tar.extend(bytes),
                Report::Passed(passed) => return Ok(passed),
                Report::Delivered(_) => return Ok(Passed::default()),
                Report::Failed(failure) => return Err(failure),
            }
        }
    }

    fn pass(&mut self, kind: PassKind) -> Passed {
        self.ask(&Order::Pass(kind)).unwrap()
    }

    /// Returns the folder that GNU tar makes of the delivery.
    fn unpacked(&mut self) -> PathBuf {
        self.ask(&Order::Deliver).unwrap();
        fs::write(self.scratch.path().join("tar"), std::mem::take(&mut self.tar)).unwrap();
        sh(
            &self.scratch,
            "mkdir out; tar --zstd -xpf tar --numeric-owner --xattrs --xattrs-include='*' -C out",
        );
        self.scratch.path().join("out")
    }

    /// Returns the first file that is not delivered as it is now.
    fn first_difference(&mut self, source: &Path) -> Option<&'static str> {
        self.ask(&Order::Deliver).unwrap();
        FILES.into_iter().find(|name| self.files[*name] != fs::read(source.join(name)).unwrap())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_tar_has_everything_as_the_paused_pass_found_it() {
    let pair = Pair::with(&format!("{AWKWARD}; {EVERYTHING}; ln large large-too").replace("\n;", ";"));
    let mut capture = Capture::start(&[], &pair.source, "--form tar");
    capture.pass(First);
    pair.change("echo more >>large; rm odd; mv shared moved");
    assert!(!capture.pass(Paused).was_written);
    sh(&pair.target, &format!("cp -a --sparse=always {}/. .", pair.source.display()));
    pair.change("echo later >large; rm -r data");
    assert_equal(&pair.target, &capture.unpacked());
}

#[test]
fn a_tree_that_changes_during_the_earlier_passes_is_delivered_as_the_last_found_it() {
    for seed in 0..12 {
        let (pair, random, is_over) = (Pair::new(), &mut Random(seed), AtomicBool::new(false));
        (0..60).for_each(|_| mutate(&pair.source, random));
        let mut capture = Capture::start(&[], &pair.source, "--form spooled-tar");
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..200).take_while(|_| !is_over.load(Relaxed)).for_each(|_| mutate(&pair.source, random))
            });
            [First, CatchUp, CatchUp].into_iter().for_each(|kind| drop(capture.pass(kind)));
            is_over.store(true, Relaxed);
        });
        // GNU tar cannot make a socket.
        pair.change("find . -type s -delete");
        capture.pass(Paused);
        assert_eq!(differences(&pair.source, &capture.unpacked()), [""; 0], "seed {seed}");
    }
}

#[test]
fn only_a_proven_rest_counts_as_unchanged_and_a_pause_asks_nothing_of_the_engine() {
    let disk = Disk::new("ext4");
    let pair = Pair::new().source_in(&disk.path);
    let (writer, mut capture) =
        (Writer::new(&pair), Capture::start(&[], &pair.source, "--form pieces --exclude *.tmp"));
    pair.change("touch left-out.tmp");
    capture.pass(First);
    assert!(!capture.pass(CatchUp).is_unchanged);
    rest();
    capture.pass(CatchUp);
    assert!(capture.pass(CatchUp).is_unchanged);

    writer.store(&mut Random(1));
    pair.change(
        "cp -p b /dev/shm/$$; printf x | dd of=b conv=notrunc; touch -r /dev/shm/$$ b; rm /dev/shm/$$",
    );
    let (offers, pieces) = (capture.offers, capture.pieces.len());
    let paused = capture.pass(Paused);
    assert_eq!((paused.is_unchanged, paused.bytes_read, capture.offers), (false, 2 * SIZE as u64, offers));
    assert_eq!(capture.first_difference(&pair.source), None);
    assert_eq!((capture.pieces.len(), capture.files.len()), (pieces + 2, FILES.len()));
}

#[test]
fn a_writer_that_was_not_paused_is_noticed() {
    let pair = Pair::new();
    pair.write_random("large", 16 * MIB);
    let (mut capture, is_over) = (Capture::start(&[], &pair.source, "--form pieces"), AtomicBool::new(false));
    capture.pass(First);
    let mut file = fs::File::options().append(true).open(pair.source.join("large")).unwrap();
    let was_noticed = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                file.write_all(b"x").unwrap();
            }
        });
        let was_noticed = (0..50).any(|_| capture.pass(Paused).was_written);
        is_over.store(true, Relaxed);
        was_noticed
    });
    assert!(was_noticed);
}

#[test]
fn without_room_in_the_spool_a_tar_fails_rather_than_show_two_moments() {
    let (disk, small) = (Disk::new("ext4"), Disk::new("tmpfs"));
    small.run("mount -o remount,size=2m mount");
    let pair = Pair::new().source_in(&disk.path);
    pair.write_random("large", 3 * MIB);
    let start = || Capture::start(&[], &pair.source, &format!("--form tar --spool {}", small.path.display()));
    pair.change("touch large");
    assert_eq!(start().ask(&Order::Pass(Paused)).unwrap_err().kind, FailureKind::DiskFull);

    rest();
    let [mut whole, mut torn] = [start(), start()];
    assert_eq!([whole.pass(First).bytes_read, torn.pass(First).bytes_read], [0, 0]);
    assert_equal(&pair.source, &whole.unpacked());
    pair.change("printf x | dd of=large conv=notrunc");
    assert_eq!(torn.ask(&Order::Deliver).unwrap_err().kind, FailureKind::SourceNotQuiet);
}

fn tracked(disk: &Disk) -> (Pair, Writer, Capture) {
    let pair = Pair::new().source_in(&disk.path);
    let (writer, enter) = (Writer::new(&pair), disk.enter());
    let mut capture =
        Capture::start(&enter.each_ref().map(String::as_str), &pair.source, "--form pieces --track-writes");
    pair.change("touch a b c");
    capture.pass(First);
    (pair, writer, capture)
}

#[test]
fn with_tracking_a_pause_reads_little_and_misses_no_kind_of_write() {
    for kind in ["ext4", "xfs"] {
        let disk = Disk::new(kind);
        let ((pair, writer, mut capture), random) = (tracked(&disk), &mut Random(1));
        let mut least_read = u64::MAX;
        for round in 0..60 {
            pair.change("touch a b c");
            assert_eq!(capture.pass(CatchUp).untracked, None, "{kind}");
            (0..=random.below(4)).for_each(|_| writer.change(random));
            least_read = least_read.min(capture.pass(Paused).bytes_read);
            assert_eq!(capture.first_difference(&pair.source), None, "{kind}, round {round}");
        }
        assert!(least_read < SIZE as u64 / 4, "{kind}: {least_read}");
    }
}

#[test]
fn an_audit_of_a_capture_that_finds_one_miss_ends_its_tracking() {
    let disk = Disk::new("xfs");
    let (pair, _writer, mut capture) = tracked(&disk);
    write_unseen(&disk, "b");
    assert!(capture.pass(CatchUp).untracked.is_some_and(|reason| reason.contains("no event explains")));
    write_unseen(&disk, "c");
    capture.pass(Paused);
    assert_eq!(capture.first_difference(&pair.source), None);
}
