//! The Move dialog: the plan, before the one confirming click.

use drover_model::migration::{Accept, Storage};
use drover_model::plan::{Plan, Target};
use drover_model::rights::Right;
use drover_model::{Problem, units};
use leptos::prelude::*;

use super::{Acceptances, MoveOptions, TargetChoice, Targets};
use crate::actions::moves::{LIMIT, SIZE, StartMove};
use crate::address::use_address;
use crate::data::{MoveDialog, workload_id};
use crate::dialogs::not_possible;
use crate::format::{counted, rate};
use crate::live::{Data, Live, With, lacks};
use crate::queries;
use crate::ui::*;
use crate::widgets::kind_and_namespace;

#[component]
pub(crate) fn Move(workload: String) -> AnyView {
    let (class, size) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let query = move || {
        let class_name = Some(class.get()).filter(|name| !name.is_empty());
        let size = (SIZE.parse)(size.read().trim()).ok().flatten();
        queries::Move((workload.clone(), Storage { class_name, size, ..Storage::default() }))
    };
    view! { <Live query refused=not_possible let:dialog><MoveQuestion dialog class size /></Live> }.erase()
}

#[component]
fn MoveQuestion(dialog: Data<MoveDialog>, class: RwSignal<String>, size: RwSignal<String>) -> AnyView {
    let (here, limit, workload) = (use_address(), RwSignal::new(String::new()), &dialog.once().workload);
    // The first suggestion stays, however the ranking changes while the dialog is open.
    let suggested = Data::new(move |before: Option<&Option<String>>| {
        before.cloned().flatten().or_else(|| Some(plan_of(&dialog.get())?.targets.first()?.node.clone()))
    });
    let to = Data::new(move |_| match here.read().get("to") {
        "" => suggested.get().as_deref().unwrap_or_default().to_owned(),
        node => node.to_owned(),
    });
    let body = move |dialog: &MoveDialog| match &dialog.plan {
        None => {
            let detail = "Drover is measuring the data and checking each node.";
            view! { <Callout tone=Tone::Busy title="Making a plan…" detail /> }.erase()
        }
        Some(Err(refusal)) => view! { <Callout tone=Tone::Bad title=&refusal.message /> }.erase(),
        Some(Ok(plan)) => view! { <Planned plan to=to.get().to_string() limit /> }.erase(),
    };
    let confirm = move |dialog: &MoveDialog| {
        let to = to.get();
        let label =
            if plan_of(dialog).is_none() || to.is_empty() { "Move".into() } else { format!("Move to {to}") };
        let unless = lacks(Right::Move, &dialog.workload.namespace).or(to_accept(dialog, &to).err());
        view! { <Button label primary=true unless /> }.erase()
    };
    let classes = dialog.map(|it| {
        let others = it.classes.iter().map(|name| Choice::new(name, name));
        Vec::from_iter([Choice::new("", "As now")].into_iter().chain(others))
    });
    let about =
        format!("{}, now on {}.", kind_and_namespace(&workload.namespace, &workload.workload), workload.node);
    view! {
        <Question
            title=format!("Move {}", workload.workload.name)
            call={Call::to::<StartMove>().with("workload", &workload_id(workload))}
            confirm=view! { <With data=dialog children=confirm /> }
        >
            <Group class="-mt-2 text-muted">{about}</Group>
            <With data=dialog children=body />
            <Acceptances offered=dialog.map(move |it| to_accept(it, &to.get()).unwrap_or_default()) required=true />
            <MoveOptions limit />
            <MoreFields label="Change its class or size">
                <Pair>
                    <SelectField name="options[class]" label="Storage class" choices=classes chosen=class />
                    <TextField field=&SIZE label="New size" example="As now, or 20Gi" typed=size />
                </Pair>
            </MoreFields>
        </Question>
    }
    .erase()
}

fn plan_of(dialog: &MoveDialog) -> Option<&Plan> {
    dialog.plan.as_ref()?.as_deref().ok()
}

/// The obstacles that a move to the node must accept, or why it cannot start at all.
fn to_accept(dialog: &MoveDialog, to: &str) -> Result<Vec<Accept>, String> {
    let plan =
        dialog.plan.as_ref().ok_or("The plan is not ready yet")?.as_ref().map_err(ToString::to_string)?;
    let target = plan.targets.iter().find(|target| target.node == to).ok_or("Choose a node first")?;
    plan.blockers
        .iter()
        .chain(&target.blockers)
        .map(|it| Accept::of(it).ok_or_else(|| it.message.clone()))
        .collect()
}

