//! `drover nodes drain` and `return`

use std::time::Duration;

use drover_engine::{Engine, Result, lease};
use drover_model::{
    Cluster, Migration, Problem, Reason, Timestamp,
    operations::drain::{self, Direction, Drain, DrainItem, DrainOptions, Next, Order},
    units,
};
use drover_service::{disks, maintenance};

use super::{
    migrate::StorageArgs,
    output::{self, Table, or_dash},
    session::Session,
};

/// A pod that does not stop becomes a problem with no change to the cluster.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes drain worker-1 --dry-run
  drover nodes drain worker-1 --evict --wait
  drover nodes drain worker-1 --to worker-2 --limit 20MiB --keep-source 7d")]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    /// The node for every move [default: spread them]
    #[arg(long, value_name = "NODE", conflicts_with = "stop")]
    to: Option<String>,
    #[command(flatten)]
    storage: StorageArgs,
    /// Also evict stateless pods. Those with an emptyDir, a host folder or no controller are named and left
    #[arg(long, conflicts_with = "stop")]
    evict: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover nodes return worker-1 --dry-run
  drover nodes return worker-1 --wait")]
pub(super) struct ReturnArgs {
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    name: String,
    /// Show what would move where, with its size, and move nothing
    #[arg(long)]
    dry_run: bool,
    /// Wait until all has moved, and run the engine if no other does
    #[arg(long)]
    wait: bool,
    /// Start no further move. The cordon stays as it is
    #[arg(long, conflicts_with_all = ["dry_run", "wait", "limit", "keep_source"])]
    stop: bool,
    /// Bytes a second to copy while a workload runs, as in 64MiB
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    limit: Option<u64>,
    /// Discard the copy that each move leaves this long after its success, as in 7d [default: keep it]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    keep_source: Option<f64>,
}

impl Common {
    fn options(&self) -> DrainOptions {
        DrainOptions {
            bytes_per_second: self.limit,
            keep_source_seconds: self.keep_source.map(|seconds| seconds.ceil() as u64),
            ..DrainOptions::default()
        }
    }
}

pub(super) async fn run(session: &Session, Args { common, to, storage, evict }: Args) -> Result<()> {
    let (caller, node) = (&session.caller, &common.name);
    let options =
        DrainOptions { target_node: to, storage: storage.storage(None)?, evict, ..common.options() };
    let plan = || maintenance::plan_drain(caller, node, &options);
    if common.stop {
        maintenance::stop_drain(caller, node).await?;
        session.show(&plan().await?, |_| output::line(format_args!("The drain of {node} is stopped.")));
    } else if common.dry_run {
        if plan().await?.unmeasured() > 0
            && let Err(error) = disks::measure(caller, node).await
        {
            output::note(format_args!("warning: Some sizes are unknown. {error}"));
        }
        preview(session, &plan().await?);
    } else {
        report(session, maintenance::drain(caller, node, &options).await?.value, common.wait).await?;
    }
    Ok(())
}

pub(super) async fn bring_home(session: &Session, ReturnArgs { common }: ReturnArgs) -> Result<()> {
    let (caller, node, options) = (&session.caller, &common.name, common.options());
    let plan = || maintenance::plan_return(caller, node, &options);
    if common.stop {
        let done = maintenance::stop_return(caller, node).await?;
        session.show(&plan().await?, |_| output::line(&done.message));
    } else if common.dry_run {
        preview(session, &plan().await?);
    } else {
        report(session, maintenance::start_return(caller, node, &options).await?.value, common.wait).await?;
    }
    Ok(())
}

fn preview(session: &Session, drain: &Drain) {
    session.show(drain, print);
    output::note(
        "Nothing was changed. A dry run of each one's move has its outage, and checks its host paths.",
    );
}

async fn report(session: &Session, drain: Drain, wait: bool) -> Result<()> {
    // If no engine is running, the command waits even without --wait, as `kubectl drain` does.
    if !wait && lease::has_leader(&session.engine).await? {
        session.show(&drain, print);
        return Ok(());
    }
    let drain = session.with_engine(follow(&session.engine, &drain)).await?;
    session.show(&drain, print);
    finished(&drain)
}

