//! One random change to a large file, of every kind that a file system offers.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Advice, FallocateFlags, OFlags, copy_file_range, fadvise, fallocate};

use crate::support::*;

pub const FILES: [&str; 3] = ["a", "b", "c"];
pub const SIZE: usize = 3 * MIB;
const PAGE: usize = 4096;

pub struct Writer {
    dir: PathBuf,
    /// It lasts from round to round, as a database's does. Its file is never shortened or replaced.
    mapping: Mapping,
}

impl Writer {
    pub fn new(pair: &Pair) -> Self {
        FILES.into_iter().for_each(|name| pair.write_random(name, SIZE));
        Self { dir: pair.source.clone(), mapping: Mapping::new(&pair.source.join(FILES[0])) }
    }

    /// Stores go to a few pages, so that many meet one that is dirty already.
    pub fn store(&self, random: &mut Random) {
        self.mapping.store(random.below(8) * SIZE / 8, random.next() as u8);
    }

    /// A change that the file system refuses is no change.
    pub fn change(&self, random: &mut Random) {
        let name = FILES[random.below(FILES.len())];
        let (path, may_shrink) = (self.dir.join(name), name != FILES[0]);
        let file = File::options().read(true).write(true).open(&path).unwrap();
        let (size, offset) = (file.metadata().unwrap().len(), random.below(SIZE) as u64);
        let (page, pages) = (offset - offset % PAGE as u64, (PAGE * (1 + random.below(24))) as u64);
        let len = 1 + random.below(20_000);
        let allocate = |flags, offset, len| _ = fallocate(&file, flags, offset, len);
        match random.below(20) {
            0..3 => file.write_all_at(&random.bytes(len), offset).unwrap(),
            3 => {
                let before = file.metadata().unwrap().modified().unwrap();
                file.write_all_at(&[random.next() as u8], offset).unwrap();
                file.set_modified(before).unwrap();
            }
            4..7 => self.store(random),
            7 | 8 => write_direct(&path, page, &random.bytes(2 * PAGE)),
            9 => allocate(FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, pages),
            10 => allocate(FallocateFlags::ZERO_RANGE, offset, pages),
            11 => allocate(FallocateFlags::empty(), offset, pages),
            12 if may_shrink => allocate(FallocateFlags::COLLAPSE_RANGE, page, pages),
            13 if may_shrink && size <= SIZE as u64 => allocate(FallocateFlags::INSERT_RANGE, page, pages),
            14 if may_shrink => {
                file.set_len(if random.below(8) == 0 { 20 } else { offset }).unwrap();
                file.set_len([size, SIZE as u64, offset + 1][random.below(3)]).unwrap();
            }
            // On XFS, that is a reflink.
            15 | 16 => {
                let other = File::open(self.dir.join(FILES[random.below(FILES.len())])).unwrap();
                let (mut from, mut to) = ((PAGE * random.below(SIZE / PAGE)) as u64, page);
                _ = copy_file_range(other, Some(&mut from), &file, Some(&mut to), pages as usize);
            }
            17 => {
                file.sync_all().unwrap();
                fadvise(&file, 0, None, Advice::DontNeed).unwrap();
            }
            18 if may_shrink && random.below(4) == 0 => {
                for (from, to) in [("b", "swap"), ("c", "b"), ("swap", "c")] {
                    fs::rename(self.dir.join(from), self.dir.join(to)).unwrap();
                }
            }
            _ => file.write_all_at(&random.bytes(len), size.min(SIZE as u64)).unwrap(),
        }
    }
}

/// Has the file system's own tool move the files' blocks. Returns whether it moved any.
pub fn defragment(disk: &Disk, kind: &str) -> bool {
    let list =
        || Command::new("filefrag").arg("-sv").args(FILES).current_dir(&disk.path).output().unwrap().stdout;
    let before = list();
    let tool = if kind == "xfs" { "xfs_fsr" } else { "e4defrag" };
    disk.run(&format!("for f in {}; do {tool} mount/$f >/dev/null 2>&1 || true; done", FILES.join(" ")));
    list() != before
}

pub fn write_direct(path: &Path, offset: u64, data: &[u8]) {
    let file = File::options().write(true).custom_flags(OFlags::DIRECT.bits() as i32).open(path).unwrap();
    let mut buffer = vec![0; data.len() + PAGE];
    let start = buffer.as_ptr().align_offset(PAGE);
    buffer[start..start + data.len()].copy_from_slice(data);
    file.write_all_at(&buffer[start..start + data.len()], offset).unwrap();
}

/// Changes a page of a file in the disk's image, so that the event of that write is withheld.
pub fn write_unseen(disk: &Disk, name: &str) {
    let file = File::options().read(true).write(true).open(disk.path.join(name)).unwrap();
    let mut page = vec![0; PAGE];
    file.sync_all().and_then(|()| file.read_exact_at(&mut page, MIB as u64)).unwrap();
    let image = File::options().read(true).write(true).open(&disk.image).unwrap();
    let mut found = vec![0; PAGE];
    for offset in (0..image.metadata().unwrap().len()).step_by(PAGE) {
        image.read_exact_at(&mut found, offset).unwrap();
        if found == page {
            image.write_all_at(b"unseen", offset).unwrap();
        }
    }
    fadvise(&file, 0, None, Advice::DontNeed).unwrap();
    file.set_modified(std::time::SystemTime::now()).unwrap();
    file.read_exact_at(&mut found, MIB as u64).unwrap();
    assert!(found.starts_with(b"unseen"), "the file's page is not in the image");
}
