//! The one registration of the platforms whose operators run workloads.

pub use crate::felis::{Standing, standing, unpin};
use crate::{
    Cluster, Migration,
    effects::Write,
    felis::Felis,
    plan::PlatformRules,
    steps::{
        context::{Context, Flow, Workload},
        pods::Pods,
    },
};

pub(crate) const RULES: &[&dyn PlatformRules] = &[&Felis];
const WORKLOADS: &[&dyn Workload] = &[&Felis];

/// How a record's workload is stopped, switched and started.
pub(crate) fn workload_of(record: &Migration) -> &'static dyn Workload {
    WORKLOADS.iter().copied().find(|workload| workload.is_recorded_in(record)).unwrap_or(&Pods)
}

/// Records the platform that runs a new attempt's workload, if one does.
pub(crate) fn recognize(cx: &Context) -> Flow {
    WORKLOADS.iter().try_for_each(|workload| workload.recognize(cx))
}

/// The writes that release platforms' locks whose records have ended or gone.
pub(crate) fn orphaned_locks(cluster: &Cluster) -> impl Iterator<Item = Write> {
    WORKLOADS.iter().flat_map(|workload| workload.orphaned_locks(cluster))
}
