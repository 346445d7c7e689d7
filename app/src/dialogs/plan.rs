//! The Move dialog: the plan, before the one confirming click.

use drover_model::Problem;
use drover_model::migration::Accept;
use drover_model::plan::{Plan, Target};
use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::WorkloadView;
use leptos::prelude::*;

use super::ask::input;
use crate::address::Address;
use crate::command::Verb;
use crate::format::counted;
use crate::pages::parts::{kind_and_namespace, workload_id};
use crate::refusal::Refusal;
use crate::screen::{Input, Screen};
use crate::ui::{self, *};

/// Targets beyond these are folded away.
const TARGETS_SHOWN: usize = 5;

pub(super) fn dialog(
    screen: &Screen,
    workload: &WorkloadView,
    plan: Option<&Result<Box<Plan>, Refusal>>,
) -> AnyView {
    let here = &screen.here;
    let about =
        format!("{}, now on {}.", kind_and_namespace(&workload.namespace, &workload.workload), workload.node);
    let (content, confirm) = match plan {
        None => {
            let waiting =
                callout(Tone::Busy, "Making a plan…", "Drover is measuring the data and checking each node.");
            (vec![waiting], Button::new("Move").unless(Some("The plan is not ready yet".into())))
        }
        Some(Err(refusal)) => (
            vec![callout(Tone::Bad, &refusal.message, "")],
            Button::new("Move").unless(Some(refusal.message.clone())),
        ),
        Some(Ok(plan)) => planned(here, plan),
    };
    let confirm = confirm.primary().unless(screen.rights.obstacle(Right::Move, &workload.namespace));
    // The options stay in place while a plan is made again, so that nothing typed is lost.
    let body = dialog_body(vec![
        group("-mt-2 text-muted", vec![text(&about)]),
        group("grid grid-cols-1 gap-4", content),
        options(),
    ]);
    let footer = dialog_footer(vec![Button::new("Not now").opens(&here.without_dialog()), confirm.submits()]);
    let title = format!("Move {}", workload.workload.name);
    ui::dialog(here, &title, form("block", here, Verb::Move, &workload_id(workload), vec![body, footer]))
}

fn planned(here: &Address, plan: &Plan) -> (Vec<AnyView>, Button) {
    let asked = plan.targets.iter().find(|target| target.node == here.get("to"));
    let Some(chosen) = asked.or(plan.targets.first()) else {
        let alone = callout(Tone::Warn, "There is no other node to move it to.", "Add a node first.");
        return (vec![alone], Button::new("Move").unless(Some("There is no other node".into())));
    };
    let blockers: Vec<_> = plan.blockers.iter().chain(&chosen.blockers).collect();
    let warnings = plan.warnings.iter().chain(&chosen.warnings).map(|warning| problem(Tone::Warn, warning));
    let problems: Vec<_> =
        blockers.iter().map(|blocker| problem(Tone::Bad, blocker)).chain(warnings).collect();
    let choices = plan.targets.iter().enumerate().map(|(rank, target)| {
        let is_best = rank == 0 && target.blockers.is_empty();
        choice(here, &target.node, &outlook(target), target.node == chosen.node, standing(target, is_best))
    });
    let firm = blockers.iter().find(|blocker| !is_acceptable(blocker));
    let offered = Accept::ALL
        .into_iter()
        .filter(|it| firm.is_none() && blockers.iter().any(|blocker| Accept::of(blocker) == Some(*it)));
    let consents: Vec<_> = offered.map(|it| input(&Input::accepting(it))).collect();
    let content = vec![
        hidden("form[to]", &chosen.node),
        targets(choices.collect()),
        when(!problems.is_empty(), || group("grid gap-2", problems)),
        forecast(plan, chosen),
        when(!plan.notes.is_empty(), || group("grid gap-1", plan.notes.iter().map(|it| note(it)).collect())),
        when(!consents.is_empty(), || group("grid gap-2", consents)),
    ];
    let confirm = Button::new(&format!("Move to {}", chosen.node));
    (content, confirm.unless(firm.map(|blocker| blocker.message.clone())))
}

