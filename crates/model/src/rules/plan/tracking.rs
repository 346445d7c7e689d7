//! Whether a move tracks writes, and what its plan says about that.

use super::Estimate;
use crate::{Cluster, OperationKind, archive::moment::is_pausing_on, names, units};

/// A smaller saving is not worth a privileged pod.
const WORTHWHILE_SECONDS: f64 = 0.5;

/// `asked` is the move's own choice. Without one, a label on Drover's namespace decides.
pub(crate) fn tracks_writes(cluster: &Cluster, operation: OperationKind, asked: Option<bool>) -> bool {
    let has_last_pass =
        operation.carries_data() || operation == OperationKind::LiveArchive && is_pausing_on(cluster);
    has_last_pass && asked.unwrap_or(cluster.is_switched_on(names::TRACK_WRITES_LABEL))
}

pub(super) fn note(is_tracked: bool, source: &str, estimate: Option<Estimate>) -> Option<String> {
    if is_tracked {
        return Some(format!("Writes are tracked, so the sending mover on {source} is a privileged pod."));
    }
    let estimate = estimate
        .filter(|it| it.untracked_outage_seconds - it.tracked_outage_seconds >= WORTHWHILE_SECONDS)?;
    Some(format!(
        "The last pass must read large files that are being written. Tracking writes (--track-writes) would bring the outage down to about {}, and needs a privileged pod.",
        units::duration(estimate.tracked_outage_seconds)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cluster::{Meta, Size},
        fixtures::*,
    };

    #[test]
    fn a_moves_own_choice_comes_before_the_default() {
        let mut cluster = cluster();
        let choices = |cluster: &Cluster| {
            [None, Some(true), Some(false)].map(|it| tracks_writes(cluster, OperationKind::Move, it))
        };
        assert_eq!(choices(&cluster), [false, true, false]);
        let own = Meta {
            name: names::NAMESPACE.into(),
            labels: labels(&[(names::TRACK_WRITES_LABEL, "Yes")]),
            ..Meta::default()
        };
        cluster.namespaces.0.insert(own.key(), own);
        assert_eq!(choices(&cluster), [true, true, false]);
        assert!(!tracks_writes(&cluster, OperationKind::Restore, Some(true)));
    }

    #[test]
    fn tracking_is_suggested_only_where_it_would_shorten_the_outage() {
        let is_suggested = |busy_bytes, trackable_bytes| {
            let size = Size { bytes: busy_bytes, busy_bytes, trackable_bytes, ..Size::default() };
            note(false, "a", Some(Estimate::new(&[size], None, true, false))).is_some()
        };
        assert_eq!(
            [is_suggested(6 << 30, 6 << 30), is_suggested(6 << 30, 0), is_suggested(64 << 20, 64 << 20)],
            [true, false, false]
        );
    }
}
