//! The dialogs that take an archive, now or by a schedule.

use drover_model::archive::{Consistency, Schedule, Store, moment, schedule};
use drover_model::group;
use drover_model::rights::Right;
use drover_model::view::WorkloadView;

use crate::backend::Scene;
use crate::data::{ArchivingDialog, EditDialog, parse_key, workload_id};
use crate::refusal::Refusal;

impl Scene<'_> {
    pub(crate) fn take_dialog(&self, workload: &str) -> Result<ArchivingDialog, Refusal> {
        let workload = self.reader.workload(workload)?;
        let schedule = self.schedule_of(&workload, None);
        self.archiving(workload, Right::Archive, schedule.map(|it| it.spec.store), Vec::new())
    }

    /// `subject` is a workload, or one of its schedules.
    pub(crate) fn schedule_dialog(&self, subject: &str) -> Result<ArchivingDialog, Refusal> {
        let key = parse_key(subject);
        let named =
            self.reader.schedule_views().find(|it| it.namespace == key.namespace && it.name == key.name);
        let workload = self
            .reader
            .workload(&named.map_or(subject.into(), |it| format!("{}/{}", it.namespace, it.workload)))?;
        let schedule = self.schedule_of(&workload, named.map(|it| it.name.as_str()));
        let values =
            schedule.as_ref().map_or_else(|| vec![("every", "1d".into()), ("keep", "7".into())], terms);
        self.archiving(workload, Right::Schedule, schedule.map(|it| it.spec.store), values)
    }

    /// Without a name, it is the unnamed one or the only one, as on the command line.
    fn schedule_of(&self, workload: &WorkloadView, name: Option<&str>) -> Option<Schedule> {
        self.read(|cluster| {
            let mut own = schedule::all_of(
                cluster,
                &group::resolve(cluster, &workload.namespace, &workload.workload).ok()?,
            );
            own.retain(|it| name.map_or(it.parent_uid().is_none(), |name| it.meta.name == name));
            schedule::unnamed(&own).ok()?.or(own.first().copied().filter(|_| own.len() == 1)).cloned()
        })
    }

    fn archiving(
        &self,
        workload: WorkloadView,
        right: Right,
        scheduled: Option<Store>,
        mut values: Vec<(&str, String)>,
    ) -> Result<ArchivingDialog, Refusal> {
        let namespace = &workload.namespace;
        self.rights.require(right, namespace)?;
        let (default, stores, is_pausing_on) = self.read(|cluster| {
            let usable = cluster.stores.all().filter(|it| it.serves(namespace) && it.trial_for().is_none());
            let default = cluster.default_store(namespace).map(|it| Store::named(&it.meta.name));
            (default, usable.map(|it| it.meta.name.clone()).collect(), moment::is_pausing_on(cluster))
        });
        let last = || self.reader.archives().find(|it| it.receipt.is_some() && it.namespace == *namespace);
        let used =
            || workload.archive.as_ref().map(|it| it.store.clone()).or_else(|| Some(last()?.store.clone()));
        let store = scheduled.or(default).or_else(used).unwrap_or_default();
        values.extend([
            ("workload", workload_id(&workload)),
            ("store", store.label().into()),
            ("secret", store.secret.unwrap_or_default()),
        ]);
        let values = EditDialog(values.into_iter().map(|(field, value)| (field.into(), value)).collect());
        Ok(ArchivingDialog { name: workload.workload.name, values, stores, is_pausing_on })
    }
}

fn terms(Schedule { meta, spec, .. }: &Schedule) -> Vec<(&'static str, String)> {
    let count = |count: u32| if count == 0 { String::new() } else { count.to_string() };
    vec![
        ("name", meta.name.clone()),
        ("every", spec.every_seconds.map(as_typed).unwrap_or_default()),
        ("cron", spec.cron.clone().unwrap_or_default()),
        ("zone", spec.time_zone.clone().unwrap_or_default()),
        ("keep", count(spec.keep)),
        ("daily", count(spec.keep_daily)),
        ("weekly", count(spec.keep_weekly)),
        ("monthly", count(spec.keep_monthly)),
        ("exclude", spec.options.exclude.join(", ")),
        ("stop", spec.stop.to_string()),
        ("live", (spec.options.consistency == Some(Consistency::Live)).to_string()),
    ]
}

/// Writes a period in the largest unit that divides it, as in `30m`.
fn as_typed(seconds: u64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::actions::schedules::EVERY;

    #[test]
    fn a_period_reopens_as_it_was_typed() {
        for typed in ["30m", "90s", "6h", "1d", "36h"] {
            assert_eq!((EVERY.parse)(typed).unwrap().map(as_typed).unwrap(), typed);
        }
    }
}
