//! What the death of its node would cost each workload. Those with no recent archive come first.

use drover_model::rights::Right;
use leptos::prelude::*;

use super::Sentence;
use crate::data::{self, Exposure};
use crate::format::counted;
use crate::live::{Data, Each, When, With, lacks};
use crate::ui::*;

#[component]
pub(super) fn Safety(safety: Data<data::Safety>) -> AnyView {
    let headline = |safety: &data::Safety| {
        let (tone, title) = match safety.at_risk {
            0 => (Tone::Good, "Every workload has a recent archive".into()),
            1 => {
                (Tone::Warn, format!("1 of {} has no recent archive", counted(safety.workloads, "workload")))
            }
            many => (
                Tone::Warn,
                format!("{many} of {} have no recent archive", counted(safety.workloads, "workload")),
            ),
        };
        let detail = "An archive is recent for two turns of its workload's schedule, or else for a day.";
        view! { <Item symbol=(tone, Icon::Safe) title detail /> }.erase()
    };
    view! {
        <Section title="Is my data safe?">
            <Card>
                <With data=safety children=headline />
                <Each rows=safety.map(|it| it.gravest.clone()) let:exposure><Exposed exposure /></Each>
            </Card>
            <When test=safety.map(|it| it.workloads > it.gravest.len())>
                <Button label="See all workloads by their last archive" does=visit("/workloads?sort=archived") />
            </When>
        </Section>
    }
    .erase()
}

#[component]
fn Exposed<'a>(exposure: &'a Exposure) -> AnyView {
    let Exposure { namespace, workload, node, cost, .. } = exposure;
    let id = format!("{namespace}/{workload}");
    let title = view! { <Sentence href=format!("/workloads/{id}") name=&workload.name rest=format!("in {namespace}, on {node}") /> };
    let button = |label: &str, right, dialog| {
        view! { <Button label about=&workload.name unless=lacks(right, namespace) does=ask(dialog, &id) /> }
    };
    let needs_archive = exposure.lacks_archive && exposure.can_be_archived;
    view! {
        <Item title detail=view! { <Prose text=cost /> }>
            {exposure.standby.as_ref().map(|it| view! { <Badge tone=it.tone word=&it.summary /> })}
            {needs_archive.then(|| button("Schedule", Right::Schedule, "schedule"))}
            {needs_archive.then(|| button("Archive now", Right::Archive, "archive"))}
        </Item>
    }
    .erase()
}
