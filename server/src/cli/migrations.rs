//! `drover migrations`

use drover_engine::{Result, lease};
use drover_model::{Cluster, Migration, migration::Control, units, view};
use drover_service::{self as service, moves};

use super::{
    discard, follow,
    migrate::Accepting,
    output::{self, Table, age, or_dash},
    record,
    session::{Scope, Session},
};
use crate::platform;

#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  drover migrations list -A --watch
  drover migrations retry data-db-0-move-1 --wait")]
pub(super) enum Command {
    /// List moves, newest first
    #[command(alias = "ls")]
    List(Scope),
    /// Show one move: where the data is, its progress and its outage
    #[command(alias = "get")]
    Show { name: String },
    /// Try a failed move again, from what it had copied
    Retry {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        accept: Accepting,
    },
    /// End a move that has not switched, and leave the workload on its source
    Cancel(Which),
    /// Stop and switch a move that is held, or whose writes outrun the copy
    Cutover(Which),
    /// Start a new move, with all writes since, to where a finished one came from
    MoveBack {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        accept: Accepting,
    },
    /// Delete, for good, the copy that a move has left on its source
    DiscardSource {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        last: discard::Confirming,
    },
}

#[derive(clap::Args)]
pub(super) struct Which {
    pub name: String,
    /// Wait for the outcome, and run the engine if no other does
    #[arg(long)]
    pub wait: bool,
}

pub(super) async fn run(session: &Session, command: Command) -> Result<()> {
    let caller = &session.caller;
    match command {
        Command::List(scope) => list(session, &scope).await,
        Command::Show { name } => {
            let view = moves::show(caller, &session.key(&name)).await?;
            session.show(&view.migration, |_| record::print(&view));
            Ok(())
        }
        Command::Retry { which, accept } => {
            let retried = moves::retry(caller, &session.key(&which.name), &accept.accept).await?.value;
            follow_control(session, retried, &which, Control::Retry).await
        }
        Command::Cancel(which) => control(session, which, Control::Cancel).await,
        Command::Cutover(which) => control(session, which, Control::Cutover).await,
        Command::MoveBack { which: Which { name, wait }, accept } => {
            let started = moves::move_back(caller, &session.key(&name), &accept.accept).await?;
            follow::report(session, started.value, wait).await
        }
        Command::DiscardSource { which: Which { name, wait }, last } => {
            let copies = service::copies::discard_source(caller, &session.key(&name), last.answer()).await?;
            discard::report_discard(session, copies, wait).await
        }
    }
}

pub(super) async fn control(session: &Session, which: Which, control: Control) -> Result<()> {
    let migration = moves::control(&session.caller, &session.key(&which.name), control).await?.value;
    follow_control(session, migration, &which, control).await
}

pub(super) async fn follow_control(
    session: &Session,
    migration: Migration,
    which: &Which,
    control: Control,
) -> Result<()> {
    // A cancel takes seconds, and a workload may be down until some engine carries it out.
    let wait = which.wait || control == Control::Cancel && !lease::has_leader(&session.engine).await?;
    follow::report(session, migration, wait).await
}

async fn list(session: &Session, scope: &Scope) -> Result<()> {
    session.note_sight(scope);
    let find = |cluster: &Cluster| {
        let all = view::migrations(cluster).into_iter().map(|view| view.migration);
        all.filter(|migration| session.covers(scope, &migration.meta.namespace)).collect()
    };
    let table = |migrations: &[Migration]| {
        let mut table =
            Table::new(&["NAMESPACE", "NAME", "WORKLOAD", "FROM", "TO", "PHASE", "COPIED", "OUTAGE", "AGE"]);
        for Migration { meta, spec, status, .. } in migrations {
            let progress = Some(&status.progress).filter(|progress| progress.pass > 0);
            table.row(&[
                &meta.namespace,
                &meta.name,
                &spec.workload,
                &or_dash(Some(&status.source_node).filter(|node| !node.is_empty())),
                &spec.target_node,
                &format!("{:?}", status.phase),
                &or_dash(
                    progress.map(|p| {
                        format!("{} of {}", units::bytes(p.bytes_done), units::bytes(p.bytes_total))
                    }),
                ),
                &or_dash(status.downtime_seconds.map(units::duration)),
                &age(meta.creation_timestamp),
            ]);
        }
        table.without_first_column_unless(scope.all_namespaces)
    };
    session.list(&scope.watch, &session.none_found(scope, "migrations"), find, table).await?;
    let mut operations = session.engine.read(platform::operations);
    operations.retain(|operation| session.format.is_none() && session.covers(scope, &operation.namespace));
    if !operations.is_empty() {
        output::print(format_args!(
            "\n{}\n{}",
            platform::OPERATIONS_HEADING,
            platform::operations_table(&operations)
        ));
    }
    Ok(())
}
