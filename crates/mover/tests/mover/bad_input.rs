//! A stream that no real sender would send ends its connection, and touches nothing outside the folder.

use std::io::Write;
use std::net::TcpStream;
use std::time::Instant;

use drover_mover::Key;
use drover_mover::digest::Digest;
use drover_mover::net::connect;
use drover_mover::wire::{Frame, Header, Inflater, Kind, Meta, Op, RelPath, Reply, Special};

use crate::support::*;

/// A receiver whose folder holds every kind of way out.
struct Victim {
    pair: Pair,
    receiver: Process,
    address: String,
    outside: String,
}

impl Victim {
    fn new() -> Self {
        let pair = Pair::with("echo text >file");
        sh(
            &pair.scratch,
            "mkdir outside; echo secret >outside/file; cd target; mkdir dir; echo text >file; mkfifo fifo
             ln -s ../outside to-dir; ln -s ../outside/file to-file; ln ../outside/file hard",
        );
        let (receiver, address) = pair.receiver(&[]);
        Self { outside: Self::outside(&pair), pair, receiver, address }
    }

    fn outside(pair: &Pair) -> String {
        sh(&pair.scratch, "ls; find outside -printf '%p %m %U %s %T@\n'; cat outside/file")
    }

    #[track_caller]
    fn refuses_frame(&mut self, header: Header, payload: &[u8], words: &str) {
        let key = Key::read(&self.pair.key).unwrap();
        let link = connect(&self.address, &key, Instant::now(), || false).unwrap();
        link.send(header, payload).unwrap();
        let (mut input, mut frame, mut inflater) = (link.reader(), Frame::default(), Inflater::default());
        let mut last = None;
        while let Some(header) = Header::read(&mut input).unwrap() {
            frame.fill(header, &mut input).unwrap();
            last = Some(Reply::decode(frame.payload(&mut inflater).unwrap()).unwrap());
            assert!(!matches!(last, Some(Reply::Committed { .. })), "accepted, where {words:?} was due");
        }
        drop((input, link));
        assert!(matches!(&last, Some(Reply::Failed { message, .. }) if message.contains(words)), "{last:?}");
        assert_says(&self.receiver.outcome().unwrap_err(), &[words]);
        assert_eq!(Self::outside(&self.pair), self.outside);
    }

    #[track_caller]
    fn refuses(&mut self, ops: &[Op], words: &str) {
        let payload = [encode(&[Op::List]), encode(ops), encode(&[commit()])].concat();
        self.refuses_frame(Header { len: payload.len(), ..Header::default() }, &payload, words);
    }

    /// It has stayed small, and still serves a real sender.
    fn assert_unharmed(self) {
        // An emulator's own memory counts as the mover's.
        let is_emulated = std::env::var("MOVER_COMMAND").is_ok_and(|command| command.contains("qemu"));
        let peak = self.receiver.peak_bytes() / MIB as u64;
        assert!(peak < if is_emulated { 256 } else { 64 }, "it took {peak} MiB");
        self.pair.send_once(&self.address).unwrap();
        self.pair.assert_equal();
        assert_eq!(Self::outside(&self.pair), self.outside);
    }
}

fn encode(ops: &[Op]) -> Vec<u8> {
    let mut payload = Vec::new();
    ops.iter().for_each(|op| op.encode(&mut payload));
    payload
}

fn commit() -> Op<'static> {
    Op::Commit { checkpoint: [1; 16], census: false }
}

fn open(path: &[u8], size: u64) -> Op<'_> {
    Op::Open { path: RelPath(path), create: true, size, no_cow: false }
}

fn link_to(target: &str) -> Special {
    Special { kind: Kind::Symlink, device: 0, target: target.into() }
}

fn every_use_of(path: &[u8]) -> [Op<'_>; 10] {
    let path = RelPath(path);
    [
        open(path.0, 0),
        Op::MakeDir { path },
        Op::MakeSpecial { path, special: link_to("x") },
        Op::Link { path, existing: RelPath(b"file") },
        Op::Link { path: RelPath(b"new"), existing: path },
        Op::Rename { from: RelPath(b"file"), to: path },
        Op::Rename { from: path, to: RelPath(b"new") },
        Op::Remove { path },
        Op::SetMeta { path, meta: Meta::default() },
        Op::Hash { path, tag: 0, first_segment: 0, uncached: false },
    ]
}

#[test]
fn a_path_that_leaves_the_folder() {
    let mut victim = Victim::new();
    let absolute = format!("{}/outside/file", victim.pair.scratch.path().display());
    for path in ["../outside/file", "dir/../../outside/new", "..", ".", "dir//x", "file\0", &absolute] {
        for op in every_use_of(path.as_bytes()) {
            victim.refuses(&[op], "does not stay inside");
        }
    }
    victim.refuses(&[Op::Remove { path: RelPath(b"") }], "does not stay inside");
    victim.assert_unharmed();
}

