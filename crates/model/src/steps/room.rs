//! Measuring the data and the room for it, before the first pass.

use std::ops::ControlFlow::Continue;

use super::{
    context::{Context, Flow, act},
    movers,
};
use crate::{
    Problem, Reason,
    effects::{Query, Usage},
    migration::{Accept, MigrationStatus, Task},
    plan,
};

/// What the measurements found.
#[derive(Default)]
pub(crate) struct Sizes {
    /// There is one entry for each volume. It is `None` if the walk took too long.
    usage: Vec<Option<Usage>>,
    warnings: Vec<Problem>,
}

/// Fails the attempt if the data does not fit, or if a folder that should have data is empty.
pub(crate) fn measure(cx: &Context) -> Flow<Sizes> {
    let tasks = movers::tasks(cx);
    if let Some((volume, _)) =
        cx.volumes().find(|(index, _)| !cx.observed.usage.contains_key(&(*index, tasks[0])))
    {
        act(Query::MeasureFolders { volume, tasks: tasks.into() })?;
    }
    let usage: Vec<_> = cx.volumes().map(|(index, volume)| cx.source.usage(cx, index, volume)).collect();
    let low_disk = check_room(cx, &usage)?;
    let mut warnings = Vec::new();
    for (index, volume) in cx.volumes() {
        let too_small = || {
            let (claim, wanted) = (cx.claim(volume)?, volume.target_storage.as_ref()?);
            plan::size_problem(claim, wanted, usage[index].as_ref()?.allocated_bytes, None)
        };
        too_small().map_or(Continue(()), |problem| cx.fail(problem))?;
        if usage[index].as_ref().is_some_and(|usage| usage.files == 0) {
            warnings.extend(cx.source.check_empty(cx, volume)?);
        }
    }
    warnings.extend(low_disk);
    Continue(Sizes { usage, warnings })
}

impl Sizes {
    pub(crate) fn record(self, cx: &Context, status: &mut MigrationStatus) {
        for (volume, usage) in status.volumes.iter_mut().zip(&self.usage) {
            volume.bytes = usage.as_ref().map_or(0, |usage| cx.destination.bytes_for(usage));
            volume.files =
                usage.as_ref().filter(|_| cx.migration.spec.store().is_some()).map(|usage| usage.files);
            if usage.as_ref().is_some_and(|usage| usage.files == 0) {
                // A mover takes an empty source for an unmounted one, and will not empty a seeded target for it.
                volume.seed_volume = None;
            }
        }
        status.warnings.extend(self.warnings);
    }
}

/// Continues with a warning if the disk gets nearly full and an admin has accepted that.
fn check_room(cx: &Context, sources: &[Option<Usage>]) -> Flow<Option<Problem>> {
    let target = |index| cx.observed.usage.get(&(index, Task::Receive))?.as_ref();
    // An earlier attempt may have left part of the data on the target.
    let needs = cx.volumes().filter_map(|(index, volume)| {
        let (from, to, new) = (sources[index].as_ref()?, target(index)?, cx.target_volume(volume)?);
        let (bytes, files) =
            (from.allocated_bytes.saturating_sub(to.allocated_bytes), from.files.saturating_sub(to.files));
        // The receiver itself refuses a device that is too small.
        (!new.is_block).then_some((volume, new, &to.disk, bytes, files))
    });
    let (folders, others): (Vec<_>, Vec<_>) = needs.partition(|(_, new, ..)| new.path.is_some());
    for (volume, _, disk, bytes, files) in others {
        let problem =
            plan::room_problem(&format!("The new volume for the claim {}", volume.claim), disk, bytes, files);
        if let Some(problem) = problem.filter(|it| it.reason == Reason::NoSpace) {
            cx.fail(Problem { remedy: "Cancel, and ask for a larger size.".into(), ..problem })?;
        }
    }
    let (bytes, files) =
        folders.iter().fold((0, 0), |sum, (.., bytes, files)| (sum.0 + bytes, sum.1 + files));
    match folders.iter().find_map(|(_, _, disk, ..)| plan::room_problem(cx.target_node(), disk, bytes, files))
    {
        Some(problem) if !Accept::passes(&cx.migration.spec.accept, &problem) => cx.fail(problem),
        accepted => Continue(accepted.map(plan::accepted_as_warning)),
    }
}
