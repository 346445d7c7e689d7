//! One move's record, as text.

use drover_model::{Migration, Phase, archive, units, view::MigrationView};

use super::{
    follow,
    output::{self, Table, or_dash},
};

pub(super) fn print(view: &MigrationView) {
    let Migration { meta, spec, status, .. } = &view.migration;
    let mut facts = Table::default();
    facts.row(&[&"Name:", &meta.key()]);
    let source = or_dash(Some(&status.source_node).filter(|node| !node.is_empty()));
    let route = format!("{} from {source} to {}{}", spec.workload, spec.target_node, spec.storage.in_words());
    match view.migration.operation().reads_earlier_copy() {
        _ if view.migration.is_archive() => {
            facts.row(&[&"Archives:", &format!("{} on {source}", spec.workload)])
        }
        true => facts.row(&[&"Restores:", &route]),
        false => facts.row(&[&"Moves:", &route]),
    }
    if let Some(store) = spec.store() {
        facts.row(&[&"Store:", &store.label()]);
    }
    if let Some(receipt) = status.restored_from.as_ref().or(archive::receipt_of(&view.migration)) {
        facts.row(&[
            &"Archive:",
            &format!("{}, taken {} at {:.0}", receipt.id, receipt.how(), receipt.taken_at),
        ]);
        if !receipt.excluded.is_empty() {
            facts.row(&[&"Left out:", &receipt.excluded.join(", ")]);
        }
        for volume in &receipt.volumes {
            facts.row(&[
                &"File:",
                &format!(
                    "{}, {}",
                    volume.file,
                    volume.in_words(spec.store().is_some_and(|it| it.name.is_some()))
                ),
            ]);
        }
    }
    if let Some(copy) = &status.restored_copy {
        facts.row(&[&"From:", &copy.title()]);
    }
    spec.accept
        .iter()
        .for_each(|it| facts.row(&[&"Accepted:", &format!("{}. {}", it.word(), it.consequence())]));
    let since = if view.archive_damage.is_some() { ", but its archive is damaged" } else { "" };
    facts.row(&[&"Phase:", &format!("{:?}, attempt {}{since}", status.phase, status.attempt.max(1))]);
    view.archive_damage.iter().for_each(|damage| facts.row(&[&"Damage:", damage]));
    facts.row(&[
        &"Status:",
        &if status.attempt == 0 { "No engine has seen it yet." } else { &status.message },
    ]);
    facts.row(&[&"Data is on:", &or_dash(view.data_node.as_ref())]);
    facts.row(&[&"Workload is:", &or_dash(view.workload_state.map(|state| format!("{state:?}")))]);
    if status.progress.pass > 0 {
        facts.row(&[&"Progress:", &follow::describe(&status.progress)]);
    }
    if let Some((seconds, outage)) = status.downtime_seconds.zip(status.outage.as_ref()) {
        let steps: Vec<_> =
            outage.steps.iter().map(|step| format!("{} {:.2} s", step.name, step.seconds)).collect();
        facts.row(&[&"Outage:", &format!("{} ({})", units::duration(seconds), steps.join(", "))]);
    }
    status.tracking.iter().for_each(|tracking| facts.row(&[&"Write tracking:", &tracking.in_words()]));
    for copy in &view.kept {
        facts.row(&[&"Kept copy:", &format!("{} on {}, in {}", copy.volume, copy.node, copy.path)]);
    }
    if status.cleanup.is_some() && !view.migration.is_settled() {
        facts.row(&[&"Cleanup:", &"pending"]);
    }
    view.warnings.iter().for_each(|warning| facts.row(&[&"Warning:", warning]));
    if let Some(failure) = status.failure.as_ref().filter(|_| status.phase == Phase::Failed) {
        facts.row(&[&"Failed in:", &format!("{:?} ({})", failure.stage, failure.problem.reason.code())]);
        view.remedy.iter().for_each(|remedy| facts.row(&[&"Remedy:", remedy]));
        failure.mover_log.iter().for_each(|line| facts.row(&[&"Mover log:", line]));
    }
    let actions = view.actions;
    let offered = [
        (actions.retry, "retry"),
        (actions.cutover, "cutover"),
        (actions.cancel, "cancel"),
        (actions.move_back, "move-back"),
        (actions.discard_source, "discard-source"),
    ];
    for (_, verb) in offered.into_iter().filter(|(is_offered, _)| *is_offered) {
        facts.row(&[&"You can run:", &view.migration.command(verb)]);
    }
    view.edits().iter().flat_map(|edit| &edit.command).for_each(|command| {
        facts.row(&[&"To change the pin:", &format!("Unless Helm or GitOps owns it, run: {command}")])
    });
    output::print(facts);
}
