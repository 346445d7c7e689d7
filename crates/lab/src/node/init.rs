//! Process 1 of a node: builds the machine inside its new namespaces, then keeps its daemons running.

use std::collections::HashMap;
use std::ffi::CString;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{WaitOptions, getpid, wait as reap};

use super::{Node, SYSTEM, config, disk};
use crate::host::{cgroup, process};
use crate::state::{self, Lab};
use crate::{images, network, wait};

/// As both `unshare` and `nsenter` spell them.
pub const NAMESPACES: [&str; 5] = ["--net", "--mount", "--uts", "--ipc", "--pid"];

/// The kubelet insists on these host-wide values. It is shown them, and the host keeps its own.
const KERNEL_SETTINGS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

pub fn run(lab: &Lab, node: &Node) -> Result<()> {
    ensure!(getpid().is_init(), "this only runs as a node's first process; use `drover-lab start`");
    // These need the host's /proc and cgroup folders, which the mounts will hide.
    state::write(&node.path("pid"), fs::read_link("/proc/self")?.display().to_string())?;
    node.cgroup(lab).child(SYSTEM).join()?;
    node.cgroup(lab).delegate()?;
    network::plug_in(lab, node)?;

    rustix::system::sethostname(node.name.as_bytes())?;
    disk::mount(lab, node)?;
    mount_kernel_folders()?;
    mount_own_files(node)?;
    mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;
    supervise(lab, node)
}

fn supervise(lab: &Lab, node: &Node) -> Result<()> {
    let start = |program: &'static str| {
        let mut command =
            if program == "csi" { lab.tools.command(state::program()) } else { lab.tools.command(program) };
        let child = process::spawn_logged(command.args(config::flags(node, program)), &node.log(program))?;
        anyhow::Ok((child.id() as i32, program))
    };
    let mut daemons = HashMap::from([start("containerd")?]);
    wait::until("containerd", 60, || Ok(UnixStream::connect(config::CONTAINERD_SOCKET).is_ok()))?;
    images::load_missing(lab)?;
    daemons.extend([start("kubelet")?, start("kube-proxy")?, start("csi")?]);
    loop {
        let ended = reap(WaitOptions::empty()).ok().flatten();
        if let Some(program) = ended.and_then(|(pid, _)| daemons.remove(&pid.as_raw_pid())) {
            std::thread::sleep(Duration::from_secs(1));
            daemons.extend([start(program)?]);
        }
    }
}

fn mount_kernel_folders() -> Result<()> {
    let hierarchies = cgroup::hierarchies()?;
    mount("proc", "/proc", "")?;
    mount("sysfs", "/sys", "")?;
    mount("tmpfs", "/run", "mode=755")?;
    mount("tmpfs", "/sys/fs/cgroup", "mode=755")?;
    for hierarchy in hierarchies {
        fs::create_dir_all(&hierarchy.mount_point)?;
        mount(&hierarchy.file_system, &hierarchy.mount_point, &hierarchy.options)?;
        // Controllers that share a hierarchy are each looked for under their own name.
        for controller in hierarchy.options.split(',').filter(|_| hierarchy.options.contains(',')) {
            symlink(&hierarchy.mount_point, Path::new("/sys/fs/cgroup").join(controller)).ok();
        }
    }
    Ok(())
}

fn mount_own_files(node: &Node) -> Result<()> {
    fs::create_dir_all("/var/lib/log")?;
    fs::create_dir_all(crate::provisioner::STORAGE)?;
    mount_bind("/var/lib/log", "/var/log").context("mounting /var/log")?;
    for (setting, value) in KERNEL_SETTINGS {
        cover(&format!("/proc/sys/{setting}"), value)?;
    }
    cover("/proc/sys/kernel/random/boot_id", &state::read_text(&node.path("boot_id"))?)?;
    // With no name server, a pull from a real registry fails at once.
    cover("/etc/resolv.conf", "")
}

/// Hides a file, if there is one, behind another with the given content.
fn cover(target: &str, content: &str) -> Result<()> {
    if !Path::new(target).exists() {
        return Ok(());
    }
    let source = Path::new("/run/covers").join(target.replace('/', "_"));
    state::write(&source, content)?;
    mount_bind(&source, target).with_context(|| format!("covering {target}"))
}

fn mount(file_system: &str, target: impl AsRef<Path>, options: &str) -> Result<()> {
    let (target, options) = (target.as_ref(), CString::new(options)?);
    rustix::mount::mount(file_system, target, file_system, MountFlags::empty(), options.as_c_str())
        .with_context(|| format!("mounting {file_system} on {}", target.display()))
}
