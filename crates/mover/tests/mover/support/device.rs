//! A loop device, which is detached however the test ends.

use std::fs::{self, File};
use std::path::PathBuf;

use tempfile::TempDir;

use super::sh;

pub struct Loop {
    pub path: PathBuf,
    /// The file behind it. Writing there passes the device's page cache by.
    pub image: PathBuf,
    /// The kernel detaches the device when its last user closes it.
    _open: File,
    _dir: TempDir,
}

impl Loop {
    /// `script` makes the file `image`.
    pub fn new(script: &str, sector: u32) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        let path = sh(&dir, &format!("{script}; losetup --find --show --sector-size {sector} image"));
        let open = File::open(&path);
        sh(&dir, &format!("losetup --detach {path}"));
        Self { path: path.into(), image: dir.path().join("image"), _open: open.unwrap(), _dir: dir }
    }

    pub fn bytes(&self) -> Vec<u8> {
        fs::read(&self.image).unwrap()
    }
}
