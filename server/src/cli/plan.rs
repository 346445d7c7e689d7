//! A plan, as text.

use drover_model::{
    plan::{Plan, Target},
    units,
};

use super::output::{self, Table, or_dash};

pub(super) fn print(plan: &Plan) {
    let mut facts = Table::default();
    facts.row(&[&"Workload:", &format!("{} in {}, on {}", plan.workload, plan.namespace, plan.source_node)]);
    facts.row(&[
        &"Stops:",
        &if plan.pods.is_empty() { "nothing; it is not running".into() } else { plan.pods.join(", ") },
    ]);
    for volume in &plan.volumes {
        let size = volume.size.map(|size| {
            format!(
                "{} in {} file{}",
                units::bytes(size.bytes),
                units::count(size.files),
                if size.files == 1 { "" } else { "s" }
            )
        });
        let change = volume.target_storage.as_ref().filter(|_| volume.changes_claim).map(|it| {
            format!(
                "; it becomes {} of the class {:?}",
                units::exact_quantity(it.requested_bytes),
                it.class_name
            )
        });
        let size = size.as_deref().unwrap_or("not measured");
        facts.row(&[&"Claim:", &format!("{}, {size}{}", volume.claim, change.unwrap_or_default())]);
    }
    if let Some(estimate) = plan.estimate {
        facts.row(&[&"Copy time:", &format!("about {}", units::duration(estimate.copy_seconds))]);
        let outage = format!(
            "about {}, plus the workload's own time to stop (at most {} s) and start",
            units::duration(estimate.outage_seconds),
            plan.grace_seconds
        );
        facts.row(&[&"Outage:", &if plan.pods.is_empty() { "none".into() } else { outage }]);
        let [tracked, untracked] = [estimate.tracked_outage_seconds, estimate.untracked_outage_seconds];
        if tracked < untracked {
            let [tracked, untracked] = [tracked, untracked].map(units::duration);
            facts.row(&[&"", &format!("{tracked} if writes are tracked, and {untracked} if not")]);
        }
    }
    plan.notes.iter().for_each(|note| facts.row(&[&"Note:", note]));
    plan.blockers.iter().for_each(|blocker| facts.row(&[&"Blocked:", blocker]));
    plan.warnings.iter().for_each(|warning| facts.row(&[&"Warning:", warning]));

    let mut targets = Table::new(&["TARGET", "FREE", "VERDICT"]);
    for target in &plan.targets {
        let free = or_dash(target.disk.map(|disk| units::bytes(disk.free_bytes)));
        let mut verdicts = verdicts(plan, target).into_iter();
        targets.row(&[&target.node, &free, &verdicts.next().unwrap_or_default()]);
        verdicts.for_each(|verdict| targets.row(&[&"", &"", &verdict]));
    }
    output::print(format_args!("{facts}\n{targets}"));
}

fn verdicts(plan: &Plan, target: &Target) -> Vec<String> {
    let fit = match (plan.blockers.is_empty(), target.seeded) {
        (false, _) => "Fits, but the move is blocked.",
        (true, true) => "Fits, and has a kept copy to start from.",
        (true, false) => "Fits.",
    };
    let blockers = target.blockers.iter().map(|blocker| format!("Ruled out: {blocker}"));
    let warnings = target.warnings.iter().map(|warning| format!("Warning: {warning}"));
    let filled: String =
        target.volumes.iter().map(|name| format!(" It fills the free volume {name}.")).collect();
    target
        .blockers
        .is_empty()
        .then(|| format!("{fit}{filled}"))
        .into_iter()
        .chain(blockers)
        .chain(warnings)
        .collect()
}
