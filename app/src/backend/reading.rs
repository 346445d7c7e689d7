//! Answers a query for one user.

use std::sync::Arc;
use std::time::Duration;

use drover_model::declared::Resource;
use drover_model::rights::{Right, Rights};
use drover_model::{Cluster, view};
use drover_service::{Reader, Snapshot};
use jiff::Timestamp;

use super::{Scene, Viewer};
use crate::live::delta::lines;
use crate::live::{Loaded, Reading};
use crate::queries::{Answer, AnyQuery};
use crate::refusal::Refusal;

impl Viewer {
    /// Answers at once. A slow part, such as a plan, is absent until it has been fetched.
    pub async fn read(&self, snapshot: &Snapshot, query: &AnyQuery) -> Loaded {
        self.read_with(self.rights_for(query, snapshot).await?, snapshot, query).await
    }

    /// The answer as a stream sends it. Streams whose readers have the same rights share the costly ones.
    pub async fn read_lines(&self, snapshot: &Arc<Snapshot>, query: &AnyQuery) -> Arc<str> {
        let rights = match self.rights_for(query, snapshot).await {
            Ok(rights) => rights,
            Err(refusal) => return lines(&Loaded::Err(refusal)).into(),
        };
        if let Some(text) = self.backend.answers.find(snapshot, query, &rights) {
            return text;
        }
        let text = Arc::from(lines(&self.read_with(rights.clone(), snapshot, query).await));
        self.backend.answers.offer(snapshot, query, rights, &text);
        text
    }

    async fn read_with(&self, rights: Rights, snapshot: &Snapshot, query: &AnyQuery) -> Loaded {
        let user = self.caller.name().await;
        let reader = Reader::new(snapshot, &rights);
        let scene = Scene {
            backend: &self.backend,
            caller: &self.caller,
            reader,
            snapshot,
            rights: &rights,
            user: &user,
            now: Timestamp::now(),
        };
        Ok(Reading { answer: query.answer(&scene).await?, rights })
    }

    /// Waits for the slow parts, because a browser without WebAssembly gets no later update.
    pub(crate) async fn read_whole(&self, query: &AnyQuery) -> Loaded {
        let began = tokio::time::Instant::now();
        let mut changes = self.backend.service.changes();
        loop {
            let reading = self.read(&self.backend.service.snapshot(), query).await?;
            let Some(patience) = patience(&reading.answer) else { return Ok(reading) };
            if tokio::time::timeout_at(began + patience, changes.changed()).await.is_err() {
                return Ok(reading);
            }
        }
    }

    /// Each right costs a review for each namespace, so a query asks only about those that it needs.
    async fn rights_for(&self, query: &AnyQuery, snapshot: &Snapshot) -> Result<Rights, Refusal> {
        use AnyQuery::*;
        let mut rights = self.caller.rights(snapshot).await?;
        let resources = match query {
            Declarations((it, _)) | Declaration((it, _)) | Edit((it, _)) | Undeclare((it, _)) => vec![*it],
            Overview(()) => self.backend.service.engine.read(troubled_resources),
            _ => Vec::new(),
        };
        for resource in resources {
            rights.0.extend(self.caller.rights_over(resource, snapshot).await?.0);
        }
        let shows_archives =
            matches!(query, Overview(()) | Workload(_) | Archives(_) | Archive(_) | LookInStore(()))
                || matches!(
                    query,
                    TakeArchive(_) | Schedule(_) | Browse(_) | DeleteArchive(_) | Restore(_) | Recover(_)
                );
        if shows_archives {
            rights.0.extend(self.caller.rights_among(&Right::OVER_ARCHIVES, snapshot).await?.0);
        }
        if matches!(query, Workload(_) | Standby(_)) {
            rights.0.extend(self.caller.rights_among(&Right::OVER_STANDBYS, snapshot).await?.0);
        }
        if *query == Settings(()) {
            rights.0.extend(self.caller.rights_among(&Right::OVER_SETTINGS, snapshot).await?.0);
        }
        Ok(rights)
    }
}

fn troubled_resources(cluster: &Cluster) -> Vec<Resource> {
    let is_troubled = |resource: &Resource| view::declared::troubled(cluster).any(|(it, ..)| it == *resource);
    [Resource::Microservice, Resource::NfsVolume].into_iter().filter(is_troubled).collect()
}

/// How long to wait for the rest of an answer that is not whole.
fn patience(answer: &Answer) -> Option<Duration> {
    let (is_partial, seconds) = match answer {
        Answer::Move(dialog) => (dialog.plan.is_none(), 45.0),
        Answer::Standby(dialog) => (dialog.is_measuring, 45.0),
        Answer::Retire(dialog) => (dialog.plan.is_none(), 45.0),
        Answer::Archives(page) => (page.in_store.as_ref().is_some_and(|store| store.is_reading), 45.0),
        Answer::Migration(page) => (page.notes.is_none(), 0.5),
        _ => return None,
    };
    is_partial.then(|| Duration::from_secs_f64(seconds))
}
