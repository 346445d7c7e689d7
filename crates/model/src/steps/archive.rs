//! Writing an archive: pack it, read it back, and only then write its receipt.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act, wait},
    passes,
};
use crate::{
    Problem, Reason,
    archive::{ArchivedVolume, Receipt, Stage, Taken, moment},
    effects::{Packing, Query, StoreCommand},
    group,
    migration::{Cleanup, MigrationStatus, PassKind},
};

/// Fails the attempt if its store cannot be used. For a restore, continues with the archive that the store has.
pub(crate) fn check_store<'a>(cx: &Context<'a>) -> Flow<Option<&'a Receipt>> {
    match &cx.observed.store {
        Some(Ok(archive)) => Continue(archive.as_deref()),
        Some(Err(problem)) => cx.fail(problem.clone()),
        None => act(Query::CheckStore),
    }
}

pub(crate) fn has_reached(cx: &Context, stage: Stage) -> bool {
    cx.status.archive.as_ref().is_some_and(|taken| taken.stage >= stage)
}

fn is_in_use(cx: &Context) -> bool {
    !cx.status.fenced && cx.pods().any(|pod| pod.node.is_some() && !pod.finished)
}

/// An engine that takes over packs again, into files with other names.
pub(crate) fn pack(cx: &Context) -> Flow {
    if has_reached(cx, Stage::Packed) {
        return Continue(());
    }
    let Some(Taken { receipt, .. }) = &cx.status.archive else {
        let workload = group::of_record(cx.cluster, cx.migration)
            .map_or(cx.migration.spec.workload.clone(), |it| it.subject());
        let id = crate::archive::new_id(cx.migration, cx.now);
        let receipt = Receipt {
            live: is_in_use(cx),
            ..Receipt::new(id, cx.namespace(), workload, cx.source_node(), cx.now)
        };
        return cx.record(|status| status.archive = Some(Taken { stage: Stage::Packing, receipt }));
    };
    let pass = passes::complete(cx, PassKind::Pack)?;
    let Some(packing) = &cx.observed.packing else { return wait() };
    if packing.changed && cx.status.fenced {
        let message = format!(
            "Something on {} still wrote to the volume after the workload had stopped.",
            cx.source_node()
        );
        cx.fail(Problem::new(Reason::Interference, message, "Stop that program, then retry."))?;
    }
    let receipt = filled_in(cx, receipt, packing);
    let mut warnings = packing.warnings.clone();
    if receipt.live && !warnings.iter().any(|it| it.reason == Reason::NoMoment) {
        let cause =
            Problem::new(Reason::NoMoment, "Something began to write while it was read.", "Try again.");
        warnings.push(moment::taken_live(&cause));
        if moment::is_required(&cx.migration.spec) {
            cx.fail(moment::refused(&cause))?;
        }
    }
    cx.record(|status| {
        passes::add(cx, status, pass);
        status.end_outage_step("archive", cx.now);
        status.warnings.extend(warnings);
        status.archive = Some(Taken { stage: Stage::Packed, receipt });
    })
}

fn filled_in(cx: &Context, receipt: &Receipt, packing: &Packing) -> Receipt {
    let volumes = cx.status.volumes.iter().zip(&packing.volumes).map(|(volume, packed)| {
        let source = cx.source_volume(volume);
        ArchivedVolume {
            claim: volume.claim.clone(),
            source_path: volume.source_path.clone(),
            storage_class: source.map(|source| source.class.clone()).unwrap_or_default(),
            access_modes: source.map(|source| source.access_modes.clone()).unwrap_or_default(),
            requested_bytes: cx.claim(volume).map_or(0, |claim| claim.requested_bytes),
            ..packed.clone()
        }
    });
    Receipt {
        cluster: packing.cluster.clone(),
        cluster_id: cx.cluster.id.clone(),
        store_id: Some(packing.store_id.clone()),
        taken_at: packing.began_at,
        live: packing.paused_seconds.is_none() && (receipt.live || packing.changed || is_in_use(cx)),
        paused_seconds: packing.paused_seconds,
        excluded: packing.excluded.clone(),
        volumes: volumes.collect(),
        ..receipt.clone()
    }
}

/// Reads the packed archive back, and writes its receipt.
pub(crate) fn store(cx: &Context) -> Flow {
    let advance =
        |status: &mut MigrationStatus, stage| status.archive.iter_mut().for_each(|taken| taken.stage = stage);
    if !has_reached(cx, Stage::ReadBack) {
        let pass = passes::complete(cx, PassKind::CheckArchive)?;
        cx.record(|status| {
            passes::add(cx, status, pass);
            advance(status, Stage::ReadBack);
        })?;
    }
    match has_reached(cx, Stage::Stored) {
        true => Continue(()),
        false if cx.observed.wrote_receipt => cx.record(|status| advance(status, Stage::Stored)),
        false => act(StoreCommand::WriteReceipt),
    }
}

/// Removes the files of an archive that a failure or a cancel has left without a receipt.
pub(crate) fn remove_partial(cx: &Context) -> Flow {
    let is_partial = cx.status.archive.is_some() && !has_reached(cx, Stage::Stored);
    match is_partial && cx.status.cleanup != Some(Cleanup::Done) && !cx.observed.removed_partial_archive {
        true => act(StoreCommand::RemovePartialArchive),
        false => Continue(()),
    }
}
