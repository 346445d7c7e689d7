//! Setting a schedule, and ending it.

use drover_model::{
    Cluster, Key, Problem, Reason, Subject,
    archive::{ArchiveSpec, Schedule, ScheduleSpec, schedule},
    group, names,
};
use serde_json::{Value, json};

use super::{ScheduleResource, archive_definition, policy, requests, schedule_definition, store_checks};
use crate::{Engine, Result, access, index::Indexed, install};

/// Sets the schedule with this name, or else the workload's unnamed one.
pub async fn schedule(
    engine: &Engine,
    namespace: &str,
    name: Option<&str>,
    mut spec: ScheduleSpec,
    by: &str,
) -> Result<Schedule> {
    spec.check().and_then(|()| spec.timing())?;
    requests::check_options(&spec.options, spec.stop)?;
    let subject = spec.workload.as_ref().map_or_else(|| "the selected workloads".into(), Subject::to_string);
    let (key, present) = engine.read(|cluster| place_of(cluster, namespace, name, &mut spec))?;
    store_checks::try_for_schedule(engine, namespace, &spec.store).await?;
    if let Some(workload) = &spec.workload {
        let one = ArchiveSpec {
            options: spec.options.clone(),
            ..ArchiveSpec::new(workload.clone(), spec.store.clone(), spec.stop)
        };
        requests::check_moment(engine, namespace, &one)?;
    }
    for definition in [archive_definition(), schedule_definition()] {
        install::install_definition(engine, &definition).await?;
    }
    if spec.options.hooks.is_some() || spec.rehearse.is_some() {
        policy::install(engine).await?;
    }
    let mut annotations = json!({ names::REQUESTED_BY: by });
    if name.is_some() && present.is_none() {
        annotations[names::NAMED] = json!("true");
    }
    let written = put(engine, &key, present.as_ref(), json!({ "annotations": annotations }), &spec).await?;
    let (when, kept) = (spec.timing_in_words(), spec.retention_in_words());
    let done = format!("Scheduled an archive of {subject} in {namespace} {when}, keeping {kept}.");
    access::record_activity(engine, by, namespace, done).await;
    Ok(written)
}

/// Returns where the schedule goes, and the one that is there. It has `spec` name its workload in a way that lasts.
fn place_of(
    cluster: &Cluster,
    namespace: &str,
    name: Option<&str>,
    spec: &mut ScheduleSpec,
) -> Result<(Key, Option<Schedule>)> {
    let group = spec.workload.as_ref().map(|asked| group::resolve(cluster, namespace, asked)).transpose()?;
    let own = group.as_ref().map(|group| schedule::all_of(cluster, group)).unwrap_or_default();
    spec.workload = group.as_ref().map(schedule::lasting_subject);
    let name = match (name, &spec.workload) {
        (Some(name), _) if names::is_valid(name) => name.to_owned(),
        (None, Some(workload)) => schedule::unnamed(&own)?.map_or_else(
            || format!("{}-{}", workload.kind.word(), names::shorten(&workload.name, 200)),
            |present| present.meta.name.clone(),
        ),
        _ => {
            return Err(Problem::new(
                Reason::Invalid,
                "The schedule needs a name.",
                "Give --name, with a-z, 0-9 and hyphens.",
            ));
        }
    };
    let present = cluster.schedules.get(namespace, &name);
    present.map_or(Ok(()), check_own)?;
    let is_anothers = |it: &&Schedule| match &it.spec.workload {
        Some(_) => !own.iter().any(|own| own.meta.uid == it.meta.uid),
        None => spec.workload.is_some(),
    };
    if present.filter(is_anothers).is_some() {
        let message = format!("The schedule {name} in {namespace} is of another workload, or of a selector.");
        return Err(Problem::new(
            Reason::NameTaken,
            message,
            "Choose another name, or end that one with --off.",
        ));
    }
    Ok((Key::new(namespace, name), present.cloned()))
}

fn check_own(schedule: &Schedule) -> Result<()> {
    let message = format!("The schedule {} is kept by another's selector.", schedule.meta.name);
    let refusal = Problem::new(Reason::InUse, message, "Change that schedule, or the workload's labels.");
    schedule.parent_uid().map_or(Ok(()), |_| Err(refusal))
}

pub(super) async fn put(
    engine: &Engine,
    key: &Key,
    present: Option<&Schedule>,
    mut metadata: Value,
    spec: &ScheduleSpec,
) -> Result<Schedule> {
    let written: ScheduleResource = match present {
        Some(present) => {
            let spec = replacing(&json!(present.spec), json!(spec));
            engine.patch(&present.meta.version(), json!({ "metadata": metadata, "spec": spec })).await?
        }
        None => {
            (metadata["namespace"], metadata["name"]) = (json!(key.namespace), json!(key.name));
            let object = json!({ "apiVersion": names::API_VERSION, "kind": "ArchiveSchedule", "metadata": metadata, "spec": spec });
            engine.create(&object).await?
        }
    };
    Ok(written.fact())
}

/// Makes the merge patch that turns `old` into `new`.
pub(super) fn replacing(old: &Value, mut new: Value) -> Value {
    if let (Value::Object(old), Value::Object(fields)) = (old, &mut new) {
        for (key, before) in old {
            let after = fields.remove(key).map_or(Value::Null, |after| replacing(before, after));
            fields.insert(key.clone(), after);
        }
    }
    new
}

/// Which schedule to end.
#[derive(Clone, Copy)]
pub enum WhichSchedule<'a> {
    Named(&'a str),
    /// The workload may be gone, if it is named as the schedule names it.
    Of(&'a Subject),
}

/// Ends a schedule, and keeps its archives.
pub async fn unschedule(
    engine: &Engine,
    namespace: &str,
    which: WhichSchedule<'_>,
    by: &str,
) -> Result<Schedule> {
    let (found, lack) = engine.read(|cluster| match which {
        WhichSchedule::Named(name) => {
            Ok((cluster.schedules.get(namespace, name).cloned(), format!("There is no schedule {name}")))
        }
        WhichSchedule::Of(workload) => {
            let mut own = group::resolve(cluster, namespace, workload)
                .map_or(Vec::new(), |it| schedule::all_of(cluster, &it));
            if own.is_empty() {
                own.extend(
                    cluster
                        .schedules
                        .within(namespace)
                        .filter(|it| it.spec.workload.as_ref() == Some(workload)),
                );
            }
            let only = own.first().filter(|_| own.len() == 1).copied();
            let word = if own.is_empty() { "" } else { " without a --name" };
            Ok::<_, Problem>((
                schedule::unnamed(&own)?.or(only).cloned(),
                format!("{workload} has no schedule{word}"),
            ))
        }
    })?;
    let schedule = found.ok_or_else(|| {
        let message = format!("{lack} in the namespace {namespace}.");
        Problem::new(Reason::NotFound, message, "List them with `drover archive schedules -A`.")
    })?;
    check_own(&schedule)?;
    engine.delete::<ScheduleResource>(&schedule.meta.version(), Default::default()).await?;
    let what = match which {
        WhichSchedule::Named(name) => name.to_owned(),
        WhichSchedule::Of(workload) => format!("of {workload}"),
    };
    access::record_activity(engine, by, namespace, format!("Ended the schedule {what} in {namespace}."))
        .await;
    Ok(schedule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_removes_what_the_new_spec_lacks() {
        let patch =
            replacing(&json!({ "a": 1, "b": { "c": 1, "d": [1] } }), json!({ "b": { "d": [2] }, "e": 3 }));
        assert_eq!(patch, json!({ "a": null, "b": { "c": null, "d": [2] }, "e": 3 }));
    }
}
