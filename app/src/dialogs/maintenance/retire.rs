//! Removing a node for good, once what it holds has been named.

use drover_model::operations::retire::{Leftover, Retirement, RetirementStage};
use drover_model::units;
use leptos::prelude::*;

use super::LimitField;
use crate::actions::maintenance::RetireNode;
use crate::data::RetireDialog;
use crate::dialogs::Asking;
use crate::live::{Data, Each, When, With};
use crate::queries;
use crate::ui::*;
use crate::widgets::{DrainItems, node_id};

#[component]
pub(crate) fn Retire(node: String) -> AnyView {
    view! { <Asking query=queries::Retire(node) let:dialog><RetireQuestion dialog /></Asking> }.erase()
}

#[component]
fn RetireQuestion(dialog: Data<RetireDialog>) -> AnyView {
    let node = &dialog.once().node;
    let stage = dialog.map(|it| plan_of(it).map(|plan| plan.stage));
    let leftovers = dialog.map(|it| plan_of(it).map(|plan| plan.leftovers.clone()).unwrap_or_default());
    let is_last_step = stage.map(|it| matches!(it, Some(RetirementStage::Confirm | RetirementStage::Ready)));
    let leftover = move |leftover: &Leftover| {
        view! { <LeftoverLine leftover may_give_up=*is_last_step.get() /> }.erase()
    };
    view! {
        <Question
            title=format!("Retire {}?", node.name)
            call={Call::to::<RetireNode>().with("node", &node_id(node))}
            confirm=view! { <With data=dialog children=next_step /> }
        >
            <Paragraph>"Drover moves its workloads away, evicts its other pods, and then lets you remove it. It erases nothing on its disk."</Paragraph>
            <With data=dialog children=standing />
            <DrainItems rows=dialog.map(|it| it.remaining.clone()) />
            <When test=dialog.map(move |it| *stage.get() == Some(RetirementStage::Drain) && !it.node.draining)><LimitField /></When>
            <When test=leftovers.has_any()>
                <Section title="Still on its disk"><Card><Each rows=leftovers children=leftover /></Card></Section>
            </When>
        </Question>
    }
    .erase()
}

fn plan_of(dialog: &RetireDialog) -> Option<&Retirement> {
    dialog.plan.as_ref()?.as_deref().ok()
}

fn standing(dialog: &RetireDialog) -> AnyView {
    match &dialog.plan {
        None => {
            let detail = "Drover lists what is there, and looks for a better copy of each kept one.";
            view! { <Callout tone=Tone::Busy title="Looking at its disk…" detail /> }.erase()
        }
        Some(Err(refusal)) => view! { <Callout tone=Tone::Bad title=&refusal.message /> }.erase(),
        Some(Ok(plan)) => Vec::from_iter(
            plan.obstacles.iter().map(|problem| view! { <ProblemCallout tone=Tone::Bad problem /> }),
        )
        .erase(),
    }
}

fn next_step(dialog: &RetireDialog) -> AnyView {
    let plan = plan_of(dialog);
    if plan.is_some_and(|plan| plan.stage == RetirementStage::Drain) {
        let is_running = dialog.node.draining && plan.is_some_and(|plan| plan.drain.started_at.is_some());
        let unless = is_running.then(|| "Its drain is running".to_owned());
        return view! { <Button label="Drain it first" primary=true unless /> }.erase();
    }
    let unless = plan.map_or(Some("Its disk has not been listed".into()), |plan| {
        plan.obstacles.first().map(|obstacle| obstacle.message.clone())
    });
    view! { <Button label="Remove the node" danger=true unless /> }.erase()
}

#[component]
fn LeftoverLine<'a>(leftover: &'a Leftover, may_give_up: bool) -> AnyView {
    let Leftover { id, description, used_bytes, loss, .. } = leftover;
    let verdict = match loss {
        Some(detail) if may_give_up => {
            view! { <Checkbox name="given_up[]" value=id label=format!("Give up {id}") detail required=true /> }.erase()
        }
        _ => view! { <Note text=loss.as_deref().unwrap_or("A better copy is in reach.") /> }.erase(),
    };
    view! {
        <Group class="grid grid-cols-1 gap-1.5 px-4 py-3 break-words">
            <Group class="flex items-baseline gap-4">
                <Span class="min-w-0 flex-1" text=description />
                <Figure text=used_bytes.map(units::bytes) absent="" />
            </Group>
            {verdict}
        </Group>
    }
    .erase()
}
