//! What a server keeps between requests: cached rights, the activity log and the latest snapshot.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_engine::access::{Activity, Authorizer, User};
use drover_engine::{Engine, webhook};
use drover_model::activity::Entry;
use drover_model::rights::{Right, Rights};
use drover_model::view::webhook::WebhookView;
use tokio::sync::watch;

use crate::{Caller, Snapshot, lock};

/// A burst of changes in the cluster becomes one update in this time.
const UPDATE_INTERVAL: Duration = Duration::from_millis(80);

pub struct Service {
    pub engine: Engine,
    authorizer: Arc<Authorizer>,
    activity: Activity,
    webhook: webhook::Watch,
    /// The latest snapshot, and a receiver that tells whether the index has changed since it was taken.
    snapshot: Mutex<(Arc<Snapshot>, watch::Receiver<()>)>,
    changed: watch::Sender<()>,
}

impl Service {
    /// Starts following the cluster. `changed` fires whenever a reader may see something new.
    pub fn start(engine: Engine, changed: watch::Sender<()>) -> Arc<Self> {
        let service = Arc::new(Self {
            authorizer: Arc::new(Authorizer::new(engine.clone())),
            activity: Activity::watch(&engine, changed.clone()),
            webhook: webhook::Watch::start(&engine, changed.clone()),
            snapshot: Mutex::new((Arc::new(Snapshot::new(engine.clone())), engine.changes())),
            changed,
            engine,
        });
        let (pacer, mut changes) = (service.clone(), service.engine.changes());
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                pacer.snapshot();
                pacer.changed.send_replace(());
                tokio::time::sleep(UPDATE_INTERVAL).await;
            }
        });
        service
    }

    pub fn caller(&self, user: User) -> Caller {
        Caller::signed_in(self.engine.clone(), user, self.authorizer.clone())
    }

    /// Wakes whenever a reader may see something new. The channel has no queue, so a slow reader costs nothing.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The entries that `rights` allow, newest first. An entry with no namespace is about a node.
    pub fn activity(&self, rights: &Rights) -> Vec<Entry> {
        let right = |entry: &Entry| if entry.namespace.is_empty() { Right::SeeNodes } else { Right::See };
        let entries = self.activity.entries();
        entries.iter().filter(|entry| rights.has(right(entry), &entry.namespace)).cloned().collect()
    }

    /// The webhook as its watch last saw it, if one is set. The caller must check who may see it.
    pub fn webhook(&self) -> Option<WebhookView> {
        self.webhook.view()
    }

    /// An up-to-date snapshot. All readers share it until the cluster changes.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let (snapshot, changes) = &mut *lock(&self.snapshot);
        if changes.borrow_and_update().has_changed() {
            *snapshot = Arc::new(snapshot.successor());
        }
        snapshot.clone()
    }

    /// A snapshot that is no older than the last wake-up from [`Self::changes`]. Streams use it, so that they
    /// share one snapshot even while the cluster keeps changing.
    pub fn paced_snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).0.clone()
    }
}
