//! `drover nodes retire`

use drover_engine::Result;
use drover_model::{
    Problem, Reason,
    operations::{
        drain::DrainOptions,
        retire::{LeftoverKind, Retirement, RetirementStage},
    },
    units,
};
use drover_service::{maintenance, nodes::NodeId};

use crate::cli::{
    drain,
    output::{self, Table, or_dash},
    session::{Session, termination},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes retire worker-1 --dry-run
  drover nodes retire worker-1
  drover nodes retire worker-1 --give-up /var/lib/rancher/k3s/storage/old")]
pub(crate) struct Args {
    name: String,
    /// Show what would move and what is on its disk, and move and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// The node for every move [default: spread them]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// Bytes a second to copy while a workload runs, as in 64MiB
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    limit: Option<u64>,
    /// Remove the node though this may exist nowhere else. Repeat it for each ID that is listed
    #[arg(long, value_name = "ID", conflicts_with = "dry_run")]
    give_up: Vec<String>,
    /// A retirement always waits. It takes the flag because a drain does
    #[arg(long = "wait", hide = true)]
    _wait: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (caller, name) = (&session.caller, &args.name);
    let options = DrainOptions { target_node: args.to, bytes_per_second: args.limit, ..Default::default() };
    if args.dry_run {
        let plan = maintenance::plan_retirement(caller, name, &options).await?;
        session.show(&plan, print);
        output::note("Nothing was changed.");
        return plan.refusal().filter(|_| plan.stage == RetirementStage::Blocked).map_or(Ok(()), Err);
    }
    // Once the engine has run here, a signal no longer ends the process by itself.
    let go_on = async |uid: Option<&str>| {
        let remedy = "See with `drover nodes list` whether the node is still there, and repeat.";
        tokio::select! {
            done = maintenance::retire(caller, NodeId { name, uid }, &options, &args.give_up) => done.map_err(Problem::from),
            () = termination() => Err(Problem::new(Reason::Other, "Interrupted.", remedy)),
        }
    };
    let mut done = go_on(None).await?;
    let uid = done.value.uid.clone();
    while done.value.stage == RetirementStage::Drain {
        let drained = session.with_engine(drain::follow(&session.engine, &done.value.drain)).await?;
        let is_cordoned = session.engine.read(|it| it.nodes.named(name).is_some_and(|node| node.cordoned));
        if drained.started_at.is_none() && !(drained.remaining.is_empty() && is_cordoned) {
            let message = format!("{name} is not removed, because its drain was called off.");
            return Err(Problem::new(Reason::Interference, message, "Repeat, if it is still to be retired."));
        }
        done = go_on(Some(&uid)).await?;
    }
    session.show(&done.value, print);
    done.value.refusal().map_or(Ok(()), Err)?;
    output::note(&done.message);
    if done.value.leftovers.iter().any(|leftover| leftover.kind == LeftoverKind::KeptCopy) {
        output::note(format_args!(
            "Its kept copies are listed until `drover copies discard -A --node {name}`."
        ));
    }
    Ok(())
}

fn print(retirement: &Retirement) {
    let Retirement { node, stage, drain, obstacles, leftovers, .. } = retirement;
    if *stage == RetirementStage::Drain {
        drain::print(drain);
    }
    obstacles.iter().for_each(output::line);
    if !leftovers.is_empty() {
        let mut table = Table::new(&["STILL THERE", "SIZE", "STATE", "WHAT"]);
        for leftover in leftovers {
            let state = match leftover.loss {
                None => "Not needed",
                Some(_) if leftover.given_up => "Given up",
                Some(_) => "At risk",
            };
            let what = format!("{} {}", leftover.description, leftover.loss.as_deref().unwrap_or_default());
            table.row(&[&leftover.id, &or_dash(leftover.used_bytes.map(units::bytes)), &state, &what]);
        }
        output::print(table);
    }
    if *stage == RetirementStage::Removed {
        output::line(format_args!("{node} is retired."));
    } else if *stage == RetirementStage::Ready {
        output::line(format_args!("{node} can be removed. It holds nothing that Drover knows to be needed."));
    }
}
