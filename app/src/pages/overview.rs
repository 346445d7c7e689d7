//! What needs me, what is happening now, and where the data is.

use drover_model::declared::Resource;
use drover_model::rights::Right;
use drover_model::view::archive::ArchiveView;
use drover_model::view::{Approval, MoveRow, NodeView, WorkloadState, WorkloadView};
use drover_model::{Key, Phase, units};
use leptos::prelude::*;

use super::parts::*;
use crate::format::{counted, relative};
use crate::screen::{NodeRow, Overview, Screen, Stranded};
use crate::ui::{self, *};

pub(super) fn page(screen: &Screen, overview: &Overview) -> AnyView {
    let about = if screen.rights.has(Right::SeeNodes, "") {
        "What needs you, what is moving, and where the data is."
    } else {
        "The namespaces that you may see."
    };
    let running: Vec<_> = overview.moves.iter().filter(|row| !row.needs_admin).map(running_move).collect();
    let cards = overview.cards.iter().zip(&overview.kept_on_cards);
    let cards: Vec<_> = cards.map(|((node, workloads), kept)| node_card(node, workloads, *kept)).collect();
    let more = when(overview.nodes > cards.len(), || Button::new("See all nodes").goes_to("/nodes"));
    ui::page(vec![
        heading(text("Overview"), nothing(), about, vec![]),
        totals(screen, overview),
        section("Needs attention", "", attention(screen, overview)),
        overview.stranded.iter().map(|each| stranded(screen, each)).collect::<Vec<_>>().into_any(),
        when(!running.is_empty(), || section("Moving now", "", rows(running))),
        when(!cards.is_empty(), || section("Nodes", "", group("cards", cards))),
        more,
    ])
}

fn totals(screen: &Screen, overview: &Overview) -> AnyView {
    let share = |part: usize, whole: usize| {
        amount(&units::count(part as u64), &format!("of {}", units::count(whole as u64)))
    };
    let nodes = screen
        .rights
        .has(Right::SeeNodes, "")
        .then(|| ("Nodes in service", share(overview.nodes_in_service, overview.nodes)));
    let (copies, bytes) = overview.kept;
    let others = [
        ("Workloads running", share(overview.workloads_running, overview.workloads)),
        ("Moves under way", amount(&screen.frame.moves_running.to_string(), "")),
        (
            "Kept copies",
            amount(
                &units::count(copies as u64),
                &if bytes > 0 { units::bytes(bytes) } else { String::new() },
            ),
        ),
    ];
    figures("card totals", nodes.into_iter().chain(others).collect())
}

fn attention(screen: &Screen, overview: &Overview) -> AnyView {
    let moves = overview.moves.iter().filter(|row| row.needs_admin).map(|row| waiting_move(screen, row));
    let nodes = overview.troubled_nodes.iter().map(|node| troubled_node(screen, node));
    let mut items: Vec<_> = moves
        .chain(nodes)
        .chain(overview.blocked_drains.iter().map(blocked_drain))
        .chain(overview.troubled_workloads.iter().map(troubled_workload))
        .chain(overview.troubled_archives.iter().map(troubled_archive))
        .chain(overview.troubled_declarations.iter().map(troubled_declaration))
        .collect();
    if items.is_empty() && !overview.stranded.is_empty() {
        items.push(item(
            tile(Tone::Bad, Icon::Offline),
            text("Workloads are stranded"),
            note("They are listed below."),
            vec![],
        ));
    }
    if items.is_empty() && !screen.rights.has_anywhere(Right::See) {
        let detail = note(&Right::See.lacking(""));
        items.push(item(
            tile(Tone::Plain, Icon::Key),
            text("There is nothing that you may see"),
            detail,
            vec![],
        ));
    }
    if items.is_empty() {
        let detail = note("No node is waiting or offline, and no move has failed or waits for your word.");
        items.push(item(tile(Tone::Good, Icon::Check), text("Nothing needs you"), detail, vec![]));
    }
    rows(items)
}

