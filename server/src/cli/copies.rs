//! `drover copies`

use drover_engine::Result;
use drover_engine::copies::Adoption;
use drover_model::{
    Cluster, Timestamp,
    kept::{self, KeptCopy},
    units,
};
use drover_service::restores;

use super::{
    archive::restore::{self, Manner},
    discard,
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover copies list -A
  drover copies restore VOLUME --wait
  drover copies discard VOLUME --wait")]
pub(super) enum Command {
    /// List the kept copies, with their sizes
    #[command(alias = "ls")]
    List(Scope),
    /// Delete kept copies for good: by name, node, workload or age
    Discard(discard::Args),
    /// Make a kept copy the true one. The claim's present volume, if it has one, is kept
    Restore {
        /// Its volume, as `drover copies list` shows it
        volume: String,
        /// The node for the workload [default: the copy's own]
        #[arg(long, value_name = "NODE")]
        to: Option<String>,
        #[command(flatten)]
        manner: Manner,
    },
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List(scope) => {
            let find = |cluster: &Cluster| {
                kept::list_at(cluster, Timestamp::now())
                    .into_iter()
                    .filter(|copy| session.covers(&scope, &copy.claim.namespace))
                    .collect()
            };
            let table = |copies: &[KeptCopy]| table(copies).without_first_column_unless(scope.all_namespaces);
            session.list(&scope.watch, &session.none_found(&scope, "kept copies"), find, table).await
        }
        Command::Discard(args) => discard::run(session, args).await,
        Command::Restore { volume, to, manner } => make_true(session, &volume, to.as_deref(), manner).await,
    }
}

async fn make_true(session: &Session, volume: &str, target: Option<&str>, manner: Manner) -> Result<()> {
    let (copy, adoption) = restores::plan_copy(&session.caller, volume, target).await?;
    let age = copy.kept_at.map_or("of unknown age".into(), |at| format!("{} old", age(at)));
    output::note(format_args!("The copy {volume} on {} is {age}. Later writes are not in it.", copy.node));
    match adoption {
        Adoption::Restore(request, warning) => {
            warning.inspect(|warning| output::note(format_args!("warning: {warning}")));
            restore::start(session, *request, manner).await
        }
        Adoption::InPlace => {
            if copy.incomplete {
                output::note("warning: It shows no single moment, and may be torn.");
            }
            if manner.dry_run {
                session.show(&copy, |_| {
                    output::line(format_args!("The claim {} would get this very volume.", copy.claim))
                });
                return Ok(());
            }
            let done = restores::adopt_copy(&session.caller, &copy).await?;
            session.show(&copy, |_| output::line(&done.message));
            Ok(())
        }
    }
}

pub(super) fn table(copies: &[KeptCopy]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "VOLUME", "CLAIM", "NODE", "SIZE", "AGE", "STATE"]);
    for copy in copies {
        let state = match copy.discard_at.map(|time| units::seconds_between(Timestamp::now(), time)) {
            _ if copy.in_use.is_some() => "In use".into(),
            _ if copy.deletion_blocker.is_some() => {
                format!("Due, but kept. {}", or_dash(copy.deletion_blocker.as_ref().map(|it| &it.message)))
            }
            Some(seconds) if seconds <= 0.0 => "Being deleted".into(),
            Some(seconds) => format!("Kept for {}", units::duration(seconds)),
            None if copy.newest => "Newest copy".into(),
            None if copy.incomplete => "Incomplete".into(),
            None => "Kept".to_owned(),
        };
        let (size, age) = (or_dash(copy.used_bytes.map(units::bytes)), or_dash(copy.kept_at.map(age)));
        table.row(&[&copy.claim.namespace, &copy.volume, &copy.claim.name, &copy.node, &size, &age, &state]);
    }
    table
}
