//! The node plugin. It registers itself with the kubelet, and has no staging and no attaching, as OpenEBS's has none.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use rustix::mount::{UnmountFlags, mount_bind, unmount};

use super::{NAME, TOPOLOGY, grpc, marker, pool, shared_folder};
use crate::host::process::run;

/// The kubelet sends this path, escaped, as the request's authority. That is valid only if the escapes come before an `@`.
const SOCKET: &str = "/var/lib/kubelet/plugins_registry/csi@lab.sock";

#[derive(Message)]
struct PluginInfo {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    endpoint: String,
    #[prost(string, tag = "4")]
    supported_version: String,
}

#[derive(Message)]
struct NodeInfo {
    #[prost(string, tag = "1")]
    node_id: String,
    #[prost(message, tag = "3")]
    accessible_topology: Option<Topology>,
}

#[derive(Message)]
struct Topology {
    #[prost(map = "string, string", tag = "1")]
    segments: HashMap<String, String>,
}

#[derive(Message)]
struct Publish {
    #[prost(string, tag = "1")]
    volume_id: String,
    #[prost(string, tag = "4")]
    target_path: String,
    #[prost(message, tag = "5")]
    volume_capability: Option<Capability>,
    #[prost(bool, tag = "6")]
    readonly: bool,
}

#[derive(Message)]
struct Capability {
    #[prost(message, tag = "1")]
    block: Option<()>,
}

#[derive(Message)]
struct Unpublish {
    #[prost(string, tag = "2")]
    target_path: String,
}

/// Runs on a node, and never returns.
pub fn run_on(node: String) -> Result<()> {
    while !marker().exists() {
        std::thread::sleep(Duration::from_millis(500));
    }
    let turn = Mutex::new(());
    let handler: grpc::Handler = Arc::new(move |method, request| {
        let _turn = turn.lock();
        call(&node, method, request).inspect_err(|error| eprintln!("{method}: {error:#}"))
    });
    grpc::serve(Path::new(SOCKET), &handler)
}

fn call(node: &str, method: &str, request: &[u8]) -> Result<Vec<u8>> {
    match method {
        "GetInfo" => {
            let (kind, name, endpoint) = ("CSIPlugin".into(), NAME.into(), SOCKET.into());
            return Ok(PluginInfo { kind, name, endpoint, supported_version: "1.0.0".into() }.encode_to_vec());
        }
        "NodeGetInfo" => {
            let accessible_topology = Some(Topology { segments: [(TOPOLOGY.into(), node.into())].into() });
            return Ok(NodeInfo { node_id: node.into(), accessible_topology }.encode_to_vec());
        }
        "NotifyRegistrationStatus" | "NodeGetCapabilities" => {}
        "NodePublishVolume" => publish(node, &Publish::decode(request)?)?,
        "NodeUnpublishVolume" => unpublish(&Unpublish::decode(request)?.target_path)?,
        _ => bail!("{method} is not implemented"),
    }
    Ok(Vec::new())
}

fn publish(
    node: &str,
    Publish { volume_id, target_path, volume_capability, readonly }: &Publish,
) -> Result<()> {
    let mounts = mounts()?;
    if mounts.iter().any(|(_, place)| place == target_path) {
        return Ok(());
    }
    if shared_folder(volume_id).exists() {
        fs::create_dir_all(target_path)?;
        return Ok(mount_bind(shared_folder(volume_id), target_path)?);
    }
    let image = pool(node).join(volume_id);
    ensure!(image.exists(), "{node} has no volume {volume_id}");
    // A volume keeps its one device, so that every mount of it has the same file system.
    let device = run(Command::new("losetup").args(["--find", "--show", "--nooverlap"]).arg(image))?;
    let device = device.trim();
    if volume_capability.as_ref().is_some_and(|it| it.block.is_some()) {
        File::create(target_path)?;
        return Ok(mount_bind(device, target_path)?);
    }
    if let Some((_, place)) = mounts.iter().find(|(source, _)| source == device) {
        bail!("verifyMount: device already mounted at [{place}]");
    }
    if run(Command::new("blkid").args(["--probe", device])).is_err() {
        run(Command::new("mkfs.ext4").args([
            "-q",
            "-m",
            "0",
            "-E",
            "lazy_itable_init=1,lazy_journal_init=1",
            device,
        ]))?;
    }
    fs::create_dir_all(target_path)?;
    let options = if *readonly { "ro" } else { "noinit_itable" };
    run(Command::new("mount").args(["-n", "-o", options, device, target_path])).map(drop)
}

fn unpublish(target: &str) -> Result<()> {
    if mounts()?.iter().any(|(_, place)| place == target) {
        unmount(target, UnmountFlags::empty()).with_context(|| format!("unmounting {target}"))?;
    }
    fs::remove_dir(target).or_else(|_| fs::remove_file(target)).ok();
    Ok(())
}

/// The source and the place of each mount on the node. What only a container has is not among them.
fn mounts() -> Result<Vec<(String, String)>> {
    let pair =
        |line: &str| line.split(' ').next().map(String::from).zip(line.split(' ').nth(1).map(String::from));
    Ok(fs::read_to_string("/proc/self/mounts")?.lines().filter_map(pair).collect())
}
