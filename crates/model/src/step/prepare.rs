//! Preparing: check, lock, provision the target, and start the movers.

use std::ops::ControlFlow::Continue;

use super::{
    Action, Context, Flow, Room, act, group_of, handling, lineage, movers, restore, stop, target, vitals,
    wait,
};
use crate::{
    Key, Migration, Phase, Problem, Purpose, Reason,
    archive::Stage,
    cluster::Volume,
    kept, lock,
    migration::{Accept, MigrationStatus, VolumeMove},
    names,
    plan::{self, Findings},
};

const MOVES_PER_NODE: usize = 2;

/// Keeps the volumes, and so what was copied, and forgets the rest.
pub(super) fn begin_attempt(cx: &Context) -> Flow {
    cx.record(|status| {
        let fresh =
            |volume: &VolumeMove| VolumeMove { movers: vec![], fenced_version: None, ..volume.clone() };
        let from_scratch = cx.purpose() != Purpose::Move;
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

pub(super) fn next(cx: &Context) -> Flow {
    let Some(check) = &cx.observed.check else { return act(Action::Check { after_pass: 0 }) };
    if let Some(blocker) = &check.blocker {
        cx.fail(blocker.clone())?;
    }
    let archive = match (&cx.observed.store, cx.migration.spec.store()) {
        (Some(Err(problem)), _) => cx.fail(problem.clone())?,
        (Some(Ok(archive)), _) => archive.as_ref(),
        (None, Some(_)) => act(Action::ConsultStore)?,
        (None, None) => None,
    };
    record_volumes(cx)?;
    handling::choose(cx)?;
    archive.map_or(Continue(()), |receipt| restore::choose(cx, receipt))?;
    restore::choose_copy(cx)?;
    vitals::nodes(cx)?;
    cx.status.volumes.iter().try_for_each(|volume| lock_source(cx, volume))?;
    cx.status.volumes.iter().try_for_each(|volume| tie_source(cx, volume))?;
    queue(cx)?;
    cx.handling().secure(cx)?;
    movers::remove_earlier(cx)?;

    let with_targets = || cx.status.volumes.iter().enumerate().filter(|_| !cx.migration.is_archive());
    with_targets().try_for_each(|(index, volume)| target::create_staging_claim(cx, index, volume))?;
    movers::create_on_source(cx)?;
    movers::pull_images(cx)?;
    with_targets().try_for_each(|(index, volume)| target::adopt(cx, index, volume))?;
    movers::launch(cx)?;
    let (rooms, low_disk) = check_room(cx)?;
    let empties = check_emptiness(cx, &rooms)?;
    with_targets().try_for_each(|(index, volume)| lineage::note(cx, index, volume))?;
    lineage::guard_stale_folders(cx)?;
    movers::await_images(cx)?;

    cx.record(|status| {
        for (volume, room) in status.volumes.iter_mut().zip(rooms) {
            volume.bytes = room.map_or(0, |room| room.source_bytes);
            volume.files = room.filter(|_| cx.migration.spec.store().is_some()).map(|room| room.source_files);
            if room.is_some_and(|room| room.source_files == 0) {
                // A mover takes an empty source for an unmounted one, and will not empty a seeded target for it.
                volume.seed_volume = None;
            }
        }
        status.warnings.extend(
            check.warnings.iter().map(|warning| made_exact(cx, warning)).chain(empties).chain(low_disk),
        );
        status.progress.updated_at = cx.now;
        match cx.purpose() {
            Purpose::Move => status.enter(Phase::Copying, cx.now, "Copying while the workload runs."),
            Purpose::LiveArchive => status.enter(Phase::Copying, cx.now, "Writing the archive."),
            Purpose::FencedArchive => stop::begin(cx, status),
            Purpose::Restore | Purpose::Recovery => {
                status.enter(Phase::Copying, cx.now, "Filling the new volume.")
            }
        }
    })
}

/// A plan's word on a manifest can name the new volume, now that there is one.
fn made_exact(cx: &Context, warning: &Problem) -> Problem {
    let exact = cx.status.volumes.iter().find_map(|volume| {
        let told = |name| plan::manifests::warning(cx.claim(volume)?, cx.source(volume)?, name);
        told(None).filter(|vague| vague == warning).and(told(volume.target_volume.as_deref()))
    });
    exact.unwrap_or_else(|| warning.clone())
}

/// From here on, no pod can start on another node's folder of the same path.
fn tie_source(cx: &Context, volume: &VolumeMove) -> Flow {
    let source =
        cx.source(volume).filter(|source| source.is_adrift() && cx.purpose() != Purpose::LiveArchive);
    let Some(source) = source else { return Continue(()) };
    let node = cx.source_node();
    if cx.cluster.home_of(source) != Some(node) {
        cx.interfered(format!("A pod took the volume {} to another node", source.meta.name))?;
    }
    act(tying(cx, source))
}

pub(super) fn tying(cx: &Context, source: &Volume) -> Action {
    let node = cx.source_node();
    Action::TieToNode(
        source.meta.version(),
        cx.cluster.nodes.named(node).map_or(node, |it| it.hostname()).into(),
    )
}

fn record_volumes(cx: &Context) -> Flow {
    if !cx.status.volumes.is_empty() {
        return Continue(());
    }
    let group = match group_of(cx.cluster, cx.migration) {
        Ok(group) => group,
        Err(problem) => return cx.fail(problem),
    };
    let moved_to = Some(cx.target_node()).filter(|_| cx.purpose() == Purpose::Move);
    let (source, planned) = plan::volumes_to_move(cx.cluster, &group, moved_to, &Findings::default());
    // A restore's attempts share no volume.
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
            staging_claim: match cx.migration.is_archive() {
                true => String::new(),
                false => format!("{}-{mark}-{index}", names::shorten(&readable, 170)),
            },
            seed_volume: moved_to
                .and_then(|node| kept::seed_for(cx.cluster, &claim, node, cx.now))
                .map(|copy| copy.volume),
            claim: planned.claim,
            source_volume: planned.volume,
            source_path: planned.path,
            ..VolumeMove::default()
        }
    });
    cx.record(|status| {
        status.source_node = source.into();
        status.volumes = volumes.collect();
        let making =
            if cx.migration.is_archive() { "Starting" } else { "Making the new volume and starting" };
        status.message = format!("{making} the movers.");
    })
}

