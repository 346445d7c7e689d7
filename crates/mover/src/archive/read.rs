//! Reads entries from a tar that may be damaged, or made by anyone.
//!
//! The `tar` crate's own reader splits records at line breaks, which an attribute may hold, and knows no pax
//! sparse files.

use std::io::{self, Read};
use std::ops::Range;
use std::str::FromStr;

use rustix::fs::makedev;
use tar::{EntryType, Header};

use super::entry::{self, BLOCK, Content, Entry, FLAGS_KEY, SOCKET_COMMENT, XATTR_KEY};
use super::{damaged, sparse};
use crate::disk::Kind;
use crate::error::{Result, quote};
use crate::wire::{Extras, Meta, RelPath, Special, Xattrs};

/// Room for a path, a link's target and the most attributes that an entry may have.
const MAX_RECORD_BYTES: u64 = 4 << 20;

pub struct Reader<R>(pub R);

impl<R: Read> Reader<R> {
    /// The data of the entry before must have been read, with its padding.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let Some(mut header) = self.header()? else { return Ok(None) };
        let mut text = Vec::new();
        if header.entry_type() == EntryType::XHeader {
            let len = field(header.entry_size())?;
            if len > MAX_RECORD_BYTES {
                return Err(damaged("it has a header of over 4 MiB"));
            }
            text.resize(len as usize + entry::padding(len), 0);
            self.fill(&mut text)?;
            text.truncate(len as usize);
            header = self.header()?.ok_or_else(|| damaged("it ends after a header"))?;
        }
        let records = Records::parse(&text).ok_or_else(|| damaged("it has a header that cannot be read"))?;
        let name = records.get(b"GNU.sparse.name").or(records.get(b"path"));
        let path = inside(name.unwrap_or(&header.path_bytes()))?;
        let content = self.content(&header, &records, &path)?;
        Ok(Some(Entry { meta: meta(&header, &records, &path)?, path, content }))
    }

    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.0.read_exact(buffer).map_err(unreadable)
    }

    /// Reads to the end of the stream, so that its checksum is checked.
    pub fn finish(&mut self) -> Result<()> {
        let rest =
            io::copy(&mut self.0.by_ref().take(MAX_RECORD_BYTES), &mut io::sink()).map_err(unreadable)?;
        if rest < MAX_RECORD_BYTES { Ok(()) } else { Err(damaged("it goes on after its end")) }
    }

    fn header(&mut self) -> Result<Option<Header>> {
        let mut header = Header::new_old();
        self.fill(header.as_mut_bytes())?;
        if header.as_bytes() == &[0; BLOCK] {
            return Ok(None);
        }
        let stated = header.cksum().ok();
        header.set_cksum();
        if stated == header.cksum().ok() { Ok(Some(header)) } else { Err(damaged("it is not a tar")) }
    }

    fn content(&mut self, header: &Header, records: &Records, path: &[u8]) -> Result<Content> {
        let stored = records.number(b"size")?.map_or_else(|| field(header.entry_size()), Ok)?;
        let target = records.get(b"linkpath").map(Vec::from).or(header.link_name_bytes().map(Vec::from));
        let target = target.unwrap_or_default();
        let special = |kind, device| Content::Special(Special { kind, device, target: target.clone() });
        let device = || {
            let [major, minor] = [header.device_major(), header.device_minor()].map(field);
            Ok(makedev(major?.unwrap_or(0), minor?.unwrap_or(0)))
        };
        let content = match header.entry_type() {
            EntryType::Regular if records.get(b"comment") == Some(SOCKET_COMMENT) => special(Kind::Socket, 0),
            EntryType::Regular => {
                return match records.number(b"GNU.sparse.realsize")? {
                    Some(size) => Ok(Content::File { size, runs: self.sparse_map(size, stored, path)? }),
                    None => Ok(Content::File { size: stored, runs: Vec::from_iter(Some(0..stored)) }),
                };
            }
            EntryType::Directory => Content::Dir,
            EntryType::Link => Content::Link(inside(&target)?),
            EntryType::Symlink => special(Kind::Symlink, 0),
            EntryType::Fifo => special(Kind::Fifo, 0),
            EntryType::Char => special(Kind::CharDevice, device()?),
            EntryType::Block => special(Kind::BlockDevice, device()?),
            _ => return Err(damaged(format!("{} is of a type that Drover never writes", quote(path)))),
        };
        if stored == 0 {
            Ok(content)
        } else {
            Err(damaged(format!("{} has data, but is no file", quote(path))))
        }
    }

    fn sparse_map(&mut self, size: u64, stored: u64, path: &[u8]) -> Result<Vec<Range<u64>>> {
        let wrong = || damaged(format!("the map of the holes in {} is wrong", quote(path)));
        let mut read = 0;
        let mut number = || {
            let (mut value, mut byte) = (0u64, [0]);
            loop {
                self.fill(&mut byte)?;
                read += 1;
                let digit = match byte {
                    [b'\n'] => return Ok(value),
                    [digit @ b'0'..=b'9'] if read < stored => u64::from(digit - b'0'),
                    _ => return Err(wrong()),
                };
                value = value.checked_mul(10).and_then(|tens| tens.checked_add(digit)).ok_or_else(wrong)?;
            }
        };
        let mut runs = Vec::<Range<u64>>::new();
        for _ in 0..number()? {
            let (start, len) = (number()?, number()?);
            let follows = runs.last().is_none_or(|last| last.end <= start) && runs.len() <= sparse::MAX_RUNS;
            runs.push(start..start.checked_add(len).filter(|end| follows && *end <= size).ok_or_else(wrong)?);
        }
        let padding = entry::padding(read);
        self.fill(&mut [0; BLOCK][..padding])?;
        let is_whole = stored.checked_sub(read + padding as u64) == Some(entry::length(&runs));
        if is_whole { Ok(runs) } else { Err(wrong()) }
    }
}

