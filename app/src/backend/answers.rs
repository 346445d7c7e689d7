//! The answers that streams have just made, so that one change costs one answer and not one for each open page.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use drover_model::rights::Rights;
use drover_service::Snapshot;

use super::lock;
use crate::queries::AnyQuery;

/// An answer also depends on the time, so it does not last as long as its snapshot may.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct SharedAnswers(Mutex<Vec<Shared>>);

struct Shared {
    snapshot: Weak<Snapshot>,
    query: AnyQuery,
    rights: Rights,
    text: Arc<str>,
    made: Instant,
}

impl SharedAnswers {
    pub(super) fn find(
        &self,
        snapshot: &Arc<Snapshot>,
        query: &AnyQuery,
        rights: &Rights,
    ) -> Option<Arc<str>> {
        let mut all = lock(&self.0);
        all.retain(|it| it.made.elapsed() < LIFETIME && it.snapshot.strong_count() > 0);
        let is_same = |it: &&Shared| {
            it.snapshot.as_ptr() == Arc::as_ptr(snapshot) && it.query == *query && it.rights == *rights
        };
        all.iter().find(is_same).map(|it| it.text.clone())
    }

    /// Keeps the answer only if it depends on nothing but the cluster and the rights.
    pub(super) fn offer(&self, snapshot: &Arc<Snapshot>, query: &AnyQuery, rights: Rights, text: &Arc<str>) {
        use AnyQuery::*;
        if matches!(query, Overview(()) | Nodes(_) | Node(_) | Workloads(_) | Migrations(_) | KeptCopies(_)) {
            let (snapshot, query, text) = (Arc::downgrade(snapshot), query.clone(), text.clone());
            lock(&self.0).push(Shared { snapshot, query, rights, text, made: Instant::now() });
        }
    }
}
