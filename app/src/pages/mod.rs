//! One module for each page. `parts` holds what several of them show.

mod activity;
pub(crate) mod admission;
mod archives;
pub(crate) mod checks;
pub(crate) mod declared;
mod kept;
mod migration;
mod migrations;
pub(crate) mod node;
mod node_parts;
mod nodes;
mod overview;
pub(crate) mod parts;
mod workload;
mod workloads;

use leptos::prelude::*;

use crate::refusal::{Code, Refusal};
use crate::screen::{Page, Screen};
use crate::ui::{self, Button, Icon, empty, heading, nothing, text};

pub(crate) fn page(screen: &Screen) -> AnyView {
    match &screen.page {
        Page::Overview(overview) => overview::page(screen, overview),
        Page::Nodes(nodes, admission) => nodes::page(screen, nodes, admission),
        Page::Node(node) => node::page(screen, node),
        Page::Workloads(workloads) => workloads::page(screen, workloads, None),
        Page::WorkloadsWithShared(workloads, shared) => workloads::page(screen, workloads, Some(shared)),
        Page::Declared(resource, lines) => declared::list_page(screen, *resource, lines),
        Page::Declaration(resource, head, uid, pods) => declared::page(screen, *resource, head, uid, pods),
        Page::Workload(workload) => workload::page(screen, workload),
        Page::Migrations(moves, kept, operations) => migrations::page(screen, moves, kept, operations),
        Page::Archives(archives) => archives::page(screen, archives),
        Page::Migration(migration) => migration::page(screen, migration),
        Page::KeptCopies(copies) => kept::page(screen, copies),
        Page::Activity(entries) => activity::page(screen, entries),
        Page::Refused(refusal) => refused(refusal),
    }
}

fn refused(refusal: &Refusal) -> AnyView {
    let (title, symbol, summary) = match refusal.code {
        Code::Forbidden => ("Not allowed", Icon::Key, "The cluster does not let you see this"),
        Code::Refused | Code::Unavailable => ("Not available", Icon::Warning, "Drover cannot show this now"),
        _ => ("Not found", Icon::Search, "There is nothing at this address"),
    };
    let home = Button::new("Go to the overview").goes_to("/");
    ui::page(vec![
        heading(text(title), nothing(), "", vec![]),
        empty(symbol, summary, &refusal.message, home),
    ])
}
