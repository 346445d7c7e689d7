//! One component for each route.

mod activity;
mod admission;
mod archives;
mod declared;
mod kept;
mod migration;
mod migrations;
mod node;
mod nodes;
mod overview;
mod settings;
mod workload;
mod workloads;

use drover_model::Key;
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;

pub(crate) use self::activity::ActivityPage;
pub(crate) use self::archives::ArchivesPage;
pub(crate) use self::declared::{DeclarationPage, DeclarationsPage, Declared, words};
pub(crate) use self::kept::KeptCopiesPage;
pub(crate) use self::migration::{ArchivePage, MigrationPage};
pub(crate) use self::migrations::MigrationsPage;
pub(crate) use self::node::NodePage;
pub(crate) use self::nodes::NodesPage;
pub(crate) use self::overview::OverviewPage;
pub(crate) use self::settings::SettingsPage;
pub(crate) use self::workload::WorkloadPage;
pub(crate) use self::workloads::WorkloadsPage;
use crate::address::use_address;
use crate::data::ListOptions;
use crate::refusal::{Code, Refusal};
use crate::ui::*;

/// Reads one of the route's parameters.
fn use_parameter(name: &'static str) -> impl Fn() -> String + Copy + Send + Sync {
    let parameters = use_params_map();
    move || parameters.read().get(name).unwrap_or_default()
}

/// Reads the route's namespace and name.
fn use_key() -> impl Fn() -> Key + Copy + Send + Sync {
    let (namespace, name) = (use_parameter("namespace"), use_parameter("name"));
    move || Key::new(namespace(), name())
}

fn use_list_options() -> impl Fn() -> ListOptions + Copy + Send + Sync {
    let here = use_address();
    move || ListOptions::of(&here.read())
}

#[component]
pub(crate) fn NotFound() -> AnyView {
    refused(&Refusal::new(Code::NotFound, "Check the address, or start from the overview."))
}

/// Stands in for a page that cannot be shown, and gives the response its status.
pub(crate) fn refused(refusal: &Refusal) -> AnyView {
    #[cfg(feature = "ssr")]
    expect_context::<leptos_axum::ResponseOptions>().set_status(refusal.code.status());
    let (title, icon, summary) = match refusal.code {
        Code::Forbidden => ("Not allowed", Icon::Key, "The cluster does not let you see this"),
        Code::Refused | Code::Unavailable => ("Not available", Icon::Warning, "Drover cannot show this now"),
        _ => ("Not found", Icon::Search, "There is nothing at this address"),
    };
    view! {
        <Page title>
            <Heading title />
            <Empty icon title=summary how=&refusal.message><Button label="Go to the overview" does=visit("/") /></Empty>
        </Page>
    }
    .erase()
}
