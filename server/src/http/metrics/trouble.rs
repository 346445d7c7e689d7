//! The gauges about what has failed: moves, archives, schedules and the webhook.

use drover_model::Phase;
use drover_model::view::archive::ArchiveState;
use drover_model::view::schedule::ScheduleView;
use drover_model::view::webhook::WebhookView;
use drover_service::Snapshot;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::{Labels, count_by, gauges};

pub(super) fn register(registry: &mut Registry, snapshot: &Snapshot, webhook: Option<WebhookView>) {
    let failed = snapshot.migrations().iter().filter(|view| view.needs_admin).filter_map(|view| {
        let (meta, status) = (&view.migration.meta, &view.migration.status);
        let reason = status.failure.as_ref().filter(|_| status.phase == Phase::Failed)?.problem.reason.code();
        Some((
            vec![("namespace", meta.namespace.clone()), ("migration", meta.name.clone()), ("reason", reason)],
            1,
        ))
    });
    registry.register(
        "migration_failed",
        "1 for each failed move or restore that waits for an admin",
        gauges(failed),
    );

    let archives = || snapshot.archives().iter();
    let states = count_by("state", archives().map(|each| format!("{:?}", each.state)));
    registry.register("archives", "Archives and tries at one, by state", states);
    let damaged = archives()
        .filter(|each| each.state == ArchiveState::Damaged)
        .map(|each| (vec![("namespace", each.namespace.clone()), ("archive", each.id.clone())], 1));
    registry.register("archive_damaged", "1 for each archive that was found damaged", gauges(damaged));

    let of_schedules = |value: fn(&ScheduleView) -> i64| {
        gauges(snapshot.schedules().iter().map(move |each| {
            ([workload_labels(each), vec![("schedule", each.name.clone())]].concat(), value(each))
        }))
    };
    registry.register(
        "schedule_failing",
        "1 while a schedule fails, is overdue or has no workload",
        of_schedules(|each| each.state.needs_admin().into()),
    );
    registry.register(
        "schedule_last_success_timestamp_seconds",
        "When a schedule's newest good archive was taken, or 0 if it has none",
        of_schedules(|each| each.last_success.map_or(0, |at| at.as_second())),
    );
    registry.register(
        "schedule_interval_seconds",
        "The time between a schedule's archives",
        of_schedules(|each| each.period_seconds as i64),
    );

    if let Some(WebhookView { waiting, problem, .. }) = webhook {
        let (waiting, failing) =
            (ConstGauge::new(waiting as i64), ConstGauge::new(i64::from(problem.is_some())));
        registry.register("webhook_waiting_notices", "Notices that the webhook has not taken yet", waiting);
        registry.register("webhook_failing", "1 while notices do not reach the webhook", failing);
    }
}

pub(super) fn workload_labels(schedule: &ScheduleView) -> Labels {
    vec![("namespace", schedule.namespace.clone()), ("workload", schedule.workload.to_string())]
}