fn meta(header: &Header, records: &Records, path: &[u8]) -> Result<Meta> {
    let impossible = || damaged(format!("{} has an impossible owner, time or attribute", quote(path)));
    let id = |key, own| {
        u32::try_from(records.number(key)?.map_or_else(|| field(own), Ok)?).map_err(|_| impossible())
    };
    let mtime = match records.get(b"mtime") {
        Some(text) => entry::parse_time(&String::from_utf8_lossy(text)),
        None => field(header.mtime())?.try_into().ok().map(|seconds| (seconds, 0)),
    };
    let named = records.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(XATTR_KEY)?, value)));
    let mut named: Vec<_> = named.map(|(key, value)| (entry::unescape(key), value)).collect();
    named.sort_unstable();
    let mut xattrs = Xattrs::default();
    named.iter().for_each(|(name, value)| xattrs.push(name, value));
    let meta = Meta {
        uid: id(b"uid", header.uid())?,
        gid: id(b"gid", header.gid())?,
        mode: field(header.mode())? & 0o7777,
        mtime: mtime.ok_or_else(impossible)?,
        xattrs,
        flags: Extras::from(records.number(FLAGS_KEY)?.unwrap_or(0) as u8) & Extras::FLAGS,
    };
    meta.check().map_err(|_| impossible())?;
    Ok(meta)
}

/// A member's name as a path from the top folder.
fn inside(name: &[u8]) -> Result<Vec<u8>> {
    if matches!(name, b"." | b"./") {
        return Ok(Vec::new());
    }
    let path = name.strip_prefix(b"./").unwrap_or(name);
    let path = path.strip_suffix(b"/").unwrap_or(path);
    RelPath(path).check().map_err(|_| damaged(format!("the path {} would leave the folder", quote(name))))?;
    Ok(path.into())
}

fn field<T>(value: io::Result<T>) -> Result<T> {
    value.map_err(|_| damaged("it has a header with a number that cannot be read"))
}

fn unreadable(cause: io::Error) -> crate::Error {
    match cause.downcast::<crate::Error>() {
        Ok(error) => error,
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
        Err(cause) => damaged(format!("it cannot be decompressed: {cause}")),
    }
}

struct Records<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Records<'a> {
    fn parse(mut text: &'a [u8]) -> Option<Self> {
        let mut records = Vec::new();
        while !text.is_empty() {
            let space = text.iter().position(|byte| *byte == b' ')?;
            let (record, rest) = text.split_at_checked(parse(&text[..space])?)?;
            let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let equals = pair.iter().position(|byte| *byte == b'=')?;
            records.push((&pair[..equals], &pair[equals + 1..]));
            text = rest;
        }
        Some(Self(records))
    }

    fn get(&self, key: &[u8]) -> Option<&'a [u8]> {
        self.0.iter().rfind(|(each, _)| *each == key).map(|(_, value)| *value)
    }

    fn number(&self, key: &[u8]) -> Result<Option<u64>> {
        self.get(key).map(|text| field(parse(text).ok_or(io::ErrorKind::InvalidData.into()))).transpose()
    }
}

fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
