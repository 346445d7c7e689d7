//! Container images: the two that every lab has, and those imported later.

pub mod archive;
pub mod registry;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

use self::archive::Image;
use crate::host::process::run;
use crate::node::Node;
use crate::state::{self, Lab};

pub const BUSYBOX: &str = "busybox:1.37";
pub const PAUSE: &str = "drover.internal/pause:1";

/// On a node's disk, a file for each archive that it has loaded.
const LOADED: &str = "/var/lib/loaded-images";

/// Puts a `docker save` archive in the registry, and on every node, present and future.
pub fn import(lab: &Lab, archive: &Path) -> Result<()> {
    let _lock = state::lock()?;
    registry::publish(archive)?;
    let folder = state::path("images");
    fs::create_dir_all(&folder)?;
    let draft = state::path("image.draft");
    fs::copy(archive, &draft).with_context(|| format!("copying {}", archive.display()))?;
    fs::rename(draft, folder.join(format!("{:04}.tar", state::entries(&folder).len())))?;
    Node::all().iter().filter(|node| node.is_running(lab)).try_for_each(|node| load_on(lab, node))
}

/// Gives a node every imported image again.
pub(crate) fn reload(lab: &Lab, node: &Node) -> Result<()> {
    let _lock = state::lock()?;
    run(node.command(lab)?.args(["rm", "-rf", LOADED]))?;
    load_on(lab, node)
}

fn load_on(lab: &Lab, node: &Node) -> Result<()> {
    run(node.command(lab)?.arg(state::program()).arg("load-images")).map(drop)
}

/// Runs on a node.
pub fn load_missing(lab: &Lab) -> Result<()> {
    for archive in state::entries(&state::path("images")) {
        let mark = Path::new(LOADED).join(archive.file_name().unwrap_or_default());
        if !mark.exists() {
            run(lab.tools.command("ctr").args(["-n", "k8s.io", "images", "import"]).arg(&archive))?;
            state::write(&mark, "")?;
        }
    }
    Ok(())
}

pub(crate) fn add_built_in(lab: &Lab) -> Result<()> {
    let scratch = tempfile::tempdir_in(state::FOLDER)?;
    let (root, file) = (scratch.path().join("root"), scratch.path().join("image.tar"));
    lay_out_busybox(lab, &root)?;
    let words = |line: &str| line.split(' ').map(String::from).collect();
    for (names, command) in [(&*format!("busybox:latest {BUSYBOX}"), "sh"), (PAUSE, "sleep 2147483647")] {
        Image { names: words(names), command: words(command), ..Image::default() }.pack(&root, &file)?;
        import(lab, &file)?;
    }
    Ok(())
}

fn lay_out_busybox(lab: &Lab, root: &Path) -> Result<()> {
    for (folder, mode) in [("", 0o755), ("bin", 0o755), ("etc", 0o755), ("root", 0o700), ("tmp", 0o1777)] {
        fs::create_dir_all(root.join(folder))?;
        fs::set_permissions(root.join(folder), Permissions::from_mode(mode))?;
    }
    fs::copy(lab.tools.locate("busybox")?, root.join("bin/busybox"))?;
    let applets = run(lab.tools.command("chroot").arg(root).args(["/bin/busybox", "--list"]))
        .context("busybox must be statically linked; install busybox-static")?;
    for applet in applets.lines().filter(|&applet| applet != "busybox") {
        symlink("busybox", root.join("bin").join(applet))?;
    }
    let users = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n";
    state::write(&root.join("etc/passwd"), users)?;
    state::write(&root.join("etc/group"), "root:x:0:\nnogroup:x:65534:\n")
}
