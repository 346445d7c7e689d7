//! An archive's state and its buttons, and a table of archives.

use drover_model::rights::Right;
use drover_model::units;
use drover_model::view::archive::{ArchiveState, ArchiveView};
use leptos::prelude::*;

use super::kind_and_namespace;
use crate::actions::archives::{CancelArchive, RetryArchive, VerifyArchive};
use crate::live::{Data, Each, lacks};
use crate::ui::*;

const COLUMNS: &[Column] =
    &[("Archive of", "name"), ("State", ""), ("Size", "size"), ("Taken", "taken"), ("Store", "")];

pub(crate) fn archive_tone(state: ArchiveState) -> Tone {
    match state {
        ArchiveState::Stored => Tone::Good,
        ArchiveState::Running | ArchiveState::Verifying => Tone::Busy,
        ArchiveState::Damaged | ArchiveState::Failed => Tone::Bad,
        ArchiveState::Cancelled => Tone::Plain,
    }
}

#[component]
pub(crate) fn ArchivesTable(rows: Data<Vec<ArchiveView>>, #[prop(optional)] sortable: bool) -> AnyView {
    view! { <Table columns=COLUMNS sortable><Each rows let:archive><ArchiveRow archive /></Each></Table> }
        .erase()
}

#[component]
fn ArchiveRow<'a>(archive: &'a ArchiveView) -> AnyView {
    let ArchiveView { namespace, workload, receipt, state, .. } = archive;
    let tone = archive_tone(*state);
    let href =
        archive.record.as_ref().map(|record| format!("/archives/{namespace}/{record}")).unwrap_or_default();
    let size = if tone == Tone::Busy && archive.bytes_total > 0 {
        let label = format!("Archive of {}", workload.name);
        view! { <Copied label done=archive.bytes_done total=archive.bytes_total /> }.erase()
    } else {
        view! { <Figure text=receipt.as_ref().map(|receipt| units::bytes(receipt.bytes())) /> }.erase()
    };
    let how = receipt.as_ref().map_or("", |receipt| match receipt.paused_seconds {
        _ if receipt.live => "Live",
        Some(_) => "One moment",
        None => "While stopped",
    });
    view! {
        <Row columns=COLUMNS actions=view! { <ArchiveButtons archive /> }>
            <Titled href title=&workload.name about=kind_and_namespace(namespace, workload) />
            <Reasoned tone word=format!("{state:?}") cause=&archive.message />
            {size}
            <Group class="grid"><Moment time=archive.taken_at /> <Note text=how /></Group>
            <Span class="name text-xs text-muted" text=archive.store.label() />
        </Row>
    }
    .erase()
}

#[component]
pub(crate) fn ArchiveButtons<'a>(archive: &'a ArchiveView) -> AnyView {
    let id = format!("{}/{}", archive.namespace, archive.id);
    let is_idle = archive_tone(archive.state) != Tone::Busy;
    let is_stored = is_idle && archive.receipt.is_some();
    let store = if archive.record.is_some() { Default::default() } else { archive.store.clone() };
    let verify = VerifyArchive {
        archive: id.clone(),
        store: store.label().into(),
        secret: store.secret.unwrap_or_default(),
    };
    let offers = [
        (archive.can_cancel, "Cancel", Right::ControlArchives, call(CancelArchive { archive: id.clone() })),
        (archive.can_retry, "Retry", Right::ControlArchives, call(RetryArchive { archive: id.clone() })),
        (is_stored, "Verify", Right::Archive, call(verify)),
        (is_stored, "Browse", Right::ReadArchives, ask("browse", &id)),
        (is_stored, "Restore", Right::Move, ask("restore", &id)),
        (is_idle, "Delete", Right::DeleteArchives, ask("delete-archive", &id)),
    ];
    let button = |(applies, label, right, does): (bool, &str, Right, Does)| {
        let unless = lacks(right, &archive.namespace);
        applies.then(|| view! { <Button label about=&archive.id primary={label == "Retry"} unless does /> })
    };
    Vec::from(offers.map(button)).erase()
}
