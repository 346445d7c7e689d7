//! File systems and networks in namespaces of their own, which end with the test however that ends.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Process, sh};

/// A process that runs `script` in a new namespace, and keeps that until its stdin closes.
fn hold(namespace: &str, dir: &Path, script: &str) -> Process {
    let script = format!("exec 2>&1; {script}; echo ready; read _");
    let mut holder =
        Process::start(Command::new("unshare").args([namespace, "sh", "-ec", &script]).current_dir(dir));
    assert_eq!(holder.line(), "ready", "`{script}` failed");
    holder
}

/// In place of options: mount a partition that begins at an odd sector. The kernel need not know any partition table.
const PARTITION: &str = "partition";
const MOUNT_PARTITION: &str = "loop=$(losetup --find --show --partscan image); exec 3<$loop; losetup --detach $loop
    addpart $loop 1 2055 131072; mknod part b $(cat /sys/block/${loop#/dev/}/*p1/dev | tr : ' '); mount part mount";

pub struct Disk {
    /// Its top folder.
    pub path: PathBuf,
    pub image: PathBuf,
    holder: Option<Process>,
    options: &'static str,
    dir: TempDir,
}

impl Disk {
    /// Every file system on which the mover trusts a stamp.
    pub const TRUSTED: [&str; 3] = ["ext4", "xfs", "btrfs"];

    pub fn new(kind: &str) -> Self {
        match kind {
            "tmpfs" => Self::make("true", "-t tmpfs"),
            "ext4" => Self::make("mkfs.ext4 -q -b 4096 -m 0 image 64M", "-o loop"),
            "ext4 without a journal" => {
                Self::make("mkfs.ext4 -q -b 4096 -O ^has_journal image 64M", "-o loop")
            }
            "ext4 with whole seconds" => Self::make("mkfs.ext4 -q -b 4096 -I 128 image 64M", "-o loop"),
            "ext4 with small blocks and inline data" => {
                Self::make("mkfs.ext4 -q -b 1024 -O inline_data image 64M", "-o loop")
            }
            "ext4 that journals data" => Self::make("mkfs.ext4 -q -b 4096 image 64M", "-o loop,data=journal"),
            "ext4 on a partition" => Self::make(
                "truncate -s 80M image; mkfs.ext4 -q -b 4096 -E offset=1052160 image 64M",
                PARTITION,
            ),
            "xfs" => Self::make("truncate -s 320M image; mkfs.xfs -q image", "-o loop,nouuid"),
            "btrfs" => Self::make("truncate -s 256M image; mkfs.btrfs -q image", "-o loop"),
            _ => panic!("no recipe for {kind}"),
        }
    }

    fn make(format: &str, options: &'static str) -> Self {
        let dir = tempfile::Builder::new().prefix("drover-test-").tempdir_in("/var/tmp").unwrap();
        sh(&dir, &format!("mkdir mount; {format}"));
        let mut disk =
            Self { path: PathBuf::new(), image: dir.path().join("image"), holder: None, options, dir };
        disk.mount();
        disk
    }

    fn mount(&mut self) {
        let plain = format!("mount {} image mount", self.options);
        let holder = hold(
            "--mount",
            self.dir.path(),
            if self.options == PARTITION { MOUNT_PARTITION } else { &plain },
        );
        self.path = format!("/proc/{}/cwd/mount", holder.child.id()).into();
        self.holder = Some(holder);
    }

    /// A wrapper for a program that must have the mount among its own.
    pub fn enter(&self) -> [String; 2] {
        ["nsenter".into(), format!("--mount=/proc/{}/ns/mnt", self.holder.as_ref().unwrap().child.id())]
    }

    /// Runs a script beside `image` and `mount`, where the mount can be changed.
    pub fn run(&self, script: &str) {
        let holder = self.holder.as_ref().unwrap().child.id();
        sh(&self.dir, &format!("nsenter -t {holder} --mount --wd sh -ec '{script}'"));
    }

    /// Mounts only what has reached the device by now. `users` are ended once that is fixed.
    pub fn cut_power(&mut self, users: impl Sized) {
        sh(&self.dir, "cp --sparse=always image survivor");
        drop(users);
        self.holder = None;
        sh(&self.dir, "mv survivor image");
        self.mount();
    }
}

/// Has only a loopback interface.
pub struct Network {
    option: String,
    _holder: Process,
}

impl Network {
    pub fn new(setup: &str) -> Self {
        let holder = hold("--net", Path::new("/"), &format!("{setup}; ip link set lo up"));
        Self { option: format!("--net=/proc/{}/ns/net", holder.child.id()), _holder: holder }
    }

    pub fn enter(&self) -> [&str; 2] {
        ["nsenter", &self.option]
    }
}
