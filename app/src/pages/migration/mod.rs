//! One move: is my data safe, what is happening, and what do I do now.

mod chart;
mod copies;
mod progress;
mod timeline;

use drover_model::archive::{self, Receipt};
use drover_model::migration::{Accept, Cleanup, Control, Edit, Failure};
use drover_model::rights::Right;
use drover_model::view::{MigrationView, Note};
use drover_model::{Migration, Phase, names, units};
use leptos::prelude::*;

use super::kept;
use super::parts::*;
use crate::command::Verb;
use crate::format::{exact, moment, rate, relative};
use crate::screen::{MigrationPage, Screen};
use crate::ui::{self, *};

pub(super) fn page(screen: &Screen, page: &MigrationPage) -> AnyView {
    let view = &page.view;
    let Migration { meta, spec, status, .. } = &view.migration;
    let by = meta.annotation(names::REQUESTED_BY).map(|user| format!(" by {user}")).unwrap_or_default();
    let kind = kind_and_namespace(&meta.namespace, &spec.workload);
    let about = format!("{kind}. Started {}{by}.", relative(meta.creation_timestamp, screen.now));
    let is_archive = view.migration.is_archive();
    let warnings = status.warnings.iter().map(|warning| problem(Tone::Warn, warning)).collect();
    let log =
        status.failure.as_ref().map(|failure| failure.mover_log.join("\n")).filter(|log| !log.is_empty());
    ui::page(vec![
        if is_archive {
            trail("Archives", "/archives", &meta.name)
        } else {
            trail("Migrations", "/migrations", &meta.name)
        },
        heading(name(&spec.workload.name), phase_badge(status.phase), &about, actions(screen, view)),
        verdict(page),
        when(!view.edits().is_empty(), || edits(view)),
        when(!status.warnings.is_empty(), || group("grid gap-2", warnings)),
        when(!is_archive, || copies::copies(page)),
        progress::progress(&view.migration),
        when(!is_archive, || timeline::timeline(&view.migration, screen.now)),
        maybe(status.restored_from.as_ref().or(archive::receipt_of(&view.migration)), |it| {
            section("Archive", "", receipt(it, &view.migration))
        }),
        kept::section(screen, &view.kept),
        maybe(log, |log| section("Mover log", "", terminal("The movers' last lines", &log))),
        group("columns", vec![events(screen, page), section("Details", "", details(&view.migration))]),
    ])
}

fn actions(screen: &Screen, view: &MigrationView) -> Vec<AnyView> {
    let Migration { meta, status, .. } = &view.migration;
    let (here, key) = (&screen.here, meta.key());
    if view.migration.is_archive() {
        let control = |label, verb| {
            let button =
                Button::new(label).unless(screen.rights.obstacle(Right::ControlArchives, &meta.namespace));
            button.does(here, verb, &key.to_string())
        };
        let is_active = view.migration.is_active();
        return vec![
            when(is_active && view.actions.cancel, || control("Cancel", Verb::CancelArchive)),
            when(!is_active && view.migration.allows(Control::Retry).is_ok(), || {
                control("Retry", Verb::RetryArchive)
            }),
        ];
    }
    let cancel = || {
        let button = Button::new(&format!("Cancel {}", view.migration.operation().noun()))
            .unless(screen.rights.obstacle(Right::Control, &meta.namespace));
        button.opens(&here.asking("cancel", &key.to_string()))
    };
    // A claim keeps its name through a move, which a pod need not.
    let move_back = |claim: &str| {
        let button = Button::new("Move back")
            .icon(Icon::Back)
            .unless(screen.rights.obstacle(Right::Move, &meta.namespace));
        button.opens(
            &here.asking("move", &format!("{}/pvc/{claim}", meta.namespace)).with("to", &status.source_node),
        )
    };
    vec![
        when(view.actions.cancel, cancel),
        maybe(status.volumes.first().filter(|_| view.actions.move_back), |volume| {
            move_back(volume.claim_after())
        }),
        accept_and_retry(screen, view),
        move_action(screen, &key, &view.actions),
    ]
}

/// How the move ended, or why it waits.
fn verdict(page: &MigrationPage) -> AnyView {
    let Migration { status, .. } = &page.view.migration;
    match (&status.failure, status.phase) {
        (Some(cause), phase) if phase == Phase::Failed || status.ending == Some(Phase::Failed) => {
            failure(page, cause)
        }
        (_, Phase::Succeeded) => callout(Tone::Good, &status.message, ""),
        (_, Phase::Cancelled) => callout(Tone::Plain, &status.message, ""),
        _ if page.view.migration.awaits_edit() => callout(
            Tone::Warn,
            "Waiting for you to change the pin",
            &status.message.replace(
                &Edit::all(&status.edits),
                "It cuts over by itself once you have made the edit below.",
            ),
        ),
        _ if page.view.actions.cutover => callout(Tone::Warn, "Waiting for you to cut over", &status.message),
        _ => nothing(),
    }
}

fn edits(view: &MigrationView) -> AnyView {
    let edit = |edit: &Edit| {
        let command = maybe(edit.command.as_deref(), |command| terminal("The edit, as a command", command));
        group("grid grid-cols-1 gap-2 p-4", vec![paragraph(&edit.change), command])
    };
    let title = if view.migration.status.phase.is_final() { "To bring it back" } else { "The edit" };
    let about = "Drover edits no workload. If Helm or GitOps owns this one, make the change in its values.";
    section(title, about, rows(view.edits().iter().map(edit).collect()))
}

