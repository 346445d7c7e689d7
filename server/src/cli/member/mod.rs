//! The commands as they run for a member: a user who may read Drover's records, and not the cluster.
//!
//! Records are read and written through Kubernetes. All that rests on volumes, nodes or stores is asked of the
//! panel's API, because a decision from a partial index could lose data.

mod archives;
mod moves;

use std::time::Duration;

use drover_engine::{Result, connect::Panel};
use drover_model::{
    Migration, Problem, Reason, Subject,
    view::{Safety, WorkloadView, restore::RestoreTargets},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    Task,
    archive::restore::Manner,
    follow,
    output::{self, Table},
    safety,
    session::{Scope, Session},
    workloads,
};

const WATCH_PAUSE: Duration = Duration::from_secs(2);
const INDEX_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Member {
    pub session: Session,
    /// The panel's address, if one was given.
    pub panel: Option<String>,
    /// What the cluster said when it was to be read whole.
    pub denial: Problem,
}

/// The panel's answer to a change.
#[derive(Deserialize)]
struct Done {
    message: String,
    migration: Option<Migration>,
}

impl Member {
    pub(super) async fn run(&self, task: Task) -> Result<()> {
        match task {
            Task::Workloads(args) => self.workloads(&args.scope).await,
            Task::Safety(args) => self.safety(args).await,
            Task::Migrate(args) => self.migrate(args).await,
            Task::Migrations(command) => self.migrations(command).await,
            Task::Copies(command) => self.copies(command).await,
            Task::Archive(command) => self.archive(command).await,
            _ => Err(self.needs_admin()),
        }
    }

    fn needs_admin(&self) -> Problem {
        Problem { remedy: "This command needs an admin's kubeconfig.".into(), ..self.denial.clone() }
    }

    fn panel(&self) -> Result<Panel> {
        let url = self.panel.as_ref().ok_or_else(|| {
            Problem::new(
                Reason::Forbidden,
                "This rests on the cluster's nodes and volumes, which your kubeconfig may not read.",
                "Add --panel URL, or set DROVER_PANEL, to ask Drover's panel with the same token.",
            )
        })?;
        Panel::at(url, &self.session.engine)
    }

    async fn workloads(&self, scope: &Scope) -> Result<()> {
        let none = self.session.none_found(scope, workloads::THINGS);
        let table =
            |all: &[WorkloadView]| workloads::table(all).without_first_column_unless(scope.all_namespaces);
        self.list(scope, &none, async || self.listed("workloads", scope).await, table).await
    }

    async fn safety(&self, args: safety::Args) -> Result<()> {
        let (scope, question) = (&args.scope, args.question());
        let within = question.within_seconds.map(|it| format!("withinSeconds={it}&")).unwrap_or_default();
        let path = format!("safety?{within}all={}&{}", question.all, self.scope_query(scope));
        let ask = async || self.panel()?.get::<Safety>(&path).await;
        let items = async || Ok(ask().await?.items);
        self.list(scope, &args.when_empty(&self.session), items, |items| args.table(items)).await?;
        args.conclude(ask().await?)
    }

    fn scope_query(&self, scope: &Scope) -> String {
        if scope.all_namespaces { String::new() } else { format!("namespace={}", self.session.namespace) }
    }

    async fn listed<T: DeserializeOwned>(&self, route: &str, scope: &Scope) -> Result<Vec<T>> {
        self.panel()?.get(&format!("{route}?{}", self.scope_query(scope))).await
    }

    async fn list<T: Serialize + PartialEq>(
        &self,
        scope: &Scope,
        when_empty: &str,
        find: impl AsyncFn() -> Result<Vec<T>>,
        table: impl Fn(&[T]) -> Table,
    ) -> Result<()> {
        let mut shown = None;
        loop {
            let items = find().await?;
            let is_read = Some(&items) == shown.as_ref()
                || self.session.print_list(&items, shown.is_some(), when_empty, &table);
            if !scope.watch.watch || !is_read {
                return Ok(());
            }
            shown = Some(items);
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }

    fn workload_path(&self, workload: &Subject) -> String {
        format!("workloads/{}/{workload}", self.session.namespace)
    }

    /// Has the panel make a change, and prints what it says of that.
    async fn change(&self, method: &str, path: &str, body: Value) -> Result<()> {
        self.say(&self.panel()?.send::<Done>(method, path, body).await?.message);
        Ok(())
    }

    fn say(&self, message: &str) {
        self.session.show(&json!({ "message": message }), |_| output::line(message));
    }

    /// Restores the workload or the kept copy at `path`. `body` names the source, if the path does not.
    async fn restore(&self, path: &str, mut body: Value, to: Option<&str>, manner: Manner) -> Result<()> {
        let (panel, session) = (self.panel()?, &self.session);
        let found: RestoreTargets = panel.get(&format!("{path}/restore-targets")).await?;
        if manner.dry_run {
            return self.show_targets(&found, to);
        }
        (body["targetNode"], body["accept"]) = (json!(to), json!(manner.accept.accept));
        if let Some(node) = &found.dead_node {
            super::archive::restore::confirm(session, node, manner.yes).await?;
            body["confirm"] = json!(node);
        }
        let Done { message, migration } = panel.send("POST", &format!("{path}/restore"), body).await?;
        let Some(asked) = migration else {
            self.say(&message);
            return Ok(());
        };
        self.follow(asked, manner.wait).await
    }

    /// Reports on a record that the panel has made.
    async fn follow(&self, asked: Migration, wait: bool) -> Result<()> {
        let indexed = self.session.engine.wait_for(|cluster| {
            cluster.latest(&asked).filter(|it| it.meta.revision() >= asked.meta.revision()).map(drop)
        });
        let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
        follow::report(&self.session, asked, wait).await
    }

    fn show_targets(&self, found: &RestoreTargets, to: Option<&str>) -> Result<()> {
        self.session.show(found, |_| {
            let mut table = Table::new(&["NODE", "VERDICT"]);
            for target in &found.targets {
                let obstacle = found.blockers.iter().chain(&target.blockers).chain(&target.to_accept).next();
                table.row(&[&target.node, &obstacle.map_or("It can take the workload.", |it| &it.message)]);
            }
            output::print(table);
        });
        let Some(to) = to.or(found.best.as_deref()).or(found.targets.first().map(|it| it.node.as_str()))
        else {
            return Ok(());
        };
        let target = found.targets.iter().find(|it| it.node == to).ok_or_else(|| {
            Problem::new(Reason::NotFound, format!("There is no node named {to:?}."), "Choose a listed one.")
        })?;
        found.blockers.iter().chain(&target.blockers).next().cloned().map_or(Ok(()), Err)
    }
}