#[test]
fn a_path_through_a_symlink() {
    let mut victim = Victim::new();
    for op in every_use_of(b"to-dir/file") {
        victim.refuses(&[op], "through a symlink");
    }
    let swap = [
        open(b"dir/file", 0),
        Op::Remove { path: RelPath(b"dir/file") },
        Op::Remove { path: RelPath(b"dir") },
        Op::MakeSpecial { path: RelPath(b"dir"), special: link_to("../outside") },
        open(b"dir/file", 0),
    ];
    victim.refuses(&swap, "through a symlink");
    victim.assert_unharmed();
}

#[test]
fn a_name_that_stands_for_something_outside() {
    let mut victim = Victim::new();
    let set_meta = |path| Op::SetMeta { path: RelPath(path), meta: Meta { uid: 7, ..Meta::default() } };
    victim.refuses(&[set_meta(b"to-file"), open(b"to-file", 0)], "not a regular file");
    victim.refuses(&[open(b"fifo", 0)], "not a regular file");
    let alias = Op::Link { path: RelPath(b"alias"), existing: RelPath(b"hard") };
    for op in [open(b"hard", 0), set_meta(b"hard"), alias] {
        victim.refuses(&[op], "hard link outside");
    }
    victim.pair.change("echo other >hard");
    victim.assert_unharmed();
}

#[test]
fn an_oversized_length() {
    let mut victim = Victim::new();
    victim.refuses_frame(Header { len: u32::MAX as usize, ..Header::default() }, b"", "oversized frame");
    for op in [
        Op::Write { offset: u64::MAX, data: b"x" },
        Op::Punch { offset: 0, len: u64::MAX },
        Op::VerifyPart { offset: u64::MAX, digest: Digest::HOLE },
        Op::Verify { offset: 0, digests: vec![Digest::HOLE; 100_000] },
        Op::Hash { path: RelPath(b"file"), tag: 0, first_segment: u64::MAX, uncached: false },
        open(b"file", u64::MAX),
    ] {
        victim.refuses(&[open(b"file", 5), op], "oversized range");
    }
    victim.refuses_frame(
        Header { len: 1, files: 1, ..Header::default() },
        &encode(&[Op::List]),
        "without the files",
    );
    victim.refuses(&[open(b"file", 5), Op::Write { offset: 5, data: b"x" }], "past the end");
    let wrong_part = Op::VerifyPart { offset: 0, digest: Digest::UNKNOWN };
    victim.refuses(&[open(b"file", 5), wrong_part], "does not read back");
    victim.refuses(&[open(&[b'a'; MIB], 0)], "longer than");
    victim.refuses(&[open(&b"a/".repeat(5000)[..9999], 0)], "nested too deeply");

    let mut endless_list = encode(&[Op::Verify { offset: 0, digests: Vec::new() }]);
    endless_list.pop();
    endless_list.extend(b"\xff\xff\xff\xff\xff\xff\xff\x7f");
    victim.refuses_frame(Header { len: endless_list.len(), ..Header::default() }, &endless_list, "protocol");
    victim.assert_unharmed();
}

#[test]
fn a_compression_bomb() {
    let mut victim = Victim::new();
    let piece = zstd::encode_all(&vec![0; 16 * MIB][..], 1).unwrap();
    let small = zstd::bulk::compress(&vec![0; MIB], 1).unwrap();
    for bomb in [piece.repeat(1024), small.repeat(16 * 1024)] {
        victim.refuses_frame(
            Header { len: bomb.len(), compressed: true, ..Header::default() },
            &bomb,
            "4 MiB",
        );
    }
    victim.assert_unharmed();
}

#[test]
fn operations_out_of_order() {
    let mut victim = Victim::new();
    let mut refuses = |ops: &[Op], concurrent, words| {
        let payload = encode(ops);
        victim.refuses_frame(Header { len: payload.len(), concurrent, ..Header::default() }, &payload, words);
    };
    refuses(&[open(b"hard", 0)], false, "before the folder was listed");
    refuses(&[Op::Remove { path: RelPath(b"dir") }], true, "must run alone");
    refuses(&[Op::List, Op::Write { offset: 0, data: b"x" }], false, "without a file");
    refuses(&[Op::Seal { checkpoint: [1; 16] }], false, "does not follow its commit");
    refuses(&[Op::Deposit { part: b"x" }], false, "does not follow its commit");
    refuses(&[Op::List, open(b"file", 5), Op::Clone { lent: 0, tag: 0 }], false, "was not lent");
    refuses(&[Op::Hello { version: 0 }], false, "use one build");
    victim.assert_unharmed();
}

#[test]
fn a_wrong_key_and_a_stranger() {
    let mut victim = Victim::new();
    assert_says(&Pair::with("touch x").send_once(&victim.address).unwrap_err(), &["another key"]);
    assert_says(&victim.receiver.outcome().unwrap_err(), &["did not show the key"]);
    let mut stranger = TcpStream::connect(&victim.address).unwrap();
    stranger.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    assert_says(&victim.receiver.outcome().unwrap_err(), &["did not show the key"]);
    let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&victim.address).unwrap()).collect();
    victim.assert_unharmed();
}
