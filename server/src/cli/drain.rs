//! `drover nodes drain`

use drover_engine::{Engine, Result, lease};
use drover_model::{
    Problem, Reason, Timestamp,
    operations::drain::{self, Drain, DrainItem, Next},
};
use drover_service::nodes;

use super::{
    output::{self, Table, or_dash},
    session::Session,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes drain worker-1 --dry-run
  drover nodes drain worker-1 --wait")]
pub(super) struct Args {
    name: String,
    /// Show what would move where, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Wait until the node is empty, and run the engine if no other does
    #[arg(long)]
    wait: bool,
    /// Start no further move. The node stays cordoned
    #[arg(long, conflicts_with_all = ["dry_run", "wait"])]
    stop: bool,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (engine, caller, node) = (&session.engine, &session.caller, &args.name);
    if args.stop {
        nodes::stop_drain(caller, node).await?;
        session.show(&nodes::plan_drain(caller, node).await?, |_| {
            output::line(format_args!("The drain of {node} is stopped."))
        });
        return Ok(());
    }
    if args.dry_run {
        session.show(&nodes::plan_drain(caller, node).await?, print);
        output::note(
            "Nothing was changed. A dry run of each one's move has its size and outage, and checks its host paths.",
        );
        return Ok(());
    }
    let drain = nodes::drain(caller, node).await?.value;
    // If no engine is running, the command waits even without --wait, as `kubectl drain` does.
    if !args.wait && lease::has_leader(engine).await? {
        session.show(&drain, print);
        return Ok(());
    }
    let drain = session.with_engine(follow(engine, node)).await?;
    session.show(&drain, print);
    match drain.remaining.len() {
        0 => Ok(()),
        left => {
            let message = format!("{node} still has {left} of its stateful workloads.");
            Err(Problem::new(Reason::InUse, message, "Mend what blocks each, and drain again."))
        }
    }
}

/// Returns once the drain has ended, or nothing more can move without an admin.
async fn follow(engine: &Engine, node: &str) -> Result<Drain> {
    let mut told = Vec::new();
    let watch = engine.wait_for(|cluster| {
        let drain = match cluster.node(node) {
            Ok(node) => drain::describe(cluster, node, Timestamp::now()),
            Err(problem) => return Some(Err(problem)),
        };
        let lines: Vec<_> = drain.remaining.iter().map(describe).collect();
        lines.iter().filter(|line| !told.contains(*line)).for_each(output::note);
        told = lines;
        let has_ended = drain.started_at.is_none() && drain.moving.is_empty();
        let is_tidy =
            |m: &drover_model::Migration| m.status.source_node != node || m.is_active() || m.is_settled();
        let is_tidy = cluster.migrations.all().all(is_tidy) || cluster.nodes.all().any(|node| !node.ready);
        (is_tidy && (has_ended || drain.next() == Next::Stuck)).then_some(Ok(drain))
    });
    watch.await
}

fn describe(item: &DrainItem) -> String {
    let detail = match (&item.problem, &item.target) {
        (Some(problem), _) => format!(": {}", problem.message),
        (None, Some(target)) => format!(" to {target}"),
        (None, None) if item.evict => ", by eviction: its volumes are shared".into(),
        (None, None) => String::new(),
    };
    format!("{:<10} {} in {}{detail}", format!("{:?}", item.state), item.workload, item.namespace)
}

fn print(drain: &Drain) {
    if drain.remaining.is_empty() {
        return output::line(format_args!("{} has no stateful workloads.", drain.node));
    }
    let mut table = Table::new(&["NAMESPACE", "WORKLOAD", "TO", "STATE", "WHY"]);
    for item in &drain.remaining {
        let target = if item.evict { "(evicted)".into() } else { or_dash(item.target.as_ref()) };
        let folders = (!item.host_folders.is_empty())
            .then(|| format!("Its host folder {} is not copied.", item.host_folders.join(" and ")));
        let why = or_dash(item.problem.as_ref().map(ToString::to_string).or(folders));
        table.row(&[&item.namespace, &item.workload, &target, &format!("{:?}", item.state), &why]);
    }
    output::print(table);
}
