//! `drover nodes`

use drover_engine::Result;
use drover_model::view::{self, Approval, NodeView, Role};

use super::{
    drain,
    output::{self, Table},
    session::{Session, Watch},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the nodes, those that wait for approval first
    #[command(alias = "ls")]
    List(Watch),
    /// Let a waiting node take workloads
    Approve { name: String },
    /// Cordon a node and move its stateful workloads away, one at a time
    Drain(drain::Args),
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    let engine = &session.engine;
    match command {
        Command::List(watch) => session.list(&watch, "There are no nodes.", view::nodes, table).await,
        Command::Approve { name } => {
            let node = engine.approve(&name, None, &engine.user().await).await?;
            session.show(&node, |node| output::line(format_args!("{} is approved.", node.name)));
            Ok(())
        }
        Command::Drain(args) => drain::run(session, args).await,
    }
}

fn table(nodes: &[NodeView]) -> Table {
    let mut table = Table::new(&["NAME", "ROLE", "STATUS", "APPROVAL", "ADDRESSES", "ARCH", "VERSION"]);
    for node in nodes {
        let role = if node.role == Role::ControlPlane { "control-plane" } else { "worker" };
        let marks = [(node.cordoned, ",Cordoned"), (node.draining, ",Draining")];
        let marks: String = marks.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
        let status = format!("{}{marks}", if node.ready { "Ready" } else { "NotReady" });
        let approval = match node.approval {
            Approval::Waiting => "Waiting",
            Approval::Approved => "Approved",
            Approval::NotRequired => "NotRequired",
        };
        let addresses = node.addresses.join(",");
        table.row(&[&node.name, &role, &status, &approval, &addresses, &node.architecture, &node.version]);
    }
    table
}
