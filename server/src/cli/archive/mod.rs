//! `drover archive`

pub(super) mod catalog;
pub(super) mod restore;
pub(super) mod schedule;

use drover_engine::Result;
use drover_model::{
    Key, Migration, Problem, Reason,
    archive::{ArchiveSpec, Store},
    migration::Control,
    view,
};
use drover_service::archives;

use super::{
    follow,
    migrations::{self, Which},
    record,
    session::{Scope, Session},
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover archive create sts/db --store file:///srv/archives --wait
  drover archive schedule sts/db --store s3://backups/k3s --secret s3-keys --every 6h --keep 8
  drover archive list -A --store s3://backups/k3s
  drover archive restore sts/db --store file:///srv/archives --to worker-2 --wait")]
pub(super) enum Command {
    /// Take an archive of a workload's volumes
    Create(Create),
    /// List the archives that the cluster knows of, or those in a store, newest first
    #[command(alias = "ls")]
    List(catalog::List),
    /// Read archives back whole, and compare them with their receipts
    Verify(catalog::Verify),
    /// Fill a new volume from an archive, and switch the workload to it. The old volume is kept
    Restore(restore::Args),
    /// Delete an archive from its store, for good
    Delete(catalog::Delete),
    /// Show how one archive was taken
    #[command(alias = "get")]
    Show { name: String },
    /// Try a failed archive or restore again
    Retry(Which),
    /// End an archive or a restore that is under way
    Cancel(Which),
    /// Have a workload archived at intervals, while `drover serve` runs
    Schedule(schedule::Args),
    /// List the schedules
    Schedules(Scope),
}

#[derive(clap::Args)]
pub(crate) struct StoreArgs {
    /// file:///FOLDER on the engine's disk, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// A Secret in the workload's namespace with S3's AWS_* settings [default: the environment's]
    #[arg(long, value_name = "NAME", requires = "store")]
    secret: Option<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("store", |store| store.required(true)))]
pub(super) struct Create {
    #[arg(value_name = "KIND/NAME", help = crate::platform::WORKLOAD_HELP)]
    workload: String,
    #[command(flatten)]
    store: StoreArgs,
    /// Stop the workload while its files are read, so that all are from one moment
    #[arg(long)]
    stop: bool,
    /// Show the progress until it has ended, and run the engine if no other does
    #[arg(long)]
    wait: bool,
}

impl StoreArgs {
    /// Parses the store. Clap does not do this, because its error would repeat a password in the URL.
    pub(super) fn given(&self) -> Result<Option<Store>> {
        self.store.as_deref().map(|url| Store::new(url, self.secret.as_deref())).transpose()
    }

    pub(super) fn required(&self) -> Result<Store> {
        self.given()?.ok_or_else(|| Problem::new(Reason::Invalid, "No store was named.", "Add --store URL."))
    }
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let engine = &session.engine;
    match command {
        Command::Create(Create { workload, store, stop, wait }) => {
            let spec = ArchiveSpec::new(workload.parse()?, store.required()?, stop);
            let taken = archives::take(&session.caller, &session.namespace, spec).await?;
            follow::report(session, taken.value, wait).await
        }
        Command::List(args) => catalog::list(session, args).await,
        Command::Verify(args) => catalog::verify(session, args).await,
        Command::Restore(args) => restore::run(session, args).await,
        Command::Delete(args) => catalog::delete(session, args).await,
        Command::Show { name } => {
            let key = session.key(&name);
            let found = match restore_named(session, &key) {
                Some(restore) => restore,
                None => archives::show(&session.caller, &key).await?,
            };
            session.show(&found.manifest(), |_| {
                record::print(&engine.read(|cluster| view::migration(cluster, &found)))
            });
            Ok(())
        }
        Command::Retry(which) => control(session, which, Control::Retry).await,
        Command::Cancel(which) => control(session, which, Control::Cancel).await,
        Command::Schedule(args) => schedule::set(session, args).await,
        Command::Schedules(scope) => schedule::list(session, &scope).await,
    }
}

/// Finds a restore by name. Restores are `Migration` resources, not `Archive` ones.
fn restore_named(session: &Session, key: &Key) -> Option<Migration> {
    session.engine.read(|cluster| {
        cluster.migration(key).ok().filter(|found| found.operation().reads_earlier_copy()).cloned()
    })
}

async fn control(session: &Session, which: Which, control: Control) -> Result<()> {
    let key = session.key(&which.name);
    if restore_named(session, &key).is_some() {
        return migrations::control(session, which, control).await;
    }
    let record = archives::control(&session.caller, &key, control).await?.value;
    migrations::follow_control(session, record, &which, control).await
}
