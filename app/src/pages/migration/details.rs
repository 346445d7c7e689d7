//! The foot of a record's page: its archive, its log, its events and its settings.

use drover_model::migration::Cleanup;
use drover_model::view::Note as Event;
use drover_model::{Migration, archive, units};
use leptos::prelude::*;

use crate::data::MigrationPage;
use crate::format::{exact, rate};
use crate::ui::*;

/// The archive that it took, or restored from.
#[component]
pub(super) fn StoredArchive<'a>(record: &'a Migration) -> AnyView {
    let Some(receipt) = record.status.restored_from.as_ref().or(archive::receipt_of(record)) else {
        return ().erase();
    };
    let how =
        if receipt.live { "live, so its files may be from different moments".into() } else { receipt.how() };
    let files = receipt.volumes.iter().map(|volume| {
        let digest = volume.in_words(record.spec.store().is_some_and(|store| store.name.is_some()));
        view! {
            <Fact label="File">
                <Group class="grid"><Name text=&volume.file /> <Span class="name text-xs text-muted" text=digest /></Group>
            </Fact>
        }
    });
    view! {
        <Section title="Archive">
            <Terms>
                <Fact label="Id"><Name text=&receipt.id /></Fact>
                <Fact label="Store">{record.spec.store().map(|store| view! { <Name text=store.label() /> })}</Fact>
                <Fact label="Taken">{format!("{}, {how}", exact(receipt.taken_at))}</Fact>
                {(!receipt.excluded.is_empty()).then(|| view! { <Fact label="Left out"><Name text=receipt.excluded.join(", ") /></Fact> })}
                {Vec::from_iter(files)}
            </Terms>
        </Section>
    }
    .erase()
}

#[component]
pub(super) fn MoverLog<'a>(record: &'a Migration) -> AnyView {
    let log = record
        .status
        .failure
        .as_ref()
        .map(|failure| failure.mover_log.join("\n"))
        .filter(|log| !log.is_empty());
    log.map(|text| view! { <Section title="Mover log"><Terminal label="The movers' last lines" text /></Section> }).erase()
}

#[component]
pub(super) fn Events<'a>(page: &'a MigrationPage) -> AnyView {
    // Kubernetes warns about the fence and the staging claim in every move, which only matters if one goes wrong.
    let has_failed = page.view.migration.status.failure.is_some();
    let matters = |event: &&Event| match event.reason.as_str() {
        "ClaimMisbound" => false,
        "FailedScheduling" => has_failed && !event.message.contains("persistentvolumeclaim"),
        _ => true,
    };
    let lines = Vec::from_iter(
        page.notes.iter().flatten().filter(matters).map(|event| view! { <EventLine event /> }),
    );
    (!lines.is_empty()).then(|| view! { <Section title="Events"><Card>{lines}</Card></Section> }).erase()
}

#[component]
fn EventLine<'a>(event: &'a Event) -> AnyView {
    let (tone, kind) = if event.is_warning { (Tone::Warn, "Warning: ") } else { (Tone::Plain, "") };
    let about =
        if event.object.starts_with("Migration/") { String::new() } else { format!(" · {}", event.object) };
    view! {
        <Group class="flex gap-3 px-4 py-2.5">
            <Mark tone icon=tone.icon() />
            <Group class="min-w-0 flex-1 break-words">
                <Paragraph><Prose text=&event.message /></Paragraph>
                <Note text=format!("{kind}{}{about}", event.reason) />
            </Group>
            <Group class="text-[13px]"><Moment time=event.at /></Group>
        </Group>
    }
    .erase()
}

#[component]
pub(super) fn Details<'a>(record: &'a Migration) -> AnyView {
    let Migration { meta, spec, status, .. } = record;
    let claims = status.volumes.iter().map(|volume| volume.claim_on(status.true_copy)).map(|claim| {
        view! { <Link href=format!("/workloads/{}/pvc/{claim}", meta.namespace)><Name text=claim /></Link> }
    });
    let mut facts =
        vec![("Started", exact(meta.creation_timestamp)), ("Attempt", status.attempt.max(1).to_string())];
    if record.is_archive() {
        facts.extend(status.downtime_seconds.map(|seconds| ("Outage", units::duration(seconds))));
    } else {
        let retention = spec
            .keep_source_seconds
            .filter(|_| status.tracking.is_none_or(|it| it.is_beyond_doubt() || status.is_comparing()))
            .map(|seconds| format!("For {}", units::duration(seconds as f64)));
        facts.extend(spec.storage.class_name.clone().map(|name| ("New class", name)));
        facts.extend(spec.storage.size.clone().map(|size| ("New size", size)));
        facts.push(("Rate limit", spec.bytes_per_second.map_or("None".into(), rate)));
        facts.extend(status.tracking.map(|tracking| ("Write tracking", tracking.in_words().into())));
        facts.push(("Source is kept", retention.unwrap_or("Until you discard it".into())));
    }
    facts.extend(status.restored_copy.as_ref().map(|copy| ("Restored from", copy.id.clone())));
    facts.extend(spec.accept.iter().map(|it| ("Accepted", format!("{}. {}", it.word(), it.consequence()))));
    let cleanup = match status.cleanup {
        None => "When it ends",
        Some(Cleanup::Pending) => "Pending",
        Some(Cleanup::Done) => "Done",
    };
    view! {
        <Section title="Details">
            <Terms>
                <Fact label="Resource"><Name text=format!("{}/{} -n {}", record.noun(), meta.name, meta.namespace) /></Fact>
                <Fact label="Claims"><Group class="grid justify-items-start">{Vec::from_iter(claims)}</Group></Fact>
                {Vec::from_iter(facts.into_iter().map(|(label, value)| view! { <Fact label>{value}</Fact> }))}
                <Fact label="Cleanup">{cleanup}</Fact>
            </Terms>
        </Section>
    }
    .erase()
}