fn about(href: &str, subject: &str, rest: &str) -> AnyView {
    (link(href, name(subject)), format!(" {rest}")).into_any()
}

fn waiting_move(screen: &Screen, row: &MoveRow) -> AnyView {
    let href = format!("/migrations/{}", row.key);
    let (symbol, rest) = match row.phase {
        Phase::Failed => (
            tile(Tone::Bad, Icon::Failed),
            format!("failed in its {} to {}", if row.restores { "restore" } else { "move" }, row.target),
        ),
        _ if !row.actions.cutover => {
            (tile(Tone::Warn, Icon::Pause), format!("waits for its pin to be changed to {}", row.target))
        }
        _ => (tile(Tone::Warn, Icon::Pause), format!("is ready to cut over to {}", row.target)),
    };
    let actions = vec![
        Button::new("Details").about(&row.key.name).goes_to(&href),
        move_action(screen, &row.key, &row.actions),
    ];
    item(symbol, about(&href, &row.workload.name, &rest), note(&row.message), actions)
}

fn troubled_node(screen: &Screen, node: &NodeView) -> AnyView {
    let href = format!("/nodes/{}", node.name);
    let details = Button::new("Details").about(&node.name).goes_to(&href);
    if node.approval == Approval::Waiting {
        let address = node.addresses.first().map(|address| format!(" from {address}")).unwrap_or_default();
        let detail = note(&format!(
            "It joined {}{address}. {}.",
            relative(node.joined_at, screen.now),
            super::checks::summary(node)
        ));
        let title = about(&href, &node.name, "is waiting for approval");
        item(tile(Tone::Warn, Icon::Node), title, detail, vec![details, approve_button(screen, node)])
    } else if node.ready {
        let detail = note("A workload there cannot restart until it is moved.");
        let title = about(&href, &node.name, "is revoked, and still holds data");
        item(tile(Tone::Warn, Icon::Node), title, detail, vec![details, drain_button(screen, node)])
    } else {
        let detail = note("Data on its disk cannot be reached or moved until it is back.");
        item(tile(Tone::Bad, Icon::Offline), about(&href, &node.name, "is offline"), detail, vec![details])
    }
}

fn blocked_drain((node, cause): &(String, String)) -> AnyView {
    let href = format!("/nodes/{node}");
    let details = Button::new("Details").about(&format!("of the drain of {node}")).goes_to(&href);
    item(
        tile(Tone::Warn, Icon::Node),
        about(&href, node, "cannot finish its drain without you"),
        note(cause),
        vec![details],
    )
}

fn troubled_workload(workload: &WorkloadView) -> AnyView {
    let (href, name) = (format!("/workloads/{}", workload_id(workload)), &workload.workload.name);
    let rest = if workload.state == WorkloadState::Crashing { "is crashing on" } else { "is stranded on" };
    let detail = maybe(workload.pods.iter().find_map(|pod| pod.trouble.as_deref()), note);
    let details = Button::new("Details").about(name).goes_to(&href);
    item(
        tile(Tone::Bad, Icon::Workload),
        about(&href, name, &format!("{rest} {}", workload.node)),
        detail,
        vec![details],
    )
}

fn troubled_archive(archive: &ArchiveView) -> AnyView {
    let href = archive
        .record
        .as_ref()
        .map_or("/archives".into(), |record| format!("/archives/{}/{record}", archive.namespace));
    let rest =
        if archive.receipt.is_some() { "has a damaged archive" } else { "missed its scheduled archive" };
    let details = Button::new("Details").about(&archive.id).goes_to(&href);
    item(
        tile(Tone::Bad, Icon::Archive),
        about(&href, &archive.workload.name, rest),
        note(&archive.message),
        vec![details],
    )
}

