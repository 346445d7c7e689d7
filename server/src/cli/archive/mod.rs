//! `drover archive`

pub(super) mod catalog;
pub(super) mod files;
mod options;
pub(super) mod restore;
pub(super) mod schedule;

use drover_engine::Result;
use drover_model::{
    Key, Migration,
    archive::{ArchiveSpec, Store, moment},
    migration::Control,
    view,
};
use drover_service::{archives, stores};

use self::options::Taking;
use super::{
    follow,
    migrations::{self, Which},
    output, record,
    session::{Scope, Session},
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover archive pausing on
  drover archive create sts/db --store file:///srv/archives --wait
  drover archive schedule sts/db --store nas --cron '30 3 * * *' --time-zone Europe/Berlin --keep-weekly 4
  drover archive list -A --store s3://backups/k3s
  drover archive get ID data-db-0/postgresql.conf
  drover archive restore sts/db --to worker-2 --wait")]
pub(super) enum Command {
    /// Take an archive of a workload's volumes
    Create(Create),
    /// List the archives that the cluster knows of, or those in a store, newest first
    List(catalog::List),
    /// List the files in an archive
    Ls(files::Ls),
    /// Download a file from an archive, or a folder as a tar
    Get(files::Get),
    /// Read archives back whole, and compare them with their receipts
    Verify(catalog::Verify),
    /// Fill a new volume from an archive, and switch the workload to it. The old volume is kept
    Restore(restore::Args),
    /// Delete an archive from its store, for good
    Delete(catalog::Delete),
    /// Show how one archive was taken
    Show { name: String },
    /// Try a failed archive or restore again
    Retry(Which),
    /// End an archive or a restore that is under way
    Cancel(Which),
    /// Have a workload archived at intervals, while `drover serve` runs
    Schedule(schedule::Args),
    /// List the schedules
    Schedules(Scope),
    /// Show or set whether archives may pause workloads, to get one moment. It takes privileged pods
    Pausing {
        #[arg(value_name = "on|off", action = clap::ArgAction::Set, hide_possible_values = true)]
        #[arg(value_parser = clap::builder::BoolishValueParser::new())]
        is_on: Option<bool>,
    },
}

#[derive(clap::Args)]
pub(crate) struct StoreArgs {
    /// A store's name, file:///FOLDER on the engine's disk, or s3://BUCKET/PREFIX
    #[arg(long, value_name = "NAME|URL")]
    store: Option<String>,
    /// A Secret in the workload's namespace with S3's AWS_* settings [default: the environment's]
    #[arg(long, value_name = "NAME", requires = "store")]
    secret: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Create {
    #[arg(value_name = "KIND/NAME", help = crate::platform::WORKLOAD_HELP)]
    pub workload: String,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Show the progress until it has ended, and run the engine if no other does
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub taking: Taking,
}

impl StoreArgs {
    /// Parses the store. Clap does not do this, because its error would repeat a password in the URL.
    pub(super) fn given(&self) -> Result<Option<Store>> {
        self.store.as_deref().map(|url| Store::new(url, self.secret.as_deref())).transpose()
    }

    pub(super) fn or_default(&self, session: &Session) -> Result<Store> {
        Ok(archives::store_or_default(&session.caller, &session.namespace, self.given()?)?)
    }
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::Create(Create { workload, store, taking, wait }) => {
            let spec = ArchiveSpec::new(workload.parse()?, store.or_default(session)?, taking.stop);
            let spec = ArchiveSpec { options: taking.options(), ..spec };
            let taken = archives::take(&session.caller, &session.namespace, spec).await?;
            follow::report(session, taken.value, wait).await
        }
        Command::List(args) => catalog::list(session, args).await,
        Command::Ls(args) => files::list(session, args).await,
        Command::Get(args) => files::get(session, args).await,
        Command::Verify(args) => catalog::verify(session, args).await,
        Command::Restore(args) => restore::run(session, args).await,
        Command::Delete(args) => catalog::delete(session, args).await,
        Command::Show { name } => show(session, &name).await,
        Command::Retry(which) => control(session, which, Control::Retry).await,
        Command::Cancel(which) => control(session, which, Control::Cancel).await,
        Command::Schedule(args) => schedule::set(session, args).await,
        Command::Schedules(scope) => schedule::list(session, &scope).await,
        Command::Pausing { is_on } => pausing(session, is_on).await,
    }
}

async fn show(session: &Session, name: &str) -> Result<()> {
    let key = session.key(name);
    let found = match restore_named(session, &key) {
        Some(restore) => restore,
        None => archives::show(&session.caller, &key).await?,
    };
    session.show(&found.manifest(), |_| {
        record::print(&session.engine.read(|cluster| view::migration(cluster, &found)))
    });
    Ok(())
}

async fn pausing(session: &Session, wanted: Option<bool>) -> Result<()> {
    if let Some(is_on) = wanted {
        stores::set_pausing(&session.caller, is_on).await?;
    }
    let is_on = wanted.unwrap_or_else(|| session.engine.read(moment::is_pausing_on));
    session.show(&serde_json::json!({ "pausing": is_on }), |_| {
        output::line(match is_on {
            true => "Pausing is on. An archive pauses its workload for up to a second, and shows one moment.",
            false => "Pausing is off. An archive of a running workload is live, or is refused if it must show one moment.",
        })
    });
    Ok(())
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
