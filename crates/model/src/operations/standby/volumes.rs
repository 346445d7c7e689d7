//! A standby's volumes: making them, holding their locks, and following the workload to another source.

use std::ops::ControlFlow::{Break, Continue};

use super::{Flow, Halt, Keeping, act, begin, held_up, wait};
use crate::{
    Problem, Reason,
    cluster::{Claim, ClaimPhase, Labels},
    effects::{Step, Write},
    group::{self, Group},
    migration::{Side, Task, VolumeMove},
    names, plan, platforms, standby,
    steps::{
        self,
        context::{Context, Destination},
        destinations::NodeVolume,
        images,
        sources::OwnFolder,
    },
};

/// Runs steps of a move. Their failures hold the standby up, and are tried again.
fn as_in_move(cx: &Keeping, steps: impl FnOnce(&Context) -> steps::context::Flow) -> Flow {
    let Keeping { as_move: migration, cluster, observed, now, .. } = cx;
    let (status, workload) = (&migration.status, platforms::workload_of(migration));
    let (noun, source, destination) = ("standby", &OwnFolder, &NodeVolume);
    match steps(&Context {
        migration,
        status,
        cluster,
        observed,
        now: *now,
        noun,
        workload,
        source,
        destination,
    }) {
        Continue(()) => Continue(()),
        Break(Step::Act(effect)) => act(effect),
        Break(Step::Record(next))
            if (&next.volumes, next.images_pulled) != (&status.volumes, status.images_pulled) =>
        {
            cx.record(|status| (status.volumes, status.images_pulled) = (next.volumes, next.images_pulled))
        }
        Break(Step::Record(next)) => {
            let remedy = "Mend that, and it goes on by itself.".into();
            Break(Halt::Wait(next.failure.map(|failure| Problem { remedy, ..failure.problem })))
        }
        Break(Step::Wait(_) | Step::Done) => wait(),
    }
}

/// Takes the kept copies that the record names as its volumes.
pub(super) fn adopt(cx: &Keeping) -> Flow {
    let is_to_be_taken =
        |part: &&VolumeMove| part.seed_volume.is_some() && part.seed_volume == part.target_volume;
    let mut parts = cx.status.volumes.iter().filter(is_to_be_taken).peekable();
    if parts.peek().is_none() {
        return Continue(());
    }
    for part in parts {
        let found = part.target_volume.as_ref().and_then(|name| cx.cluster.volumes.named(name));
        if let Some(volume) = found
            .filter(|it| Some(&it.meta.uid) == part.target_volume_uid.as_ref() && begin::can_be_taken(cx, it))
        {
            let (holder, staging_claim) = (cx.standby.meta.uid.clone(), part.staging_claim.clone());
            act(Write::TakeKeptCopy { volume: volume.meta.version(), holder, staging_claim })?;
        }
    }
    cx.record(|status| status.volumes.iter_mut().for_each(|part| part.seed_volume = None))
}

/// Whether an operation has the lock of one of its volumes.
pub(super) fn is_lent(cx: &Keeping) -> bool {
    let mut own = cx.status.volumes.iter().filter_map(|part| standby::volume(cx.cluster, part));
    own.any(|volume| volume.lock().is_some_and(|holder| holder != cx.standby.meta.uid))
}

/// Continues once every volume, and the journal's, exists and is this standby's.
pub(super) fn provision(cx: &Keeping) -> Flow {
    let unmade = || cx.status.volumes.iter().enumerate().filter(|(_, part)| part.target_volume.is_none());
    as_in_move(cx, |cx| unmade().try_for_each(|(_, part)| NodeVolume.request(cx, part)))?;
    let journal = request_journal(cx)?;
    as_in_move(cx, |cx| unmade().try_for_each(|(index, part)| NodeVolume.acquire(cx, index, part)))?;
    for part in &cx.status.volumes {
        let Some(volume) = standby::volume(cx.cluster, part) else { return wait() };
        if volume.lock().is_none() || volume.reclaim_policy != "Retain" {
            act(Write::Lock {
                volume: volume.meta.version(),
                holder: cx.standby.meta.uid.clone(),
                reclaim_policy: "Retain".into(),
            })?;
        }
        if volume.folder().is_none() {
            let message =
                format!("The class {} gives no folder on a node, which a standby needs.", volume.class);
            held_up(Problem::new(
                Reason::Provisioning,
                message,
                "Move the workload with --class local-path first.",
            ))?;
        }
        // Whoever finds the volume later can tell whose data it has.
        let source = cx.cluster.volumes.named(&part.source_volume);
        let inherited = [names::LINEAGE, names::RESTORED_BY]
            .into_iter()
            .filter_map(|key| Some((key, source?.meta.annotation(key)?.to_owned())));
        let wanted =
            inherited.chain([(names::STANDBY_OF, format!("{}/{}", cx.standby.meta.namespace, part.claim))]);
        let changed = Labels::from_iter(
            wanted
                .filter(|(key, value)| volume.meta.annotation(key) != Some(value))
                .map(|(key, value)| (key.into(), value)),
        );
        if !changed.is_empty() {
            act(Write::Annotate(volume.meta.version(), changed))?;
        }
    }
    if journal.is_some_and(|claim| claim.phase == ClaimPhase::Bound) { Continue(()) } else { wait() }
}

