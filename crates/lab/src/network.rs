//! The lab's private network: a bridge, a link for each node, and ways to damage a link.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::host::process::{Daemon, run, run_with_input};
use crate::node::Node;
use crate::state::{self, Lab};
use crate::wait;

pub const BRIDGE: &str = "10.77.0.1";
pub const API: &str = "10.77.0.1:6443";
pub const REGISTRY: &str = "10.77.0.1:5000";
pub const PODS: &str = "10.42.0.0/16";
pub const SERVICES: &str = "10.43.0.0/16";
pub const API_SERVICE: &str = "10.43.0.1";
pub const MAX_NODES: u8 = 32;

pub fn api_url() -> String {
    format!("https://{API}")
}

pub fn node_address(number: u8) -> String {
    format!("10.77.0.{}", 10 + number)
}

pub fn pod_range(number: u8) -> String {
    format!("10.42.{number}.0/24")
}

fn port(node: &Node) -> String {
    format!("node{}", node.number)
}

fn routes_to_pods(except: u8) -> String {
    let route = |number| format!("route add {} via {}\n", pod_range(number), node_address(number));
    (1..=MAX_NODES).filter(|&number| number != except).map(route).collect()
}

pub fn create(lab: &Lab) -> Result<()> {
    let script = format!("echo /proc/$$/ns/net > {}; exec sleep infinity", state::path("network").display());
    let mut holder = Daemon::start(lab, "network", ["unshare", "--net", "sh", "-c", &script])?;
    wait::until("the network namespace", 10, || {
        holder.ensure_alive()?;
        Ok(namespace().is_ok_and(|file| !file.is_empty()))
    })?;
    // Without an address of its own, a bridge takes a port's, and changes it as nodes come and go.
    let script = format!(
        "link set lo up\nlink add lab address 02:77:00:00:00:00 type bridge\n\
         address add {BRIDGE}/24 dev lab\nlink set lab up\n{}",
        routes_to_pods(0)
    );
    run_with_input(inside(lab)?.args(["ip", "-batch", "-"]), &script).map(drop)
}

/// The file that stands for the control plane's network namespace.
pub fn namespace() -> Result<String> {
    Ok(state::read_text(&state::path("network"))?.trim().into())
}

/// Moves the calling thread, and those that it starts later, to the control plane's network.
pub fn enter() -> Result<()> {
    let file = File::open(namespace()?)?;
    move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))
        .context("entering the lab's network")
}

fn inside(lab: &Lab) -> Result<Command> {
    let mut command = lab.tools.command("nsenter");
    command.arg(format!("--net={}", namespace()?));
    Ok(command)
}

/// Connects the caller's new, empty network namespace to the bridge as `node`.
pub fn plug_in(lab: &Lab, node: &Node) -> Result<()> {
    let (port, number) = (port(node), node.number);
    // The kernel removes the last boot's link in its own time.
    run(inside(lab)?.args(["ip", "link", "delete", &port])).ok();
    let script = format!(
        "link set lo up\nlink add eth0 address 02:77:00:00:00:{number:02x} type veth peer name {port} netns {}\n\
         address add {}/24 dev eth0\nlink set eth0 up\nroute add default via {BRIDGE}\n{}",
        namespace()?,
        node_address(number),
        routes_to_pods(number)
    );
    run_with_input(lab.tools.command("ip").args(["-batch", "-"]), &script)?;
    run(inside(lab)?.args(["ip", "link", "set", &port, "master", "lab", "up"]))?;
    std::fs::write("/proc/sys/net/ipv4/ip_forward", "1").context("turning on the node's forwarding")
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Link {
    /// Carries everything
    Up,
    /// Drops everything, also to and from the API server
    Down,
    /// Drops pod traffic to and from other nodes; the node stays Ready
    PodsDown,
    /// Drops pod packets over 1200 bytes to and from other nodes
    SmallMtu,
}

/// Packets are dropped on the bridge, so neither end is told. The state outlasts a reboot.
pub fn set_link(lab: &Lab, node: &Node, link: Link) -> Result<()> {
    let port = port(node);
    let between_nodes = |filter: &str| {
        let ends = ["iifname", "oifname"].into_iter().flat_map(|side| [(side, "saddr"), (side, "daddr")]);
        ends.map(|(side, end)| ("forward", format!("{side} {port} ip {end} {PODS} {filter}"))).collect()
    };
    let drops: Vec<(&str, String)> = match link {
        Link::Up => Vec::new(),
        Link::Down => {
            vec![
                ("prerouting", format!("iifname {port} ether type ip")),
                ("postrouting", format!("oifname {port} ether type ip")),
            ]
        }
        Link::PodsDown => between_nodes(""),
        Link::SmallMtu => between_nodes("ip length > 1200"),
    };
    let table = format!("bridge {port}");
    let mut script = format!("add table {table}\ndelete table {table}\nadd table {table}\n");
    for (hook, packets) in drops {
        script += &format!("add chain {table} on_{hook} {{ type filter hook {hook} priority 0; }}\n");
        script += &format!("add rule {table} on_{hook} {packets} drop\n");
    }
    run_with_input(inside(lab)?.args(["nft", "-f", "-"]), &script).map(drop)
}
