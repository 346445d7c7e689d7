//! What needs me, whether my data is safe, what is happening now, and where the data is.

mod attention;
mod safety;

use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::{MoveRow, WorkloadView};
use leptos::prelude::*;

use self::attention::{Attention, StrandedOn};
use self::safety::Safety;
use crate::data::{self, KeptTotal, NodeCard, NodeRow};
use crate::live::{Data, Each, List, Live, When, With, use_rights};
use crate::queries;
use crate::ui::*;
use crate::widgets::*;

#[component]
pub(crate) fn OverviewPage() -> AnyView {
    view! { <Live query=|| queries::Overview(()) let:overview><Overview overview /></Live> }.erase()
}

#[component]
fn Overview(overview: Data<data::Overview>) -> AnyView {
    let about = match use_rights().has(Right::SeeNodes, "") {
        true => "What needs you, what is moving, and where the data is.",
        false => "The namespaces that you may see.",
    };
    let (running, cards) = (overview.map(|it| it.running.clone()), overview.map(|it| it.cards.clone()));
    view! {
        <Page title="Overview">
            <Heading title="Overview" about />
            <With data=overview.map(|it| it.totals.clone()) let:totals><Totals totals /></With>
            <Attention overview />
            <List rows=overview.map(|it| it.stranded.clone()) let:stranded><StrandedOn stranded /></List>
            <When test=running.has_any()>
                <Section title="Moving now"><Card><Each rows=running let:row><RunningMove row /></Each></Card></Section>
            </When>
            <When test=cards.has_any()>
                <Section title="Nodes"><Group class="cards"><Each rows=cards let:card><NodeSummary card /></Each></Group></Section>
            </When>
            <When test=overview.map(|it| it.totals.nodes > it.cards.len())>
                <Button label="See all nodes" does=visit("/nodes") />
            </When>
            <When test=overview.map(|it| it.totals.workloads > 0)><Safety safety=overview.map(|it| it.safety.clone()) /></When>
        </Page>
    }
    .erase()
}

#[component]
fn Totals<'a>(totals: &'a data::Totals) -> AnyView {
    let count = |number: usize| units::count(number as u64);
    let share = |label: &str, part, whole| {
        view! { <Total label><Amount value=count(part) rest=format!("of {}", count(whole)) /></Total> }
    };
    let KeptTotal { copies, bytes } = totals.kept;
    view! {
        <Terms class="card totals">
            {use_rights().has(Right::SeeNodes, "").then(|| share("Nodes in service", totals.nodes_in_service, totals.nodes))}
            {share("Workloads running", totals.workloads_running, totals.workloads)}
            <Total label="Moves under way"><Amount value=count(totals.moves_running) /></Total>
            <Total label="Kept copies">
                <Link href="/kept-copies">
                    <Amount value=count(copies) rest={if bytes > 0 { units::bytes(bytes) } else { String::new() }} />
                </Link>
            </Total>
        </Terms>
    }
    .erase()
}

/// A sentence that begins with a name, which leads to `href`.
#[component]
fn Sentence<'a>(#[prop(into)] href: String, name: &'a str, #[prop(into)] rest: String) -> AnyView {
    view! { <Link href><Name text=name /></Link> {format!(" {rest}")} }.erase()
}

#[component]
fn RunningMove<'a>(row: &'a MoveRow) -> AnyView {
    let rest = format!("is {} to {}", if row.restores { "being restored" } else { "moving" }, row.target);
    let title = view! { <Sentence href=format!("/migrations/{}", row.key) name=&row.workload.name rest /> };
    view! {
        <Item symbol=(Tone::Busy, Icon::Migration) title detail=view! { <Prose text=&row.message /> }>
            {(row.bytes_total > 0).then(|| view! { <Group class="mr-2 w-44"><MoveProgress row /></Group> })}
            <PhaseBadge phase=row.phase />
        </Item>
    }
    .erase()
}

#[component]
fn NodeSummary<'a>(card: &'a NodeCard) -> AnyView {
    let NodeCard { row: NodeRow { node, workloads: count }, workloads, kept } = card;
    let line = |workload: &WorkloadView| {
        view! {
            <Group class="flex items-center gap-2.5">
                <Group class="min-w-0 flex-1"><Link href=workload_path(workload)><Name text=&workload.workload.name /></Link></Group>
                <Group class="text-[13px]"><WorkloadSize workload /></Group>
                <WorkloadState workload />
            </Group>
        }
        .erase()
    };
    let on_its_page = |text: String| {
        view! { <Link href=format!("/nodes/{}", node.name)><Span class="text-[13px] text-muted" text /></Link> }
    };
    let size = if kept.bytes > 0 { format!(", {}", units::bytes(kept.bytes)) } else { String::new() };
    let copies = format!("{} kept {}{size}", kept.copies, if kept.copies == 1 { "copy" } else { "copies" });
    view! {
        <Card>
            <Group class="grid gap-3 p-4">
                <Group class="flex items-start justify-between gap-3"><NodeTitle node /> <NodeState node /></Group>
                <DiskSummary node />
            </Group>
            <Group class="grid grid-cols-1 gap-2.5 px-4 py-3">
                {Vec::from_iter(workloads.iter().map(line))}
                {(*count == 0).then(|| view! { <Note text="No stateful workloads" /> })}
                {(*count > workloads.len()).then(|| on_its_page(format!("and {} more", count - workloads.len())))}
                {(kept.copies > 0).then(|| on_its_page(copies))}
            </Group>
        </Card>
    }
    .erase()
}
