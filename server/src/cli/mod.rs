//! The command line. It follows kubectl: results go to stdout, and everything else to stderr.

mod archive;
mod copies;
mod discard;
mod disks;
mod doctor;
mod drain;
mod follow;
mod logs;
mod member;
mod migrate;
mod migrations;
mod nodes;
pub(crate) mod output;
mod plan;
mod record;
mod safety;
mod serve;
mod session;
mod sessions;
mod standby;
mod stores;
mod uninstall;
mod webhook;
mod workloads;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use drover_engine::connect::Connection;
use drover_engine::{Engine, Result, Settings};
use drover_model::{Problem, Reason, names};
use drover_service::Caller;
use member::Member;
use output::Format;
use session::Session;

const EXAMPLES: &str = "Examples:
  drover serve                                  Open the panel
  drover workloads -A                           See what is tied to a node
  drover migrate sts/db --dry-run               Rank the targets
  drover migrate sts/db --to worker-2 --wait    Move it";

/// Admits workers to a k3s cluster and moves stateful workloads between them.
#[derive(Parser)]
#[command(name = "drover", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    global: Global,
}

#[derive(clap::Args)]
struct Global {
    /// The kubeconfig to use, in place of KUBECONFIG
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_name = "NAME", value_parser = parse_name)]
    namespace: Option<String>,
    /// Print the result for a program to read
    #[arg(short, long, global = true, value_name = "FORMAT", ignore_case = true)]
    output: Option<Format>,
    /// The panel's address, for a kubeconfig whose token is confined to a namespace
    #[arg(long, global = true, value_name = "URL", env = "DROVER_PANEL", id = "panel_url")]
    panel: Option<String>,
    /// The image for Drover's own pods, in place of busybox
    #[arg(long, global = true, value_name = "IMAGE", env = "DROVER_MOVER_IMAGE")]
    mover_image: Option<String>,
    /// How to write the log, whose level RUST_LOG sets
    #[arg(long, global = true, value_name = "FORMAT", env = "DROVER_LOG_FORMAT", default_value = "text")]
    log_format: logs::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Run the engine and the panel
    Serve(serve::Args),
    #[command(flatten)]
    Task(Task),
    /// Check rights, versions, the storage class and the mover's image
    Doctor,
    /// Print the resource definitions, which Drover otherwise installs on first use
    Definitions,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(drover completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The commands that work in a session with the cluster.
#[derive(Subcommand)]
enum Task {
    /// Move a workload and its data to another node
    Migrate(migrate::Args),
    /// List and steer moves
    #[command(subcommand, alias = "migration")]
    Migrations(migrations::Command),
    /// List the workloads that have node-local volumes
    #[command(alias = "workload")]
    Workloads(workloads::Args),
    /// Show how full the nodes' disks are, and with what
    #[command(alias = "disk")]
    Disks(disks::Args),
    /// List the workloads with no recent archive, and what a dead node would cost each
    Safety(safety::Args),
    /// List, restore and discard the copies that moves have left behind
    #[command(subcommand)]
    Copies(copies::Command),
    /// Keep a recent copy of a workload on another node, so that a dead node costs seconds of writes
    #[command(subcommand, alias = "standbys")]
    Standby(standby::Command),
    /// Take, list, verify and restore archives
    #[command(subcommand, alias = "archives")]
    Archive(archive::Command),
    /// Add and list the encrypted stores for archives
    #[command(subcommand, alias = "store")]
    Stores(stores::Command),
    /// List, admit, drain, retire and recover nodes
    #[command(subcommand, alias = "node")]
    Nodes(nodes::Command),
    /// Be told of failures, waiting nodes and missed archives
    #[command(subcommand)]
    Webhook(webhook::Command),
    /// See who is signed in to the panel, and sign them out
    #[command(subcommand, alias = "session")]
    Sessions(sessions::Command),
    /// End every move and standby, and turn the gate off, so that Drover can be removed. It deletes no data
    PrepareUninstall,
}

pub(crate) async fn run() -> Result<()> {
    let matches = Cli::command().bin_name(invoked_as()).get_matches();
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|usage| usage.exit());
    logs::start(global.log_format, matches!(command, Command::Serve(_)));
    match command {
        Command::Serve(args) => serve::run(global.connect().await?, args).await,
        Command::Doctor => doctor::run(global.connect().await, global.output).await,
        Command::Definitions => {
            match global.output {
                Some(Format::Json) => Format::Json.print(&output::list(&drover_engine::definitions())),
                // Helm does not accept a `List`, so each definition is its own document.
                _ => drover_engine::definitions().iter().for_each(|each| Format::Yaml.print(each)),
            }
            Ok(())
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "drover", &mut script);
            output::print(String::from_utf8_lossy(&script));
            Ok(())
        }
        Command::Task(task) => match global.connect().await {
            Err(denial) if denial.reason == Reason::Forbidden => global.member(denial).await?.run(task).await,
            engine => run_in(&global.session(engine?), task).await,
        },
    }
}

async fn run_in(session: &Session, task: Task) -> Result<()> {
    match task {
        Task::Migrate(args) => migrate::run(session, args).await,
        Task::Migrations(command) => migrations::run(session, command).await,
        Task::Workloads(args) => workloads::run(session, args).await,
        Task::Disks(args) => disks::run(session, args).await,
        Task::Safety(args) => safety::run(session, args).await,
        Task::Copies(command) => copies::run(session, command).await,
        Task::Standby(command) => standby::run(session, command).await,
        Task::Archive(command) => archive::run(session, command).await,
        Task::Stores(command) => stores::run(session, command).await,
        Task::Nodes(command) => nodes::run(session, command).await,
        Task::Webhook(command) => webhook::run(session, command).await,
        Task::Sessions(command) => sessions::run(session, command).await,
        Task::PrepareUninstall => uninstall::run(session).await,
    }
}

impl Global {
    fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }

    fn settings(&self) -> Settings {
        Settings { movers: crate::movers::embedded(), mover_image: self.mover_image.clone() }
    }

    async fn connect(&self) -> Result<Engine> {
        Engine::connect(&self.connection(), self.settings()).await
    }

    fn session(&self, engine: Engine) -> Session {
        let namespace = self.namespace.clone().unwrap_or_else(|| engine.default_namespace().into());
        Session { caller: Caller::kubeconfig(engine.clone()), engine, namespace, format: self.output }
    }

    /// `denial` is what the cluster said when it was to be read whole.
    async fn member(&self, denial: Problem) -> Result<Member> {
        let engine =
            Engine::connect_to_records(&self.connection(), self.settings(), self.namespace.as_deref()).await;
        let engine = engine.map_err(|problem| match problem.message.contains("forbidden") {
            true => Problem {
                remedy: "Use an admin's kubeconfig, or name with -n a namespace in which you have one of Drover's roles.".into(),
                ..problem
            },
            false => problem,
        })?;
        Ok(Member {
            session: self.session(engine),
            panel: self.panel.clone().filter(|url| !url.is_empty()),
            denial,
        })
    }
}

fn invoked_as() -> &'static str {
    let program = std::env::args_os().next().unwrap_or_default();
    if Path::new(&program).ends_with("kubectl-drover") { "kubectl drover" } else { "drover" }
}

fn parse_name(text: &str) -> Result<String> {
    let invalid =
        || Problem::new(Reason::Invalid, "It is not a Kubernetes name.", "Use a-z, 0-9 and hyphens.");
    names::is_valid(text).then(|| text.to_owned()).ok_or_else(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_well_formed() {
        Cli::command().debug_assert();
    }
}
