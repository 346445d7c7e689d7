//! The pause in which an archive is read. The cgroup freezer holds the pods that it was given, until its deadline.

use std::collections::BTreeSet;

use drover_model::{
    Migration, Problem,
    archive::moment::{self, Evidence},
};

use super::World;
use crate::clock::{SECOND, Time};

pub struct Pause {
    record: Migration,
    frozen: Result<BTreeSet<String>, Problem>,
    deadline: Time,
    pub is_required: bool,
    /// It is known once the pass has ended.
    pub verdict: Option<Result<(), Problem>>,
}

impl World {
    pub fn prepare_pause(&self, record: &Migration, is_required: bool) -> Pause {
        let frozen = moment::to_freeze(record, self.api.objects.pods_of(record));
        let deadline = self.now() + (moment::budget(&record.spec, &[]) * SECOND as f64) as Time;
        Pause { record: record.clone(), frozen, deadline, is_required, verdict: None }
    }

    pub(super) fn is_frozen(&self, uid: &str) -> bool {
        let mut pauses =
            self.passes.iter().filter(|pass| pass.result.is_none()).filter_map(|pass| pass.pause.as_ref());
        pauses.any(|pause| {
            self.now() <= pause.deadline && pause.frozen.as_ref().is_ok_and(|all| all.contains(uid))
        })
    }

    /// A mover may miss a write that leaves no stamp. So where the API server shows why the data has changed, the
    /// mover is taken to have seen nothing, and only the other evidence can discard the pause.
    pub(super) fn judge_pause(&self, pause: &Pause, has_changed: bool) -> Result<(), Problem> {
        let writers =
            self.api.objects.pods_of(&pause.record).filter(|pod| moment::may_write(&pause.record, pod));
        let (frozen, writers_after) =
            (pause.frozen.clone()?, BTreeSet::from_iter(writers.map(|pod| pod.meta.uid.clone())));
        let fault = (self.now() > pause.deadline).then(|| "its time was up".into());
        let was_written = has_changed && fault.is_none() && writers_after.is_subset(&frozen);
        moment::judge(&Evidence { frozen, writers_after, fault, was_written })
    }
}
