//! One move or archive: is my data safe, what is happening, and what do I do now.

mod buttons;
mod copies;
mod details;
mod progress;
mod timeline;
mod verdict;

use drover_model::view::archive::ArchiveState;
use drover_model::{Migration, names};
use leptos::prelude::*;

use self::buttons::MoveButtons;
use self::copies::Copies;
use self::details::{Details, Events, MoverLog, StoredArchive};
use self::progress::Progress;
use self::timeline::Timeline;
use self::verdict::Verdict;
use super::use_key;
use crate::data;
use crate::live::{Data, Live, When, With, clock_while};
use crate::queries;
use crate::ui::*;
use crate::widgets::{ArchiveButtons, KeptSection, PhaseBadge, archive_tone, kind_and_namespace};

#[component]
pub(crate) fn MigrationPage() -> AnyView {
    let key = use_key();
    view! { <Live query=move || queries::Migration(key()) let:page><Record page /></Live> }.erase()
}

#[component]
pub(crate) fn ArchivePage() -> AnyView {
    let key = use_key();
    view! { <Live query=move || queries::Archive(key()) let:page><Record page /></Live> }.erase()
}

#[component]
fn Record(page: Data<data::MigrationPage>) -> AnyView {
    let record = page.map(|it| it.view.migration.clone());
    let is_move = record.map(|it| !it.is_archive());
    view! {
        <Page title=move || record.get().meta.name.clone()>
            <With data=page let:page><Top page /> <Verdict page /></With>
            <When test=is_move><With data=page let:page><Copies page /></With></When>
            <With data=record let:record><Progress status=&record.status /></With>
            <When test=is_move><With data=record let:record><Timeline record now=clock_while(!record.status.phase.is_final()) /></With></When>
            <With data=record let:record><StoredArchive record /></With>
            <KeptSection rows=page.map(|it| it.view.kept.clone()) />
            <With data=page let:page>
                <MoverLog record=&page.view.migration />
                <Group class="columns"><Events page /> <Details record=&page.view.migration /></Group>
            </With>
        </Page>
    }
    .erase()
}

#[component]
fn Top<'a>(page: &'a data::MigrationPage) -> AnyView {
    let record @ Migration { meta, spec, status, .. } = &page.view.migration;
    let (section, href) =
        if record.is_archive() { ("Archives", "/archives") } else { ("Migrations", "/migrations") };
    let by = meta.annotation(names::REQUESTED_BY).map(|user| format!(" by {user}")).unwrap_or_default();
    let kind = kind_and_namespace(&meta.namespace, &spec.workload);
    let about = view! { {kind + ". Started "} <Ago time=meta.creation_timestamp /> {by + "."} };
    // An archive's record stays `Succeeded` whatever happens to its files later.
    let state = match page.archive.as_ref().map(|archive| archive.state) {
        Some(state @ (ArchiveState::Damaged | ArchiveState::Verifying)) => {
            view! { <Badge tone=archive_tone(state) word=format!("{state:?}") /> }.erase()
        }
        _ => view! { <PhaseBadge phase=status.phase /> }.erase(),
    };
    view! {
        <Breadcrumb section href name=&meta.name />
        <Heading title=view! { <Name text=&spec.workload.name /> } state about>
            {page.archive.as_ref().map(|archive| view! { <ArchiveButtons archive /> })}
            {(!record.is_archive()).then(|| view! { <MoveButtons view=&page.view /> })}
        </Heading>
    }
    .erase()
}
