//! What surrounds every page: the side bar, the state of the connection, and replies to actions.

use leptos::prelude::*;

use crate::panel::Reply;
use crate::screen::Screen;
use crate::ui::{Icon, Tone, badge, callout, group, icon, maybe, nothing, prose, when};
use crate::{dialogs, pages};

pub(crate) fn frame(screen: &Screen, reply: Option<&Reply>, lost: bool) -> AnyView {
    let dialog = dialogs::dialog(screen, reply);
    let covered = dialog.is_some();
    view! {
        <div class="min-h-screen md:pl-56" inert=covered>
            <a class="button skip" href="#page" rel="external">"Skip to the page"</a>
            {side_bar(screen, lost)}
            <main id="page" tabindex="-1" class="mx-auto max-w-6xl px-4 pt-5 pb-24 md:px-8 md:pt-8">
                <div role="status">{staleness(screen, lost)}</div>
                {pages::page(screen)}
            </main>
        </div>
        {dialog.unwrap_or_else(nothing)}
        <div role="status">{maybe(reply, |reply| toast(screen, reply))}</div>
    }
    .into_any()
}

pub(crate) fn brand(class: &'static str) -> AnyView {
    view! {
        <svg class=class viewBox="0 0 32 32" aria-hidden="true">
            <rect width="32" height="32" rx="8" fill="#4a55d2" />
            <path d="M9 10l6 6-6 6M17 10l6 6-6 6" fill="none" stroke="#fff" stroke-width="3" stroke-linecap="round" stroke-linejoin="round" />
        </svg>
    }
    .into_any()
}

fn side_bar(screen: &Screen, lost: bool) -> AnyView {
    let frame = &screen.frame;
    let moves = match frame.moves_waiting {
        0 => count(Tone::Busy, frame.moves_running, " running"),
        waiting => count(Tone::Warn, waiting, " waiting"),
    };
    let places = vec![
        place(screen, Icon::Overview, "Overview", "", nothing()),
        place(screen, Icon::Node, "Nodes", "nodes", count(Tone::Warn, frame.nodes_waiting, " waiting")),
        place(screen, Icon::Workload, "Workloads", "workloads", nothing()),
        place(screen, Icon::Declared, "Declared", "microservices", nothing()),
        place(screen, Icon::Migration, "Migrations", "migrations", moves),
        place(screen, Icon::Archive, "Archives", "archives", nothing()),
        place(screen, Icon::Activity, "Activity", "activity", nothing()),
    ];
    let connection = match (lost, &frame.trouble) {
        (true, _) => badge(Tone::Bad, "Offline"),
        (false, Some(_)) => badge(Tone::Warn, "Stale"),
        (false, None) => badge(Tone::Good, "Live"),
    };
    view! {
        <aside class="flex flex-wrap items-center justify-between gap-y-2 border-b border-line bg-surface px-3 pt-3 pb-2 md:fixed md:inset-y-0 md:left-0 md:w-56 md:flex-col md:flex-nowrap md:items-stretch md:gap-y-5 md:border-r md:border-b-0 md:py-4">
            <div class="flex min-w-0 flex-1 items-center gap-2.5 px-1.5 md:flex-none">
                {brand("h-8 w-8 flex-none")}
                <div class="grid leading-tight">
                    <span class="font-semibold tracking-tight">"Drover"</span>
                    <span class="name truncate text-xs text-muted" title=frame.cluster.clone()>{frame.cluster.clone()}</span>
                </div>
            </div>
            <nav aria-label="Sections" class="order-last flex w-full gap-0.5 md:order-none md:flex-1 md:flex-col">{places}</nav>
            <form method="post" action="/sign-out" class="flex items-center gap-2 pl-1.5">
                {connection}
                <span class="hidden min-w-0 flex-1 truncate text-right text-[13px] text-muted md:block" title=frame.user.clone()>{frame.user.rsplit(':').next().map(String::from)}</span>
                <button class="button quiet square" aria-label="Sign out" title="Sign out">{icon(Icon::SignOut)}</button>
            </form>
        </aside>
    }
    .into_any()
}

fn place(screen: &Screen, symbol: Icon, label: &'static str, section: &str, count: AnyView) -> AnyView {
    let current = match screen.here.segments().first().copied().unwrap_or_default() {
        "kept-copies" => "migrations",
        "nfsvolumes" => "microservices",
        section => section,
    };
    view! {
        <a class="place" href=format!("/{section}") aria-current=(current == section).then_some("page")>
            {icon(symbol)} {label} {count}
        </a>
    }
    .into_any()
}

fn count(tone: Tone, count: usize, meaning: &'static str) -> AnyView {
    when(count > 0, || {
        view! { <span class=tone.on("count figure") title=format!("{count}{meaning}")>{count}<span class="sr-only">{meaning}</span></span> }.into_any()
    })
}

fn staleness(screen: &Screen, lost: bool) -> AnyView {
    let warning = match &screen.frame.trouble {
        _ if lost => callout(
            Tone::Warn,
            "Connection lost. Reconnecting…",
            "This page may be out of date. Moves are recorded in the cluster, and go on whenever Drover runs.",
        ),
        Some(trouble) => {
            callout(Tone::Warn, "Drover cannot see the cluster, so this page may be out of date.", trouble)
        }
        None => return nothing(),
    };
    group("mb-6", vec![warning])
}

fn toast(screen: &Screen, reply: &Reply) -> AnyView {
    let (tone, message) = match reply {
        Ok(outcome) if outcome.invitation.is_some() => return nothing(),
        Ok(outcome) => (Tone::Good, outcome.message.clone()),
        Err(refusal) => (Tone::Bad, refusal.message.clone()),
    };
    view! {
        <div class=tone.on("callout toast") role=reply.is_err().then_some("alert")>
            {icon(tone.icon())}
            <p class="min-w-0 flex-1">{prose(&message)}</p>
            <a class="button quiet square -my-1.5 -mr-2" href=screen.here.to_string() aria-label="Dismiss" data-dismiss=true data-noscroll=true>
                {icon(Icon::Close)}
            </a>
        </div>
    }
    .into_any()
}
