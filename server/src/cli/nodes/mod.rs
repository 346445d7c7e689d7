//! `drover nodes`

mod checks;
mod decide;
mod gate;
mod invite;
mod retire;
mod show;

use drover_engine::Result;
use drover_model::view;

use super::{
    archive::restore,
    drain,
    session::{Session, Watch},
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover nodes list --watch
  drover nodes invite worker-3
  drover nodes approve worker-3")]
pub(super) enum Command {
    /// List the nodes, those that wait for approval first
    #[command(alias = "ls")]
    List(Watch),
    /// Show a node's checks, the decisions about it, and its pods
    #[command(alias = "describe")]
    Show { name: String },
    /// Make a short-lived token, and print the command that joins a machine with it
    Invite(invite::Args),
    /// List the open invitations, or revoke one
    Invitations(invite::ListArgs),
    /// Test a node's clock, disk and network, and change nothing
    Check { name: String },
    /// Run or await a node's checks, and then let it take workloads
    Approve(decide::Approval),
    /// Remove a waiting node, and keep its name out until it is invited again
    Reject { name: String },
    /// Quarantine a node again. What runs there keeps running
    Revoke { name: String },
    /// Keep the scheduler from putting new pods on a node
    Cordon { name: String },
    /// Lift a cordon, and end a drain
    Uncordon { name: String },
    /// Cordon a node and move its stateful workloads away, one at a time
    Drain(drain::Args),
    /// Uncordon a node and bring home what drains took from it, seeded from its kept copies
    Return(drain::ReturnArgs),
    /// Drain a node, name what is still on its disk, and remove it from the cluster
    Retire(retire::Args),
    /// Restore a dead node's workloads on other nodes, each from its newest copy of one moment
    Recover(restore::Recover),
    /// Have the API server keep pods off every node that is not approved
    Gate(gate::Args),
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List(watch) => session.list(&watch, "There are no nodes.", view::nodes, show::table).await,
        Command::Show { name } => show::node(session, &name).await,
        Command::Invite(args) => invite::create(session, args).await,
        Command::Invitations(args) => invite::list(session, args).await,
        Command::Check { name } => checks::run(session, &name).await,
        Command::Approve(args) => decide::approve(session, args).await,
        Command::Reject { name } => decide::reject(session, &name).await,
        Command::Revoke { name } => decide::revoke(session, &name).await,
        Command::Cordon { name } => decide::cordon(session, &name, true).await,
        Command::Uncordon { name } => decide::cordon(session, &name, false).await,
        Command::Drain(args) => drain::run(session, args).await,
        Command::Return(args) => drain::bring_home(session, args).await,
        Command::Retire(args) => retire::run(session, args).await,
        Command::Recover(args) => restore::recover(session, args).await,
        Command::Gate(args) => gate::run(session, args).await,
    }
}
