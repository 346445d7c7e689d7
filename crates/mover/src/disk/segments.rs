//! Reads a file a segment at a time, and never its holes.

use std::ops::Range;
use std::os::fd::AsFd;

use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, Result, pread, retry_on_intr};

use crate::digest::{BLOCK, BLOCKS_PER_SEGMENT, Digest, Hasher, PAGE, SEGMENT};

/// For each block of a segment, a bit for each page that holds data.
pub type PageMap = [u8; BLOCKS_PER_SEGMENT];

/// Finds a file's data. Segments must be asked for in rising order.
pub struct Extents {
    size: u64,
    /// The run of data at or after the last offset asked for.
    run: Range<u64>,
}

impl Extents {
    pub fn new(size: u64) -> Self {
        Self { size, run: 0..0 }
    }

    /// The first segment from `index` on that holds data.
    pub fn next_segment(&mut self, file: impl AsFd, index: u64) -> Result<Option<u64>> {
        Ok(self.data_from(file, index.saturating_mul(SEGMENT as u64))?.map(|run| run.start / SEGMENT as u64))
    }

    pub fn page_map(&mut self, file: impl AsFd, index: u64) -> Result<PageMap> {
        let start = index * SEGMENT as u64;
        let end = start + SEGMENT as u64;
        let mut map = PageMap::default();
        let mut offset = start;
        while offset < end
            && let Some(run) = self.data_from(&file, offset)?.filter(|run| run.start < end)
        {
            offset = run.end.min(end);
            for page in (run.start - start) as usize / PAGE..((offset - start) as usize).div_ceil(PAGE) {
                map[page / 8] |= 1 << (page % 8);
            }
        }
        Ok(map)
    }

    /// The run of data at or after `offset`.
    pub fn data_from(&mut self, file: impl AsFd, offset: u64) -> Result<Option<Range<u64>>> {
        if offset >= self.run.end && offset < self.size {
            self.run = match find_data(file, offset) {
                Err(Errno::NXIO) => self.size..self.size,
                // The file system cannot tell, so all of it is data. ext4 says `NOENT` while data leaves the inode.
                Err(Errno::INVAL | Errno::NOTSUP | Errno::NOENT) => offset..self.size,
                run => run?,
            };
        }
        Ok(Some(self.run.start.max(offset)..self.run.end.min(self.size)).filter(|run| !run.is_empty()))
    }
}

fn find_data(file: impl AsFd, offset: u64) -> Result<Range<u64>> {
    let hole = seek(&file, SeekFrom::Hole(offset))?;
    if hole > offset {
        return Ok(offset..hole);
    }
    let start = seek(&file, SeekFrom::Data(offset))?;
    Ok(start..seek(&file, SeekFrom::Hole(start))?.max(start + 1))
}

/// The byte ranges, within a segment, of each run of marked pages.
pub fn page_runs(map: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let pages = map.iter().rposition(|&pages| pages != 0).map_or(0, |last| (last + 1) * 8);
    let marked = move |page: &usize| map[page / 8] & (1 << (page % 8)) != 0;
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = (next..pages).find(marked)?;
        next = (start..pages).find(|page| !marked(page)).unwrap_or(pages);
        Some(start * PAGE..next * PAGE)
    })
}

/// Room for one segment, aligned as direct I/O needs.
pub struct SegmentBuffer {
    bytes: Vec<u8>,
    start: usize,
}

impl SegmentBuffer {
    pub fn new() -> Self {
        let bytes = vec![0; SEGMENT + PAGE];
        Self { start: bytes.as_ptr().align_offset(PAGE), bytes }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..self.start + SEGMENT]
    }

    /// Reads the mapped pages of a segment of a file of `size` bytes, and gives each block's digest.
    /// Should the file have shrunk, zeros stand in: the digests always describe what is in the buffer.
    pub fn read(
        &mut self,
        file: impl AsFd,
        size: u64,
        index: u64,
        map: &PageMap,
        hasher: &Hasher,
    ) -> Result<Box<[Digest]>> {
        let offset = index * SEGMENT as u64;
        let len = size.saturating_sub(offset).min(SEGMENT as u64) as usize;
        let bytes = self.bytes();
        for run in page_runs(map) {
            let wanted = run.end.min(len) - run.start;
            let got = read_at_least(&file, &mut bytes[run.clone()], offset + run.start as u64, wanted)?;
            bytes[run.start + got.min(wanted)..run.start + wanted].fill(0);
        }
        let blocks = bytes[..len].chunks_mut(BLOCK).zip(map).map(|(block, &pages)| {
            if pages == 0 {
                return Digest::HOLE;
            }
            for (_, hole) in block.chunks_mut(PAGE).enumerate().filter(|(page, _)| pages & (1 << page) == 0) {
                hole.fill(0);
            }
            hasher.block(block, pages)
        });
        Ok(blocks.collect())
    }

    /// Reads `len` bytes, holes and all, or as many as the file has.
    pub fn read_plain(&mut self, file: impl AsFd, offset: u64, len: usize) -> Result<&[u8]> {
        let bytes = &mut self.bytes()[..len];
        let got = read_at_least(file, bytes, offset, len)?;
        Ok(&bytes[..got])
    }
}

/// Stops short only at the end of the file.
pub fn read_at_least(file: impl AsFd, buffer: &mut [u8], offset: u64, wanted: usize) -> Result<usize> {
    let mut got = 0;
    while got < wanted {
        match retry_on_intr(|| pread(&file, &mut buffer[got..], offset + got as u64))? {
            0 => break,
            more => got += more,
        }
    }
    Ok(got)
}