fn is_acceptable(blocker: &Problem) -> bool {
    Accept::of(blocker).is_some()
}

fn standing(target: &Target, is_best: bool) -> AnyView {
    if !target.blockers.iter().all(is_acceptable) {
        badge(Tone::Plain, "Ruled out")
    } else if !target.blockers.is_empty() {
        badge(Tone::Warn, "Needs your word")
    } else {
        when(is_best, || badge(Tone::Good, "Best fit"))
    }
}

fn outlook(target: &Target) -> String {
    if let Some(blocker) = target.blockers.first() {
        return blocker.message.clone();
    }
    let free = target.disk.map(|disk| format!("{} free", units::bytes(disk.free_bytes)));
    let seeded = target.seeded.then(|| "has a kept copy".to_owned());
    let room = format!("{:.0}% of CPU and memory to spare", target.headroom * 100.0);
    [free, Some(room), seeded].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub(super) fn targets(mut choices: Vec<AnyView>) -> AnyView {
    let rest = choices.split_off(choices.len().min(TARGETS_SHOWN));
    let folded = when(!rest.is_empty(), || {
        folded(&counted(rest.len(), "more node"), group("mt-1 grid gap-1.5", rest))
    });
    view! { <nav aria-label="Target" class="grid grid-cols-1 gap-1.5">{choices} {folded}</nav> }.into_any()
}

pub(super) fn choice(here: &Address, node: &str, about: &str, chosen: bool, standing: AnyView) -> AnyView {
    view! {
        <a class="choice" href=here.with("to", node).to_string() aria-current=chosen.then_some("true") data-noscroll=true>
            <span class="grid min-w-0 flex-1">
                {span("name font-medium", node)}
                {when(!about.is_empty(), || span("text-[13px] text-muted", about))}
            </span>
            {standing}
        </a>
    }
    .into_any()
}

fn forecast(plan: &Plan, target: &Target) -> AnyView {
    let numbers = maybe(plan.estimate, |estimate| {
        let outage = if plan.pods.is_empty() {
            "None".into()
        } else {
            format!("~{}", units::duration(estimate.outage_seconds))
        };
        let numbers = vec![
            ("Data", amount(&units::bytes(estimate.bytes), &counted(estimate.files as usize, "file"))),
            ("Copy time", amount(&format!("~{}", units::duration(estimate.copy_seconds)), "at 1 Gbit/s")),
            ("Expected outage", amount(&outage, "")),
        ];
        figures("flex flex-wrap justify-between gap-x-6 gap-y-3", numbers)
    });
    let claims: Vec<_> = plan.volumes.iter().map(|volume| volume.claim.as_str()).collect();
    let (claims, source) = (claims.join(", "), &plan.source_node);
    let steps = if plan.pods.is_empty() {
        format!("No pod uses {claims}, so nothing stops.")
    } else {
        let (pods, grace) = (plan.pods.join(", "), plan.grace_seconds);
        format!(
            "Drover copies {claims} while {pods} runs, then restarts it on {}, allowing it {grace}\u{a0}s to stop. Its own time to stop and start comes on top of the expected outage.",
            target.node
        )
    };
    group(
        "grid gap-3 rounded-lg bg-raised p-3.5",
        vec![numbers, note(&format!("{steps} The copy on {source} is kept."))],
    )
}

pub(super) fn options() -> AnyView {
    let hold = checkbox("Hold before the cutover", "form[hold]", "Keep the copy in sync until you say so.");
    let limit = field("Rate limit, per second", "form[limit]", "None, or 64MiB", false);
    let store = field("Store", "form[fields][store]", "None, file:///srv/archives or s3://bucket", false);
    let secret = field("Secret with S3's keys", "form[fields][secret]", "None", false);
    let pair = "grid items-end gap-4 sm:grid-cols-[minmax(0,1fr)_10.5rem]";
    group(
        "grid gap-2",
        vec![
            group(pair, vec![hold, limit]),
            folded("Take an archive first", group(pair, vec![store, secret])),
        ],
    )
}
