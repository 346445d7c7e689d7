//! What an engine does while it holds the Lease.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::{sync::watch, task::JoinHandle};

use crate::{
    Engine, Result, drain, install,
    lease::{Candidate, Term},
    migrations, nodes, standbys, tidy,
};

/// How long a background duty waits after a change, so that it handles a burst only once.
const SETTLE: Duration = Duration::from_millis(200);

/// An engine that acts whenever it holds the Lease. Dropping it is as abrupt as a crash, and as safe.
pub struct Running {
    closing: watch::Sender<bool>,
    task: JoinHandle<()>,
}

/// An engine that holds the Lease, for as long as it does.
#[derive(Clone)]
pub(crate) struct Leader {
    pub engine: Engine,
    pub term: Term,
    /// Becomes true at shutdown. From then on no workload is stopped, and the duties end as soon as none is
    /// down.
    pub closing: watch::Receiver<bool>,
}

impl Engine {
    /// Installs what Drover needs, and competes for the Lease in the background.
    pub async fn start(&self) -> Result<Running> {
        self.compete(true).await
    }

    /// Starts the engine for the length of one CLI command. It does not run schedules: their stores are not
    /// on this machine's disk, and an archive that it began would keep its lock after the command ends.
    pub async fn start_briefly(&self) -> Result<Running> {
        self.compete(false).await
    }

    async fn compete(&self, keeps_schedules: bool) -> Result<Running> {
        install::install(self).await?;
        install::install_optional(self).await;
        let (closing, closed) = watch::channel(false);
        let engine = self.clone();
        let run = async move {
            tokio::select! {
                () = Box::pin(campaign(engine.clone(), closed, keeps_schedules)) => {}
                () = standbys::listen(&engine) => {}
            }
        };
        Ok(Running { closing, task: tokio::spawn(run) })
    }
}

impl Running {
    /// Waits until no workload is down, and then releases the Lease. Other moves wait for the next engine.
    pub async fn stop(mut self) {
        self.closing.send_replace(true);
        let _ = (&mut self.task).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn campaign(engine: Engine, mut closing: watch::Receiver<bool>, keeps_schedules: bool) {
    let candidate = Candidate::new(&engine);
    loop {
        engine.0.is_leading.store(false, Relaxed);
        let term = tokio::select! {
            biased;
            _ = closing.wait_for(|closing| *closing) => break,
            term = candidate.acquire() => term,
        };
        engine.0.is_leading.store(true, Relaxed);
        tracing::debug!("this engine holds the Lease");
        let leader = Leader { engine: engine.clone(), term: term.clone(), closing: closing.clone() };
        tokio::select! {
            () = candidate.renew(&term) => tracing::warn!("This engine lost the Lease, and waits to get it back."),
            () = migrations::supervise(&leader) => break,
            // These are large, and a debug build copies them about on the stack.
            _ = Box::pin(background_duties(&leader, keeps_schedules)) => {}
            () = Box::pin(schedules(&leader)), if keeps_schedules => {}
        }
    }
    if engine.0.is_leading.load(Relaxed) {
        let _ = tokio::time::timeout(Duration::from_secs(2), crate::usage::remove_pods(&engine)).await;
    }
    // If this fails, the Lease runs out by itself.
    let _ = tokio::time::timeout(Duration::from_secs(2), candidate.release()).await;
    let _ = tokio::time::timeout(Duration::from_secs(3), nodes::end_checks(&engine)).await;
}

/// Runs the leader's duties other than moves and schedules. It never returns.
async fn background_duties(leader: &Leader, is_lasting: bool) {
    let stores = crate::archives::StoreChecks::new(is_lasting);
    tokio::join!(
        leader.repeat(|engine| stores.check_due(engine)),
        leader.repeat(tidy::tidy),
        leader.repeat(drain::advance),
        standbys::supervise(leader),
        crate::usage::keep_measuring(leader),
        crate::declared::reconcile(leader),
        leader.repeat(crate::nodes::upkeep)
    );
}

/// Runs the duties that an engine skips if it lasts only for one command. It never returns.
async fn schedules(leader: &Leader) {
    tokio::join!(
        leader.repeat(crate::archives::take_due),
        leader.repeat(crate::archives::prune),
        leader.repeat(crate::archives::rehearse),
        Box::pin(leader.repeat(standbys::fail_over)),
        crate::webhook::tell(leader)
    );
}

impl Leader {
    pub(crate) fn may_act(&self) -> bool {
        self.term.is_current() && self.engine.trouble().is_none()
    }

    /// Runs `duty` after every change in the cluster, and at least every few seconds for what falls due.
    pub(crate) async fn repeat<'a, Work: Future<Output = Result<()>>>(
        &'a self,
        duty: impl Fn(&'a Engine) -> Work,
    ) {
        let mut changes = self.engine.changes();
        let mut last_problem = None;
        loop {
            if self.may_act() && !*self.closing.borrow() {
                let problem = duty(&self.engine).await.err();
                if let Some(problem) =
                    problem.as_ref().filter(|problem| problem.reason != drover_model::Reason::Conflict)
                {
                    if last_problem.as_ref() != Some(problem) {
                        tracing::warn!("{problem}");
                    }
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
                last_problem = problem;
            }
            let _ = tokio::time::timeout(Duration::from_secs(5), changes.changed()).await;
            tokio::time::sleep(SETTLE).await;
            changes.mark_unchanged();
        }
    }
}
