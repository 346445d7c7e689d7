//! The data sets, and the changes made between passes.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::random::Random;

pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;
const PAGE: usize = 8192;
const FILES_PER_DIR: usize = 250;
const TEXT_FILES: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Set {
    /// 1 GiB of incompressible files of 1 to 12 MiB.
    Media,
    /// 50,000 text files of 0.5 to 16 KiB.
    Text,
    /// One 1 GiB file of 8 KiB pages, each half empty.
    Pages,
}

impl Set {
    pub const ALL: [Self; 3] = [Self::Media, Self::Text, Self::Pages];

    pub fn name(self) -> &'static str {
        match self {
            Self::Media => "media",
            Self::Text => "text",
            Self::Pages => "pages",
        }
    }

    pub fn create(self, dir: &Path) {
        let random = &mut Random(1);
        match self {
            Self::Media => media(dir, GIB),
            Self::Text => {
                let prose = prose(random);
                for index in 0..TEXT_FILES {
                    let len = 512 + random.below(16 * 1024 - 512);
                    fs::write(numbered(dir, index), &prose[random.below(prose.len() - len)..][..len])
                        .unwrap();
                }
            }
            Self::Pages => {
                let mut file = File::create(dir.join("table")).unwrap();
                for _ in 0..GIB / MIB {
                    file.write_all(&(0..MIB / PAGE).map(|_| page(random)).collect::<Vec<_>>().concat())
                        .unwrap();
                }
            }
        }
    }

    /// Rewrites 1% of the pages, or appends to 100 of the text files.
    pub fn change(self, dir: &Path, random: &mut Random) {
        if self == Self::Pages {
            let file = File::options().write(true).open(dir.join("table")).unwrap();
            for _ in 0..GIB / PAGE / 100 {
                file.write_all_at(&page(random), (random.below(GIB / PAGE) * PAGE) as u64).unwrap();
            }
            return;
        }
        for _ in 0..100 {
            let mut file =
                File::options().append(true).open(numbered(dir, random.below(TEXT_FILES))).unwrap();
            writeln!(file, "changed {}", random.next()).unwrap();
        }
    }
}

pub fn media(dir: &Path, total: usize) {
    let random = &mut Random(2);
    let mut left = total;
    while left > 0 {
        let len = (MIB + random.below(11 * MIB)).min(left);
        fs::write(dir.join(format!("media-{left}.bin")), random.bytes(len)).unwrap();
        left -= len;
    }
}

pub fn numbered(dir: &Path, index: usize) -> PathBuf {
    let folder = dir.join(format!("folder-{}", index / FILES_PER_DIR));
    if index.is_multiple_of(FILES_PER_DIR) {
        fs::create_dir_all(&folder).unwrap();
    }
    folder.join(format!("document-{index:06}.txt"))
}

fn page(random: &mut Random) -> Vec<u8> {
    let mut page = random.bytes(PAGE / 2);
    page.resize(PAGE, 0);
    page
}

/// Words of uneven frequency, which compress about as well as real text. It is far larger than any
/// compressor's window, so that files cut from it do not repeat each other.
fn prose(random: &mut Random) -> Vec<u8> {
    let words: Vec<Vec<u8>> = (0..8192)
        .map(|_| (0..2 + random.below(8)).map(|_| b'a' + random.below(26) as u8).collect())
        .collect();
    let mut text = Vec::new();
    while text.len() < 256 * MIB {
        let common = 2 << random.below(13);
        text.extend(&words[random.below(common)]);
        text.push(if random.below(12) == 0 { b'\n' } else { b' ' });
    }
    text
}
