//! `drover safety`

use drover_engine::Result;
use drover_model::{
    Cluster, Problem, Reason, Timestamp, units,
    view::{self, Concern, Exposure, SafetyQuestion},
};

use super::{
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover safety -A
  drover safety -A --within 7d --check
  drover safety -n shop --all")]
pub(super) struct Args {
    /// How old an archive may be [default: two turns of the workload's schedule, or else a day]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_seconds)]
    within: Option<f64>,
    /// Also list the workloads that have a recent archive
    #[arg(long)]
    all: bool,
    /// Exit with 1 if a workload has no recent archive
    #[arg(long, conflicts_with = "watch")]
    check: bool,
    #[command(flatten)]
    scope: Scope,
}

pub(super) async fn run(session: &Session, Args { within, all, check, scope }: Args) -> Result<()> {
    let question = SafetyQuestion { within_seconds: within.map(|it| it.ceil() as u64), all, limit: None };
    let ask = |cluster: &Cluster, question| {
        let workloads = view::workloads(cluster);
        let covered = workloads.iter().filter(|each| session.covers(&scope, &each.namespace));
        view::safety(cluster, covered, question, Timestamp::now())
    };
    let none =
        session.none_found(&scope, if all { "workloads" } else { "workloads without a recent archive" });
    let table = |items: &[Exposure]| table(items).without_first_column_unless(scope.all_namespaces);
    session.list(&scope.watch, &none, |cluster| ask(cluster, question).items, table).await?;

    let gravest = session.engine.read(|cluster| ask(cluster, SafetyQuestion { limit: Some(1), ..question }));
    let Some(remedy) = gravest.items.into_iter().find_map(|item| item.remedy) else { return Ok(()) };
    let message =
        format!("Workloads without a recent archive: {} of {}.", gravest.at_risk, gravest.workloads);
    let problem = Problem::new(Reason::Other, message, format!("For the first: {remedy}"));
    if check {
        return Err(problem);
    }
    output::note(problem);
    Ok(())
}

fn table(items: &[Exposure]) -> Table {
    let mut table =
        Table::new(&["NAMESPACE", "WORKLOAD", "NODE", "USED", "ARCHIVED", "STATE", "IF ITS NODE DIED"]);
    for item in items {
        let state = match item.concern {
            None => "Recent archive",
            Some(Concern::NoArchive) => "No archive",
            Some(Concern::HostFolder) => "Host folder",
            Some(Concern::OldArchive) => "Old archive",
        };
        let (used, archived) =
            (or_dash(item.used_bytes.map(units::bytes)), or_dash(item.archived_at.map(age)));
        table.row(&[&item.namespace, &item.workload, &item.node, &used, &archived, &state, &item.cost]);
    }
    table
}