#[component]
fn Planned<'a>(plan: &'a Plan, to: String, limit: RwSignal<String>) -> AnyView {
    let to = to.as_str();
    if plan.targets.is_empty() {
        return view! { <Callout tone=Tone::Warn title="There is no other node to move it to." detail="Add a node first." /> }
            .erase();
    }
    let choice = |(rank, target): (usize, &Target)| {
        let is_acceptable = |blocker: &Problem| Accept::of(blocker).is_some();
        let standing = match &target.blockers[..] {
            [] => (rank == 0).then_some((Tone::Good, "Best fit")),
            blockers if blockers.iter().all(is_acceptable) => Some((Tone::Warn, "Needs your word")),
            _ => Some((Tone::Plain, "Ruled out")),
        };
        view! {
            <TargetChoice node=&target.node about=outlook(target) is_chosen={target.node == to}>
                {standing.map(|(tone, word)| view! { <Badge tone word /> })}
            </TargetChoice>
        }
        .erase()
    };
    let chosen = plan.targets.iter().position(|target| target.node == to);
    let consequences = match chosen {
        Some(place) => view! { <Consequences plan target=&plan.targets[place] limit /> }.erase(),
        None => view! { <Callout tone=Tone::Warn title=format!("It cannot go to {to}.") detail="Choose a node above." /> }.erase(),
    };
    view! { <Targets choices=plan.targets.iter().enumerate().map(choice).collect() chosen /> {consequences} }
        .erase()
}

fn outlook(target: &Target) -> String {
    if let Some(blocker) = target.blockers.first() {
        return blocker.message.clone();
    }
    let free = target.disk.map(|disk| format!("{} free", units::bytes(disk.free_bytes)));
    let seeded = target.seeded.then(|| "has a kept copy".to_owned());
    let filled = (!target.volumes.is_empty()).then(|| format!("fills {}", target.volumes.join(" and ")));
    let room = format!("{:.0}% of CPU and memory to spare", target.headroom * 100.0);
    Vec::from_iter([free, Some(room), seeded, filled].into_iter().flatten()).join(" · ")
}

#[component]
fn Consequences<'a>(plan: &'a Plan, target: &'a Target, limit: RwSignal<String>) -> AnyView {
    let blockers = plan.blockers.iter().chain(&target.blockers).map(|problem| (Tone::Bad, problem));
    let warnings = plan.warnings.iter().chain(&target.warnings).map(|problem| (Tone::Warn, problem));
    let problems = Vec::from_iter(
        blockers.chain(warnings).map(|(tone, problem)| view! { <ProblemCallout tone problem /> }),
    );
    let claims = Vec::from_iter(plan.volumes.iter().map(|volume| volume.claim.as_str())).join(", ");
    let steps = match plan.pods.join(", ").as_str() {
        "" => format!("No pod uses {claims}, so nothing stops."),
        pods => format!(
            "Drover copies {claims} while {pods} runs, then restarts it on {}, allowing it {}\u{a0}s to stop. Its own time to stop and start comes on top of the expected outage.",
            target.node, plan.grace_seconds
        ),
    };
    view! {
        <Hidden name="to" value=&target.node />
        {(!problems.is_empty()).then(|| view! { <Group class="grid gap-2">{problems}</Group> })}
        <Group class="grid gap-3 rounded-lg bg-raised p-3.5">
            <Forecast plan limit />
            <Note text=format!("{steps} The copy on {} is kept.", plan.source_node) />
        </Group>
        {Vec::from_iter(plan.notes.iter().map(|text| view! { <Note text /> }))}
    }
    .erase()
}

#[component]
fn Forecast<'a>(plan: &'a Plan, limit: RwSignal<String>) -> AnyView {
    let Some(estimate) = plan.estimate else { return ().erase() };
    let copy_time = reactive(move || {
        let limit = (LIMIT.parse)(limit.read().trim()).ok().flatten();
        let value = format!("~{}", units::duration(estimate.limited_to(limit).copy_seconds));
        view! { <Amount value rest=format!("at {}", limit.map_or("1 Gbit/s".into(), rate)) /> }
    });
    let outage = if plan.pods.is_empty() {
        "None".into()
    } else {
        format!("~{}", units::duration(estimate.outage_seconds))
    };
    let other = match estimate.outage_seconds {
        shown if shown > estimate.tracked_outage_seconds => {
            format!("or ~{} tracked", units::duration(estimate.tracked_outage_seconds))
        }
        shown if shown < estimate.untracked_outage_seconds => {
            format!("or ~{} untracked", units::duration(estimate.untracked_outage_seconds))
        }
        _ => String::new(),
    };
    view! {
        <Terms class="flex flex-wrap justify-between gap-x-6 gap-y-3">
            <Total label="Data"><Amount value=units::bytes(estimate.bytes) rest=counted(estimate.files as usize, "file") /></Total>
            <Total label="Copy time">{copy_time}</Total>
            <Total label="Expected outage"><Amount value=outage rest=other /></Total>
        </Terms>
    }
    .erase()
}
