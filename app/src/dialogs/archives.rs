//! Taking, scheduling, finding and deleting archives.

use drover_model::archive::Store;
use leptos::prelude::*;

use super::Asking;
use super::copies::LastCopyConsent;
use crate::actions::archives::{self, EVERY, KEEP, NAMESPACE, SECRET, STORE};
use crate::address::use_address;
use crate::data::{ArchivingDialog, DeleteArchiveDialog, OpenStore, parse_key};
use crate::live::{Data, When, With};
use crate::queries;
use crate::ui::*;

#[component]
fn StoreFields(store: Store) -> AnyView {
    view! {
        <TextField field=&STORE label="Store" example="file:///srv/archives or s3://bucket/prefix" value=store.url required=true />
        <TextField field=&SECRET label="Secret with S3's keys" example="None: Drover's own environment" value=store.secret.unwrap_or_default() />
    }
    .erase()
}

#[component]
fn StopChoice(#[prop(optional)] checked: bool) -> AnyView {
    let detail = "Otherwise it is taken live: files are read one after another, which may leave a database unable to start.";
    view! { <Checkbox name="stop" label="Stop the workload while its files are read" detail checked /> }
        .erase()
}

#[component]
pub(super) fn TakeArchive(workload: String) -> AnyView {
    view! {
        <Asking query=queries::TakeArchive(workload.clone()) let:dialog>
            <Question
                title=format!("Archive {}", dialog.once().name)
                call={Call::to::<archives::TakeArchive>().with("workload", &workload)}
                confirm=view! { <Button label="Take the archive" primary=true /> }
            >
                <Paragraph>"Drover writes its volumes to the store, reads that back, and then writes the receipt."</Paragraph>
                <StoreFields store=dialog.once().store.clone() />
                <StopChoice />
            </Question>
        </Asking>
    }
    .erase()
}

#[component]
pub(super) fn Schedule(workload: String) -> AnyView {
    let query = queries::Schedule(workload.clone());
    let form = move |dialog: Data<ArchivingDialog>| {
        let ArchivingDialog { name, store, schedule } = &*dialog.once();
        let (seconds, keep, checked) =
            schedule.as_ref().map_or((86_400, 7, false), |it| (it.every_seconds, it.keep, it.stop));
        view! {
            <Question
                title=format!("Schedule archives of {name}")
                call={Call::to::<archives::SetSchedule>().with("workload", &workload)}
                confirm=view! { <Button label="Save the schedule" primary=true /> }
            >
                <Paragraph>"Older archives that this schedule took are deleted, but never the last good one."</Paragraph>
                <StoreFields store=store.clone() />
                <Pair>
                    <TextField field=&EVERY label="Every" example="6h" value=as_typed(seconds) required=true />
                    <TextField field=&KEEP label="Archives to keep" example="7" value=keep.to_string() required=true />
                </Pair>
                <StopChoice checked />
            </Question>
        }
        .erase()
    };
    view! { <Asking query children=form /> }.erase()
}

/// Writes a period in the largest unit that divides it, as in `30m`.
fn as_typed(seconds: u64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

#[component]
pub(super) fn EndSchedule(workload: String) -> AnyView {
    let title = format!("End the schedule of {}?", workload.rsplit('/').next().unwrap_or_default());
    let confirm = view! { <Button label="End the schedule" danger=true /> };
    view! {
        <Question title call=Call::new(archives::EndSchedule { workload }) confirm>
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
                <StoreFields store=Store::default() />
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
    let call = Call::to::<archives::DeleteArchive>().with("archive", archive).with("store", &store.url);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_reopens_as_it_was_typed() {
        for typed in ["30m", "90s", "6h", "1d", "36h"] {
            assert_eq!(as_typed((EVERY.parse)(typed).unwrap()), typed);
        }
    }
}