/// Fails if anything is left to do.
pub(super) fn finished(drain: &Drain) -> Result<()> {
    let (node, left) = (&drain.node, drain.remaining.len());
    let message = match drain.direction {
        _ if left == 0 => return Ok(()),
        Direction::Home => format!("{node} still lacks {left} of its workloads."),
        Direction::Away if drain.options.evict => format!("{node} still has {left} of its workloads."),
        Direction::Away => format!("{node} still has {left} of its stateful workloads."),
    };
    let remedy = format!("Mend what blocks each, and {} again.", drain.direction.noun());
    Err(Problem::new(Reason::InUse, message, remedy))
}

/// Returns once the drain or the return has ended, or nothing more can move without an admin.
pub(super) async fn follow(engine: &Engine, begun: &Drain) -> Result<Drain> {
    let mut told = Vec::new();
    let mut look = |cluster: &Cluster| {
        let node = match cluster.node(&begun.node) {
            Ok(node) => node,
            Err(problem) => return Some(Err(problem)),
        };
        let running = Order::of(node).filter(|order| order.direction == begun.direction);
        let order = running.unwrap_or_else(|| Order::asked(node, begun.direction, &begun.options));
        let drain = drain::progress(cluster, node, &order, Timestamp::now());
        let lines: Vec<_> = drain.remaining.iter().map(describe).collect();
        lines.iter().filter(|line| !told.contains(*line)).for_each(output::note);
        told = lines;
        let has_ended = drain.started_at.is_none() && drain.moving.is_empty();
        let is_tidy = |m: &Migration| {
            ![&m.status.source_node, &m.spec.target_node].contains(&&begun.node)
                || m.is_active()
                || m.is_settled()
        };
        let is_tidy = cluster.migrations.all().all(is_tidy) || cluster.nodes.all().any(|node| !node.ready);
        (is_tidy && (has_ended || drain.next() == Next::Stuck)).then_some(Ok(drain))
    };
    loop {
        if let Ok(outcome) = tokio::time::timeout(LOOK_AGAIN, engine.wait_for(&mut look)).await {
            return outcome;
        }
    }
}

fn describe(item: &DrainItem) -> String {
    let detail = match (&item.problem, &item.target) {
        (Some(problem), _) => format!(": {}", problem.message),
        (None, Some(target)) => format!(" to {target}"),
        (None, None) if item.stateless => ", by eviction".into(),
        (None, None) if item.evict => ", by eviction: its volumes are shared".into(),
        (None, None) => String::new(),
    };
    let size = item.used_bytes.map(|bytes| format!(" ({})", units::bytes(bytes))).unwrap_or_default();
    format!("{:<10} {} in {}{size}{detail}", format!("{:?}", item.state), item.workload, item.namespace)
}

pub(super) fn print(drain: &Drain) {
    match drain.direction {
        _ if !drain.remaining.is_empty() => drop(output::print(table(drain))),
        Direction::Away => output::line(format_args!("{} has no stateful workloads.", drain.node)),
        Direction::Home => {
            output::line(format_args!("No workload that a drain took from {} is still away.", drain.node))
        }
    }
    if drain.used_bytes > 0 {
        let bound = if drain.unmeasured() > 0 { "at least " } else { "" };
        output::line(format_args!("Together they hold {bound}{}.", units::bytes(drain.used_bytes)));
    }
    for left in &drain.left {
        output::line(format_args!("The pod {} is left. {}", left.pod, left.why));
    }
}

fn table(drain: &Drain) -> Table {
    let mut table = Table::new(&["NAMESPACE", "WORKLOAD", "SIZE", "TO", "STATE", "WHY"]);
    for item in &drain.remaining {
        let target = if item.evict { "(evicted)".into() } else { or_dash(item.target.as_ref()) };
        let seed = item.seeded.then(|| "It has a kept copy there, so only changes are sent.".to_owned());
        let why = or_dash(item.remark().or(seed));
        let (size, state) = (or_dash(item.used_bytes.map(units::bytes)), format!("{:?}", item.state));
        table.row(&[&item.namespace, &item.workload, &size, &target, &state, &why]);
    }
    table
}
