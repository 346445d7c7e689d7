//! `drover migrate`

use drover_engine::Result;
use drover_model::{MoveRequest, Problem, Reason, Subject, archive::Store, migration::Accept, units};
use drover_service::moves;

use super::{follow, output, plan, session::Session};
use crate::platform;

const EXAMPLES: &str = "Examples:
  drover migrate sts/db --dry-run                       Rank the targets
  drover migrate sts/db --to worker-2 --wait            Move it, and show the progress
  drover migrate pod/db-2 --to worker-2 --limit 20MiB   Move one replica, gently
  drover migrate deploy/photos --to worker-2 --hold     Copy now, and cut over later";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(value_name = "KIND/NAME", help = crate::platform::WORKLOAD_HELP)]
    workload: String,
    /// The node to move it to. Without one, the targets are ranked and nothing moves
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// Show the plan, and move nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep the copy up to date until `drover migrations cutover`
    #[arg(long)]
    hold: bool,
    /// Show the progress until the move has ended or is held, and run the engine if no other does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    accept: Accepting,
    /// Bytes a second to copy while the workload runs, as in 64MiB
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    limit: Option<u64>,
    /// How long the last pass may take [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    outage_budget: Option<f64>,
    /// Discard the source's copy this long after success, as in 7d [default: keep it]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    keep_source: Option<f64>,
    /// Take an archive in this store first, as `drover archive create` does
    #[arg(long, value_name = "URL", visible_alias = "archive-first")]
    archive_to: Option<String>,
    /// A Secret with that store's AWS_* settings
    #[arg(long, value_name = "NAME", requires = "archive_to")]
    secret: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Accepting {
    /// Pass an obstacle that the plan names: LeftBehind, DisruptionBudget or LowDisk
    #[arg(long, value_name = "REASON", value_delimiter = ',')]
    pub accept: Vec<Accept>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let workload: Subject = args.workload.parse()?;
    let request = MoveRequest {
        hold: args.hold,
        accept: args.accept.accept,
        archive_to: args.archive_to.map(|url| Store::new(&url, args.secret.as_deref())).transpose()?,
        bytes_per_second: args.limit,
        outage_budget_seconds: args.outage_budget,
        keep_source_seconds: args.keep_source.map(|seconds| seconds.ceil() as u64),
        ..MoveRequest::new(&session.namespace, workload, args.to)
    };
    if !args.dry_run && request.target_node.is_some() {
        let migration = moves::start(&session.caller, &request).await?.value;
        platform::substitution_note(&request.workload, &migration.spec.workload)
            .inspect(|it| output::note(it));
        // If this joined a move that someone else put on hold, the command waits for the move's real end.
        let until_held = args.hold && migration.spec.hold;
        return follow::report_until(session, migration, args.wait, until_held).await;
    }
    let plan = moves::plan(&session.caller, &request).await?;
    session.show(&plan, plan::print);
    if let Some(obstacle) = plan.obstacles().next() {
        return Err(obstacle.clone());
    }
    match plan.best_target() {
        Some(_) if args.dry_run => Ok(()),
        Some(best) => {
            Err(Problem::new(Reason::Invalid, "Nothing was moved.", format!("Add --to {}.", best.node)))
        }
        None => Err(Problem::new(
            Reason::NotFound,
            "There is no other node.",
            "Add one with `drover nodes invite`.",
        )),
    }
}
