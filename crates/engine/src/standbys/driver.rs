//! The loop of one standby: observe, decide, do.

use std::{collections::HashMap, time::Duration};

use drover_model::{
    Key, Reason, Timestamp,
    effects::{self, Effect, Observed},
    operations::standby::{Next, decide},
    standby::{Standby, StandbyStatus},
};
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::StandbyResource;
use crate::{Engine, Result, api, executors, leader::Leader, migrations::Passes};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A standby at rest looks at a burst of changes only once.
const SETTLE: Duration = Duration::from_millis(100);

/// Keeps a driver running for every standby. It never returns.
pub(crate) async fn supervise(leader: &Leader) {
    let (mut changes, mut drivers, mut driven) = (leader.engine.changes(), JoinSet::new(), HashMap::new());
    loop {
        let all = leader.engine.read(|cluster| {
            Vec::from_iter(cluster.standbys.all().map(|it| (it.meta.key(), it.meta.uid.clone())))
        });
        for (key, uid) in all {
            if !driven.values().any(|other| *other == uid) {
                driven.insert(drivers.spawn(drive(leader.clone(), key, uid.clone())).id(), uid);
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(ended) = drivers.join_next_with_id() => {
                driven.remove(&ended.as_ref().map_or_else(|panic| panic.id(), |(id, ())| *id));
                sleep(if ended.is_ok() { FIRST_PAUSE } else { LONGEST_PAUSE }).await;
            }
        }
    }
}

async fn drive(leader: Leader, key: Key, uid: String) {
    let (engine, mut changes) = (&leader.engine, leader.engine.changes());
    let (mut observed, mut incarnation) = (Observed::new(Timestamp::now()), 0);
    // The effect that was tried last, and how long to wait before it is tried again.
    let mut last: Option<(Box<Effect>, Duration)> = None;
    loop {
        changes.mark_unchanged();
        let decided = engine.read(|cluster| {
            let standby = cluster.standbys.0.get(&key).filter(|it| it.meta.uid == uid)?;
            if std::mem::replace(&mut incarnation, standby.status.incarnation) != incarnation {
                observed = Observed::new(Timestamp::now());
            }
            Some((standby.clone(), decide(standby, cluster, &observed, Timestamp::now())))
        });
        let Some((standby, next)) = decided else { return };
        match next {
            _ if !leader.may_act() => {
                observed.restart_deadlines(Timestamp::now());
                sleep(SETTLE).await;
            }
            Next::Wait(until) => {
                observed.forget_obstacle();
                last = None;
                let _ = timeout(
                    until.duration_since(Timestamp::now()).try_into().unwrap_or_default(),
                    changes.changed(),
                )
                .await;
                sleep(SETTLE).await;
            }
            Next::Record(status) => {
                if let Err(problem) = record(engine, &standby, *status).await {
                    let is_stale = matches!(problem.reason, Reason::Conflict | Reason::NotFound);
                    if !is_stale {
                        tracing::warn!("{problem}");
                    }
                    sleep(if is_stale { SETTLE } else { LONGEST_PAUSE }).await;
                }
            }
            Next::Act(effect) => match &mut last {
                // It has failed, or the watch has yet to show its effect. The decision is made again after the pause.
                Some((tried, pause)) if *tried == effect && !pause.is_zero() => {
                    sleep(std::mem::take(pause)).await
                }
                _ => {
                    tracing::debug!(standby = %key, "before step: {}", effect.name());
                    let outcome =
                        executors::execute(engine, &standby.as_move(), &effect, &mut Passes::default()).await;
                    let is_hindered =
                        outcome.as_ref().is_err_and(|problem| problem.reason != Reason::Conflict);
                    effects::observe(&mut observed, &effect, outcome, Timestamp::now());
                    last = Some((effect, if is_hindered { LONGEST_PAUSE / 2 } else { SETTLE }));
                }
            },
        }
    }
}

/// Replaces the status, unless the standby has changed.
async fn record(engine: &Engine, standby: &Standby, status: StandbyStatus) -> Result<()> {
    let key = standby.meta.key();
    if status.phase != standby.status.phase {
        tracing::info!(standby = %key, phase = ?status.phase, "{}", status.message);
    }
    let body = json!(Standby { status, ..standby.clone() }).to_string().into_bytes();
    let request = api::requests::<StandbyResource>(&key.namespace).replace_subresource(
        "status",
        &key.name,
        &api::post_params(false),
        body,
    );
    let recorded = engine.send::<StandbyResource>(&format!("record the status of {key}"), request).await?;
    engine.0.index.refresh(&recorded);
    Ok(())
}
