//! Brings the whole lab up, and takes it down.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, chown};
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::api::{self, Api};
use crate::host::cgroup::Cgroup;
use crate::host::process::Daemon;
use crate::host::tools::Tools;
use crate::node::{self, Node};
use crate::pki::{self, Credential};
use crate::state::{self, FOLDER, Lab};
use crate::{control_plane, images, network, provisioner, wait};

const SERVER: &str = "server-1";
const NODES: [&str; 3] = [SERVER, "worker-1", "worker-2"];

/// Returns once pods and volumes can be used on every node. A failure leaves nothing behind.
pub fn up() -> Result<()> {
    let lab = Lab { tools: Tools::find()?, cgroup: Cgroup::for_new_lab()? };
    let _turn = take_turn()?;
    let running = Lab::load().is_ok_and(|earlier| earlier.cgroup.is_populated());
    ensure!(!running, "a lab is already running; use it, or run `drover-lab down` first");
    remove()?;
    build(&lab).inspect_err(|_| drop(remove()))
}

/// Succeeds if there is no lab, or only the remains of one.
pub fn down() -> Result<()> {
    let _turn = take_turn()?;
    remove()
}

fn take_turn() -> Result<File> {
    let parent = Path::new(FOLDER).parent().context("the lab's folder has no parent")?;
    let folder = fs::create_dir_all(parent).and_then(|()| File::open(parent));
    let folder = folder.with_context(|| format!("opening {}", parent.display()))?;
    folder.lock()?;
    Ok(folder)
}

fn remove() -> Result<()> {
    Lab::load().map(|lab| lab.cgroup).or_else(|_| Cgroup::for_new_lab())?.destroy()?;
    node::disk::await_release(Path::new(FOLDER))?;
    if Path::new(FOLDER).exists() {
        fs::remove_dir_all(FOLDER).with_context(|| format!("removing {FOLDER}"))?;
    }
    Ok(())
}

fn build(lab: &Lab) -> Result<()> {
    lab.save()?;
    for private in ["pki", "etcd", "nodes", "logs"] {
        DirBuilder::new().mode(0o700).create(state::path(private))?;
    }
    fs::copy("/proc/self/exe", state::program()).context("copying this program into the lab")?;
    lab.cgroup.create()?;
    lab.cgroup.delegate()?;
    lab.cgroup.favour();
    pki::create_authority()?;
    network::create(lab)?;

    let mut services = Daemon::start(lab, "services", [state::program(), "services".into()])?;
    wait::until("the forwarder", 30, || services.ensure_alive().map(|()| api::host_address().is_ok()))?;
    write_kubeconfig()?;
    images::add_built_in(lab)?;
    let mut daemons = control_plane::start(lab)?;

    let api = Api::admin()?;
    provisioner::install(&api)?;
    let nodes = NODES.iter().map(|name| Node::enrol(name, None, &[])).collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let boots: Vec<_> = nodes.iter().map(|node| scope.spawn(|| node.start(lab))).collect();
        boots.into_iter().try_for_each(|boot| boot.join().expect("booting does not panic"))
    })?;
    let roles =
        json!({"node-role.kubernetes.io/control-plane": "true", "node-role.kubernetes.io/master": "true"});
    api.patch(&format!("/api/v1/nodes/{SERVER}"), &json!({"metadata": {"labels": roles}}))?;

    wait::until("the controllers", 120, || {
        daemons.iter_mut().try_for_each(Daemon::ensure_alive)?;
        is_usable(&api)
    })
}

fn is_usable(api: &Api) -> Result<bool> {
    for namespace in ["default", "kube-system"] {
        for object in ["serviceaccounts/default", "configmaps/kube-root-ca.crt"] {
            if api.get(&format!("/api/v1/namespaces/{namespace}/{object}"))?.is_none() {
                return Ok(false);
            }
        }
    }
    let nodes = api.get("/api/v1/nodes")?.unwrap_or_default();
    Ok(api::items(&nodes["items"]).iter().all(|node| node["spec"]["taints"].is_null()))
}

/// Under sudo, the file belongs to the user who asked.
fn write_kubeconfig() -> Result<()> {
    let admin = Credential::client("system:admin", Some("system:masters"))?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(state::kubeconfig())?;
    file.write_all(admin.kubeconfig(&api::host_address()?)?.as_bytes())?;
    let user = std::env::var("SUDO_UID").ok().and_then(|id| id.parse().ok());
    chown(state::kubeconfig(), user, None).context("handing over the kubeconfig")
}
