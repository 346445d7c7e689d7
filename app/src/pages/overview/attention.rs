//! What needs an admin.

use drover_model::Phase;
use drover_model::rights::Right;
use drover_model::view::{Approval, MoveRow, NextStep, NodeView};
use leptos::prelude::*;

use super::Sentence;
use crate::data::{Concern, Notice, Outlook, Overview, Stranded};
use crate::format::counted;
use crate::live::{Data, Each, When, With, lacks, use_rights};
use crate::ui::*;
use crate::widgets::*;

#[component]
pub(super) fn Attention(overview: Data<Overview>) -> AnyView {
    let rows = overview.map(|it| it.concerns.clone());
    let concern = |concern: &Concern| match concern {
        Concern::Move(row) => view! { <WaitingMove row /> }.erase(),
        Concern::Node(node) => view! { <WaitingNode node /> }.erase(),
        Concern::Other(notice) => view! { <NoticeItem notice /> }.erase(),
    };
    let calm =
        move || view! { <With data=overview let:it><NoConcern is_stranded=!it.stranded.is_empty() /></With> };
    view! {
        <Section title="Needs attention">
            <Card><When test=rows.has_any() otherwise=calm><Each rows children=concern /></When></Card>
        </Section>
    }
    .erase()
}

#[component]
fn NoConcern(is_stranded: bool) -> AnyView {
    let (symbol, title, detail) = if is_stranded {
        ((Tone::Bad, Icon::Offline), "Workloads are stranded", "They are listed below.".into())
    } else if !use_rights().has_anywhere(Right::See) {
        ((Tone::Plain, Icon::Key), "There is nothing that you may see", Right::See.lacking(""))
    } else {
        let detail = "No node is waiting or offline, and no move has failed or waits for your word.";
        ((Tone::Good, Icon::Check), "Nothing needs you", detail.into())
    };
    view! { <Item symbol title detail=view! { <Prose text=detail /> } /> }.erase()
}

/// The children are its buttons, after the one that leads to its page.
#[component]
fn NoticeItem<'a>(notice: &'a Notice, #[prop(optional)] children: Content) -> AnyView {
    let Notice { symbol, href, name, trouble, detail } = notice;
    view! {
        <Item symbol=*symbol title=view! { <Sentence href name rest=trouble /> } detail=view! { <Prose text=detail /> }>
            <Button label="Details" about=name does=visit(href) />
            {children.view()}
        </Item>
    }
    .erase()
}

#[component]
fn WaitingMove<'a>(row: &'a MoveRow) -> AnyView {
    let (symbol, trouble) = match row.phase {
        Phase::Failed if row.restores => ((Tone::Bad, Icon::Failed), "failed in its restore"),
        Phase::Failed => ((Tone::Bad, Icon::Failed), "failed in its move"),
        _ if row.actions.cutover => ((Tone::Warn, Icon::Pause), "is ready to cut over"),
        _ => ((Tone::Warn, Icon::Pause), "waits for its pin to be changed"),
    };
    let notice = Notice {
        symbol,
        href: format!("/migrations/{}", row.key),
        name: format!("{}/{}", row.key.namespace, row.workload.name),
        trouble: format!("{trouble} to {}", row.target),
        detail: row.message.clone(),
    };
    view! { <NoticeItem notice=&notice><NextStepButton migration=&row.key actions=&row.actions /></NoticeItem> }.erase()
}

#[component]
fn WaitingNode<'a>(node: &'a NodeView) -> AnyView {
    let (trouble, detail) = match &node.advice {
        Some(advice) => (
            if node.recovered { "is back after a recovery" } else { "is revoked, and still holds data" },
            advice.remedy.clone(),
        ),
        None => {
            let from = node.addresses.first().map(|address| format!(" from {address}")).unwrap_or_default();
            ("is waiting for approval", format!("It has joined{from}. {}.", checks_headline(node)))
        }
    };
    let (href, name) = (format!("/nodes/{}", node.name), node.name.clone());
    let notice = Notice { symbol: (Tone::Warn, Icon::Node), href, name, trouble: trouble.into(), detail };
    let needs_drain = node.approval == Approval::Revoked
        && node.advice.as_ref().is_some_and(|it| it.step == NextStep::Drain);
    let button = if needs_drain {
        view! { <DrainButton node /> }.erase()
    } else {
        view! { <ApproveButton node /> }.erase()
    };
    view! { <NoticeItem notice=&notice>{button}</NoticeItem> }.erase()
}

#[component]
pub(super) fn StrandedOn(stranded: Data<Stranded>) -> AnyView {
    let top = |Stranded { node, total, restorable, .. }: &Stranded| {
        let title = format!("{restorable} of {} can be restored on other nodes", counted(*total, "workload"));
        let unless = may_not_manage_nodes().or(lacks(Right::Move, ""));
        view! {
            <Item symbol=(Tone::Bad, Icon::Offline) title detail="If the node will be back soon, wait: that loses nothing.">
                <Button label="Recover" about=node primary=true unless does=ask("recover", node) />
            </Item>
        }
        .erase()
    };
    let line = |Outlook { workload, is_restorable, detail }: &Outlook| {
        let rest = format!("in {}", workload.namespace);
        let title = view! { <Sentence href=workload_path(workload) name=&workload.workload.name rest /> };
        let tone = if *is_restorable { Tone::Warn } else { Tone::Bad };
        view! {
            <Item symbol=(tone, Icon::Archive) title detail=view! { <Prose text=detail /> }>
                {workload.migration.as_ref().map(|_| view! { <WorkloadButton workload /> })}
            </Item>
        }
        .erase()
    };
    view! {
        <Section title=format!("Stranded on {}", stranded.once().node)>
            <Card><With data=stranded children=top /> <Each rows=stranded.map(|it| it.workloads.clone()) children=line /></Card>
        </Section>
    }
    .erase()
}
