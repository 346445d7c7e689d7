//! `drover archive list`, `verify` and `delete`

use drover_engine::Result;
use drover_model::{
    Cluster, Key, Problem, Reason, Subject,
    archive::{Receipt, Store},
    group, units,
    view::archive::{self, ArchiveView},
};
use drover_service::{Done, archives};
use indicatif::ProgressBar;

use super::StoreArgs;
use crate::cli::{
    output::{self, Table, age, or_dash},
    session::{Scope, Session},
};

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only this workload's
    #[arg(value_name = "KIND/NAME")]
    pub workload: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// An archive, or a workload for all of its own [default: all in the namespace]
    #[arg(value_name = "ID|KIND/NAME")]
    pub which: Option<String>,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(clap::Args)]
pub(crate) struct Delete {
    pub id: String,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Only drop the cluster's record, and leave the store alone. For an archive that is really gone
    #[arg(long, conflicts_with = "store")]
    pub forget: bool,
    #[command(flatten)]
    pub last: crate::cli::discard::Confirming,
}

fn is_of(cluster: &Cluster, view: &ArchiveView, workload: Option<&Subject>) -> bool {
    workload.is_none_or(|workload| {
        match (group::resolve(cluster, &view.namespace, workload), &view.receipt) {
            (Ok(group), _) => view.is_of(&group),
            (Err(_), receipt) => {
                view.workload == *workload || receipt.as_ref().is_some_and(|it| it.is_named_by(workload))
            }
        }
    })
}

pub(super) async fn list(session: &Session, List { workload, store, scope }: List) -> Result<()> {
    let workload: Option<Subject> = workload.map(|text| text.parse()).transpose()?;
    session.note_sight(&scope);
    let in_store = match store.given()? {
        Some(_) if scope.watch.watch => {
            return Err(Problem::new(
                Reason::Invalid,
                "A store cannot be watched.",
                "Leave out --store or --watch.",
            ));
        }
        Some(store) => Some(
            archives::list_store(&session.caller, &store, &session.namespace, scope.all_namespaces).await?,
        ),
        None => None,
    };
    in_store
        .iter()
        .flat_map(|found| &found.problems)
        .for_each(|it| output::note(format_args!("warning: {}", it.message)));
    let find = |cluster: &Cluster| {
        let mut views =
            in_store.as_ref().map_or_else(|| archive::list(cluster), |found| found.archives.clone());
        views.retain(|view| {
            session.covers(&scope, &view.namespace) && is_of(cluster, view, workload.as_ref())
        });
        views
    };
    let hint = if in_store.is_some() { "" } else { " Add --store URL to look in a store." };
    let none = match &workload {
        Some(workload) => {
            let unknown =
                session.engine.read(|cluster| group::resolve(cluster, &session.namespace, workload).err());
            let unknown = unknown.filter(|_| !scope.all_namespaces && !session.engine.is_partial());
            unknown.map_or_else(
                || session.none_found(&scope, &format!("archives of {workload}")) + hint,
                |problem| problem.to_string(),
            )
        }
        None => session.none_found(&scope, "archives") + hint,
    };
    let table = |views: &[ArchiveView]| table(views).without_first_column_unless(scope.all_namespaces);
    session.list(&scope.watch, &none, find, table).await
}

fn table(views: &[ArchiveView]) -> Table {
    let mut table = Table::new(&["NAMESPACE", "ID", "WORKLOAD", "STATE", "TAKEN", "SIZE", "AGE", "STORE"]);
    for view in views {
        let receipt = view.receipt.as_ref();
        table.row(&[
            &view.namespace,
            &view.id,
            &view.workload,
            &format!("{:?}", view.state),
            &or_dash(receipt.map(Receipt::manner)),
            &or_dash(receipt.map(|receipt| units::bytes(receipt.bytes()))),
            &age(view.taken_at),
            &view.store.label(),
        ]);
    }
    table
}

/// Verifies every chosen archive, and fails if any is damaged.
pub(super) async fn verify(session: &Session, Verify { which, store }: Verify) -> Result<()> {
    let store = store.given()?;
    let (chosen, mut problems) = match which.as_deref() {
        Some(id) if !id.contains('/') => (vec![(id.to_owned(), store)], Vec::new()),
        workload => all_of(session, workload.map(str::parse).transpose()?, store).await?,
    };
    let mut whole = Vec::new();
    for (id, store) in &chosen {
        match verify_one(session, &session.key(id), store.as_ref()).await {
            Ok(done) if session.format.is_some() => whole.push(done.value),
            Ok(done) => output::line(done.message),
            Err(problem) => problems.push(problem),
        }
    }
    session.show(&output::list(&whole), |_| {});
    let last = problems.pop();
    problems.iter().for_each(|problem| output::note(format_args!("error: {problem}")));
    last.map_or(Ok(()), Err)
}

type Chosen = (Vec<(String, Option<Store>)>, Vec<Problem>);

pub(crate) async fn all_of(
    session: &Session,
    workload: Option<Subject>,
    store: Option<Store>,
) -> Result<Chosen> {
    let (mut views, problems) = match &store {
        Some(store) => archives::list_store(&session.caller, store, &session.namespace, false)
            .await
            .map(|it| (it.archives, it.problems))?,
        None => (session.engine.read(archive::list), Vec::new()),
    };
    views.retain(|view| view.namespace == session.namespace && view.receipt.is_some());
    session.engine.read(|cluster| views.retain(|view| is_of(cluster, view, workload.as_ref())));
    if views.is_empty() && problems.is_empty() {
        let message = format!("There is no such archive in the namespace {}.", session.namespace);
        return Err(Problem::new(
            Reason::NotFound,
            message,
            "Check `drover archive list -A`, or add --store URL.",
        ));
    }
    Ok((views.into_iter().map(|view| (view.id, store.clone().or(Some(view.store)))).collect(), problems))
}

async fn verify_one(session: &Session, key: &Key, store: Option<&Store>) -> Result<Done<ArchiveView>> {
    let (engine, bar) = (&session.engine, ProgressBar::new_spinner());
    let show = async {
        loop {
            let read = engine.read(|cluster| cluster.verifying.values().sum());
            bar.set_message(format!("Reading {}: {}", key.name, units::bytes(read)));
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
        }
    };
    let outcome = tokio::select! { outcome = archives::verify(&session.caller, key, store) => outcome, never = show => never };
    bar.finish_and_clear();
    Ok(outcome?)
}

pub(super) async fn delete(session: &Session, Delete { id, store, forget, last }: Delete) -> Result<()> {
    let (caller, key) = (&session.caller, session.key(&id));
    if forget {
        let (id, _) = drover_engine::archives::locate_archive(&session.engine, &key, None)?;
        let done = archives::forget(caller, &key).await?;
        let forgotten = serde_json::json!({ "namespace": session.namespace, "id": id, "forgotten": true });
        session.show(&forgotten, |_| output::line(&done.message));
        return Ok(());
    }
    let done = archives::delete(caller, &key, store.given()?.as_ref(), last.answer()).await?;
    let deleted = serde_json::json!({ "namespace": session.namespace, "id": done.value });
    session.show(&deleted, |_| output::line(&done.message));
    Ok(())
}
