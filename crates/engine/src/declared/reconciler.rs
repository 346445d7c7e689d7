//! The loop that both resources share: ask the model, make its one write, and report what is true.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    cluster::{Meta, Table},
    declared::{Report, Survey, Verdict},
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};

use super::apply::{self, judged};
use crate::{Engine, Result, error, events, index::Indexed, leader::Leader};

const BATCH: usize = 64;
const AT_ONCE: usize = 16;
/// The first pause before a write is repeated. It is also long enough for the index to show the write.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub(super) trait Reconciled: Indexed {
    type Status: Report + Send + Sync;
    type Action: PartialEq + Send + Sync;

    fn all(cluster: &Cluster) -> &Table<Self::Fact>;
    fn status_of(fact: &Self::Fact) -> &Self::Status;
    fn decide(survey: &Survey, fact: &Self::Fact) -> Verdict<Self::Status, Self::Action>;

    /// Makes the write. It may add to `status` what only the write's result can tell.
    fn perform(
        engine: &Engine,
        owner: &Meta,
        action: &Self::Action,
        status: &mut Self::Status,
    ) -> impl Future<Output = Result<()>> + Send;
}

pub(super) struct Reconciler<'a, K: Reconciled> {
    leader: &'a Leader,
    /// The latest attempts, keyed by the resource's UID. Losing them only makes a write come sooner.
    attempts: Mutex<HashMap<String, Attempt<K::Action>>>,
}

/// The latest write for a resource. The same one is made again only after a pause that grows.
struct Attempt<Action> {
    action: Action,
    refusal: Option<Problem>,
    at: Instant,
    pause: Duration,
}

struct Job<K: Reconciled> {
    meta: Meta,
    stored: K::Status,
    status: K::Status,
    /// The write to make, and the pause before it may be repeated.
    action: Option<(K::Action, Duration)>,
}

impl<'a, K: Reconciled> Reconciler<'a, K> {
    pub(super) fn new(leader: &'a Leader) -> Self {
        Self { leader, attempts: Mutex::default() }
    }

    pub(super) async fn run(self) {
        self.leader.repeat(|_| self.pass()).await;
    }

    /// Takes one step for every resource that needs one. With many resources, the first batch is finished
    /// first, so that Kubernetes can start on it. Returns the first failure to write a status.
    async fn pass(&self) -> Result<()> {
        loop {
            let mut jobs = self.leader.engine.read(|cluster| self.jobs(cluster));
            let rest = jobs.split_off(jobs.len().min(BATCH));
            let outcome = self.work_on(jobs).await;
            if rest.is_empty() || outcome.is_err() || !self.leader.may_act() {
                return outcome.and(self.work_on(rest).await);
            }
        }
    }

    fn work_on(&self, jobs: Vec<Job<K>>) -> BoxFuture<'_, Result<()>> {
        let work: Vec<_> = jobs.into_iter().map(|job| self.work(job).boxed()).collect();
        stream::iter(work)
            .buffer_unordered(AT_ONCE)
            .fold(Ok(()), |first, next| std::future::ready(first.and(next)))
            .boxed()
    }

    fn jobs(&self, cluster: &Cluster) -> Vec<Job<K>> {
        let (survey, mut attempts) = (Survey::new(cluster), self.attempts());
        let mut earlier = std::mem::take(&mut *attempts);
        let job = |fact| {
            let (meta, stored) = (K::meta_of(fact), K::status_of(fact));
            let Verdict { mut status, action } = K::decide(&survey, fact);
            let repeated = earlier.remove(&meta.uid).filter(|last| Some(&last.action) == action.as_ref());
            let action = match repeated {
                Some(last) if last.is_due() => {
                    action.map(|action| (action, (last.pause * 2).min(LONGEST_PAUSE)))
                }
                Some(last) => {
                    // After a write that went through, the verdict rests on an index that is behind.
                    status.fail(attempts.entry(meta.uid.clone()).or_insert(last).refusal.as_ref()?);
                    None
                }
                None => action.map(|action| (action, FIRST_PAUSE)),
            };
            (action.is_some() || status != *stored).then(|| Job {
                meta: meta.clone(),
                stored: stored.clone(),
                status,
                action,
            })
        };
        K::all(cluster).all().filter_map(job).collect()
    }

    async fn work(&self, Job { meta, stored, mut status, action }: Job<K>) -> Result<()> {
        let engine = &self.leader.engine;
        if let Some((action, pause)) = action.filter(|_| self.is_current(&meta)) {
            let outcome = K::perform(engine, &meta, &action, &mut status).await.map_err(judged);
            let is_overtaken = outcome.as_ref().is_err_and(|problem| problem.reason == Reason::Conflict);
            let refusal = outcome.err().filter(|_| !is_overtaken);
            refusal.iter().for_each(|problem| status.fail(problem));
            self.attempts().insert(meta.uid.clone(), Attempt { action, refusal, at: Instant::now(), pause });
            if is_overtaken {
                return Ok(());
            }
        }
        if status == stored || !self.is_current(&meta) {
            return Ok(());
        }
        status.refresh_conditions(Timestamp::now());
        let written = apply::apply_status::<K>(engine, &meta.version(), &status).await;
        if written.is_ok() && status.headline().reason != stored.headline().reason {
            events::publish(engine, &K::kind(&()), &meta, "Reconcile", status.headline()).await;
        }
        error::unless(Reason::NotFound, error::unless(Reason::Conflict, written))
    }

    /// Whether the job is still valid. It may have waited for seconds, during which its resource or the Lease
    /// can have changed.
    fn is_current(&self, meta: &Meta) -> bool {
        let latest =
            |cluster: &Cluster| K::all(cluster).0.get(&meta.key()).map(|fact| K::meta_of(fact).version());
        self.leader.may_act() && self.leader.engine.read(latest) == Some(meta.version())
    }

    fn attempts(&self) -> MutexGuard<'_, HashMap<String, Attempt<K::Action>>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Action> Attempt<Action> {
    /// Whether the write should be repeated now. An invalid manifest is never retried.
    fn is_due(&self) -> bool {
        self.at.elapsed() >= self.pause
            && self.refusal.as_ref().is_none_or(|problem| problem.reason != Reason::Invalid)
    }
}
