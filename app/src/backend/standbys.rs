//! What the panel says of standbys.

use drover_model::rights::Right;
use drover_model::standby::{self, StandbyPhase, StandbySpec};
use drover_model::standby_plan::{self, StandbyPlan};
use drover_model::view::{self, StandbyView};
use drover_model::{Subject, group, units};

use super::Scene;
use crate::data::{StandbyDialog, StandbyLine};
use crate::refusal::Refusal;
use crate::ui::{Choice, Tone};

impl Scene<'_> {
    /// Whoever may see a workload may see how safe it is.
    pub(super) fn standby_of(&self, namespace: &str, workload: &Subject) -> Option<StandbyLine> {
        self.read(|cluster| {
            cluster.standbys.within(namespace).next()?;
            let found = standby::of_workload(cluster, namespace, workload)?;
            Some(line(view::standby(cluster, found, self.now)))
        })
    }

    pub(crate) fn standby_dialog(&self, id: &str) -> Result<StandbyDialog, Refusal> {
        let of_move = self.move_dialog(&(id.into(), Default::default()))?;
        let (namespace, workload) = (&of_move.workload.namespace, &of_move.workload.workload);
        self.rights.require(Right::KeepStandbys, namespace)?;
        self.read(|cluster| {
            let present = standby::of_workload(cluster, namespace, workload);
            let spec = present.map_or_else(|| StandbySpec::new(workload.clone(), ""), |it| it.spec.clone());
            let group = group::resolve(cluster, namespace, workload)?;
            let plan_with = |plan: &_, track_writes| {
                standby_plan::plan_of(cluster, &group, &StandbySpec { track_writes, ..spec.clone() }, plan)
            };
            let mut dialog = StandbyDialog {
                title: format!("Keep a standby of {}", workload.name),
                is_measuring: of_move.plan.is_none(),
                obstacle: Some("The plan is not ready yet".into()),
                every: units::period(spec.every_seconds),
                tracks_writes: spec.track_writes == Some(true),
                swaps_roles: spec.swap_roles,
                failover_within: spec.failover_within_seconds.map(units::period).unwrap_or_default(),
                ..StandbyDialog::default()
            };
            if let Some(plan) = of_move.plan.clone().transpose()? {
                let plans =
                    [Some(false), Some(true), spec.track_writes].map(|tracking| plan_with(&plan, tracking));
                describe(&mut dialog, plans, present.map(|it| it.spec.node.as_str()));
            }
            Ok(dialog)
        })
    }
}

/// The plans are without tracking, with it, and as things stand. `present` is the node that has been chosen before.
fn describe(dialog: &mut StandbyDialog, [untracked, tracked, plan]: [StandbyPlan; 3], present: Option<&str>) {
    let about = |seconds: Option<f64>| {
        seconds.map_or("Not known".into(), |it| format!("About {}", units::duration(it)))
    };
    let pause = match tracked.pause_seconds.filter(|it| Some(2.0 * it) < untracked.pause_seconds) {
        Some(seconds) => {
            format!("{}, or {} with writes tracked", about(untracked.pause_seconds), units::duration(seconds))
        }
        None => about(plan.pause_seconds),
    };
    dialog.facts = vec![
        (
            "Space".into(),
            plan.bytes.map_or("Not known".into(), |bytes| {
                format!("{}, and one round's changes", units::bytes(bytes))
            }),
        ),
        ("Until the first round".into(), about(plan.fill_seconds)),
        ("Pause in each round".into(), pause),
        ("Lost with its node".into(), format!("{} of writes", about(plan.lag_seconds))),
    ];
    let choice = |target: &standby_plan::StandbyTarget| {
        let is_present = Some(target.node.as_str()) == present;
        let problem = target.blockers.iter().chain(&target.warnings).next().filter(|_| !is_present);
        let free = target.free_bytes.map(|bytes| format!("{} free", units::bytes(bytes)));
        let remark =
            problem.map(|it| it.message.clone()).or(free).map(|it| format!(": {it}")).unwrap_or_default();
        Choice {
            is_ruled_out: !is_present && !target.blockers.is_empty(),
            ..Choice::new(&target.node, format!("{}{remark}", target.node))
        }
    };
    dialog.nodes = plan.targets.iter().map(choice).collect();
    // After a swap of roles, the chosen node is the workload's own.
    let is_swapped = |node: &&str| *node == plan.source_node && dialog.swaps_roles;
    dialog.nodes.extend(
        present.filter(is_swapped).map(|node| Choice::new(node, format!("{node}, with the roles swapped"))),
    );
    dialog.nodes.sort_by_key(|choice| Some(choice.value.as_str()) != present);
    let has_node = dialog.nodes.iter().any(|choice| !choice.is_ruled_out);
    dialog.obstacle = plan
        .blockers
        .first()
        .map(ToString::to_string)
        .or((!has_node).then(|| "No node can keep it now.".into()));
    dialog.warnings = plan.warnings.iter().map(ToString::to_string).collect();
    (dialog.notes, dialog.tracks_writes) = (plan.notes.join(" "), plan.tracks_writes);
}

fn line(standby: StandbyView) -> StandbyLine {
    let (tone, state) = match standby.phase {
        _ if standby.is_deleting => (Tone::Plain, "Being deleted".into()),
        StandbyPhase::Ready if standby.problem.is_none() => (Tone::Good, "Ready".into()),
        StandbyPhase::Ready => (Tone::Warn, "Held up".into()),
        StandbyPhase::Behind => (Tone::Bad, "Behind".into()),
        phase if standby.problem.is_some() || phase == StandbyPhase::Promoted => {
            (Tone::Warn, format!("{phase:?}"))
        }
        phase => (Tone::Plain, format!("{phase:?}")),
    };
    let age = standby.age_seconds.map(|seconds| {
        format!("{} old", if seconds < 60.0 { format!("{seconds:.0} s") } else { units::duration(seconds) })
    });
    let round = standby.last_round.as_ref().map(|round| {
        let pause = round
            .paused_seconds
            .map_or("needed no pause".into(), |it| format!("paused it for {:.0} ms", it * 1000.0));
        format!(" The last round {pause}, and sent {}.", units::bytes(round.bytes_sent))
    });
    let filled = standby
        .bytes_filled
        .filter(|bytes| *bytes > 0)
        .map(|bytes| format!(" {} so far.", units::bytes(bytes)));
    StandbyLine {
        key: format!("{}/{}", standby.namespace, standby.name),
        title: format!(
            "On {}{}",
            standby.node,
            age.as_ref().map(|age| format!(", and {age}")).unwrap_or_default()
        ),
        detail: format!("{}{}", standby.message, round.or(filled).unwrap_or_default()),
        summary: format!("Standby {}", age.unwrap_or_else(|| state.to_lowercase())),
        tone,
        state,
    }
}
