//! Compresses frames only while that saves time.

use crate::threads;

const LEVEL: i32 = 1;
/// Bytes a second that one thread compresses, less the share of its time that its other work takes.
const THREAD_RATE: u64 = 150 << 20;
const MIN_BYTES: usize = 1024;
/// Frames to leave alone after one that did not shrink.
const SKIP_FRAMES: u32 = 4;

#[derive(Default)]
pub struct Compressor {
    context: Option<zstd::bulk::Compressor<'static>>,
    output: Vec<u8>,
    skip: u32,
}

impl Compressor {
    /// `None` means that the payload should go as it is.
    pub fn compress(&mut self, payload: &[u8], link_rate: Option<u64>) -> Option<&[u8]> {
        let link_is_faster = link_rate.is_some_and(|rate| rate > THREAD_RATE * threads::count() as u64);
        if payload.len() < MIN_BYTES || link_is_faster {
            return None;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        if self.context.is_none() {
            self.context = zstd::bulk::Compressor::new(LEVEL).ok();
        }
        self.output.clear();
        self.output.reserve(zstd::zstd_safe::compress_bound(payload.len()));
        let len = self.context.as_mut()?.compress_to_buffer(payload, &mut self.output).ok()?;
        if len > payload.len() - payload.len() / 16 {
            self.skip = SKIP_FRAMES;
            return None;
        }
        Some(&self.output)
    }
}
