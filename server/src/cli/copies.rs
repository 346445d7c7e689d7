//! `drover copies`

use std::time::Duration;

use drover_engine::Result;
use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    kept::{self, KeptCopy},
    units,
};

use super::{
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

const DELETE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover copies list -A
  drover copies discard VOLUME --wait")]
pub enum Command {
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
    },
}

pub async fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::List(scope) => {
            let find = |cluster: &Cluster| {
                kept::list(cluster)
                    .into_iter()
                    .filter(|copy| session.covers(&scope, &copy.claim.namespace))
                    .collect()
            };
            let table = |copies: &[KeptCopy]| table(copies).without_first_column_unless(scope.all_namespaces);
            session.list(&scope.watch, &session.none_found(&scope, "kept copies"), find, table).await
        }
        Command::Discard { volume, wait } => {
            let copy = session.engine.discard(&volume, &session.engine.user().await).await?;
            report_discard(session, vec![copy], wait).await
        }
    }
}

/// With no engine running it waits too, since nothing would be deleted otherwise.
pub async fn report_discard(session: &Session, copies: Vec<KeptCopy>, wait: bool) -> Result<()> {
    let engine = &session.engine;
    let is_online = engine.read(|cluster| copies.iter().all(|copy| cluster.is_online(&copy.node)));
    let wait = is_online && (wait || !engine.has_leader().await?);
    if wait {
        let are_gone =
            |cluster: &Cluster| copies.iter().all(|copy| cluster.volumes.named(&copy.volume).is_none());
        let gone =
            tokio::time::timeout(DELETE_PATIENCE, engine.wait_for(|cluster| are_gone(cluster).then_some(())));
        let slow = || {
            Problem::new(Reason::Other, "The copy is still being deleted.", "Check the provisioner's log.")
        };
        session.with_engine(async { gone.await.map_err(|_| slow()) }).await?;
    }
    let outcome = match (wait, is_online) {
        (true, _) => "is deleted",
        (false, true) => "is being deleted",
        (false, false) => "will be deleted when its node is back",
    };
    session.show(&output::list(&copies), |_| {
        for copy in &copies {
            output::line(format_args!("The copy of {} on {} {outcome}.", copy.claim, copy.node));
        }
    });
    Ok(())
}

fn table(copies: &[KeptCopy]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "VOLUME", "CLAIM", "NODE", "SIZE", "AGE", "STATE"]);
    for copy in copies {
        let state = match copy.discard_at.map(|time| units::seconds_between(Timestamp::now(), time)) {
            _ if copy.in_use.is_some() => "In use".into(),
            Some(seconds) if seconds <= 0.0 => "Being deleted".into(),
            Some(seconds) => format!("Kept for {}", units::duration(seconds)),
            None if copy.incomplete => "Incomplete".into(),
            None => "Kept".to_owned(),
        };
        let (size, age) = (or_dash(copy.bytes.map(units::bytes)), or_dash(copy.kept_at.map(age)));
        table.row(&[&copy.claim.namespace, &copy.volume, &copy.claim.name, &copy.node, &size, &age, &state]);
    }
    table
}