/// A retry that passes what made the move fail.
fn accept_and_retry(screen: &Screen, view: &MigrationView) -> AnyView {
    let Migration { meta, status, .. } = &view.migration;
    let cause = status
        .failure
        .as_ref()
        .filter(|_| view.actions.retry)
        .and_then(|failure| Accept::of(&failure.problem));
    maybe(cause, |cause| {
        let button = Button::new(&format!("Accept {} and retry", cause.word()))
            .unless(screen.rights.obstacle(Right::Control, &meta.namespace));
        let consent =
            view! { <input type="hidden" name=format!("form[fields][{}]", cause.word()) value="true" /> };
        form(
            "flex",
            &screen.here,
            Verb::Retry,
            &meta.key().to_string(),
            vec![consent.into_any(), button.submits()],
        )
    })
}

fn failure(page: &MigrationPage, Failure { stage, problem, .. }: &Failure) -> AnyView {
    let attempt = page.view.migration.status.attempt;
    let answers = figures(
        "grid gap-x-6 gap-y-3 md:grid-cols-3",
        vec![
            ("Your data", text(&copies::whereabouts(page))),
            ("The workload", text(&copies::workload(&page.view).1)),
            ("What to do", prose(&problem.remedy)),
        ],
    );
    view! {
        <section class=Tone::Bad.on("callout") aria-label="Failure">
            {icon(Icon::Failed)}
            <div class="grid min-w-0 flex-1 gap-3">
                <div>
                    <h2 class="toned font-semibold">{format!("Failed while {}, on attempt {attempt}", format!("{stage:?}").to_lowercase())}</h2>
                    <p>{problem.message.clone()}</p>
                </div>
                {answers}
            </div>
        </section>
    }
    .into_any()
}

fn events(screen: &Screen, page: &MigrationPage) -> AnyView {
    // Kubernetes warns about the fence and the staging claim in every move, which only matters if one goes wrong.
    let status = &page.view.migration.status;
    let matters = |note: &&Note| match note.reason.as_str() {
        "ClaimMisbound" => false,
        "FailedScheduling" => status.failure.is_some() && !note.message.contains("persistentvolumeclaim"),
        _ => true,
    };
    let notes: Vec<_> = page.notes.iter().flatten().filter(matters).map(|note| event(screen, note)).collect();
    when(!notes.is_empty(), || section("Events", "", rows(notes)))
}

fn event(screen: &Screen, event: &Note) -> AnyView {
    let symbol =
        if event.is_warning { mark(Tone::Warn, Icon::Warning) } else { mark(Tone::Plain, Icon::Info) };
    let kind = if event.is_warning { "Warning: " } else { "" };
    let about =
        if event.object.starts_with("Migration/") { String::new() } else { format!(" · {}", event.object) };
    let words = vec![paragraph(&event.message), note(&format!("{kind}{}{about}", event.reason))];
    let parts = vec![
        symbol,
        group("min-w-0 flex-1 break-words", words),
        group("text-[13px]", vec![moment(event.at, screen.now)]),
    ];
    group("flex gap-3 px-4 py-2.5", parts)
}

fn receipt(receipt: &Receipt, record: &Migration) -> AnyView {
    let how = if receipt.live { "live, so its files may be from different moments" } else { "while stopped" };
    let mut lines = vec![
        ("Id", name(&receipt.id)),
        ("Store", maybe(record.spec.store(), |store| name(&store.url))),
        ("Taken", text(&format!("{}, {how}", exact(receipt.taken_at)))),
    ];
    lines.extend(record.meta.annotation(names::DAMAGE).map(|damage| ("Damage", text(damage))));
    for volume in &receipt.volumes {
        let digest = span(
            "name text-xs text-muted",
            &format!("{}, SHA-256 {}", units::bytes(volume.bytes), volume.sha256),
        );
        lines.push(("File", group("grid", vec![name(&volume.file), digest])));
    }
    facts(lines)
}

fn details(record: &Migration) -> AnyView {
    let Migration { meta, spec, status, .. } = record;
    let claims = status.volumes.iter().map(|volume| {
        let claim = volume.claim_on(status.true_copy);
        link(&format!("/workloads/{}/pvc/{claim}", meta.namespace), name(claim))
    });
    let retention =
        spec.keep_source_seconds.map(|seconds| format!("For {}", units::duration(seconds as f64)));
    let cleanup = match status.cleanup {
        None => "When it ends",
        Some(Cleanup::Pending) => "Pending",
        Some(Cleanup::Done) => "Done",
    };
    let mut lines = vec![
        ("Resource", name(&format!("{}/{} -n {}", record.noun(), meta.name, meta.namespace))),
        ("Claims", group("grid justify-items-start", claims.collect())),
        ("Started", text(&exact(meta.creation_timestamp))),
        ("Attempt", figure(&status.attempt.max(1).to_string())),
    ];
    if record.is_archive() {
        lines.extend(status.downtime_seconds.map(|seconds| ("Outage", figure(&units::duration(seconds)))));
    } else {
        lines.push(("Rate limit", text(&spec.bytes_per_second.map_or("None".into(), rate))));
        lines.push(("Source is kept", text(retention.as_deref().unwrap_or("Until you discard it"))));
    }
    lines.extend(status.restored_copy.as_ref().map(|copy| ("Restored from", name(&copy.id))));
    lines.extend(
        spec.accept.iter().map(|it| ("Accepted", text(&format!("{}. {}", it.word(), it.consequence())))),
    );
    lines.push(("Cleanup", text(cleanup)));
    facts(lines)
}
