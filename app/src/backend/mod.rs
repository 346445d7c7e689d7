//! The server's half of the panel: what pages, server functions and the REST API all go through.

mod actions;
mod archives;
mod declared;
mod dialogs;
mod felis;
mod fetched;
mod forms;
mod listing;
mod scene;
mod screens;
mod snapshot;
mod viewer;
mod visit;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drover_engine::access::{Activity, Authorizer, User};
use drover_engine::{Engine, Found};
use drover_model::Problem;
use drover_model::activity::Entry;
use drover_model::plan::Plan;
use drover_model::view::Note;
use tokio::sync::watch;

pub use self::actions::{Action, Done, NodeId};
pub use self::archives::{ArchiveAction, ArchiveDone};
use self::fetched::Fetched;
pub use self::snapshot::Snapshot;
pub use self::viewer::Viewer;
pub use self::visit::{Replies, Visit};
use crate::refusal::{Code, Refusal};
use crate::rights::{Right, Rights};

/// A burst of changes in the cluster becomes one update in this time.
const UPDATE_INTERVAL: Duration = Duration::from_millis(80);

pub struct Backend {
    pub engine: Engine,
    authorizer: Authorizer,
    activity: Activity,
    /// With what tells whether the index has changed since it was taken.
    snapshot: Mutex<(Arc<Snapshot>, watch::Receiver<()>)>,
    plans: Fetched<Result<Box<Plan>, Refusal>>,
    notes: Fetched<Vec<Note>>,
    disks: Fetched<()>,
    stores: Fetched<Result<Found, Problem>>,
    changed: watch::Sender<()>,
}

impl Backend {
    pub fn start(engine: Engine) -> Arc<Self> {
        let changed = watch::Sender::new(());
        let backend = Arc::new(Self {
            authorizer: Authorizer::new(engine.clone()),
            activity: Activity::watch(&engine, changed.clone()),
            snapshot: Mutex::new((Arc::new(Snapshot::new(engine.clone())), engine.changes())),
            plans: Fetched::new(changed.clone()),
            notes: Fetched::new(changed.clone()),
            disks: Fetched::new(changed.clone()),
            stores: Fetched::new(changed.clone()),
            changed,
            engine,
        });
        let (pacer, mut changes) = (backend.clone(), backend.engine.changes());
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                pacer.snapshot();
                pacer.changed.send_replace(());
                tokio::time::sleep(UPDATE_INTERVAL).await;
            }
        });
        backend
    }

    pub fn viewer(self: &Arc<Self>, user: User) -> Viewer {
        Viewer { backend: self.clone(), user }
    }

    /// Wakes whenever a screen may have changed. It holds no queue, so a slow reader costs nothing.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Newest first. A record about no namespace is about a node.
    pub fn activity(&self, rights: &Rights) -> Vec<Entry> {
        let right = |entry: &Entry| if entry.namespace.is_empty() { Right::SeeNodes } else { Right::See };
        self.activity
            .entries()
            .iter()
            .filter(|entry| rights.has(right(entry), &entry.namespace))
            .cloned()
            .collect()
    }

    /// Shared by all readers until the cluster changes.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let (snapshot, changes) = &mut *lock(&self.snapshot);
        if changes.borrow_and_update().has_changed() {
            *snapshot = Arc::new(snapshot.successor());
        }
        snapshot.clone()
    }

    /// No older than the last of [`Self::changes`]. Streams take this one, so a busy cluster does not give each its own.
    pub fn paced_snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).0.clone()
    }
}

/// Runs to its end even if the request that asked for it goes away.
pub async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    let interrupted =
        |error| Refusal::new(Code::Unavailable, format!("The action was interrupted: {error}."));
    tokio::spawn(work).await.map_err(interrupted)?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
