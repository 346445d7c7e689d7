//! The state that all commands which reach the cluster share.

use std::time::Duration;

use drover_engine::{Engine, Result, lease};
use drover_model::{Cluster, Key, Problem, Reason, cluster::Sight};
use drover_service::Caller;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use super::output::{self, Format, Table};

const WATCH_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Session {
    /// Commands read and wait through the engine, and change things only through `drover_service`.
    pub engine: Engine,
    pub caller: Caller,
    pub namespace: String,
    /// The output format, or `None` for plain text.
    pub format: Option<Format>,
}

#[derive(clap::Args)]
pub(super) struct Watch {
    /// Print the list again whenever it changes
    #[arg(short, long)]
    pub watch: bool,
}

#[derive(clap::Args)]
pub(super) struct Scope {
    /// List across all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub watch: Watch,
}

impl Session {
    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    pub(super) fn covers(&self, scope: &Scope, namespace: &str) -> bool {
        scope.all_namespaces || namespace == self.namespace
    }

    /// What to say when a list of `things` is empty.
    pub(super) fn none_found(&self, scope: &Scope, things: &str) -> String {
        match scope.all_namespaces {
            true => format!("There are no {things}."),
            false => {
                format!("There are no {things} in the namespace {}. Add -A to look in all.", self.namespace)
            }
        }
    }

    /// Prints a result in the format that was asked for, or else as `text` does.
    pub(super) fn show<T: Serialize>(&self, value: &T, text: impl FnOnce(&T)) {
        match self.format {
            Some(format) => format.print(value),
            None => text(value),
        }
    }

    pub(super) async fn list<T: Serialize + PartialEq>(
        &self,
        watch: &Watch,
        when_empty: &str,
        find: impl Fn(&Cluster) -> Vec<T>,
        table: impl Fn(&[T]) -> Table,
    ) -> Result<()> {
        let mut shown = None;
        loop {
            let items =
                self.engine.wait_for(|cluster| Some(find(cluster)).filter(|now| Some(now) != shown.as_ref()));
            let items = items.await;
            let is_read = self.print_list(&items, shown.is_some(), when_empty, &table);
            if !watch.watch || !is_read {
                return Ok(());
            }
            shown = Some(items);
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }

    /// Returns whether anyone still reads the output.
    pub(super) fn print_list<T: Serialize>(
        &self,
        items: &[T],
        is_repeat: bool,
        when_empty: &str,
        table: impl Fn(&[T]) -> Table,
    ) -> bool {
        match self.format {
            Some(format) => output::print(format.render(&output::list(items))),
            None if items.is_empty() => {
                output::note(when_empty);
                true
            }
            None => output::print(format_args!("{}{}", if is_repeat { "\n" } else { "" }, table(items))),
        }
    }

    /// Says so if a list of all namespaces has the records of only one.
    pub(super) fn note_sight(&self, scope: &Scope) {
        if let Sight::Records { namespace: Some(own) } = self.engine.read(|cluster| cluster.sight.clone())
            && scope.all_namespaces
        {
            output::note(format_args!("You may not list all namespaces, so this is only {own}."));
        }
    }

    /// Awaits `work`, and meanwhile runs the engine whenever no other holds the Lease.
    pub(super) async fn with_engine<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.engine.is_partial() {
            return work.await;
        }
        let interruption = termination();
        let running = self.engine.start_briefly().await?;
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = interruption => {
                if self.engine.read(|cluster| cluster.records().any(|each| each.is_disrupting())) {
                    output::note("Finishing the cutover first. Interrupt again to leave the workload down.");
                }
                let remedy = "What was asked for stands, and goes on under `drover serve` or the next --wait.";
                Err(Problem::new(Reason::Other, "Interrupted.", remedy))
            }
        };
        tokio::select! {
            () = running.stop() => {}
            () = termination() => {}
        }
        outcome
    }

    /// Warns that a request was recorded, but no engine is running to carry it out.
    pub(super) async fn warn_if_no_engine(&self) {
        if matches!(lease::has_leader(&self.engine).await, Ok(false)) {
            output::note(
                "No engine is running, so nothing happens yet. Run `drover serve`, or repeat with --wait.",
            );
        }
    }
}

/// Resolves at the first SIGINT or SIGTERM after this call.
pub(super) fn termination() -> impl Future<Output = ()> {
    let signals = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
    async move {
        let [Ok(mut interrupt), Ok(mut terminate)] = signals else { return std::future::pending().await };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
