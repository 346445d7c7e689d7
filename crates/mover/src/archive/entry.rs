//! One member of a tar, as both directions see it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::wire::{Meta, Special};

pub const BLOCK: usize = 512;
pub const XATTR_KEY: &[u8] = b"SCHILY.xattr.";
/// Tar has no type for a socket, so it is an empty file with this comment, which other programs ignore.
pub const SOCKET_COMMENT: &[u8] = b"drover:socket";
/// Other programs warn of this key, so it is only in the tars that go straight to a mover.
pub const FLAGS_KEY: &[u8] = b"DROVER.flags";

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// From the top folder, which itself is empty.
    pub path: Vec<u8>,
    pub meta: Meta,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Dir,
    /// The bytes of each run follow the header. The rest of the file is holes.
    File {
        size: u64,
        runs: Vec<Range<u64>>,
    },
    /// Another name for the entry at this path.
    Link(Vec<u8>),
    Special(Special),
}

pub fn length(runs: &[Range<u64>]) -> u64 {
    runs.iter().map(|run| run.end - run.start).sum()
}

/// The parts of `runs` that lie in `range`.
pub fn within(runs: &[Range<u64>], range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let later = &runs[runs.partition_point(|run| run.end <= range.start)..];
    later
        .iter()
        .map(move |run| run.start.max(range.start)..run.end.min(range.end))
        .take_while(|run| !run.is_empty())
}

/// The zeros that fill the last block of `len` bytes.
pub fn padding(len: u64) -> usize {
    (len.wrapping_neg() % BLOCK as u64) as usize
}

/// GNU tar's escapes for an attribute's name, since a key ends at its first `=`.
pub fn escape(name: &[u8]) -> Vec<u8> {
    let escaped = |byte: &u8| match byte {
        b'%' => b"%25".to_vec(),
        b'=' => b"%3D".to_vec(),
        other => vec![*other],
    };
    name.iter().flat_map(escaped).collect()
}

pub fn unescape(mut key: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    loop {
        let (byte, rest) = match key {
            [b'%', b'2', b'5', rest @ ..] => (b'%', rest),
            [b'%', b'3', b'D', rest @ ..] => (b'=', rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return name,
        };
        name.push(byte);
        key = rest;
    }
}

/// Before 1970 the fraction counts backwards too.
pub fn format_time((seconds, nanos): (i64, u32)) -> String {
    let all = i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let (sign, all) = (if all < 0 { "-" } else { "" }, all.unsigned_abs());
    format!("{sign}{}.{:09}", all / 1_000_000_000, all % 1_000_000_000)
}

pub fn parse_time(text: &str) -> Option<(i64, u32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let nanos: u32 = format!("{fraction:0<9}").get(..9)?.parse().ok()?;
    let size =
        i128::from(whole.trim_start_matches('-').parse::<u64>().ok()?) * 1_000_000_000 + i128::from(nanos);
    let all = if whole.starts_with('-') { -size } else { size };
    Some((all.div_euclid(1_000_000_000).try_into().ok()?, all.rem_euclid(1_000_000_000) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_names_survive_their_text() {
        for time in [(0, 0), (1_800_000_000, 5), (-1, 250_000_000), (-86_400, 0), (i64::MAX, 999_999_999)] {
            assert_eq!(parse_time(&format_time(time)), Some(time));
        }
        assert_eq!(format_time((-2, 750_000_000)), "-1.250000000");
        assert_eq!(unescape(&escape(b"user.a=b%3D%")), b"user.a=b%3D%");
    }
}
