//! `drover copies`

use std::time::Duration;

use drover_engine::copies::{Adoption, LastCopy};
use drover_engine::{Result, lease, nodes};
use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    kept::{self, KeptCopy},
    units,
};
use drover_service::{copies, restores};

use super::{
    archive::restore::{self, Manner},
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

const DELETE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover copies list -A
  drover copies restore VOLUME --wait
  drover copies discard VOLUME --wait")]
pub(super) enum Command {
    /// List the kept copies, with their sizes
    #[command(alias = "ls")]
    List(Scope),
    /// Delete a kept copy for good
    Discard {
        /// Its volume, as `drover copies list` shows it
        volume: String,
        /// Wait until it is gone, and run the engine if no other does
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        last: Confirming,
    },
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

#[derive(clap::Args)]
pub(crate) struct Confirming {
    /// Delete it even if no better copy is within reach
    #[arg(long, alias = "yes")]
    pub last_copy: bool,
}

impl Confirming {
    pub(super) fn answer(&self) -> LastCopy {
        LastCopy::confirmed(self.last_copy)
    }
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
        Command::Discard { volume, wait, last } => {
            let copy = copies::discard(&session.caller, &volume, last.answer()).await?.value;
            report_discard(session, vec![copy], wait).await
        }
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

/// Reports on discarded copies. If no engine is running it waits even without `wait`, since nothing would be
/// deleted otherwise.
pub(super) async fn report_discard(session: &Session, copies: Vec<KeptCopy>, wait: bool) -> Result<()> {
    let engine = &session.engine;
    let is_removed = |copy: &KeptCopy| engine.read(|cluster| cluster.nodes.named(&copy.node).is_none());
    let mut can_go = true;
    for copy in copies.iter().filter(|copy| !is_removed(copy)) {
        can_go &= !nodes::seems_dead(engine, &copy.node).await?;
    }
    let wait = can_go && (wait || !lease::has_leader(engine).await?);
    if wait {
        let ended = engine.wait_for(|cluster| {
            let mut left = kept::list_at(cluster, Timestamp::now());
            left.retain(|each| copies.iter().any(|copy| copy.volume == each.volume));
            let objection = left
                .into_iter()
                .find_map(|copy| copy.deletion_blocker.filter(|it| it.reason == Reason::LastCopy));
            let are_gone = copies.iter().all(|copy| cluster.volumes.named(&copy.volume).is_none());
            objection.map(Err).or(are_gone.then_some(Ok(())))
        });
        session.with_engine(within_patience(ended)).await?;
    }
    session.show(&output::list(&copies), |_| {
        for copy in &copies {
            let outcome = match (wait, can_go) {
                _ if is_removed(copy) => format!(
                    "is forgotten. That node was removed, so the folder {} stays on its disk",
                    copy.path
                ),
                (true, _) => "is deleted".into(),
                (false, true) => "is being deleted".into(),
                (false, false) => "will be deleted when its node is back, if a better one is then within reach or you have confirmed".into(),
            };
            output::line(format_args!("The copy of {} on {} {outcome}.", copy.claim, copy.node));
        }
    });
    Ok(())
}

pub(super) async fn within_patience(deletion: impl Future<Output = Result<()>>) -> Result<()> {
    let slow =
        |_| Problem::new(Reason::Other, "The copy is still being deleted.", "Check the provisioner's log.");
    tokio::time::timeout(DELETE_PATIENCE, deletion).await.map_err(slow)?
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
