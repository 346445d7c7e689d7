//! A node's disk: a sparse ext4 image, so that each node has free space of its own.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use super::Node;
use crate::host::process::run;
use crate::state::{self, Lab};
use crate::wait;

const BYTES: u64 = 16 << 30;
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
    File::create(&draft)?.set_len(BYTES)?;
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

/// Waits until no loop device is backed by a file below `folder`.
pub fn await_release(folder: &Path) -> Result<()> {
    let is_ours = |device: &Path| {
        fs::read_to_string(device.join("loop/backing_file"))
            .is_ok_and(|file| Path::new(&file).starts_with(folder))
    };
    wait::until("the kernel to release a node's disk", 120, || {
        Ok(!state::entries(Path::new("/sys/block")).iter().any(|device| is_ours(device)))
    })
}
