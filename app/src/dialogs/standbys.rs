//! Keeping a standby of a workload, and deleting it.

use leptos::prelude::*;

use super::Asking;
use crate::actions::standbys::{self, EVERY, FAILOVER};
use crate::data::StandbyDialog;
use crate::live::{Data, When, With};
use crate::queries;
use crate::ui::*;

#[component]
pub(super) fn KeepStandby(workload: String) -> AnyView {
    view! { <Asking query=queries::Standby(workload.clone()) let:dialog><StandbyQuestion workload=&workload dialog /></Asking> }.erase()
}

#[component]
fn StandbyQuestion<'a>(workload: &'a str, dialog: Data<StandbyDialog>) -> AnyView {
    let plan = |dialog: &StandbyDialog| {
        let obstacle = dialog.obstacle.as_ref().filter(|_| !dialog.is_measuring);
        view! {
            <Paragraph>{if dialog.is_measuring { "Measuring the workload and the nodes." } else { &dialog.notes }}</Paragraph>
            {obstacle.map(|title| view! { <Callout tone=Tone::Bad title /> })}
            {Vec::from_iter(dialog.warnings.iter().map(|title| view! { <Callout tone=Tone::Warn title /> }))}
            <Facts facts=&dialog.facts />
        }
        .erase()
    };
    let confirm = view! { <With data=dialog let:it><Button label="Keep a standby" primary=true unless=it.obstacle.clone() /></With> };
    let nodes = dialog.map(|it| it.nodes.clone());
    view! {
        <Question title=dialog.once().title.as_str() call={Call::to::<standbys::KeepStandby>().with("workload", workload)} confirm>
            <With data=dialog children=plan />
            <When test=nodes.has_any()>
                <Pair>
                    <SelectField name="node" label="Node" choices=nodes />
                    <TextField field=&EVERY label="A round every" value=&dialog.once().every />
                </Pair>
                <Checkbox name="track_writes" label="Track writes" detail="Keep the pause short however large a busy file is." checked=dialog.once().tracks_writes />
                <Checkbox name="swap_roles" label="Swap roles" detail="After a move there, the old volume becomes the standby." checked=dialog.once().swaps_roles />
                <MoreFields label="Fail over automatically">
                    <Note text="It does so once the workload's node is silent, and your own fencing has given it the out-of-service taint." />
                    <TextField field=&FAILOVER label="If the standby is at most this old" example="Never, or 5m" value=&dialog.once().failover_within />
                </MoreFields>
            </When>
        </Question>
    }
    .erase()
}

#[component]
pub(super) fn DeleteStandby(standby: String) -> AnyView {
    let confirm = view! { <Button label="Delete the standby" danger=true /> };
    view! {
        <Question title="Delete the standby?" call={Call::to::<standbys::DeleteStandby>().with("standby", &standby)} confirm>
            <Paragraph>"Its rounds end. Its copy is discarded once the workload's own has been seen."</Paragraph>
            <Checkbox name="keep_copy" label="Keep its copy" detail="Its last round stays as a kept copy." />
        </Question>
    }
    .erase()
}
