//! Operations carried out on a real folder that holds every kind of way out. Run it with `make fuzz`.
#![no_main]

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use drover_mover::Key;
use drover_mover::digest::Digest;
use drover_mover::receive::replay;
use drover_mover::wire::{Header, Kind, Meta, Op, RelPath, Special};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

const PATHS: [&str; 14] =
    ["", "f", "d", "d/f", "n", "n/f", "n/n", "l", "l/f", "l/n", "s", "h", "../out", "../out/f"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let scratch = tempfile::tempdir().unwrap();
    let (target, outside) = (scratch.path().join("in"), scratch.path().join("out"));
    fs::create_dir_all(target.join("d")).unwrap();
    fs::create_dir(&outside).unwrap();
    fs::write(target.join("f"), "inside").unwrap();
    fs::write(outside.join("f"), "outside").unwrap();
    fs::hard_link(outside.join("f"), target.join("h")).unwrap();
    symlink("../out", target.join("l")).unwrap();
    symlink("../out/f", target.join("s")).unwrap();
    let look =
        || ([scratch.path(), &outside, &outside.join("f")].map(status), fs::read(outside.join("f")).ok());
    let before = look();

    let (mut input, mut payload) = (Unstructured::new(input), Vec::new());
    Op::List.encode(&mut payload);
    while !input.is_empty() && add_operation(&mut input, &mut payload).is_ok() {}
    let header = Header { len: payload.len(), ..Header::default() }.encode();
    let _ = replay(&target, &Key::parse(&[b'k'; 32]).unwrap(), &[&header, &payload[..]].concat());
    assert_eq!(look(), before);
});

fn status(path: &Path) -> [i64; 4] {
    let stat = fs::symlink_metadata(path).unwrap();
    [stat.mode().into(), stat.size() as i64, stat.mtime(), stat.mtime_nsec()]
}

/// Mostly well-formed, since the first error ends a connection.
fn add_operation(input: &mut Unstructured, payload: &mut Vec<u8>) -> Result<()> {
    let [path, other] = [input.choose(&PATHS)?, input.choose(&PATHS)?].map(|path| RelPath(path.as_bytes()));
    let offset = u64::MAX.checked_shr(input.int_in_range(0..=64)?).unwrap_or(0);
    let (len, flag) = (input.arbitrary::<u8>()?, input.arbitrary()?);
    let meta = Meta { mode: len.into(), mtime: (offset as i64, 0), ..Meta::default() };
    let kind = if flag { Kind::Symlink } else { Kind::Fifo };
    let op = match input.int_in_range(0..=15)? {
        0 => Op::List,
        1 => Op::Hash { path, tag: 0, first_segment: offset, uncached: flag },
        2 => Op::MakeDir { path },
        3 => Op::MakeSpecial { path, special: Special { kind, device: 0, target: other.0.into() } },
        4 => Op::Link { path, existing: other },
        5 => Op::Remove { path },
        6 => Op::SetMeta { path, meta },
        7 => Op::Open { path, create: flag, size: offset, no_cow: flag },
        8 => Op::Write { offset, data: input.bytes(len.into())? },
        9 => Op::Punch { offset, len: len.into() },
        10 => Op::Verify { offset, digests: vec![Digest::HOLE; len.into()] },
        11 => Op::Finish { meta },
        12 => Op::Commit { checkpoint: [len; 16], census: flag },
        13 => Op::Seal { checkpoint: [len; 16] },
        14 => Op::Rename { from: other, to: path },
        _ => return input.bytes(len.into()).map(|raw| payload.extend(raw)),
    };
    op.encode(payload);
    Ok(())
}
