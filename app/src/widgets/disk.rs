//! How full a node's disk is, and with what.

use drover_model::cluster::Disk;
use drover_model::units;
use drover_model::view::NodeView;
use leptos::prelude::*;

use crate::format::counted;
use crate::ui::*;

/// A disk that will be full this soon needs an admin.
const SOON_DAYS: u64 = 14;

/// One kind of data on a disk.
pub(crate) struct Share {
    pub label: &'static str,
    /// The classes that give its colour.
    pub class: &'static str,
    pub bytes: u64,
}

/// Until its volumes have been measured, all that a node uses is one share.
pub(crate) fn shares(node: &NodeView, disk: Disk) -> Vec<Share> {
    let share = |label, class, bytes| Share { label, class, bytes };
    match &node.usage {
        Some(usage) => vec![
            share("Workloads", "share of-workloads", usage.workload_bytes),
            share("Kept copies", "share of-kept", usage.kept_bytes),
            share("The rest", "share of-rest", usage.other_bytes),
        ],
        None => vec![share("Used", "share of-rest", disk.capacity_bytes.saturating_sub(disk.free_bytes))],
    }
}

/// `Full in 12 days`, if it will be within a year.
pub(crate) fn forecast(node: &NodeView) -> Option<String> {
    Some(match node.usage.as_ref()?.full_in_days? {
        0 => "Full within a day".into(),
        days => format!("Full in {}", counted(days as usize, "day")),
    })
}

/// Says in a few words that the disk needs an admin, if it does.
pub(crate) fn disk_warning(node: &NodeView) -> Option<String> {
    let is_soon =
        node.usage.as_ref().and_then(|usage| usage.full_in_days).is_some_and(|days| days <= SOON_DAYS);
    let is_nearly_full = node.disk.is_some_and(|disk| disk.free_bytes < disk.capacity_bytes / 10);
    forecast(node).filter(|_| is_soon).or(is_nearly_full.then(|| "Nearly full".into()))
}

pub(crate) fn free_space(disk: Disk) -> String {
    format!("{} free of {}", units::bytes(disk.free_bytes), units::bytes(disk.capacity_bytes))
}

#[component]
pub(crate) fn DiskBar<'a>(node: &'a NodeView, disk: Disk) -> AnyView {
    let shares = shares(node, disk);
    let words = Vec::from_iter(shares.iter().map(|it| format!("{}: {}", it.label, units::bytes(it.bytes))))
        .join(". ");
    let part = |Share { class, bytes, .. }: Share| {
        let width = format!("width:{:.1}%", bytes as f64 / disk.capacity_bytes.max(1) as f64 * 100.0);
        view! { <span class=class style=width></span> }.into_any()
    };
    let parts = Vec::from_iter(shares.into_iter().filter(|it| it.bytes > 0).map(part));
    let label = format!("Disk of {}. {words}", node.name);
    view! { <span class="shares" role="img" aria-label=label title=words>{parts}</span> }.into_any()
}

/// A node's disk, for a row or a card.
#[component]
pub(crate) fn DiskSummary<'a>(node: &'a NodeView) -> AnyView {
    let Some(disk) = node.disk else { return view! { <Note text="Disk not measured yet" /> }.erase() };
    let outlook = match disk_warning(node) {
        Some(text) => view! { <Span class="toned tone-warn text-[13px] font-medium" text /> }.erase(),
        None => view! { <Note text=forecast(node).unwrap_or_default() /> }.erase(),
    };
    view! { <Group class="grid min-w-36 gap-1.5"><Note text=free_space(disk) /> <DiskBar node disk /> {outlook}</Group> }
        .erase()
}