fn lock_source(cx: &Context, volume: &VolumeMove) -> Flow {
    let claim = cx.claim(volume).filter(|claim| claim.volume.as_ref() == Some(&volume.source_volume));
    let (Some(claim), Some(source)) = (claim, cx.source(volume)) else {
        return cx.interfered(format!("The claim {} was deleted or given another volume", volume.claim));
    };
    if claim.meta.uid != volume.claim_uid {
        let recreated = |each: &&mut VolumeMove| each.claim == volume.claim;
        cx.record(|status| {
            status.volumes.iter_mut().filter(recreated).for_each(|v| v.claim_uid = claim.meta.uid.clone())
        })?;
    }
    let Some(uid) = source.lock() else {
        return act(locking(cx, source, &source.reclaim_policy));
    };
    if cx.holds(source) {
        return Continue(());
    }
    let holder = cx.cluster.records().find(|other| other.meta.uid == uid);
    if holder.is_some_and(|holder| lock::yields(holder, cx.purpose())) {
        act(locking(cx, source, source.meta.annotation(names::RECLAIM_POLICY).unwrap_or("Retain")))?;
    }
    match holder.filter(|holder| holder.is_active() || holder.status.is_resumable()) {
        Some(holder) => cx.fail(lock::refusal(holder)),
        None => wait(),
    }
}

