//! A node's disk: a sparse ext4 image, so that each node has free space of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Node;
use crate::host::process::run;
use crate::state::{self, Lab};
use crate::wait;

const DEFAULT_GIB: u64 = 16;
const IMAGE: &str = "disk.img";
const FOLDER: &str = "disk";

/// Makes the disk on a node's first boot.
pub(super) fn prepare(lab: &Lab, node: &Node) -> Result<()> {
    let (image, folder) = (node.path(IMAGE), node.path(FOLDER));
    if image.exists() || folder.exists() {
        return Ok(());
    }
    if !run(lab.tools.command("losetup").arg("--find")).is_ok_and(|free| Path::new(free.trim()).exists()) {
        eprintln!("No loop device is available, so {} has a folder on the host's disk instead.", node.name);
        return Ok(fs::create_dir(folder)?);
    }
    let draft = image.with_added_extension("draft");
    let asked = std::env::var("DROVER_LAB_DISK_GIB").ok().filter(|size| !size.is_empty());
    let size = asked
        .map(|size| size.parse::<u32>())
        .transpose()
        .context("DROVER_LAB_DISK_GIB should be a whole number")?;
    File::create(&draft)?.set_len(size.map_or(DEFAULT_GIB, u64::from) << 30)?;
    let lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard";
    run(lab.tools.command("mkfs.ext4").args(["-q", "-m", "0", "-E", lazily]).arg(&draft))?;
    Ok(fs::rename(draft, image)?)
}

/// Mounts it on `/var/lib`. The loop device clears itself when the caller's mount namespace ends.
pub(super) fn mount(lab: &Lab, node: &Node) -> Result<()> {
    let (options, source) =
        if node.path(IMAGE).exists() { ("loop,noinit_itable", IMAGE) } else { ("bind", FOLDER) };
    let mut command = lab.tools.command("mount");
    run(command.args(["-n", "-o", options]).arg(node.path(source)).arg("/var/lib"))
        .context("mounting the node's disk")
        .map(drop)
}

/// Detaches every loop device that is backed by a file below `folder`, and waits until none is left.
pub fn await_release(folder: &Path) -> Result<()> {
    wait::until("the kernel to release a node's disk", 120, || {
        let backing = |device: PathBuf| {
            let file = fs::read_to_string(device.join("loop/backing_file")).ok()?;
            Some((Path::new("/dev").join(device.file_name()?), PathBuf::from(file.trim_end())))
        };
        let loops = Vec::from_iter(state::entries(Path::new("/sys/block")).into_iter().filter_map(backing));
        let ours = Vec::from_iter(loops.iter().filter(|(_, file)| file.starts_with(folder)));
        // A node's own disk clears itself. A CSI volume's device does not, nor does the one that a kubelet lays over it.
        for (device, _) in ours.iter().filter(|(_, file)| !file.ends_with(IMAGE)) {
            let over = run(losetup().args(["--noheadings", "--output", "NAME", "--associated"]).arg(device));
            run(losetup().arg("--detach").args(over.unwrap_or_default().split_whitespace()).arg(device)).ok();
        }
        Ok(ours.is_empty())
    })
}

fn losetup() -> Command {
    let mut command = Command::new("losetup");
    command.env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin");
    command
}
