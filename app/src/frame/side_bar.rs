//! The cluster's name, the sections, and who is signed in.

use leptos::prelude::*;

use crate::address::use_address;
use crate::data::Frame;
use crate::live::{Connection, Data, With};
use crate::ui::*;

#[component]
pub(crate) fn Brand(class: &'static str) -> AnyView {
    view! {
        <svg class=class viewBox="0 0 32 32" aria-hidden="true">
            <rect width="32" height="32" rx="8" fill="#4a55d2" />
            <path d="M9 10l6 6-6 6M17 10l6 6-6 6" fill="none" stroke="#fff" stroke-width="3" stroke-linecap="round" stroke-linejoin="round" />
        </svg>
    }
    .into_any()
}

#[component]
pub(super) fn SideBar(frame: Data<Frame>) -> AnyView {
    let Connection { is_lost, .. } = expect_context();
    let connection = reactive(move || {
        let (tone, word) = match (is_lost.get(), &frame.get().trouble) {
            (true, _) => (Tone::Bad, "Offline"),
            (false, Some(_)) => (Tone::Warn, "Stale"),
            (false, None) => (Tone::Good, "Live"),
        };
        view! { <Badge tone word /> }
    });
    let cluster = reactive(move || {
        abridged("name truncate text-xs text-muted", &frame.get().cluster, &frame.get().cluster)
    });
    let user = reactive(move || {
        let user = &frame.get().user;
        let class = "hidden min-w-0 flex-1 truncate px-1 text-right text-[13px] text-muted md:block";
        abridged(class, user.rsplit(':').next().unwrap_or_default(), user)
    });
    view! {
        <aside class="flex flex-wrap items-center justify-between gap-y-2 border-b border-line bg-surface px-3 pt-3 pb-2 md:fixed md:inset-y-0 md:left-0 md:w-56 md:flex-col md:flex-nowrap md:items-stretch md:gap-y-5 md:border-r md:border-b-0 md:py-4">
            <Group class="flex min-w-0 flex-1 items-center gap-2.5 px-1.5 md:flex-none">
                <Brand class="h-8 w-8 flex-none" />
                <Group class="grid leading-tight"><Span class="font-semibold tracking-tight" text="Drover" /> {cluster}</Group>
            </Group>
            <nav aria-label="Sections" class="order-last flex w-full gap-0.5 md:order-none md:flex-1 md:flex-col">
                <Places frame />
            </nav>
            <form method="post" action="/sign-out" class="flex items-center gap-0.5 pl-1.5">
                {connection}
                {user}
                <a class="button quiet square" href="/settings" aria-label="Settings" title="Settings"><Glyph icon=Icon::Settings /></a>
                <button class="button quiet square" aria-label="Sign out" title="Sign out"><Glyph icon=Icon::SignOut /></button>
            </form>
        </aside>
    }
    .into_any()
}

fn abridged(class: &'static str, shown: &str, whole: &str) -> AnyView {
    view! { <span class=class title=whole.to_owned()>{shown.to_owned()}</span> }.into_any()
}

#[component]
fn Places(frame: Data<Frame>) -> AnyView {
    let moves = |frame: &Frame| match frame.moves_waiting {
        0 => view! { <Count tone=Tone::Busy count=frame.moves_running meaning=" running" /> }.erase(),
        count => view! { <Count tone=Tone::Warn count meaning=" waiting" /> }.erase(),
    };
    view! {
        <Place icon=Icon::Overview label="Overview" sections=&[""] />
        <Place icon=Icon::Node label="Nodes" sections=&["nodes"]>
            <With data=frame let:frame><Count tone=Tone::Warn count=frame.nodes_waiting meaning=" waiting" /></With>
        </Place>
        <Place icon=Icon::Workload label="Workloads" sections=&["workloads"] />
        <Place icon=Icon::Declared label="Declared" sections=&["microservices", "nfsvolumes"] />
        <Place icon=Icon::Migration label="Migrations" sections=&["migrations", "kept-copies"]>
            <With data=frame children=moves />
        </Place>
        <Place icon=Icon::Archive label="Archives" sections=&["archives"] />
        <Place icon=Icon::Activity label="Activity" sections=&["activity"] />
    }
    .erase()
}

/// It leads to the first of `sections`, and is marked in all of them.
#[component]
fn Place(
    icon: Icon,
    label: &'static str,
    sections: &'static [&'static str],
    #[prop(optional)] children: Content,
) -> AnyView {
    let here = use_address();
    let is_current =
        move || sections.contains(here.read().segments().first().unwrap_or(&"")).then_some("page");
    view! {
        <a class="place" href=format!("/{}", sections[0]) aria-current=is_current>
            <Glyph icon /> {label} {children.view()}
        </a>
    }
    .into_any()
}

#[component]
fn Count(tone: Tone, count: usize, meaning: &'static str) -> AnyView {
    let badge = || {
        view! {
            <span class=tone.on("count figure") title=format!("{count}{meaning}")>
                {count.to_string()} <Span class="sr-only" text=meaning />
            </span>
        }
        .into_any()
    };
    (count > 0).then(badge).erase()
}
