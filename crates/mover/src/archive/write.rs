//! Writes a tar, in the pax format with GNU's version 1.0 of sparse files.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::ops::Range;

use rustix::fs::{major, minor};
use tar::{EntryType, Header};

use super::acl;
use super::entry::{self, BLOCK, Content, Entry, FLAGS_KEY, SOCKET_COMMENT, XATTR_KEY};
use crate::disk::Kind;
use crate::wire::Extras;

/// The largest number that a header's shorter fields hold.
const SMALL: u32 = 0o7777777;
const LARGE: u64 = 0o77777777777;

/// After a file's entry, it must be given the bytes of that file's runs.
pub struct Writer<W> {
    output: W,
    /// The zeros that the last entry's data still needs.
    padding: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Self {
        Self { output, padding: 0 }
    }

    pub fn entry(&mut self, entry: &Entry) -> io::Result<()> {
        self.output.write_all(&[0; BLOCK][..self.padding])?;
        self.padding = match &entry.content {
            Content::File { runs, .. } => entry::padding(entry::length(runs)),
            _ => 0,
        };
        self.output.write_all(&headers(entry))
    }

    pub fn data(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.output.write_all(bytes)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.output.write_all(&[0; 3 * BLOCK][..self.padding + 2 * BLOCK])?;
        Ok(self.output)
    }
}

/// Everything that comes before the entry's data.
fn headers(entry: &Entry) -> Vec<u8> {
    let Entry { path, meta, content } = entry;
    let mut name = [b"./", &path[..]].concat();
    let (mut header, mut records) = (Header::new_ustar(), Records::default());
    let (mut stored, mut map, mut target) = (0, Vec::new(), Vec::new());
    let kind = match content {
        Content::Dir => {
            name.extend((!path.is_empty()).then_some(b'/'));
            EntryType::Directory
        }
        Content::File { size, runs } => {
            if entry::length(runs) < *size {
                records.add(b"GNU.sparse.major", b"1");
                records.add(b"GNU.sparse.minor", b"0");
                records.add(b"GNU.sparse.name", &name);
                records.add(b"GNU.sparse.realsize", size.to_string().as_bytes());
                // A reader that knows nothing of holes must not take the packed form for the file.
                name = b"./GNUSparseFile.0/packed".into();
                map = sparse_map(runs, *size);
            }
            stored = map.len() as u64 + entry::length(runs);
            EntryType::Regular
        }
        Content::Link(existing) => {
            target = [b"./", &existing[..]].concat();
            EntryType::Link
        }
        Content::Special(special) => {
            target.clone_from(&special.target);
            let _ = (
                header.set_device_major(major(special.device)),
                header.set_device_minor(minor(special.device)),
            );
            match special.kind {
                Kind::Symlink => EntryType::Symlink,
                Kind::Fifo => EntryType::Fifo,
                Kind::CharDevice => EntryType::Char,
                Kind::BlockDevice => EntryType::Block,
                Kind::Socket | Kind::Dir | Kind::File => {
                    records.add(b"comment", SOCKET_COMMENT);
                    EntryType::Regular
                }
            }
        }
    };
    records.text(b"path", &name, &mut header.as_old_mut().name);
    records.text(b"linkpath", &target, &mut header.as_old_mut().linkname);
    header.set_entry_type(kind);
    header.set_mode(meta.mode);
    header.set_uid(records.number(b"uid", meta.uid.into(), SMALL.into()));
    header.set_gid(records.number(b"gid", meta.gid.into(), SMALL.into()));
    header.set_size(records.number(b"size", stored, LARGE));
    header.set_mtime(meta.mtime.0.clamp(0, LARGE as i64) as u64);
    header.set_cksum();
    records.add(b"mtime", entry::format_time(meta.mtime).as_bytes());
    if meta.flags != Extras::NONE {
        records.add(FLAGS_KEY, u8::from(meta.flags).to_string().as_bytes());
    }
    for (name, value) in meta.xattrs.iter() {
        records.add(&[XATTR_KEY, &entry::escape(name)].concat(), value);
        if let Some((key, text)) = acl::record(name, value) {
            records.add(key.as_bytes(), text.as_bytes());
        }
    }
    [&records.into_entry()[..], header.as_bytes(), &map].concat()
}

/// An empty run at the end gives the file its length.
fn sparse_map(runs: &[Range<u64>], size: u64) -> Vec<u8> {
    let end = runs.last().is_none_or(|last| last.end < size).then_some(size..size);
    let mut map = format!("{}\n", runs.len() + usize::from(end.is_some()));
    for run in runs.iter().chain(&end) {
        let _ = write!(map, "{}\n{}\n", run.start, run.end - run.start);
    }
    padded(map.into_bytes())
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len() + entry::padding(bytes.len() as u64), 0);
    bytes
}

#[derive(Default)]
struct Records(Vec<u8>);

impl Records {
    /// A record begins with its own length, which counts its own digits.
    fn add(&mut self, key: &[u8], value: &[u8]) {
        let rest = key.len() + value.len() + " =\n".len();
        let digits = |number: usize| number.ilog10() as usize + 1;
        let len = rest + digits(rest + digits(rest));
        for part in [format!("{len} ").as_bytes(), key, b"=", value, b"\n"] {
            self.0.extend_from_slice(part);
        }
    }

    fn text(&mut self, key: &[u8], value: &[u8], field: &mut [u8; 100]) {
        let fitting = value.len().min(field.len());
        field[..fitting].copy_from_slice(&value[..fitting]);
        if fitting < value.len() {
            self.add(key, value);
        }
    }

    /// Returns what to put in the header's own field.
    fn number(&mut self, key: &[u8], value: u64, most: u64) -> u64 {
        if value > most {
            self.add(key, value.to_string().as_bytes());
        }
        value.min(most)
    }

    fn into_entry(self) -> Vec<u8> {
        let mut header = Header::new_ustar();
        header.as_old_mut().name[..11].copy_from_slice(b"./PaxHeader");
        header.set_entry_type(EntryType::XHeader);
        header.set_mode(0o644);
        header.set_size(self.0.len() as u64);
        header.set_cksum();
        [header.as_bytes(), &padded(self.0)[..]].concat()
    }
}
