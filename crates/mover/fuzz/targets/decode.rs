//! Any bytes, as a stream of frames and as one payload.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use drover_mover::wire::{Frame, Header, Inflater, MAX_FRAME, Op, RelPath, Reply};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    decode(input);
    let (mut stream, mut frame, mut inflater) = (input, Frame::default(), Inflater::default());
    while let Ok(Some(header)) = Header::read(&mut stream)
        && frame.fill(header, &mut stream).is_ok()
        && let Ok(payload) = frame.payload(&mut inflater)
    {
        assert!(payload.len() <= MAX_FRAME);
        decode(payload);
    }
});

fn decode(mut payload: &[u8]) {
    let _ = Reply::decode(payload);
    while let Ok(op) = Op::decode(&mut payload) {
        match op {
            Op::Link { path, existing } | Op::Rename { to: path, from: existing } => [path, existing].into_iter().for_each(assert_inside),
            Op::Hash { path, .. }
            | Op::MakeDir { path }
            | Op::MakeSpecial { path, .. }
            | Op::Remove { path }
            | Op::SetMeta { path, .. }
            | Op::Open { path, .. } => assert_inside(path),
            _ => {}
        }
    }
}

fn assert_inside(path: RelPath) {
    let path = Path::new(OsStr::from_bytes(path.0));
    assert!(path.components().all(|part| matches!(part, Component::Normal(_))), "accepted {path:?}");
}
