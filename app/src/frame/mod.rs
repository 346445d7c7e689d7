//! What surrounds every page: the side bar, the state of the connection, dialogs, and replies to actions.

mod side_bar;
mod toast;

use leptos::prelude::*;

#[cfg(feature = "ssr")]
pub(crate) use self::side_bar::Brand;
use self::side_bar::SideBar;
use self::toast::Toast;
use crate::address::provide_address;
use crate::data;
use crate::dialogs::{OpenDialog, has_dialog};
use crate::live::{Connection, Data, Live};
use crate::queries;
use crate::ui::{Callout, Erase, Group, Tone, reactive};

#[component]
pub(crate) fn Frame(bundle: String, is_routing: ReadSignal<bool>, children: Children) -> AnyView {
    let here = provide_address();
    #[cfg(feature = "hydrate")]
    crate::browser::attach(bundle);
    #[cfg(not(feature = "hydrate"))]
    drop(bundle);
    let unknown = |_: &_| view! { <SideBar frame=Data::fixed(data::Frame::default()) /> }.erase();
    view! {
        <div class="min-h-screen md:pl-56" inert=move || has_dialog(&here.read())>
            <a class="button skip" href="#page" rel="external">"Skip to the page"</a>
            <Live query=|| queries::Frame(()) refused=unknown let:frame>
                <SideBar frame />
                <Staleness trouble=frame.map(|it| it.trouble.clone()) />
            </Live>
            <main
                id="page"
                tabindex="-1"
                class="mx-auto max-w-6xl px-4 pt-5 pb-24 md:px-8 md:pt-8"
                aria-busy=move || is_routing.get().then_some("true")
            >
                {children()}
            </main>
        </div>
        <OpenDialog />
        <Toast />
    }
    .into_any()
}

#[component]
fn Staleness(trouble: Data<Option<String>>) -> AnyView {
    let Connection { is_lost, .. } = expect_context();
    let warning = move || {
        let (title, detail) = match &*trouble.get() {
            _ if is_lost.get() => (
                "Connection lost. Reconnecting…",
                "This page may be out of date. Moves are recorded in the cluster, and go on whenever Drover runs.".into(),
            ),
            trouble => ("Drover cannot see the cluster, so this page may be out of date.", trouble.clone()?),
        };
        Some(view! {
            <Group class="mx-auto max-w-6xl px-4 pt-5 md:px-8 md:pt-8"><Callout tone=Tone::Warn title detail /></Group>
        })
    };
    view! { <div role="status">{reactive(warning)}</div> }.into_any()
}
