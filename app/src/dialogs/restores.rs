//! Taking workloads back to an archive or a kept copy.

use leptos::prelude::*;

use super::Asking;
use super::moves::Acceptances;
use crate::actions::restores::{self, BEST_FIT, CONFIRM, TARGET};
use crate::address::use_address;
use crate::data::{CopyChoice, OpenStore, RecoverDialog, RestoreDialog, parse_key};
use crate::live::{Data, List, When, With};
use crate::queries;
use crate::ui::*;

#[component]
pub(super) fn RestoreArchive(archive: String) -> AnyView {
    let query = queries::Restore((parse_key(&archive), OpenStore::of(&use_address().read())));
    view! {
        <Asking query let:dialog>
            <RestoreQuestion dialog call={Call::to::<restores::RestoreArchive>()} label="Restore this archive" />
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn RestoreCopy(volume: String) -> AnyView {
    view! {
        <Asking query=queries::RestoreCopy(volume) let:dialog>
            <RestoreQuestion dialog call={Call::to::<restores::RestoreCopy>()} label="Restore this copy" />
        </Asking>
    }
    .erase()
}

#[component]
fn RestoreQuestion(dialog: Data<RestoreDialog>, call: Call, label: &'static str) -> AnyView {
    let choices = dialog.map(|it| it.targets.clone());
    let consequences = |dialog: &RestoreDialog| {
        let argument = |(name, value): &(String, String)| view! { <Hidden name value /> };
        view! {
            <Paragraph>{dialog.about.as_str()} {Vec::from_iter(dialog.arguments.iter().map(argument))}</Paragraph>
            {dialog.obstacle.as_ref().map(|title| view! { <Callout tone=Tone::Bad title /> })}
            {dialog.loss.as_ref().map(|(title, detail)| view! { <Callout tone=Tone::Warn title detail /> })}
            <Facts facts=&dialog.facts />
        }
        .erase()
    };
    let confirm =
        view! { <With data=dialog let:it><Button label danger=true unless=it.obstacle.clone() /></With> };
    view! {
        <Question title=dialog.once().title.as_str() call confirm>
            <With data=dialog children=consequences />
            <When test=choices.has_any()>
                <SelectField name=TARGET.name label="Node for the new volume" choices value=&dialog.once().suggested />
            </When>
            <Acceptances offered=dialog.map(|it| it.to_accept.clone()) required=false />
            <When test=dialog.map(|it| it.dead_node.is_some())>
                <DeadNodeField node=dialog.once().dead_node.clone().unwrap_or_default() />
            </When>
        </Question>
    }
    .erase()
}

#[component]
fn DeadNodeField(#[prop(into)] node: String) -> AnyView {
    view! { <TextField field=&CONFIRM label=format!("Type {node} to confirm that it is off") required=true /> }.erase()
}

#[component]
pub(super) fn Recover(node: String) -> AnyView {
    view! { <Asking query=queries::Recover(node.clone()) let:dialog><RecoverQuestion node=&node dialog /></Asking> }.erase()
}

#[component]
fn RecoverQuestion<'a>(node: &'a str, dialog: Data<RecoverDialog>) -> AnyView {
    let copy = |choice: Data<CopyChoice>| {
        let CopyChoice { workload, suggested, .. } = &*choice.once();
        let label = format!("Copy for {}", workload.rsplit('/').next().unwrap_or_default());
        view! { <SelectField name=format!("copies[{workload}]") label choices=choice.map(|it| it.choices.clone()) value=suggested /> }
            .erase()
    };
    let confirm = view! { <With data=dialog let:it><Button label="Recover" danger=true unless=it.obstacle.clone() /></With> };
    view! {
        <Question title=format!("Recover the workloads of {node}?") call={Call::to::<restores::RecoverNode>().with("node", node)} confirm>
            <Paragraph>{dialog.once().about.clone()}</Paragraph>
            <Callout tone=Tone::Warn title=format!("Make sure that {node} is really off.") detail="If it is only cut off, it goes on taking writes that the restored copy never gets." />
            <With data=dialog let:it><Facts facts=&it.facts /></With>
            <List rows=dialog.map(|it| it.copies.clone()) children=copy />
            <SelectField name=TARGET.name label="Restore to" choices=dialog.map(|it| it.targets.clone()) value=BEST_FIT />
            <DeadNodeField node />
        </Question>
    }
    .erase()
}
