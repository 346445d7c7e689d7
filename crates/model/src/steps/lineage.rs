//! Noting on the volumes whose data they have, so that a later deletion can tell a better copy from a stranger.

use std::ops::ControlFlow::Continue;

use serde_json::json;

use super::context::{Context, Flow, act};
use crate::{
    Key, Problem, Reason,
    cluster::{Labels, Volume},
    effects::Write,
    migration::{Task, VolumeMove},
    names, plan, stale,
};

/// Runs once the movers have measured their folders, and before any pass.
pub(crate) fn note(cx: &Context) -> Flow {
    cx.volumes().try_for_each(|(index, volume)| note_volume(cx, index, volume))
}

fn note_volume(cx: &Context, index: usize, volume: &VolumeMove) -> Flow {
    let (Some(source), Some(target)) = (cx.source_volume(volume), cx.target_volume(volume)) else {
        return Continue(());
    };
    let [sender, receiver] = [Task::Send, Task::Receive]
        .map(|task| cx.observed.usage.get(&(index, task))?.as_ref()?.folder_id.clone());
    refuse_strange_files(cx, index, volume, target)?;
    if let Some(id) = sender.filter(|_| cx.source.is_current()) {
        let (known, lineage) =
            (source.meta.annotation(names::FOLDER_ID), source.meta.annotation(names::LINEAGE));
        // A folder that has been replaced begins a line of its own.
        let lineage = lineage.filter(|_| known.is_none_or(|known| known == id));
        let lineage = lineage.map_or_else(|| format!("{}/{id}", source.meta.uid), Into::into);
        annotate(source, [(names::FOLDER_ID, Some(id)), (names::LINEAGE, Some(lineage))])?;
    }
    let restored = volume.restored_volume.as_ref().and_then(|name| cx.cluster.volumes.named(name));
    // The copy that a restore leaves needs a lineage too, or any later folder of the claim would pass for its successor.
    let has_lineage = |volume: &Volume| volume.meta.annotation(names::LINEAGE).is_some();
    if !cx.source.is_current() && !has_lineage(source) && !restored.is_some_and(has_lineage) {
        annotate(source, [(names::LINEAGE, Some(source.meta.uid.clone()))])?;
    }
    let inherited = |key| source.meta.annotation(key).map(String::from);
    let lineage = inherited(names::LINEAGE)
        .or(restored.and_then(|it| it.meta.annotation(names::LINEAGE).map(Into::into)));
    if target.meta.annotation(names::LINEAGE).is_some_and(|own| Some(own) != lineage.as_deref()) {
        let message = format!(
            "The folder {} on {} has been replaced, and a retry would overwrite the only copy of the old one.",
            volume.source_path,
            cx.source_node()
        );
        let remedy =
            format!("Run `{}`, which keeps that copy, and start a new move.", cx.migration.command("cancel"));
        cx.fail(Problem::new(Reason::LastCopy, message, remedy))?;
    }
    let restore = if !cx.source.is_current() {
        Some(cx.migration.meta.uid.clone())
    } else {
        inherited(names::RESTORED_BY)
    };
    let left = stale::after_leaving(cx.cluster, &Key::new(cx.namespace(), &volume.claim), source);
    let left = (!left.is_empty()).then(|| json!(left).to_string());
    let asked = former_request(source).max(cx.claim(volume).map(|claim| claim.requested_bytes));
    let asked = asked.filter(|asked| {
        Some(*asked) > volume.target_capacity_bytes && volume.target_capacity_bytes.is_some()
    });
    annotate(
        target,
        [
            (names::FOLDER_ID, receiver),
            (names::LINEAGE, lineage),
            (names::RESTORED_BY, restore),
            (names::STALE_FOLDERS, left),
            (names::FORMER_REQUEST, asked.map(|bytes| bytes.to_string())),
        ],
    )
}

/// The receiver deletes what the source lacks. Another class may give a folder that is not new, and a disk may have been mounted
/// on a hand-made one since the last attempt.
fn refuse_strange_files(cx: &Context, index: usize, volume: &VolumeMove, target: &Volume) -> Flow {
    let found = cx.observed.usage.get(&(index, Task::Receive)).and_then(Option::as_ref);
    let known = target.meta.annotation(names::FOLDER_ID);
    let is_strange = match found {
        Some(found) => found.files > 0 && found.folder_id.as_deref() != known,
        None => known.is_none(),
    };
    if !is_strange || volume.target_storage.is_none() || target.is_block {
        return Continue(());
    }
    annotate(target, [(names::CAME_WITH_FILES, known.is_none().then(|| "true".into()))])?;
    cx.fail(plan::holds_files(
        &target.meta.name,
        target.location().map_or("", String::as_str),
        cx.target_node(),
    ))
}

pub(super) fn former_request(volume: &Volume) -> Option<u64> {
    volume.meta.annotation(names::FORMER_REQUEST)?.parse().ok()
}

pub(super) fn annotate<const N: usize>(volume: &Volume, wanted: [(&str, Option<String>); N]) -> Flow {
    let set = wanted.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let changed: Labels =
        set.filter(|(key, value)| volume.meta.annotations.get(key) != Some(value)).collect();
    if changed.is_empty() { Continue(()) } else { act(Write::Annotate(volume.meta.version(), changed)) }
}

/// Brings the API server's guard up to date, if this operation leaves a folder that a manifest could bring back.
pub(crate) fn guard_stale_folders(cx: &Context) -> Flow {
    let mut sources = cx
        .status
        .volumes
        .iter()
        .filter(|it| it.target_volume.is_some())
        .filter_map(|it| cx.source_volume(it));
    let leaves_one = sources.any(|source| !source.is_provisioned() && !source.is_placeholder());
    match leaves_one && cx.cluster.guarded != Some(stale::all(cx.cluster)) {
        true => act(Write::GuardStaleFolders),
        false => Continue(()),
    }
}
