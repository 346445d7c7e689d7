//! The `drover-lab` command.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use drover_lab::host::process::{detach, replace_with};
use drover_lab::host::tools::require_root;
use drover_lab::images::archive::Image;
use drover_lab::network::{self, Link};
use drover_lab::node::{Node, QUARANTINE, init};
use drover_lab::state::{self, Lab};
use drover_lab::{cluster, control_plane, csi, datastore, images, services};

/// A real three-node Kubernetes on one machine
#[derive(Parser)]
#[command(version)]
enum Verb {
    /// Start the cluster, and leave it running
    Up,
    /// Remove the cluster and all its data
    Down,
    /// Print the path of the admin's kubeconfig
    Kubeconfig,
    /// Run kubectl against the cluster
    #[command(disable_help_flag = true)]
    Kubectl {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Run a command on a node's disk and network
    Node {
        name: String,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Join a new machine, or a stopped one, with a bootstrap token
    Join {
        name: String,
        /// ID.SECRET, or K10HASH::ID.SECRET
        #[arg(long)]
        token: String,
        /// Register without the quarantine taint
        #[arg(long)]
        no_taint: bool,
        /// A label for the kubelet to register with; may be repeated
        #[arg(long, value_name = "KEY=VALUE")]
        node_label: Vec<String>,
    },
    /// Cut a node's power
    Stop { name: String },
    /// Boot a stopped node, with the same disk
    Start { name: String },
    /// Damage or mend a node's network link
    Link { name: String, state: Link },
    /// Restart a node's kubelet with k3s's thresholds for a low disk, or with none
    Eviction { name: String, state: Switch },
    /// Install a CSI driver, with the node-local class `loop` and the class `shared`
    Csi,
    /// Take a snapshot of the datastore
    SaveDatastore,
    /// Put that snapshot back, and restart the control plane and the kubelets
    RestoreDatastore,
    /// Kill the API server and start it again
    RestartApi {
        /// How long to leave it dead
        #[arg(long, value_name = "SECONDS", default_value_t = 0)]
        after: u64,
    },
    /// End the controller manager and the scheduler, for as long as this lab lasts
    StopControllers,
    /// Put an image archive on every node, present and future
    Import {
        archive: PathBuf,
        /// Put it in the lab's registry alone, so that nodes must pull it
        #[arg(long)]
        registry_only: bool,
    },
    /// Pack a root folder as an image archive; needs no running lab
    Image {
        #[arg(long, value_name = "DIR")]
        from: PathBuf,
        #[arg(long, short, value_name = "IMAGE.tar")]
        output: PathBuf,
        #[command(flatten)]
        image: Image,
    },
    #[command(flatten)]
    Internal(Internal),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

/// How the lab starts parts of itself.
#[derive(clap::Subcommand)]
enum Internal {
    #[command(hide = true)]
    Detach {
        cgroup: String,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    #[command(hide = true)]
    Enter {
        cgroup: String,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    #[command(hide = true)]
    Init { name: String },
    #[command(hide = true)]
    LoadImages,
    #[command(hide = true)]
    CsiPlugin { node: String },
    #[command(hide = true)]
    Services,
}

fn main() -> ExitCode {
    match run(Verb::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("drover-lab: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(verb: Verb) -> Result<()> {
    if !matches!(verb, Verb::Kubeconfig | Verb::Kubectl { .. } | Verb::Image { .. }) {
        require_root()?;
    }
    match verb {
        Verb::Up => {
            cluster::up()?;
            eprintln!("The lab is up. Use it with: export KUBECONFIG={}", state::kubeconfig().display());
            Ok(())
        }
        Verb::Down => cluster::down(),
        Verb::Kubeconfig => Lab::load().map(|_| println!("{}", state::kubeconfig().display())),
        Verb::Kubectl { args } => {
            let mut kubectl = Command::new(Lab::load()?.tools.locate("kubectl")?);
            kubectl.env("KUBECONFIG", state::kubeconfig()).env("KUBECACHEDIR", state::path("kubectl-cache"));
            replace_with(kubectl.args(args))
        }
        Verb::Node { name, command } => on(&name, |lab, node| replace_with(node.command(lab)?.args(command))),
        Verb::Join { name, token, no_taint, node_label } => {
            Node::join(&Lab::load()?, &name, &token, (!no_taint).then_some(QUARANTINE), &node_label)
        }
        Verb::Stop { name } => on(&name, |lab, node| node.stop(lab)),
        Verb::Start { name } => on(&name, |lab, node| node.start(lab)),
        Verb::Link { name, state } => on(&name, |lab, node| network::set_link(lab, node, state)),
        Verb::Eviction { name, state } => {
            let lab = Lab::load()?;
            Node::named(&name)?.set_eviction(&lab, state == Switch::On)
        }
        Verb::Csi => csi::install(&Lab::load()?),
        Verb::SaveDatastore => datastore::save(&Lab::load()?),
        Verb::RestoreDatastore => datastore::restore(&Lab::load()?),
        Verb::RestartApi { after } => control_plane::restart_api(&Lab::load()?, Duration::from_secs(after)),
        Verb::StopControllers => control_plane::stop_controllers(&Lab::load()?),
        Verb::Import { archive, registry_only: false } => images::import(&Lab::load()?, &archive),
        Verb::Import { archive, registry_only: true } => {
            Lab::load().and_then(|_| images::registry::publish(&archive))
        }
        Verb::Image { from, output, image } => image.pack(&from, &output),
        Verb::Internal(part) => run_internal(&Lab::load()?, part),
    }
}

fn run_internal(lab: &Lab, part: Internal) -> Result<()> {
    match part {
        Internal::Detach { cgroup, command } => detach(lab, &cgroup, &command),
        Internal::Enter { cgroup, command } => {
            lab.cgroup.child(&cgroup).join()?;
            replace_with(Command::new(&command[0]).args(&command[1..]))
        }
        Internal::Init { name } => init::run(lab, &Node::named(&name)?),
        Internal::LoadImages => images::load_missing(lab),
        Internal::CsiPlugin { node } => csi::plugin::run_on(node),
        Internal::Services => services::run(),
    }
}

fn on(name: &str, action: impl FnOnce(&Lab, &Node) -> Result<()>) -> Result<()> {
    action(&Lab::load()?, &Node::named(name)?)
}
