//! `drover safety`

use drover_engine::Result;
use drover_model::{
    Cluster, Problem, Reason, Timestamp, units,
    view::{self, Concern, Exposure, Safety, SafetyQuestion},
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
    pub scope: Scope,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let (scope, question) = (&args.scope, args.question());
    let ask = |cluster: &Cluster, question| {
        let workloads = view::workloads(cluster);
        let covered = workloads.iter().filter(|each| session.covers(scope, &each.namespace));
        view::safety(cluster, covered, question, Timestamp::now())
    };
    let find = |cluster: &Cluster| ask(cluster, question).items;
    session.list(&scope.watch, &args.when_empty(session), find, |items| args.table(items)).await?;
    args.conclude(session.engine.read(|cluster| ask(cluster, SafetyQuestion { limit: Some(1), ..question })))
}

impl Args {
    pub(super) fn question(&self) -> SafetyQuestion {
        SafetyQuestion { within_seconds: self.within.map(|it| it.ceil() as u64), all: self.all, limit: None }
    }

    pub(super) fn when_empty(&self, session: &Session) -> String {
        session.none_found(
            &self.scope,
            if self.all { "workloads" } else { "workloads without a recent archive" },
        )
    }

    pub(super) fn table(&self, items: &[Exposure]) -> Table {
        table(items).without_first_column_unless(self.scope.all_namespaces)
    }

    /// Gives the next step for the gravest concern, as an error if this is a check.
    pub(super) fn conclude(&self, Safety { workloads, at_risk, items }: Safety) -> Result<()> {
        let Some(remedy) = items.into_iter().find_map(|item| item.remedy) else { return Ok(()) };
        let message = format!("Workloads without a recent archive: {at_risk} of {workloads}.");
        let problem = Problem::new(Reason::Other, message, format!("For the first: {remedy}"));
        if self.check {
            return Err(problem);
        }
        output::note(problem);
        Ok(())
    }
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
