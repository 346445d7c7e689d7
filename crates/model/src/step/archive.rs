//! Taking an archive: pack it, read it back, and only then write its receipt.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::{
    Action, Context, Flow, Step, act, cleanup, finish, group_of, passes, put_back, stop, vitals, wait,
};
use crate::{
    Phase, Problem, Reason,
    archive::{ArchivedVolume, Receipt, Stage, Taken},
    migration::{Cleanup, MigrationStatus, PassKind},
    units,
};

/// What an archive's pass found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Packing {
    pub began_at: Timestamp,
    pub cluster: String,
    pub store_id: String,
    /// With only their files' names, sizes and digests.
    pub volumes: Vec<ArchivedVolume>,
    /// A folder was written to meanwhile.
    pub changed: bool,
}

/// An `Archive`'s own phases: Finishing while its workload is stopped, and Copying otherwise.
pub(super) fn next(cx: &Context) -> Flow {
    if !has_reached(cx, Stage::Packed) {
        vitals::all(cx)?;
        if cx.status.fenced {
            finish::check_quiet(cx)?;
            stop::release_writers(cx)?;
        }
        pack(cx)?;
    }
    // If the node has just died, this archive matters more than ever.
    match put_back::lift_fence(cx) {
        Break(Step::Wait(_)) if !cx.cluster.is_online(cx.source_node()) => {}
        flow => flow?,
    }
    if cx.status.phase == Phase::Finishing {
        cx.record(|status| status.enter(Phase::Copying, cx.now, "Reading the archive back."))?;
    }
    conclude(cx)?;
    if !cx.status.fenced {
        cleanup::unlock(cx)?;
    }
    cx.record(|status| {
        let Some(Taken { receipt, .. }) = &status.archive else { return };
        let live = if receipt.live { ", taken live" } else { "" };
        let message = format!("Stored as {}: {}{live}.", receipt.id, units::bytes(receipt.bytes()));
        status.enter(Phase::Succeeded, cx.now, message);
    })
}

pub(super) fn has_reached(cx: &Context, stage: Stage) -> bool {
    cx.status.archive.as_ref().is_some_and(|taken| taken.stage >= stage)
}

fn is_in_use(cx: &Context) -> bool {
    !cx.status.fenced && cx.pods().any(|pod| pod.node.is_some() && !pod.finished)
}

/// An engine that takes over packs again, into files with other names.
pub(super) fn pack(cx: &Context) -> Flow {
    if has_reached(cx, Stage::Packed) {
        return Continue(());
    }
    let Some(Taken { receipt, .. }) = &cx.status.archive else {
        let workload =
            group_of(cx.cluster, cx.migration).map_or(cx.migration.spec.workload.clone(), |it| it.subject());
        let receipt = Receipt { live: is_in_use(cx), ..Receipt::begin(cx.migration, workload, cx.now) };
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
    cx.record(|status| {
        passes::book(cx, status, pass);
        status.end_outage_step("archive", cx.now);
        status.archive = Some(Taken { stage: Stage::Packed, receipt: filled_in(cx, receipt, packing) });
    })
}

fn filled_in(cx: &Context, receipt: &Receipt, packing: &Packing) -> Receipt {
    let volumes = cx.status.volumes.iter().zip(&packing.volumes).map(|(volume, packed)| {
        let source = cx.source(volume);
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
        live: receipt.live || packing.changed || is_in_use(cx),
        volumes: volumes.collect(),
        ..receipt.clone()
    }
}

pub(super) fn conclude(cx: &Context) -> Flow {
    let advance =
        |status: &mut MigrationStatus, stage| status.archive.iter_mut().for_each(|taken| taken.stage = stage);
    if !has_reached(cx, Stage::ReadBack) {
        let pass = passes::complete(cx, PassKind::CheckArchive)?;
        cx.record(|status| {
            passes::book(cx, status, pass);
            advance(status, Stage::ReadBack);
        })?;
    }
    match has_reached(cx, Stage::Stored) {
        true => Continue(()),
        false if cx.observed.wrote_receipt => cx.record(|status| advance(status, Stage::Stored)),
        false => act(Action::WriteReceipt),
    }
}

/// After a failure or a cancel.
pub(super) fn clear(cx: &Context) -> Flow {
    let is_partial = cx.status.archive.is_some() && !has_reached(cx, Stage::Stored);
    match is_partial && cx.status.cleanup != Some(Cleanup::Done) && !cx.observed.cleared_archive {
        true => act(Action::ClearArchive),
        false => Continue(()),
    }
}
