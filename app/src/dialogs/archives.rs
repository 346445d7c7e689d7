//! Taking, scheduling, finding and deleting archives.

use leptos::prelude::*;

use super::Asking;
use super::copies::LastCopyConsent;
use crate::actions::archives::{self, EXCLUDE, NAMESPACE, SECRET, STORE};
use crate::actions::field::Input;
use crate::actions::schedules::{self, CRON, DAILY, EVERY, KEEP, MONTHLY, NAME, WEEKLY, ZONE};
use crate::address::use_address;
use crate::data::{ArchivingDialog, DeleteArchiveDialog, EditDialog, OpenStore, parse_key};
use crate::live::{Data, When, With};
use crate::queries;
use crate::ui::*;

static BLANK: EditDialog = EditDialog(Vec::new());

fn filled(values: &EditDialog, field: &'static dyn Input, label: &str, example: &'static str) -> AnyView {
    view! { <TextField field label example value=values.value(field.name()) /> }.erase()
}

#[component]
fn StoreFields<'a>(values: &'a EditDialog, #[prop(optional)] names: &'a [String]) -> AnyView {
    let named = (!names.is_empty()).then(|| format!("Encrypted stores: {}.", names.join(", ")));
    view! {
        <TextField field=&STORE label="Store" example="A name, file:///srv/archives or s3://bucket/prefix" value=values.value(STORE.name) required=true />
        <Note text=named.unwrap_or_default() />
        {filled(values, &SECRET, "Secret with S3's keys", "None: Drover's own environment")}
    }
    .erase()
}

/// The children are further options.
#[component]
fn Manner<'a>(dialog: &'a ArchivingDialog, #[prop(optional)] children: Content) -> AnyView {
    let ArchivingDialog { values, is_pausing_on, .. } = dialog;
    let (tone, title, detail) = match is_pausing_on {
        true => (
            Tone::Good,
            "The workload is paused, to get one moment.",
            "That takes up to a second, and it does not restart.",
        ),
        false => (
            Tone::Warn,
            "Pausing is off, so only a stop gives one moment.",
            "A database in a live archive may be damaged. An admin can turn pausing on with `drover archive pausing on`.",
        ),
    };
    view! {
        <Callout tone title detail />
        <Checkbox name="stop" label="Stop the workload while its files are read" detail="It is down until all are read." checked=values.is_on("stop") />
        <MoreFields>
            <Checkbox name="live" label="Take it live, with no pause" detail="Its files are then from different moments." checked=values.is_on("live") />
            {filled(values, &EXCLUDE, "Leave out", "cache, /logs/*.gz")}
            {children.view()}
        </MoreFields>
    }
    .erase()
}

#[component]
pub(super) fn TakeArchive(workload: String) -> AnyView {
    let form = move |dialog: Data<ArchivingDialog>| {
        let dialog @ ArchivingDialog { name, values, stores, .. } = &*dialog.once();
        view! {
            <Question
                title=format!("Archive {name}")
                call={Call::to::<archives::TakeArchive>().with("workload", values.value("workload"))}
                confirm=view! { <Button label="Take the archive" primary=true /> }
            >
                <Paragraph>"Drover writes its volumes to the store, reads that back, and then writes the receipt."</Paragraph>
                <StoreFields values names=stores />
                <Manner dialog />
            </Question>
        }
        .erase()
    };
    view! { <Asking query=queries::TakeArchive(workload) children=form /> }.erase()
}

/// `subject` is a workload, or one of its schedules.
#[component]
pub(super) fn Schedule(subject: String) -> AnyView {
    let form = move |dialog: Data<ArchivingDialog>| {
        let dialog @ ArchivingDialog { name, values, stores, .. } = &*dialog.once();
        let field = |field, label, example| filled(values, field, label, example);
        view! {
            <Question
                title=format!("Schedule archives of {name}")
                call={Call::to::<schedules::SetSchedule>().with("workload", values.value("workload"))}
                confirm=view! { <Button label="Save the schedule" primary=true /> }
            >
                <Paragraph>"Older archives that this schedule took are deleted, but never the last good one."</Paragraph>
                <StoreFields values names=stores />
                <Pair>{field(&EVERY, "Every", "6h")} {field(&KEEP, "Archives to keep", "7")}</Pair>
                <Pair>{field(&CRON, "Or at a cron time", "30 3 * * *")} {field(&ZONE, "Time zone", "UTC")}</Pair>
                <Manner dialog>
                    <Pair>
                        {field(&DAILY, "Also keep daily", "0")}
                        {field(&WEEKLY, "Also keep weekly", "0")}
                        {field(&MONTHLY, "Also keep monthly", "0")}
                        {field(&NAME, "Name: a new one adds a schedule", "")}
                    </Pair>
                </Manner>
            </Question>
        }
        .erase()
    };
    view! { <Asking query=queries::Schedule(subject) children=form /> }.erase()
}

#[component]
pub(super) fn EndSchedule(schedule: String) -> AnyView {
    let of = if schedule.matches('/').count() > 1 { "of " } else { "" };
    let title = format!("End the schedule {of}{}?", schedule.rsplit('/').next().unwrap_or_default());
    let confirm = view! { <Button label="End the schedule" danger=true /> };
    view! {
        <Question title call=Call::new(schedules::EndSchedule { schedule }) confirm>
            <Paragraph>"No more archives are taken. Those that it has taken stay in their store until you delete them."</Paragraph>
        </Question>
    }
    .erase()
}

#[component]
pub(super) fn LookInStore() -> AnyView {
    view! {
        <Asking query=queries::LookInStore(()) let:suggested>
            <Question title="Look in a store" call={Call::to::<archives::LookInStore>()} confirm=view! { <Button label="List its archives" primary=true /> }>
                <Paragraph>"The store alone is enough to list and restore its archives, also in a new cluster."</Paragraph>
                <StoreFields values=&BLANK />
                <TextField field=&NAMESPACE label="Namespace" example="All" value=&suggested.once().namespace />
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn DeleteArchive(archive: String) -> AnyView {
    let query = queries::DeleteArchive((parse_key(&archive), OpenStore::of(&use_address().read())));
    view! { <Asking query let:dialog><DeleteQuestion archive=&archive dialog /></Asking> }.erase()
}

#[component]
fn DeleteQuestion<'a>(archive: &'a str, dialog: Data<DeleteArchiveDialog>) -> AnyView {
    let DeleteArchiveDialog { name, store, facts, .. } = &*dialog.once();
    let call = Call::to::<archives::DeleteArchive>().with("archive", archive).with("store", store.label());
    let call = call.with("secret", store.secret.as_deref().unwrap_or_default());
    let consequence = |dialog: &DeleteArchiveDialog| {
        match &dialog.remainder {
        Some(detail) => {
            view! { <Callout tone=Tone::Warn title="This deletes it from its store, and cannot be undone." detail /> }.erase()
        }
        None => view! { <Paragraph>"It stored nothing, so only its record goes."</Paragraph> }.erase(),
    }
    };
    view! {
        <Question title=format!("Delete this archive of {name}?") call confirm=view! { <Button label="Delete the archive" danger=true /> }>
            <With data=dialog children=consequence />
            <Facts facts />
            <When test=dialog.map(|it| it.is_last_copy)><LastCopyConsent required=false /></When>
            <When test=dialog.map(|it| it.remainder.is_some())>
                <Checkbox name="forget" label="Only forget it" detail="For an archive that is really gone. Any files that it has stay in the store." />
            </When>
        </Question>
    }
    .erase()
}
