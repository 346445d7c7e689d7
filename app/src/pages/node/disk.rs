//! What fills a node's disk, how that has grown, and the folders that no volume owns.

use drover_model::cluster::Disk;
use drover_model::units;
use drover_model::view::{DiskUsage, NodeView, StrayFolder};
use leptos::prelude::*;

use crate::actions::nodes::MeasureNode;
use crate::format::{counted, exact};
use crate::ui::*;
use crate::widgets::*;

#[component]
pub(super) fn DiskSection<'a>(node: &'a NodeView) -> AnyView {
    let (usage, warning) = (node.usage.as_ref(), disk_warning(node));
    let tone = if warning.is_some() { Tone::Warn } else { Tone::Plain };
    let outlook = warning.or(forecast(node)).map(|words| format!(". {words}")).unwrap_or_default();
    let title = node.disk.map_or("Not measured yet".into(), |disk| free_space(disk) + &outlook);
    let age = node.disk.map(|disk| view! { "Read " <Ago time=disk.measured_at /> ". " });
    let unless = may_not_manage_nodes().or((!node.ready).then(|| format!("{} is offline.", node.name)));
    view! {
        <Section title="Disk">
            <Card>
                <Item symbol=(tone, Icon::Disk) title detail=(age, usage.map(remarks))>
                    <Button label="Measure now" icon=Icon::Retry unless does=call(MeasureNode { node: node.name.clone() }) />
                </Item>
                {node.disk.map(|disk| view! { <Breakdown node disk /> })}
                {node.disk.zip(usage).map(|(disk, usage)| view! { <Trend disk usage /> })}
            </Card>
            {usage.and_then(|it| it.problem.as_ref()).map(|problem| view! { <ProblemCallout tone=Tone::Warn problem /> })}
        </Section>
        {usage.filter(|it| !it.strays.is_empty()).map(|usage| view! { <Strays usage /> })}
    }
    .erase()
}

fn remarks(usage: &DiskUsage) -> String {
    let growth =
        usage.growth_bytes_per_day.map_or("A forecast needs six hours of readings.".into(), |growth| {
            format!(
                "It {} by {} a day.",
                if growth < 0 { "shrinks" } else { "grows" },
                units::bytes(growth.unsigned_abs())
            )
        });
    let unmeasured = (usage.unmeasured_volumes > 0).then(|| {
        format!(" The rest includes {} with no size yet.", counted(usage.unmeasured_volumes, "volume"))
    });
    let elsewhere = (usage.elsewhere_bytes > 0).then(|| {
        format!(" Its volumes hold another {} on other disks.", units::bytes(usage.elsewhere_bytes))
    });
    String::from_iter([Some(growth), unmeasured, elsewhere].into_iter().flatten())
}

#[component]
fn Breakdown<'a>(node: &'a NodeView, disk: Disk) -> AnyView {
    let free = Share { label: "Free", class: "share", bytes: disk.free_bytes };
    let total = |Share { label, class, bytes }: Share| {
        view! {
            <Total label>
                <Group class="legend"><Span class text="" /> <Amount value=units::bytes(bytes) /></Group>
            </Total>
        }
    };
    view! {
        <Group class="grid gap-4 p-4">
            <DiskBar node disk />
            <Terms class="grid grid-cols-2 gap-4 md:grid-cols-4">
                {Vec::from_iter(shares(node, disk).into_iter().chain([free]).map(total))}
            </Terms>
        </Group>
    }
    .erase()
}

#[component]
fn Trend<'a>(disk: Disk, usage: &'a DiskUsage) -> AnyView {
    let [first, .., last] = usage.trend[..] else { return ().erase() };
    let (span, top) = (units::seconds_between(first.at, last.at).max(1.0), disk.capacity_bytes.max(1));
    let points = usage.trend.iter().map(|it| {
        (units::seconds_between(first.at, it.at) / span, (it.used_bytes as f64 / top as f64).min(1.0))
    });
    let label =
        format!("Used space, from {} to {}", units::bytes(first.used_bytes), units::bytes(last.used_bytes));
    let times = [exact(first.at), String::new(), exact(last.at)];
    view! { <Chart label points=points.collect() scale=[top, top / 2, 0].map(units::bytes) times /> }.erase()
}

#[component]
fn Strays<'a>(usage: &'a DiskUsage) -> AnyView {
    let line = |stray: &StrayFolder| {
        view! {
            <Item title=view! { <Span class="name text-xs font-normal" text=&stray.path /> }>
                <Measured at=stray.measured_at><Figure text=stray.used_bytes.map(units::bytes) absent="Not measured" /></Measured>
            </Item>
        }
    };
    view! {
        <Section title="Folders that no volume owns" about="Drover never deletes these. Look inside one before you remove it on the node.">
            <Card>{Vec::from_iter(usage.strays.iter().map(line))}</Card>
            {(usage.more_strays > 0).then(|| view! { <Note text=format!("There are {} more.", usage.more_strays) /> })}
        </Section>
    }
    .erase()
}