fn request_journal<'a>(cx: &Keeping<'a>) -> Flow<Option<&'a Claim>> {
    let name = cx.standby.journal_claim();
    if let Some(claim) = cx.cluster.claims.get(names::NAMESPACE, &name) {
        return Continue(Some(claim));
    }
    let sources = Vec::from_iter(
        cx.status.volumes.iter().filter_map(|part| cx.cluster.volumes.named(&part.source_volume)),
    );
    let Some(class) = sources.first().and_then(|source| plan::provisioning_class(cx.cluster, source, None))
    else {
        return Continue(None);
    };
    act(Write::CreateStagingClaim {
        name,
        owner: cx.standby.meta.uid.clone(),
        node: cx.status.node.clone(),
        class: class.meta.name.clone(),
        bytes: sources.iter().map(|source| source.capacity_bytes).sum(),
        volume_type: None,
        volume_name: None,
        access_modes: vec!["ReadWriteOnce".into()],
        is_block: false,
    })
}

/// Whether a move has brought the claim's data from the volume that the standby follows to the one that it has now.
pub(super) fn has_moved(cx: &Keeping, part: &VolumeMove, claim: &Claim) -> bool {
    let moves = cx.cluster.migrations.within(&cx.standby.meta.namespace);
    let moves = Vec::from_iter(
        moves.filter(|it| it.operation().carries_data() && it.status.true_copy == Side::Target),
    );
    let next = |name: &&String| {
        let mut parts = moves.iter().flat_map(|record| &record.status.volumes);
        parts.find(|it| it.source_volume == **name)?.target_volume.as_ref()
    };
    std::iter::successors(Some(&part.source_volume), next)
        .take(moves.len() + 1)
        .any(|name| Some(name) == claim.volume.as_ref())
}

/// Records the volumes that the workload has now. Continues with the workload.
pub(super) fn follow_source<'a>(cx: &Keeping<'a>) -> Flow<Group<'a>> {
    let group = begin::or_held_up(group::of_record(cx.cluster, &cx.as_move))?;
    for (index, part) in cx.status.volumes.iter().enumerate() {
        let claim =
            cx.cluster.claims.get(group.namespace, &part.claim).filter(|claim| has_moved(cx, part, claim));
        let Some(source) = claim.and_then(|claim| cx.cluster.volume_of(claim)) else { return wait() };
        let Some((folder, home)) = source.folder().zip(cx.cluster.home_of(source)) else {
            let message = format!("The claim {} is no longer a folder on a node.", part.claim);
            return held_up(Problem::new(
                Reason::Interference,
                message,
                format!("Run `{}`.", cx.standby.command("delete")),
            ));
        };
        if source.meta.name != part.source_volume {
            cx.record(|status| {
                let part = &mut status.volumes[index];
                (part.source_volume, part.source_path, status.source_node) =
                    (source.meta.name.clone(), folder.clone(), home.into());
            })?;
        }
    }
    Continue(group)
}

/// Pulls the workload's images, for a quick failover, and then lets go of the staging claims.
pub(super) fn finish(cx: &Keeping) -> Flow {
    let pull = |cx: &Context| {
        images::start_pull(cx)?;
        images::await_pull(cx)
    };
    match as_in_move(cx, pull) {
        // The copy is of use without them.
        Break(Halt::Wait(Some(_))) => cx.record(|status| status.images_pulled = true)?,
        flow => flow?,
    }
    let is_pulling = steps::movers::own_pods_of(cx.cluster, &cx.standby.meta.uid)
        .any(|pod| pod.meta.label(names::TASK_LABEL) == Some(Task::Pull.word()));
    if !cx.status.images_pulled || is_pulling {
        return Continue(());
    }
    let journal = cx.standby.journal_claim();
    remove_claims(cx, |claim| claim.meta.name != journal)
}

pub(super) fn check_claims(cx: &Keeping, group: &Group) -> Flow {
    let Some(claim) =
        group.claims.iter().find(|claim| cx.status.volumes.iter().all(|part| part.claim != claim.meta.name))
    else {
        return Continue(());
    };
    let message =
        format!("The workload also has the claim {} now, which the standby lacks.", claim.meta.name);
    held_up(Problem::new(Reason::Interference, message, "Delete the standby, and create it again."))
}

pub(super) fn remove_claims(cx: &Keeping, is_chosen: impl Fn(&Claim) -> bool) -> Flow {
    let is_own = |claim: &&Claim| {
        claim.meta.label(names::MIGRATION_LABEL) == Some(&cx.standby.meta.uid) && !claim.meta.is_deleting()
    };
    let Some(claim) =
        cx.cluster.claims.within(names::NAMESPACE).filter(is_own).find(|claim| is_chosen(claim))
    else {
        return Continue(());
    };
    // A class that retains would leave the journal behind, or the volume whose folder has been renamed.
    let bound = cx.cluster.volume_of(claim).filter(|it| it.claim_uid() == Some(&claim.meta.uid));
    match bound.filter(|it| {
        !it.is_handled() && it.lock().is_none() && it.is_provisioned() && it.reclaim_policy != "Delete"
    }) {
        Some(volume) => act(Write::DiscardTarget(volume.meta.version())),
        None => act(Write::DeleteClaim(claim.meta.version())),
    }
}
