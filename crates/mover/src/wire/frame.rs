//! Frames: a length, two flags, a count of lent files and a payload.
//! An empty frame only shows that its sender is alive.

use std::io::{self, Read};
use std::os::fd::OwnedFd;

use crate::error::{Error, Result};
use crate::events::FailureKind;

/// The most that a payload holds, on the wire and once decompressed.
pub const MAX_FRAME: usize = 4 << 20;

/// The most open files that come with one frame.
pub const MAX_FILES: usize = 31;

const COMPRESSED: u8 = 1;
const CONCURRENT: u8 = 2;
const FILES_SHIFT: u8 = 3;
const FILES: u8 = (MAX_FILES as u8) << FILES_SHIFT;

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub len: usize,
    pub compressed: bool,
    /// May run beside other such frames. Any other frame runs alone, after all that came before it.
    pub concurrent: bool,
    /// Open files that come with it. A frame that has any is answered by one `Reply::Taken`.
    pub files: u8,
}

impl Header {
    pub fn encode(self) -> [u8; 5] {
        let [a, b, c, d] = (self.len as u32).to_le_bytes();
        let flags = (u8::from(self.compressed) * COMPRESSED) | (u8::from(self.concurrent) * CONCURRENT);
        [a, b, c, d, flags | self.files << FILES_SHIFT]
    }

    /// The next header that has a payload, or `None` if the stream ends between frames.
    pub fn read(input: &mut impl Read) -> Result<Option<Self>> {
        loop {
            let mut bytes = [0; 5];
            if input.read(&mut bytes[..1]).map_err(lost)? == 0 {
                return Ok(None);
            }
            input.read_exact(&mut bytes[1..]).map_err(lost)?;
            let [len @ .., flags] = bytes;
            let len = u32::from_le_bytes(len) as usize;
            if len > MAX_FRAME {
                return Err(Error::protocol(format!("an oversized frame of {len} bytes")));
            }
            if flags & !(COMPRESSED | CONCURRENT | FILES) != 0 {
                return Err(Error::protocol(format!("unknown frame flags {flags:#x}")));
            }
            if len > 0 {
                return Ok(Some(Self {
                    len,
                    compressed: flags & COMPRESSED != 0,
                    concurrent: flags & CONCURRENT != 0,
                    files: flags >> FILES_SHIFT,
                }));
            }
        }
    }
}

/// A received frame. Its buffer is used again for the next.
#[derive(Default)]
pub struct Frame {
    pub header: Header,
    pub files: Vec<OwnedFd>,
    buffer: Vec<u8>,
}

impl Frame {
    pub fn fill(&mut self, header: Header, input: &mut impl Read) -> Result<()> {
        self.header = header;
        if self.buffer.len() < header.len {
            self.buffer.resize(header.len, 0);
        }
        input.read_exact(&mut self.buffer[..header.len]).map_err(lost)
    }

    /// The payload as it came.
    pub fn raw(&self) -> &[u8] {
        &self.buffer[..self.header.len]
    }

    pub fn payload<'a>(&'a self, inflater: &'a mut Inflater) -> Result<&'a [u8]> {
        let raw = self.raw();
        if !self.header.compressed {
            return Ok(raw);
        }
        // Decompressing in one step needs no window, so the output buffer is all that a frame can claim.
        inflater.output.clear();
        inflater.output.reserve_exact(MAX_FRAME);
        match inflater.context.decompress_to_buffer(raw, &mut inflater.output) {
            Ok(_) => Ok(&inflater.output),
            Err(cause) => {
                Err(Error::protocol(format!("a frame that does not decompress within 4 MiB ({cause})")))
            }
        }
    }
}

#[derive(Default)]
pub struct Inflater {
    context: zstd::bulk::Decompressor<'static>,
    output: Vec<u8>,
}

fn lost(cause: io::Error) -> Error {
    let message = match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "the peer fell silent".into(),
        io::ErrorKind::UnexpectedEof => "the peer closed the connection in the middle of a frame".into(),
        _ => format!("the connection was lost: {cause}"),
    };
    Error::new(FailureKind::ConnectionLost, message)
}
