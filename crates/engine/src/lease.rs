//! The Lease under which one engine acts. Safety does not rest on it: every write is conditional too.
//!
//! A holder also listens on an abstract socket, which the kernel closes with its process. So an engine on
//! the same machine sees at once that the holder has died, and need not wait for the Lease to run out.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use drover_model::{Reason, Timestamp, names, units};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, ResourceExt};
use tokio::{
    io::AsyncReadExt,
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::{Engine, Result, api, error, install};

const NAME: &str = "drover-engine";
const MACHINE: &str = "drover.internal/machine";
const DURATION: Duration = Duration::from_secs(15);
/// How long a renewal lets the holder act. It is well below `DURATION`, after which another engine may take
/// over.
const TRUSTED_FOR: Duration = Duration::from_secs(11);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A renewal that is this old by the wall clock counts as expired, since no plausible clock skew is that
/// large.
const LONG_GONE_SECONDS: f64 = 120.0;

/// The time until which this engine may act.
#[derive(Clone)]
pub(crate) struct Term(Arc<Mutex<Instant>>);

impl Term {
    pub(crate) fn is_current(&self) -> bool {
        Instant::now() < *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn extend(&self, from: Instant) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = from + TRUSTED_FOR;
    }
}

pub(crate) struct Candidate {
    engine: Engine,
    leases: Api<Lease>,
    identity: String,
    /// Identifies this machine in the Lease. It is `None` if this process could not open its socket.
    machine: Option<String>,
    _socket: JoinSet<()>,
}

impl Candidate {
    pub(crate) fn new(engine: &Engine) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let identity = format!(
            "{}_{}_{:x}",
            names::shorten(host.trim(), 40),
            std::process::id(),
            Timestamp::now().as_nanosecond()
        );
        let listener = UnixListener::bind(socket_path(&identity)).ok();
        let machine = listener.as_ref().and(machine());
        let mut socket = JoinSet::new();
        if let Some(listener) = listener {
            socket.spawn(keep_callers(listener));
        }
        Self {
            engine: engine.clone(),
            leases: Api::namespaced(engine.client(), names::NAMESPACE),
            identity,
            machine,
            _socket: socket,
        }
    }

    pub(crate) async fn acquire(&self) -> Term {
        let mut unchanged_since = (None, Instant::now());
        loop {
            let asked_at = Instant::now();
            match self.try_acquire(&mut unchanged_since).await {
                Ok(true) => return Term(Arc::new(Mutex::new(asked_at + TRUSTED_FOR))),
                Ok(false) => {}
                // Someone has deleted Drover's namespace, and a workload may be fenced.
                Err(problem)
                    if problem.reason == Reason::NotFound
                        && install::install_namespace(&self.engine).await.is_ok() =>
                {
                    sleep(LOOK_EVERY).await
                }
                Err(problem) => {
                    if ![Reason::Conflict, Reason::ClusterUnreachable].contains(&problem.reason) {
                        tracing::warn!("{problem}");
                    }
                    sleep(LOOK_EVERY).await;
                }
            }
        }
    }

    /// Keeps renewing the Lease, and returns when this engine has lost it.
    pub(crate) async fn renew(&self, term: &Term) {
        let mut pause = RENEW_EVERY;
        while term.is_current() {
            sleep(pause).await;
            let asked_at = Instant::now();
            let renewal = async {
                match self.read().await?.filter(|lease| holder(lease) == Some(&self.identity)) {
                    Some(lease) => self.write(Some(lease), Some(&self.identity)).await.map(|()| true),
                    None => Ok(false),
                }
            };
            pause = match timeout(RENEW_EVERY, renewal).await {
                Ok(Ok(true)) if term.is_current() => {
                    term.extend(asked_at);
                    RENEW_EVERY
                }
                Ok(Ok(_)) => return,
                _ => LOOK_EVERY,
            };
        }
    }

    pub(crate) async fn release(&self) -> Result<()> {
        match self.read().await?.filter(|lease| holder(lease) == Some(&self.identity)) {
            Some(lease) => self.write(Some(lease), None).await,
            None => Ok(()),
        }
    }

    /// Tries once to take the Lease. If another engine holds it, waits a little and returns `false`.
    async fn try_acquire(&self, unchanged_since: &mut (Option<String>, Instant)) -> Result<bool> {
        let lease = self.read().await?;
        if let Some(lease) = lease.as_ref().filter(|lease| holder(lease) != Some(&self.identity)) {
            if lease.resource_version() != unchanged_since.0 {
                *unchanged_since = (lease.resource_version(), Instant::now());
            }
            if unchanged_since.1.elapsed() < DURATION && is_held(lease).await {
                match call_holder(lease).await {
                    Some(Ok(mut socket)) => drop(timeout(LOOK_EVERY, socket.read_u8()).await),
                    _ => sleep(LOOK_EVERY).await,
                }
                return Ok(false);
            }
        }
        self.write(lease, Some(&self.identity)).await.map(|()| true)
    }

    async fn read(&self) -> Result<Option<Lease>> {
        error::call("read the engine's Lease", self.leases.get_opt(NAME)).await
    }

    async fn write(&self, present: Option<Lease>, holder: Option<&String>) -> Result<()> {
        let mut lease = present.clone().unwrap_or_default();
        lease.metadata.name = Some(NAME.into());
        lease.annotations_mut().insert(MACHINE.into(), self.machine.clone().unwrap_or_default());
        lease.spec = Some(LeaseSpec {
            holder_identity: holder.cloned(),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let (what, params) = ("write the engine's Lease", api::post_params(false));
        match present {
            Some(_) => error::call(what, self.leases.replace(NAME, &params, &lease)).await.map(drop),
            None => error::call(what, self.leases.create(&params, &lease)).await.map(drop),
        }
    }
}

/// Whether some engine, this one or another, seems to be carrying out moves.
pub async fn has_leader(engine: &Engine) -> Result<bool> {
    // Such a user can neither read the Lease nor take it, and so must count on another's engine.
    if engine.is_partial() {
        return Ok(true);
    }
    let leases = Api::<Lease>::namespaced(engine.client(), names::NAMESPACE);
    match error::call("read the engine's Lease", leases.get_opt(NAME)).await? {
        Some(lease) => Ok(is_held(&lease).await),
        None => Ok(false),
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

async fn is_held(lease: &Lease) -> bool {
    let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
    let is_recent =
        renewed.is_some_and(|time| units::seconds_between(time.0, Timestamp::now()) < LONG_GONE_SECONDS);
    let is_dead = matches!(call_holder(lease).await, Some(Err(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused);
    holder(lease).is_some() && is_recent && !is_dead
}

/// Connects to the holder's socket. Returns `None` if the holder is on another machine.
async fn call_holder(lease: &Lease) -> Option<std::io::Result<UnixStream>> {
    let holder = holder(lease)
        .filter(|_| machine().is_some_and(|own| lease.annotations().get(MACHINE) == Some(&own)))?;
    Some(UnixStream::connect(socket_path(holder)).await)
}

/// Holds each caller's connection open until the caller closes it, or this process ends.
async fn keep_callers(listener: UnixListener) {
    let mut callers = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((mut caller, _)) => drop(callers.spawn(async move { caller.read_u8().await })),
            Err(_) => sleep(LOOK_EVERY).await,
        }
        while callers.try_join_next().is_some() {}
    }
}

fn socket_path(identity: &str) -> String {
    format!("\0{NAME}-{identity}")
}

/// Returns an id that is equal for processes that share abstract sockets: the same boot and network
/// namespace.
fn machine() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), std::fs::read_link("/proc/self/ns/net").ok()?.display()))
}
