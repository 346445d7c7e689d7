//! Beginning an attempt: the plan, the list of volumes, and the queue.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;

use super::{
    context::{Context, Flow, act, wait},
    images, lineage, movers, promotion, room,
};
use crate::{
    Key, Phase, Problem,
    archive::Stage,
    effects::Query,
    group, kept,
    migration::{MigrationStatus, VolumeMove},
    names,
    plan::{self, Findings},
    standby, units,
};

/// How many operations may use the same nodes, or the engine's own link, at once.
const MOST_AT_ONCE: usize = 2;
/// How old the last pass, and the last check, may be when the workload is stopped.
const FRESH_SECONDS: f64 = 3.0;

/// Enters `Preparing`. If the operation can resume, its volumes stay in the record, and so does what was copied.
pub(crate) fn begin_attempt(cx: &Context) -> Flow {
    cx.record(|status| {
        let fresh =
            |volume: &VolumeMove| VolumeMove { movers: vec![], fenced_version: None, ..volume.clone() };
        let from_scratch = !cx.can_resume();
        *status = MigrationStatus {
            attempt: status.attempt + 1,
            from_scratch,
            source_node: status.source_node.clone(),
            volumes: status.volumes.iter().filter(|_| !from_scratch).map(fresh).collect(),
            archive: status.archive.take().filter(|taken| taken.stage == Stage::Stored),
            conditions: status.conditions.clone(),
            ..MigrationStatus::default()
        };
        status.attempt = status.attempt.max(cx.migration.spec.attempt);
        status.enter(Phase::Preparing, cx.now, "Checking the plan.");
    })
}

/// Fails the attempt if its plan has a blocker. Continues with the plan's warnings.
pub(crate) fn check_plan<'a>(cx: &Context<'a>) -> Flow<&'a [Problem]> {
    let Some(check) = &cx.observed.check else { return act(Query::Check { after_pass: 0 }) };
    check.blocker.clone().map_or(Continue(&check.warnings), |blocker| cx.fail(blocker))
}

/// Continues with whether the plan was made again after this pass, and just now. A blocker in it fails the attempt.
pub(crate) fn has_fresh_plan(cx: &Context, after_pass: u32) -> Flow<bool> {
    match cx.observed.check.as_ref().filter(|check| check.after_pass == after_pass && is_fresh(cx, check.at))
    {
        Some(check) => check.blocker.clone().map_or(Continue(true), |blocker| cx.fail(blocker)),
        None => Continue(false),
    }
}

pub(crate) fn is_fresh(cx: &Context, time: Timestamp) -> bool {
    units::seconds_between(time, cx.now) < FRESH_SECONDS
}

/// Waits for its turn. Operations that share a resource start in the order in which they were asked for.
pub(crate) fn queue(cx: &Context) -> Flow {
    let (ahead, others) = cx.destination.queue_ahead(cx);
    // A promotion copies next to nothing.
    if ahead < MOST_AT_ONCE || cx.status.standby.is_some() || movers::own_pods(cx).next().is_some() {
        return Continue(());
    }
    cx.say(format!("Queued behind {ahead} other {others}."))?;
    wait()
}

/// Provisions the target, starts the movers and pulls the images, all side by side. Then measures the data.
pub(crate) fn provision(cx: &Context) -> Flow<room::Sizes> {
    movers::remove_earlier(cx)?;
    cx.status.volumes.iter().try_for_each(|volume| cx.destination.request(cx, volume))?;
    let has_own_movers = !movers::tasks(cx).is_empty();
    if has_own_movers {
        movers::create_senders(cx)?;
    }
    if cx.destination.is_volume() {
        images::start_pull(cx)?;
    }
    cx.volumes().try_for_each(|(index, volume)| cx.destination.acquire(cx, index, volume))?;
    let mut sizes = room::Sizes::default();
    if has_own_movers {
        movers::launch(cx)?;
        sizes = room::measure(cx)?;
    }
    lineage::note(cx)?;
    lineage::guard_stale_folders(cx)?;
    images::await_pull(cx)?;
    Continue(sizes)
}

/// Records what preparing has found. `enter_next` enters the phase that follows.
pub(crate) fn finish(
    cx: &Context,
    warnings: &[Problem],
    sizes: room::Sizes,
    enter_next: impl FnOnce(&mut MigrationStatus),
) -> Flow {
    cx.record(|status| {
        status.warnings.extend(warnings.iter().map(|warning| with_target_name(cx, warning)));
        sizes.record(cx, status);
        status.progress.updated_at = cx.now;
        enter_next(status);
    })
}

/// A plan's warning about a manifest can name the new volume, now that there is one.
fn with_target_name(cx: &Context, warning: &Problem) -> Problem {
    let exact = cx.status.volumes.iter().find_map(|volume| {
        let told = |name| plan::manifests::warning(cx.claim(volume)?, cx.source_volume(volume)?, name);
        told(None).filter(|vague| vague == warning).and(told(volume.target_volume.as_deref()))
    });
    exact.unwrap_or_else(|| warning.clone())
}

/// Records the claims that the operation is about, and their volumes.
pub(crate) fn list_volumes(cx: &Context) -> Flow {
    if !cx.status.volumes.is_empty() {
        return Continue(());
    }
    let group = match group::of_record(cx.cluster, cx.migration) {
        Ok(group) => group,
        Err(problem) => return cx.fail(problem),
    };
    let moved_to = Some(cx.target_node()).filter(|_| cx.can_resume());
    let (source, planned) =
        plan::volumes_to_move(cx.cluster, &group, &plan::Question::of(cx.migration), &Findings::default());
    // Attempts that start from scratch share no volume.
    let mark = if moved_to.is_some() { cx.migration.short_uid().into() } else { cx.migration.attempt_id() };
    let volumes = planned.into_iter().enumerate().map(|(index, planned)| {
        let claim = Key::new(cx.namespace(), &planned.claim);
        // The provisioner puts this name into the folder's, which may have 255 bytes in all.
        let readable = format!("{}-{}", claim.namespace, claim.name);
        VolumeMove {
            claim_uid: cx
                .cluster
                .claims
                .0
                .get(&claim)
                .map(|claim| claim.meta.uid.clone())
                .unwrap_or_default(),
            staging_claim: match cx.destination.is_volume() {
                true => format!("{}-{mark}-{index}", names::shorten(&readable, 170)),
                false => String::new(),
            },
            seed_volume: moved_to
                .filter(|node| *node != source)
                .and_then(|node| kept::seed_for(cx.cluster, &claim, node, cx.now))
                .map(|copy| copy.volume),
            target_storage: planned.target_storage,
            claim: planned.claim,
            source_volume: planned.volume,
            source_path: planned.path,
            ..VolumeMove::default()
        }
    });
    let promoted = promotion::choose(cx, &group);
    // A mover of the operation's own would read the folders while rounds change them.
    let named = cx.migration.spec.restore_copy.as_ref();
    if let Some(standby) = named
        .and_then(|copy| standby::with_volume(cx.cluster, cx.namespace(), &copy.volume))
        .filter(|_| promoted.is_none())
    {
        cx.fail(standby::stays_where_it_is(standby))?;
    }
    cx.record(|status| {
        status.from_scratch = !cx.can_resume();
        status.source_node = source.into();
        status.volumes = volumes.collect();
        let making =
            if cx.destination.is_volume() { "Making the new volume and starting" } else { "Starting" };
        status.message = format!("{making} the movers.");
        promoted.into_iter().for_each(|standby| promotion::begin(cx, standby, status));
    })
}
