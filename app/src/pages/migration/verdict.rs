//! How a move ended, or why it waits.

use drover_model::migration::{Edit, Failure};
use drover_model::view::MigrationView;
use drover_model::{Phase, Problem, Reason};
use leptos::prelude::*;

use super::copies::{whereabouts, workload_news};
use crate::data::MigrationPage;
use crate::ui::*;

#[component]
pub(super) fn Verdict<'a>(page: &'a MigrationPage) -> AnyView {
    let (view, status) = (&page.view, &page.view.migration.status);
    let has_failed = status.phase == Phase::Failed || status.ending == Some(Phase::Failed);
    let failure = status.failure.as_ref().filter(|_| has_failed);
    let news = match status.phase {
        _ if failure.is_some() => None,
        Phase::Succeeded if status.difference().is_some() => None,
        Phase::Succeeded if view.migration.is_archive() && view.archive_damage.is_some() => None,
        Phase::Succeeded => Some((Tone::Good, status.message.as_str(), String::new())),
        Phase::Cancelled => Some((Tone::Plain, status.message.as_str(), String::new())),
        _ if view.migration.awaits_edit() => {
            let instead = "It cuts over by itself once you have made the edit below.";
            let detail = status.message.replace(&Edit::all(&status.edits), instead);
            Some((Tone::Warn, "Waiting for you to change the pin", detail))
        }
        _ => {
            view.actions.cutover.then(|| (Tone::Warn, "Waiting for you to cut over", status.message.clone()))
        }
    };
    let damage = |detail| view! { <Callout tone=Tone::Bad title="The archive is damaged, and cannot be restored." detail /> };
    let tone_of =
        |problem: &Problem| if problem.reason == Reason::CopiesDiffer { Tone::Bad } else { Tone::Warn };
    let warnings = Vec::from_iter(
        view.warnings.iter().map(|problem| view! { <ProblemCallout tone=tone_of(problem) problem /> }),
    );
    view! {
        {failure.map(|failure| view! { <FailureReport page failure /> })}
        {news.map(|(tone, title, detail)| view! { <Callout tone title detail /> })}
        {view.archive_damage.as_ref().map(damage)}
        {(!view.edits().is_empty()).then(|| view! { <Edits view /> })}
        {(!warnings.is_empty()).then(|| view! { <Group class="grid gap-2">{warnings}</Group> })}
    }
    .erase()
}

#[component]
fn FailureReport<'a>(page: &'a MigrationPage, failure: &'a Failure) -> AnyView {
    let stage = format!("{:?}", failure.stage).to_lowercase();
    let title = format!("Failed while {stage}, on attempt {}", page.view.migration.status.attempt);
    let answers = view! {
        <Terms class="grid gap-x-6 gap-y-3 md:grid-cols-3">
            <Total label="Your data">{whereabouts(page)}</Total>
            <Total label="The workload">{workload_news(&page.view).1}</Total>
            {page.view.remedy.as_ref().map(|text| view! { <Total label="What to do"><Prose text /></Total> })}
        </Terms>
    };
    view! {
        <section class=Tone::Bad.on("callout") aria-label="Failure">
            <Glyph icon=Icon::Failed />
            <div class="grid min-w-0 flex-1 gap-3">
                <div>
                    <h2 class="toned font-semibold">{title}</h2>
                    <p>{failure.problem.message.clone()}</p>
                </div>
                {answers.erase()}
            </div>
        </section>
    }
    .into_any()
}

#[component]
fn Edits<'a>(view: &'a MigrationView) -> AnyView {
    let edit = |Edit { change, command, .. }: &Edit| {
        view! {
            <Group class="grid grid-cols-1 gap-2 p-4">
                <Paragraph><Prose text=change /></Paragraph>
                {command.as_ref().map(|text| view! { <Terminal label="The edit, as a command" text /> })}
            </Group>
        }
    };
    let title = if view.migration.status.phase.is_final() { "To bring it back" } else { "The edit" };
    let about = "Drover edits no workload. If Helm or GitOps owns this one, make the change in its values.";
    view! { <Section title about><Card>{Vec::from_iter(view.edits().iter().map(edit))}</Card></Section> }
        .erase()
}