pub(super) fn locking(cx: &Context, volume: &Volume, reclaim_policy: &str) -> Action {
    Action::Lock {
        volume: volume.meta.version(),
        holder: cx.migration.meta.uid.clone(),
        reclaim_policy: reclaim_policy.into(),
    }
}

/// Moves that share a node start in the order in which they were asked for.
fn queue(cx: &Context) -> Flow {
    let order = |m: &Migration| (m.meta.creation_timestamp, m.meta.key());
    // Times are whole seconds, so one that seems later may have started already.
    let has_started = |other: &Migration| {
        let mut helpers = cx.cluster.pods.within(names::NAMESPACE);
        !matches!(other.status.phase, Phase::Preparing | Phase::Failed)
            || helpers.any(|pod| pod.meta.label(names::MIGRATION_LABEL) == Some(&other.meta.uid))
    };
    let is_ahead = |other: &&Migration| {
        let nodes = [other.status.source_node.as_str(), &other.spec.target_node];
        let is_busy = other.is_active() && other.status.phase != Phase::Synced;
        is_busy
            && nodes.iter().any(|node| [cx.source_node(), cx.target_node()].contains(node))
            && other.meta.uid != cx.migration.meta.uid
            && (order(other) < order(cx.migration) || has_started(other))
    };
    // Every archive passes through the engine, whatever its node.
    let is_archive_ahead = |other: &&Migration| other.is_active() && order(other) < order(cx.migration);
    let (ahead, others) = match cx.migration.is_archive() {
        true => (cx.cluster.archives.all().filter(is_archive_ahead).count(), "archives"),
        false => (cx.cluster.migrations.all().filter(is_ahead).count(), "moves on the same nodes"),
    };
    if ahead < MOVES_PER_NODE || movers::own_pods(cx).next().is_some() {
        return Continue(());
    }
    cx.say(format!("Queued behind {ahead} other {others}."))?;
    wait()
}

/// Also continues with a warning, if a low disk was accepted.
fn check_room(cx: &Context) -> Flow<(Vec<Option<Room>>, Option<Problem>)> {
    let mut rooms = Vec::new();
    for volume in 0..cx.status.volumes.len() {
        match cx.observed.rooms.get(&volume) {
            Some(room) => rooms.push(*room),
            None => act(Action::MeasureRoom { volume })?,
        }
    }
    let measured = || rooms.iter().flatten().filter(|_| !cx.migration.is_archive());
    let bytes = measured().map(|room| room.source_bytes.saturating_sub(room.target_bytes)).sum();
    let files = measured().map(|room| room.source_files.saturating_sub(room.target_files)).sum();
    let problem = measured().find_map(|room| plan::room_problem(cx.target_node(), &room.disk, bytes, files));
    match problem {
        Some(problem) if !Accept::passes(&cx.migration.spec.accept, &problem) => cx.fail(problem),
        accepted => Continue((rooms, accepted.map(plan::accepted_as_warning))),
    }
}

/// Returns a warning for each empty source.
fn check_emptiness(cx: &Context, rooms: &[Option<Room>]) -> Flow<Vec<Problem>> {
    let is_running = cx.pods().any(|pod| pod.is_running());
    let empty = cx
        .status
        .volumes
        .iter()
        .zip(rooms)
        .filter(|(_, room)| room.is_some_and(|room| room.source_files == 0));
    if let Some(copy) = empty.clone().find_map(|(volume, _)| volume.restored_volume.as_ref()) {
        let message = format!("The folder of the copy {copy} is empty.");
        cx.fail(Problem::new(
            Reason::NoLocalVolume,
            message,
            "Check that its disk is mounted, or choose another copy.",
        ))?;
    }
    let empty = empty.filter(|_| !cx.purpose().is_restore());
    match empty.map(|(volume, _)| plan::emptiness(cx.source(volume), &volume.claim, is_running)).collect() {
        Ok(warnings) => Continue(warnings),
        Err(blocker) => cx.fail(blocker),
    }
}
