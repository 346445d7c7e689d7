//! What a drain still has to do.

use drover_model::operations::drain::{DrainItem, DrainState};
use drover_model::rights::Right;
use drover_model::units;
use leptos::prelude::*;

use super::kind_and_namespace;
use crate::live::{Data, Each, When, lacks};
use crate::ui::*;

#[component]
pub(crate) fn DrainItems(rows: Data<Vec<DrainItem>>) -> AnyView {
    view! { <When test=rows.has_any()><Card><Each rows let:item><DrainLine item /></Each></Card></When> }
        .erase()
}

#[component]
fn DrainLine<'a>(item: &'a DrainItem) -> AnyView {
    let DrainItem { namespace, workload, .. } = item;
    let (tone, word) = match item.state {
        DrainState::Queued => (Tone::Plain, "Queued"),
        DrainState::Moving => (Tone::Busy, if item.evict { "Stopping" } else { "Moving" }),
        DrainState::Waiting => (Tone::Warn, "Waiting"),
        DrainState::Blocked => (Tone::Bad, "Blocked"),
    };
    let href = match &item.migration {
        Some(migration) => format!("/migrations/{namespace}/{migration}"),
        None if item.evict => format!("/workloads?q={namespace}"),
        None => format!("/workloads/{namespace}/{workload}"),
    };
    let target = match &item.target {
        Some(target) if item.seeded => format!(", to {target}, which has a kept copy"),
        Some(target) => format!(", to {target}"),
        None if item.stateless => ". It has no data, so it is just evicted.".into(),
        None if item.evict => ". Its volumes are shared, so it is just evicted.".into(),
        None => String::new(),
    };
    let detail = view! {
        <Note text=kind_and_namespace(namespace, workload) + &target />
        <Note text=item.remark().unwrap_or_default() />
    };
    let by_hand = (item.state == DrainState::Blocked && item.migration.is_none() && !item.evict).then(|| {
        let does = ask("move", &format!("{namespace}/{workload}"));
        view! { <Button label="Move it yourself" about=format!("({})", workload.name) unless=lacks(Right::Move, namespace) does /> }
    });
    view! {
        <Item title=view! { <Link href><Name text=&workload.name /></Link> } detail><Figure text=item.used_bytes.map(units::bytes) absent="" /> <Badge tone word /> {by_hand}</Item>
    }
    .erase()
}
