//! `drover workloads`

use drover_engine::Result;
use drover_model::{
    Cluster, units,
    view::{self, WorkloadView},
};

use super::{
    output::{Table, age, or_dash},
    session::{Scope, Session},
};

pub(super) const THINGS: &str = "workloads with node-local volumes";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  drover workloads -A
  drover workloads -n shop -o yaml")]
pub(super) struct Args {
    /// So that it reads like the other lists.
    #[arg(hide = true, value_parser = ["list", "ls"])]
    verb: Option<String>,
    #[command(flatten)]
    pub scope: Scope,
}

pub(super) async fn run(session: &Session, Args { scope, .. }: Args) -> Result<()> {
    let find = |cluster: &Cluster| {
        view::workloads(cluster).into_iter().filter(|each| session.covers(&scope, &each.namespace)).collect()
    };
    let table = |all: &[WorkloadView]| table(all).without_first_column_unless(scope.all_namespaces);
    session.list(&scope.watch, &session.none_found(&scope, THINGS), find, table).await
}

pub(super) fn table(workloads: &[WorkloadView]) -> Table {
    let mut table = Table::new(&[
        "NAMESPACE",
        "WORKLOAD",
        "NODE",
        "STATE",
        "CLAIMS",
        "REQUESTED",
        "MIGRATION",
        "ARCHIVED",
        "USED",
        "MEASURED",
    ]);
    for each in workloads {
        let folders = each.host_folders.iter().map(|folder| format!("hostPath:{folder}"));
        let claims: Vec<_> = each.claims.iter().map(|claim| claim.name.clone()).chain(folders).collect();
        table.row(&[
            &each.namespace,
            &each.workload,
            &each.node,
            &format!("{:?}", each.state),
            &claims.join(","),
            &units::bytes(each.claims.iter().map(|claim| claim.requested_bytes).sum()),
            &or_dash(each.migration.as_ref().map(|moving| format!("{} ({:?})", moving.name, moving.phase))),
            &or_dash(each.archive.as_ref().map(|archive| age(archive.taken_at))),
            &or_dash(each.used_bytes.map(units::bytes)),
            &or_dash(each.measured_at.map(age)),
        ]);
    }
    table
}