fn troubled_declaration((resource, key, cause): &(Resource, Key, String)) -> AnyView {
    let href = format!("/{}/{key}", resource.plural());
    let details = Button::new("Details").about(&key.name).goes_to(&href);
    let title = about(&href, &key.name, "is not as it was declared");
    item(tile(Tone::Warn, Icon::Declared), title, note(cause), vec![details])
}

fn stranded(screen: &Screen, Stranded { node, workloads, total, with_copy }: &Stranded) -> AnyView {
    let line = |(workload, has_copy, detail): &(WorkloadView, bool, String)| {
        let tone = if *has_copy { Tone::Warn } else { Tone::Bad };
        let title = about(
            &format!("/workloads/{}", workload_id(workload)),
            &workload.workload.name,
            &format!("in {}", workload.namespace),
        );
        item(
            tile(tone, Icon::Archive),
            title,
            note(detail),
            vec![when(workload.migration.is_some(), || workload_action(screen, workload, |it| it))],
        )
    };
    let recover = node_button(screen, "Recover", node)
        .primary()
        .unless(screen.rights.obstacle(Right::Move, ""))
        .opens(&screen.here.asking("recover", node));
    let summary =
        text(&format!("{with_copy} of {} can be restored on other nodes", counted(*total, "workload")));
    let top = item(
        tile(Tone::Bad, Icon::Offline),
        summary,
        note("If the node will be back soon, wait: that loses nothing."),
        vec![recover],
    );
    section(
        &format!("Stranded on {node}"),
        "",
        rows([top].into_iter().chain(workloads.iter().map(line)).collect()),
    )
}

fn running_move(row: &MoveRow) -> AnyView {
    let title = about(
        &format!("/migrations/{}", row.key),
        &row.workload.name,
        &format!("is {} to {}", if row.restores { "being restored" } else { "moving" }, row.target),
    );
    let copied = reading(&format!("{} of {}", units::bytes(row.bytes_done), units::bytes(row.bytes_total)));
    let progress =
        meter(Tone::Busy, &format!("Copy of {}", row.workload.name), row.bytes_done, row.bytes_total);
    let state = vec![
        when(row.bytes_total > 0, || group("mr-2 grid w-44 gap-1", vec![copied, progress])),
        phase_badge(row.phase),
    ];
    item(tile(Tone::Busy, Icon::Migration), title, note(&row.message), state)
}

fn node_card(
    NodeRow { node, workloads: count }: &NodeRow,
    workloads: &[WorkloadView],
    (copies, bytes): (usize, u64),
) -> AnyView {
    let href = format!("/nodes/{}", node.name);
    let top = group(
        "flex items-start justify-between gap-3",
        vec![titled(&href, &node.name, role(node)), node_state(node)],
    );
    let line = |workload: &WorkloadView| {
        let title = link(&format!("/workloads/{}", workload_id(workload)), name(&workload.workload.name));
        let size = group("text-[13px]", vec![size(used_bytes(workload), requested_bytes(workload))]);
        group(
            "flex items-center gap-2.5",
            vec![group("min-w-0 flex-1", vec![title]), size, workload_state(workload)],
        )
    };
    let rest = match count - workloads.len() {
        0 => when(*count == 0, || note("No stateful workloads")),
        more => link(&href, span("text-[13px] text-muted", &format!("and {more} more"))),
    };
    let kept = || {
        let what = if copies == 1 { "1 kept copy".into() } else { format!("{copies} kept copies") };
        let size = if bytes > 0 { format!(", {}", units::bytes(bytes)) } else { String::new() };
        link(&href, span("text-[13px] text-muted", &(what + &size)))
    };
    let lines = workloads.iter().map(line).chain([rest, when(copies > 0, kept)]).collect();
    let lines = group("grid grid-cols-1 gap-2.5 px-4 py-3", lines);
    rows(vec![group("grid gap-3 p-4", vec![top, disk(&node.name, node.disk)]), lines])
}
