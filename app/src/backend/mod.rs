//! The server's half of the panel. It answers queries from the service's snapshot, and delivers replies.

mod answers;
mod archives;
mod concerns;
mod declared;
mod dialogs;
mod fetched;
mod listing;
mod maintenance;
mod nodes;
mod overview;
mod pages;
mod reading;
mod scene;
mod settings;
mod standbys;
mod visit;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drover_engine::Engine;
use drover_engine::access::User;
use drover_engine::archives::{ArchivedFile, Found};
use drover_model::Problem;
use drover_model::operations::retire::Retirement;
use drover_model::plan::Plan;
use drover_model::view::Note;
use drover_service::{Caller, Service};
use tokio::sync::watch;

use self::answers::SharedAnswers;
use self::fetched::Fetched;
pub(crate) use self::scene::Scene;
pub(crate) use self::visit::perform;
pub use self::visit::{Replies, Visit};
use crate::refusal::{Code, Refusal};

/// How many rows a list shows when it is only one part of a page.
const FEW: usize = 10;

/// The service, and the slow answers that all open pages share.
pub struct Backend {
    pub service: Arc<Service>,
    answers: SharedAnswers,
    plans: Fetched<Result<Box<Plan>, Refusal>>,
    retirements: Fetched<Result<Box<Retirement>, Refusal>>,
    notes: Fetched<Vec<Note>>,
    disks: Fetched<()>,
    stores: Fetched<Result<Found, Problem>>,
    folders: Fetched<Result<Arc<[ArchivedFile]>, Problem>>,
}

/// The backend, as one signed-in user may use it.
#[derive(Clone)]
pub struct Viewer {
    pub backend: Arc<Backend>,
    pub caller: Caller,
}

impl Backend {
    pub fn start(engine: Engine) -> Arc<Self> {
        let changed = watch::Sender::new(());
        Arc::new(Self {
            answers: SharedAnswers::default(),
            plans: Fetched::new(changed.clone()),
            retirements: Fetched::new(changed.clone()),
            notes: Fetched::new(changed.clone()),
            disks: Fetched::new(changed.clone()),
            stores: Fetched::new(changed.clone()),
            folders: Fetched::new(changed.clone()),
            service: Service::start(engine, changed),
        })
    }

    pub fn viewer(self: &Arc<Self>, user: User) -> Viewer {
        Viewer { backend: self.clone(), caller: self.service.caller(user) }
    }
}

/// Runs `work` to its end, even if the request that asked for it goes away.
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
