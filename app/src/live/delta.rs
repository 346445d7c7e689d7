//! Sends only the rows that have changed.
//!
//! An answer is JSON with each element of a list on a line of its own. A delta names the lines that the browser
//! already has, so a row that only moves is not sent again. The server remembers just a hash of each line.

use serde::{Deserialize, Serialize};

#[cfg(feature = "ssr")]
pub use self::server::{Sent, lines};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delta(Vec<Piece>);

/// The first of some old lines, their count, and the new lines that follow them.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Piece(usize, usize, Vec<String>);

impl Delta {
    /// Returns `None` if the delta was made for other lines.
    pub fn apply(self, old: &[String]) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        for Piece(start, count, new) in self.0 {
            lines.extend_from_slice(old.get(start..start + count)?);
            lines.extend(new);
        }
        Some(lines)
    }
}

#[cfg(feature = "ssr")]
mod server {
    use std::collections::HashMap;
    use std::hash::{BuildHasher, RandomState};
    use std::io::{self, Write};

    use serde::Serialize;
    use serde_json::ser::{Formatter, Serializer};

    use super::{Delta, Piece};

    /// The lines that one browser has.
    #[derive(Default)]
    pub struct Sent {
        hashes: Vec<u64>,
        hasher: RandomState,
    }

    impl Sent {
        /// Returns what turns the lines sent so far into `text`, unless they are the same.
        pub fn update(&mut self, text: &str) -> Option<Delta> {
            let hashes = Vec::from_iter(text.lines().map(|line| self.hasher.hash_one(line)));
            if hashes == self.hashes {
                return None;
            }
            let old = std::mem::replace(&mut self.hashes, hashes);
            let places: HashMap<_, _> = old.iter().zip(0..).collect();
            let mut pieces = vec![Piece(0, 0, Vec::new())];
            for (line, hash) in text.lines().zip(&self.hashes) {
                let Piece(start, count, new) = pieces.last_mut()?;
                match places.get(hash) {
                    None => new.push(line.into()),
                    Some(_) if new.is_empty() && old.get(*start + *count) == Some(hash) => *count += 1,
                    Some(place) => pieces.push(Piece(*place, 1, Vec::new())),
                }
            }
            Some(Delta(pieces))
        }
    }

    /// Writes JSON with each element of a list on a line of its own.
    pub fn lines(value: &impl Serialize) -> String {
        let mut text = Vec::new();
        value
            .serialize(&mut Serializer::with_formatter(&mut text, ElementPerLine))
            .expect("an answer is JSON");
        String::from_utf8(text).expect("JSON is UTF-8")
    }

    struct ElementPerLine;

    impl Formatter for ElementPerLine {
        fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
            out.write_all(if is_first { b"\n" } else { b",\n" })
        }

        fn end_array_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
            out.write_all(b"\n")
        }
    }
}

#[cfg(all(test, feature = "ssr"))]
mod tests {
    use super::*;

    /// Sends each list in turn, checks what the browser then has, and returns the last delta's new lines.
    fn news(lists: &[&[&str]]) -> Vec<String> {
        let (mut sent, mut held, mut news) = (Sent::default(), Vec::new(), Vec::new());
        for list in lists {
            let delta = sent.update(&lines(list)).unwrap();
            news = delta.0.iter().flat_map(|piece| piece.2.clone()).collect();
            held = delta.apply(&held).unwrap();
            assert_eq!(serde_json::from_str::<Vec<String>>(&held.concat()).unwrap(), *list);
            assert_eq!(sent.update(&lines(list)), None);
        }
        news
    }

    #[test]
    fn only_a_new_or_changed_row_is_sent() {
        assert_eq!(news(&[&["a", "b", "c"], &["a", "B", "c"]]), [r#""B""#]);
        assert_eq!(news(&[&["b", "c", "d"], &["a", "b", "c"]]), [r#""a""#]);
        assert_eq!(news(&[&["a", "b", "c"], &["c", "a", "a"]]), [""; 0]);
    }

    #[test]
    fn line_breaks_in_a_row_survive() {
        assert_eq!(news(&[&[], &["a\nb\r\n", ""], &["", "\u{2028}"], &[]]), ["[]"]);
    }
}
