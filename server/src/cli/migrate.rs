//! `drover migrate`

use drover_engine::Result;
use drover_model::{
    Kind, MoveRequest, Problem, Reason, Subject,
    archive::Store,
    migration::{Accept, Storage},
    plan::Plan,
    units,
};
use drover_service::moves;

use super::{follow, output, plan, session::Session};
use crate::platform;

const EXAMPLES: &str = "Examples:
  drover migrate sts/db --dry-run                       Rank the targets
  drover migrate sts/db --to worker-2 --wait            Move it, and show the progress
  drover migrate pod/db-2 --to worker-2 --limit 20MiB   Move one replica, gently
  drover migrate deploy/photos --to worker-2 --hold     Copy now, and cut over later
  drover migrate sts/db --to worker-1 --class ssd       Change disks, on the same node or another";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(value_name = "KIND/NAME", help = crate::platform::WORKLOAD_HELP)]
    workload: String,
    /// The node to move it to. Without one, the targets are ranked and nothing moves
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    #[command(flatten)]
    storage: StorageArgs,
    /// Fill this free PersistentVolume, which an admin has made on a folder of their choice
    #[arg(long, value_name = "NAME", conflicts_with = "class")]
    volume: Option<String>,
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
    /// Keep the outage short however large a busy file is. It needs a privileged pod
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    track_writes: Option<bool>,
    /// Discard the source's copy this long after success, as in 7d [default: keep it]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    keep_source: Option<f64>,
    /// Take an archive in this store first, as `drover archive create` does
    #[arg(long, value_name = "NAME|URL", visible_alias = "archive-first")]
    archive_to: Option<String>,
    /// A Secret with that store's AWS_* settings
    #[arg(long, value_name = "NAME", requires = "archive_to")]
    secret: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Accepting {
    /// Pass an obstacle that the plan names: LeftBehind, DisruptionBudget or LowDisk
    #[arg(long, value_name = "REASON", value_delimiter = ',')]
    pub accept: Vec<Accept>,
}

#[derive(clap::Args)]
pub(crate) struct StorageArgs {
    /// The storage class of the new volumes [default: that of the old ones]
    #[arg(long, alias = "storage-class", value_name = "NAME")]
    class: Option<String>,
    /// The size of the new claim, as in 20Gi. It may be less than now, if the data fits
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    size: Option<u64>,
}

impl StorageArgs {
    /// If the workload is named by a claim, they apply to that claim alone.
    pub(crate) fn storage(&self, workload: Option<&Subject>) -> Result<Storage> {
        self.storage_in(None, workload)
    }

    fn storage_in(&self, volume_name: Option<String>, workload: Option<&Subject>) -> Result<Storage> {
        let claim = workload.filter(|it| it.kind == Kind::PersistentVolumeClaim).map(|it| it.name.clone());
        Storage {
            class_name: self.class.clone(),
            size: self.size.map(units::exact_quantity),
            volume_name,
            claim,
        }
        .normalized()
    }
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let request = args.request(&session.namespace)?;
    if !args.starts_a_move() {
        return args.report_plan(session, &moves::plan(&session.caller, &request).await?);
    }
    let migration = moves::start(&session.caller, &request).await?.value;
    platform::substitution_note(&request.workload, &migration.spec.workload).inspect(|it| output::note(it));
    // If this joined a move that someone else put on hold, the command waits for the move's real end.
    let until_held = args.hold && migration.spec.hold;
    follow::report_until(session, migration, args.wait, until_held).await
}

impl Args {
    pub(super) fn starts_a_move(&self) -> bool {
        !self.dry_run && self.to.is_some()
    }

    pub(super) fn request(&self, namespace: &str) -> Result<MoveRequest> {
        let workload: Subject = self.workload.parse()?;
        let store = self.archive_to.as_ref().map(|url| Store::new(url, self.secret.as_deref()));
        Ok(MoveRequest {
            storage: self.storage.storage_in(self.volume.clone(), Some(&workload))?,
            hold: self.hold,
            track_writes: self.track_writes,
            accept: self.accept.accept.clone(),
            archive_to: store.transpose()?,
            bytes_per_second: self.limit,
            outage_budget_seconds: self.outage_budget,
            keep_source_seconds: self.keep_source.map(|seconds| seconds.ceil() as u64),
            ..MoveRequest::new(namespace, workload, self.to.clone())
        })
    }

    pub(super) fn report_plan(&self, session: &Session, plan: &Plan) -> Result<()> {
        session.show(plan, plan::print);
        if let Some(obstacle) = plan.obstacles().next() {
            return Err(obstacle.clone());
        }
        match plan.best_target() {
            Some(_) if self.dry_run => Ok(()),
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
}
