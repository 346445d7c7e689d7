//! Emptying a node, and filling it again.

use drover_model::operations::drain::{self, DrainItem, LeftPod};
use drover_model::units;
use leptos::prelude::*;

use super::EachMove;
use crate::actions::maintenance::{DrainNode, StartReturn};
use crate::address::use_address;
use crate::data::DrainDialog;
use crate::dialogs::moves::{TargetChoice, Targets};
use crate::dialogs::{Asking, not_possible};
use crate::format::counted;
use crate::live::{Data, Live, With};
use crate::queries;
use crate::ui::*;
use crate::widgets::DrainItems;

#[component]
pub(crate) fn Drain(node: String) -> AnyView {
    let here = use_address();
    let query = move || queries::DrainPlan((node.clone(), here.read().get("to").into()));
    view! { <Live query refused=not_possible let:dialog><DrainQuestion dialog /></Live> }.erase()
}

#[component]
fn DrainQuestion(dialog: Data<DrainDialog>) -> AnyView {
    let (here, node) = (use_address(), &dialog.once().drain.node);
    let items =
        dialog.map(|it| Vec::from_iter(it.drain.remaining.iter().filter(|item| !item.stateless).cloned()));
    let consequence = |items: &Vec<DrainItem>| match items.len() {
        0 => "It has no stateful workloads to move.".into(),
        _ => format!("Then it moves {}, one at a time and each with a short outage.", amount(items)),
    };
    let targets = move |nodes: &Vec<String>| {
        let to = here.read().get("to").to_owned();
        let choice = |node: &String| view! { <TargetChoice node is_chosen={*node == to} /> }.erase();
        let spread = view! { <TargetChoice node="" about="Each goes to the node that fits it best." is_chosen=to.is_empty() /> };
        let choices = [spread.erase()].into_iter().chain(nodes.iter().map(choice)).collect();
        let chosen = nodes.iter().position(|node| *node == to).map(|place| place + 1);
        view! { <Hidden name="options[to]" value=&to /> <Targets choices chosen /> }.erase()
    };
    view! {
        <Question
            title=format!("Drain {node}?")
            call={Call::to::<DrainNode>().with("node", node)}
            confirm=view! { <Button label="Cordon and drain" primary=true /> }
        >
            <Paragraph>"Drover cordons the node, so that it takes no new pods. " <With data=items children=consequence /></Paragraph>
            <DrainItems rows=items />
            <With data=dialog.map(|it| it.targets.clone()) children=targets />
            <EachMove />
            <With data=dialog let:it><Evictions drain=&it.drain /></With>
        </Question>
    }
    .erase()
}

/// How many workloads, and their size if all of it is known.
fn amount(items: &[DrainItem]) -> String {
    let size: Option<u64> = items.iter().filter(|item| !item.evict).map(|item| item.used_bytes).sum();
    let size = size.filter(|bytes| *bytes > 0).map(|bytes| format!(" ({})", units::bytes(bytes)));
    counted(items.len(), "workload") + &size.unwrap_or_default()
}

#[component]
fn Evictions<'a>(drain: &'a drain::Drain) -> AnyView {
    let stateless = drain.remaining.iter().filter(|item| item.stateless);
    let detail = match Vec::from_iter(stateless.map(|item| item.workload.name.as_str())).as_slice() {
        [] => "None runs there now.".into(),
        pods => format!("They start again elsewhere: {}.", pods.join(", ")),
    };
    let left = |LeftPod { pod, why }: &LeftPod| view! { <Note text=format!("{pod} stays. {why}") /> };
    view! {
        <Checkbox name="options[evict]" label="Also evict the pods with no data" detail />
        {Vec::from_iter(drain.left.iter().map(left))}
    }
    .erase()
}

#[component]
pub(crate) fn Return(node: String) -> AnyView {
    view! { <Asking query=queries::ReturnPlan(node) let:plan><ReturnQuestion plan /></Asking> }.erase()
}

#[component]
fn ReturnQuestion(plan: Data<drain::Drain>) -> AnyView {
    let (node, items) = (&plan.once().node, plan.map(|it| it.remaining.clone()));
    let consequence = |items: &Vec<DrainItem>| match items.len() {
        0 => "No workload that a drain took from it is still away.".into(),
        _ => format!("Then it moves {} back, one at a time and each with a short outage.", amount(items)),
    };
    view! {
        <Question
            title=format!("Bring the workloads of {node} back?")
            call={Call::to::<StartReturn>().with("node", node)}
            confirm=view! { <Button label="Uncordon and bring back" primary=true /> }
        >
            <Paragraph>"Drover lets the node take pods again. " <With data=items children=consequence /></Paragraph>
            <DrainItems rows=items />
            <EachMove />
        </Question>
    }
    .erase()
}
