//! Compares two trees byte for byte. It shares no code with the mover, and uses no hash.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{SeekFrom, lgetxattr, llistxattr, seek};

pub fn assert_equal(source: &Path, target: &Path) {
    let found = differences(source, target);
    assert!(found.is_empty(), "the target differs:\n{}", found[..found.len().min(20)].join("\n"));
}

pub fn differences(source: &Path, target: &Path) -> Vec<String> {
    let mut comparison = Comparison::default();
    comparison.entry(&source.join("."), &target.join("."), Path::new("."));
    comparison.found
}

#[derive(Default)]
struct Comparison {
    found: Vec<String>,
    /// For each side, the first name under which an inode was met.
    first_names: [HashMap<(u64, u64), PathBuf>; 2],
}

impl Comparison {
    fn expect<T: PartialEq + std::fmt::Debug>(
        &mut self,
        shown: &Path,
        what: &str,
        [source, target]: [T; 2],
    ) -> bool {
        if source != target {
            self.found.push(format!("{shown:?}: {what} is {target:?}, not {source:?}"));
        }
        source == target
    }

    fn entry(&mut self, source: &Path, target: &Path, shown: &Path) {
        let paths = [source, target];
        let stats = paths.map(|path| fs::symlink_metadata(path).unwrap());
        let both = stats.each_ref();
        if !self.expect(shown, "type and mode", both.map(|stat| format!("{:o}", stat.mode()))) {
            return;
        }
        self.expect(shown, "owner", both.map(|stat| (stat.uid(), stat.gid())));
        self.expect(shown, "mtime", both.map(|stat| (stat.mtime(), stat.mtime_nsec())));
        self.expect(shown, "device", both.map(|stat| stat.rdev()));
        self.expect(shown, "attributes", paths.map(attributes));
        if stats[0].is_dir() {
            return self.folder(paths, shown);
        }
        let first_names = [0, 1].map(|side| {
            let inode = (stats[side].dev(), stats[side].ino());
            self.first_names[side].entry(inode).or_insert_with(|| shown.into()).clone()
        });
        self.expect(shown, "first name", first_names);
        if stats[0].is_symlink() {
            self.expect(shown, "link", paths.map(|path| fs::read_link(path).unwrap().into_os_string()));
        } else if stats[0].is_file() && self.expect(shown, "length", both.map(|stat| stat.len())) {
            self.contents(paths.map(|path| File::open(path).unwrap()), shown);
        }
    }

    /// Goes through `/proc`, so that no path is ever longer than PATH_MAX.
    fn folder(&mut self, paths: [&Path; 2], shown: &Path) {
        let open = paths.map(|path| File::open(path).unwrap());
        let [source, target] =
            open.each_ref().map(|dir| PathBuf::from(format!("/proc/self/fd/{}", dir.as_raw_fd())));
        let mut names: BTreeMap<OsString, [bool; 2]> = BTreeMap::new();
        for (side, dir) in [&source, &target].into_iter().enumerate() {
            for entry in fs::read_dir(dir).unwrap() {
                names.entry(entry.unwrap().file_name()).or_default()[side] = true;
            }
        }
        for (name, present) in names {
            if self.expect(&shown.join(&name), "presence", present) {
                self.entry(&source.join(&name), &target.join(&name), &shown.join(&name));
            }
        }
    }

    fn contents(&mut self, files: [File; 2], shown: &Path) {
        let runs = files.each_ref().map(data_runs);
        self.expect(shown, "data between holes", runs.each_ref());
        for &(start, end) in runs[0].iter().chain(runs[1].iter().filter(|_| runs[0] != runs[1])) {
            for offset in (start..end).step_by(1 << 20) {
                let [source, target] = files.each_ref().map(|file| {
                    let mut bytes = vec![0; (end - offset).min(1 << 20) as usize];
                    file.read_exact_at(&mut bytes, offset).unwrap();
                    bytes
                });
                if source != target {
                    return self.found.push(format!("{shown:?}: contents differ in the MiB from {offset}"));
                }
            }
        }
    }
}

fn data_runs(file: &File) -> Vec<(u64, u64)> {
    let mut runs: Vec<(u64, u64)> = Vec::new();
    while let Ok(start) = seek(file, SeekFrom::Data(runs.last().map_or(0, |run| run.1))) {
        runs.push((start, seek(file, SeekFrom::Hole(start)).unwrap()));
    }
    runs
}

fn attributes(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut buffer = [0; 64 << 10];
    let len = llistxattr(path, &mut buffer).unwrap();
    let names = buffer[..len].to_vec();
    let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty() && !is_the_hosts(name));
    names
        .map(|name| {
            let len = lgetxattr(path, name, &mut buffer).unwrap();
            (name.escape_ascii().to_string(), buffer[..len].to_vec())
        })
        .collect()
}

/// An SELinux label, Btrfs's compression, or XFS's second view of an ACL.
fn is_the_hosts(name: &[u8]) -> bool {
    name == b"security.selinux" || name == b"btrfs.compression" || name.starts_with(b"trusted.SGI_ACL_")
}
