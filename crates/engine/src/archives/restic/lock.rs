//! restic's locks: any number of shared ones, or one that is exclusive.
//!
//! A lock counts for as long as its file is there. So its holder looks for that file before each commit, and no clock
//! decides whether it may go on.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use drover_model::{Problem, Reason, Timestamp, units};
use rustic_core::Id;
use serde::{Deserialize, Serialize};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    Repository,
    files::{LOCKS, id_of},
};
use crate::{Result, archives::blocking::blocking};

const USER: &str = "drover";
const REFRESH: Duration = Duration::from_secs(30);
/// Another's lock may be removed at this age. restic itself gives up before its own gets so old.
const STALE_SECONDS: f64 = 1800.0;
const OWN_STALE_SECONDS: f64 = 120.0;
/// restic waits as long between writing a lock and looking for a rival's.
const SETTLE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::archives) enum Access {
    /// It goes on without a lock if the store takes none, since all that it reads is checked.
    Read,
    Write,
    Exclusive,
}

#[derive(Serialize, Deserialize)]
struct LockFile {
    time: Timestamp,
    exclusive: bool,
    #[serde(default)]
    hostname: String,
    #[serde(default)]
    username: String,
    #[serde(default)]
    pid: u32,
}

/// A repository under a lock. Dropping it stops the work that was begun through it.
pub(in crate::archives) struct Locked {
    pub repository: Arc<Repository>,
    refreshing: JoinSet<()>,
}

impl Repository {
    /// Waits for up to `patience` while another holds a lock that rules this one out.
    pub(in crate::archives) async fn lock(
        self: Arc<Self>,
        access: Access,
        patience: Duration,
    ) -> Result<Locked> {
        let (began, mut locked) =
            (Instant::now(), Locked { repository: self.clone(), refreshing: JoinSet::new() });
        while let Err(problem) = self.try_lock(access).await {
            self.unlock().await;
            if problem.reason != Reason::InUse || began.elapsed() > patience {
                return Err(problem);
            }
            // Two that have met must not keep meeting.
            sleep(SETTLE * (2 + Id::random().as_u32() % 8)).await;
        }
        self.files.is_patient.store(true, Relaxed);
        locked.refreshing.spawn(async move {
            while self.files.check_running().is_ok() {
                sleep(REFRESH).await;
                if let Err(problem) = self.refresh(access).await {
                    tracing::warn!("{problem}");
                }
            }
        });
        Ok(locked)
    }

    async fn try_lock(&self, access: Access) -> Result<()> {
        self.check_rivals(access, None).await?;
        let own = match self.write_lock(access).await {
            Err(problem) if access == Access::Read && problem.reason == Reason::Store => return Ok(()),
            written => written?,
        };
        *self.files.own_lock.lock().await = Some(own);
        sleep(SETTLE).await;
        self.check_rivals(access, Some(own)).await
    }

    async fn write_lock(&self, access: Access) -> Result<Id> {
        let (exclusive, username, pid) = (access == Access::Exclusive, USER.into(), std::process::id());
        let sealed = self.cipher.seal_json(&LockFile {
            time: Timestamp::now(),
            exclusive,
            hostname: host(),
            username,
            pid,
        });
        let id = id_of(&sealed);
        self.files.write(LOCKS, &id, sealed.into()).await.map(|()| id)
    }

    async fn refresh(&self, access: Access) -> Result<()> {
        let mut own = self.files.own_lock.lock().await;
        let Some(old) = *own else { return Ok(()) };
        // The new one comes first, so that there is no instant without one.
        *own = Some(self.write_lock(access).await?);
        self.files.require(Some(&old)).await?;
        self.files.remove(LOCKS, &old).await
    }

    async fn check_rivals(&self, access: Access, own: Option<Id>) -> Result<()> {
        let mut listed = self.files.list(LOCKS).await?;
        // restic takes an empty file for a lock that was never written.
        while let Some((id, size)) = listed.pop() {
            if Some(id) == own || size == 0 {
                continue;
            }
            let Some(sealed) = self.files.read(LOCKS, &id).await? else {
                // Its holder may have refreshed it, under a name that the listing lacks.
                listed = self.files.list(LOCKS).await?;
                continue;
            };
            let holder = match self.cipher.open_json::<LockFile>(&sealed) {
                Some(rival) if !rival.exclusive && access != Access::Exclusive => continue,
                Some(rival) if rival.is_stale() && self.files.remove(LOCKS, &id).await.is_ok() => continue,
                Some(LockFile { username, hostname, time, .. }) => {
                    format!("{username} on {hostname}, as of {time:.0}")
                }
                None => format!("the lock {id}, which cannot be read"),
            };
            let message = format!("The repository {} is locked by {holder}.", self.files.address());
            return Err(Problem::new(
                Reason::InUse,
                message,
                "Try again once that has ended. If it has died, run `restic unlock`.",
            ));
        }
        Ok(())
    }

    /// A failure leaves a lock that soon counts as stale.
    async fn unlock(&self) {
        if let Some(own) = self.files.own_lock.lock().await.take() {
            let (client, path) = (&self.files.client, self.files.path(LOCKS, &own));
            let _ =
                client.ask("delete from", object_store::ObjectStoreExt::delete(&client.objects, &path)).await;
        }
    }
}

impl LockFile {
    fn is_stale(&self) -> bool {
        let age = units::seconds_between(self.time, Timestamp::now());
        let has_died =
            || self.hostname == host() && !std::path::Path::new(&format!("/proc/{}", self.pid)).exists();
        age > STALE_SECONDS || self.username == USER && (age > OWN_STALE_SECONDS || has_died())
    }
}

/// It differs from the machine's name, since `restic unlock` sends SIGHUP to a lock's process on its own machine.
fn host() -> String {
    format!("{} (Drover)", rustix::system::uname().nodename().to_string_lossy())
}

impl Locked {
    /// Does some work that blocks, and releases the lock.
    pub(in crate::archives) async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let repository = self.repository.clone();
        let outcome = blocking(move || work(&repository)).await;
        self.release().await;
        outcome
    }

    pub(in crate::archives) async fn release(mut self) {
        self.refreshing.shutdown().await;
        self.repository.unlock().await;
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let repository = self.repository.clone();
        repository.files.end(Problem::new(
            Reason::Other,
            "The work on the store was given up.",
            "Try again.",
        ));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { repository.unlock().await });
        }
    }
}
