//! Brings the captures of a workload's volumes to one moment: catch up, pause, read the rest, and thaw.

use std::time::Duration;

use drover_model::{
    Problem, Reason, Timestamp,
    archive::moment::{self, Evidence, Probe, TRIES},
    problem::sentence,
};
use drover_mover::capture::messages::{PassKind, Passed};
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use tokio::time::{Instant, sleep};

use super::{
    Run,
    capture::{Capture, pass_all},
    pause::Pauser,
};
use crate::{Result, error, index::Indexed};

const MOST_CATCH_UPS: usize = 8;
/// With tracking, the passes before this one read every large file in full.
const FIRST_SHORT_PASS: usize = 2;
/// A frozen workload leaves its cores to the pass, but that makes it no more than so many times faster.
const HOPELESS: f64 = 4.0;
const LEAST_REST_SECONDS: f64 = 0.5;

pub(super) struct Moment {
    pub at: Timestamp,
    /// The longest of the pauses that it took.
    pub paused_seconds: f64,
}

impl Run {
    pub(super) async fn reach_moment(&self, captures: &mut [Capture<'_>]) -> Result<Moment> {
        let (pauser, first) = tokio::join!(self.start_pauser(), pass_all(captures, PassKind::First));
        first?;
        let (spec, mut before) = (&self.record.spec, f64::MAX);
        for number in 0..MOST_CATCH_UPS {
            let (at, seconds, passed) = self.catch_up(captures).await?;
            if passed.is_unchanged && spec.archive.hooks.is_none() {
                return Ok(Moment { at, paused_seconds: 0.0 });
            }
            let has_settled = number >= FIRST_SHORT_PASS && seconds > before * 0.8;
            if seconds < moment::budget(spec, &[]) / 2.0 || has_settled {
                break;
            }
            before = seconds;
        }
        let pauser = pauser?;
        self.with_hooks(async {
            let mut paused_seconds = 0.0;
            let mut tries = 1..TRIES;
            loop {
                match self.try_pause(&pauser, captures, &mut paused_seconds).await {
                    Ok(Ok(at)) => return Ok(Moment { at, paused_seconds }),
                    Ok(Err((_, rest))) if tries.next().is_some() => {
                        sleep(Duration::from_secs_f64(rest)).await
                    }
                    Ok(Err((problem, _))) | Err(problem) => return Err(problem),
                }
            }
        })
        .await
    }

    /// Returns when the pass began, and how many seconds it took.
    async fn catch_up(&self, captures: &mut [Capture<'_>]) -> Result<(Timestamp, f64, Passed)> {
        let (at, began) = (Timestamp::now(), Instant::now());
        let passed = pass_all(captures, PassKind::CatchUp).await?;
        if let Some(cause) = &passed.untracked {
            let message = format!("Large files were read in full, since {}", sentence(cause));
            self.warn(Problem::new(
                Reason::Untracked,
                message,
                "The archive is as good, and its pause is longer.",
            ));
        }
        Ok((at, began.elapsed().as_secs_f64(), passed))
    }

    /// Returns the moment. The inner error is worth another try, after the seconds that come with it.
    async fn try_pause(
        &self,
        pauser: &Pauser<'_>,
        captures: &mut [Capture<'_>],
        longest: &mut f64,
    ) -> Result<Result<Timestamp, (Problem, f64)>> {
        let (spec, writers) = (&self.record.spec, self.writers().await?);
        let frozen = moment::to_freeze(&self.record, &Vec::from_iter(writers.iter().map(Indexed::fact)))?;
        let probes = Vec::from_iter(writers.iter().flat_map(probes_of));
        let budget = moment::budget(spec, &probes);
        let pause = match frozen.is_empty() {
            true => Ok(None),
            false => pauser.prepare(&frozen, budget).await.map(Some),
        };
        let mut pause = match pause {
            Ok(pause) => pause,
            // A pod that is starting or stopping has no cgroup for a while.
            Err(problem) => return Ok(Err((problem, 4.0 * LEAST_REST_SECONDS))),
        };
        let (at, seconds, passed) = self.catch_up(captures).await?;
        let too_slow =
            |seconds| moment::too_slow(spec, seconds, budget, self.record.status.tracking.is_some());
        if passed.is_unchanged {
            return Ok(Ok(at));
        } else if pause.is_some() && seconds > HOPELESS * budget {
            return Ok(Err((too_slow(seconds), 0.0)));
        }
        let (at, began) = (Timestamp::now(), Instant::now());
        let is_still = match &mut pause {
            Some(pause) => pause.freeze().await?,
            None => true,
        };
        let passed = if is_still { pass_all(captures, PassKind::Paused).await? } else { Passed::default() };
        let seconds = began.elapsed().as_secs_f64();
        let thawed = match pause {
            Some(pause) => pause.thaw().await?,
            None => Default::default(),
        };
        *longest = longest.max((thawed.seconds * 1000.0).ceil() / 1000.0);
        let writers_after = self.writers().await?.iter().map(|pod| pod.fact().meta.uid).collect();
        let was_too_slow = is_still && thawed.fault.is_some() && seconds > budget;
        let verdict = moment::judge(&Evidence {
            frozen,
            writers_after,
            fault: thawed.fault,
            was_written: passed.was_written,
        });
        let rest = moment::rest_after(thawed.seconds, &probes).max(LEAST_REST_SECONDS);
        Ok(verdict
            .map(|()| at)
            .map_err(|problem| (if was_too_slow { too_slow(seconds) } else { problem }, rest)))
    }

    /// The pods that may write to the volumes, as the API server has them now.
    pub(super) async fn writers(&self) -> Result<Vec<core::Pod>> {
        let pods = Api::<core::Pod>::namespaced(self.engine.client(), &self.record.meta.namespace);
        let listed = error::call("list the workload's pods", pods.list(&Default::default())).await?;
        Ok(listed.into_iter().filter(|pod| moment::may_write(&self.record, &pod.fact())).collect())
    }
}

/// The API server has filled in the defaults.
fn probes_of(pod: &core::Pod) -> impl Iterator<Item = Probe> {
    let containers =
        pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()));
    containers.flat_map(|it| [&it.liveness_probe, &it.startup_probe]).flatten().map(|probe| Probe {
        timeout_seconds: probe.timeout_seconds.unwrap_or(1).into(),
        period_seconds: probe.period_seconds.unwrap_or(1).into(),
        failures: probe.failure_threshold.unwrap_or(1).unsigned_abs(),
    })
}
