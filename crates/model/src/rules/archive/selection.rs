//! A schedule with a selector keeps one schedule for each workload that it selects.

use super::{Schedule, ScheduleSpec, schedule::lasting_subject};
use crate::{
    Cluster, Migration,
    cluster::Selector,
    group::{self, Group},
    names,
};

/// What brings the selected schedules in line with their parents.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<'a> {
    /// Creates the schedule, or gives the present one this spec.
    Put {
        parent: &'a Schedule,
        name: String,
        spec: Box<ScheduleSpec>,
        present: Option<&'a Schedule>,
    },
    Delete(&'a Schedule),
}

/// A workload is selected by the labels of its controller, of its pods or of any of its claims.
fn is_selected(selector: &Selector, group: &Group) -> bool {
    let of_claims = group.claims.iter().map(|claim| &claim.meta.labels);
    let of_controllers = group.slots.iter().map(|slot| &slot.controller.meta.labels);
    let labels = of_claims.chain(group.shapes().map(|shape| &shape.labels)).chain(of_controllers);
    selector.matches(&labels.flatten().map(|(key, value)| (key.clone(), value.clone())).collect())
}

pub fn selects_any(cluster: &Cluster, namespace: &str, selector: &Selector) -> bool {
    group::groups(cluster, namespace).iter().any(|group| is_selected(selector, group))
}

pub fn children<'a>(cluster: &'a Cluster, parent: &'a Schedule) -> impl Iterator<Item = &'a Schedule> {
    cluster.schedules.within(&parent.meta.namespace).filter(|it| it.parent_uid() == Some(&parent.meta.uid))
}

pub fn changes(cluster: &Cluster) -> Vec<Change<'_>> {
    let mut changes = Vec::new();
    for parent in cluster.schedules.all().filter(|it| !it.meta.is_deleting()) {
        let namespace = &parent.meta.namespace;
        // A claim is gone for a moment during a switch.
        if cluster.migrations.within(namespace).any(Migration::is_disrupting) {
            continue;
        }
        let mut unwanted = Vec::from_iter(children(cluster, parent));
        let selector =
            parent.spec.selector.as_ref().filter(|_| parent.spec.workload.is_none()).map(|it| it.selector());
        let groups = selector.iter().flat_map(|selector| {
            group::groups(cluster, namespace).into_iter().filter(move |group| is_selected(selector, group))
        });
        for workload in groups.map(|group| lasting_subject(&group)) {
            let (own, kind) = (names::shorten(&parent.meta.name, 60), workload.kind.word());
            let name = format!("{own}.{kind}-{}", names::shorten(&workload.name, 170));
            let spec = ScheduleSpec { workload: Some(workload), selector: None, ..parent.spec.clone() };
            let present = unwanted.extract_if(.., |child| child.meta.name == name).next();
            if present.is_none_or(|child| child.spec != spec) {
                changes.push(Change::Put { parent, name, spec: spec.into(), present });
            }
        }
        changes.extend(unwanted.into_iter().map(Change::Delete));
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn a_workload_has_a_schedule_for_as_long_as_it_is_selected() {
        let mut cluster = cluster();
        let spec = ScheduleSpec::new(None, Default::default(), Some(3600), 1);
        let parent =
            Schedule::new(meta("shop", "nightly"), ScheduleSpec { selector: "backup".parse().ok(), ..spec });
        cluster.schedules.0.insert(parent.meta.key(), parent.clone());
        assert_eq!(changes(&cluster), []);

        cluster.claims.0.values_mut().for_each(|claim| claim.meta.labels = labels(&[("backup", "yes")]));
        let [Change::Put { name, spec, present: None, .. }] = &changes(&cluster)[..] else { panic!() };
        let mut child = Schedule::new(meta("shop", name), (**spec).clone());
        assert_eq!(child.spec.workload, "pvc/data-db-0".parse().ok());
        child.meta.annotations.insert(names::PARENT_UID.into(), parent.meta.uid.clone());
        cluster.schedules.0.insert(child.meta.key(), child.clone());
        assert_eq!(changes(&cluster), []);

        cluster.claims.0.values_mut().for_each(|claim| claim.meta.labels.clear());
        assert_eq!(changes(&cluster), [Change::Delete(&child)]);
    }
}
