//! The copies that moves have left behind.

use drover_model::kept::KeptCopy;
use drover_model::rights::Right;
use drover_model::units;
use leptos::prelude::*;

use super::parts::{node_link, titled};
use crate::address::Address;
use crate::format::{moment, relative};
use crate::screen::{Listing, Screen};
use crate::ui::{self, *};

const ABOUT: &str = "A move never deletes the data it leaves. A copy takes up disk until you discard it.";
const COLUMNS: &[Column] =
    &[("Copy of", "name"), ("State", ""), ("Node", "node"), ("Size", "size"), ("Kept", "kept")];

pub(super) fn page(screen: &Screen, copies: &Listing<KeptCopy>) -> AnyView {
    let body = if copies.total == 0 {
        empty(Icon::Disk, "No kept copies", "Each finished move leaves one on its source.", nothing())
    } else {
        listing(
            &screen.here,
            copies,
            "kept copies",
            &[],
            copies_table(screen, Some(&screen.here), &copies.rows),
        )
    };
    ui::page(vec![heading(text("Kept copies"), nothing(), ABOUT, vec![]), body])
}

pub(super) fn section(screen: &Screen, copies: &[KeptCopy]) -> AnyView {
    when(!copies.is_empty(), || ui::section("Kept copies", ABOUT, copies_table(screen, None, copies)))
}

fn copies_table(screen: &Screen, sorted_by: Option<&Address>, copies: &[KeptCopy]) -> AnyView {
    table(sorted_by, COLUMNS, copies.iter().map(|copy| row(screen, copy)).collect())
}

fn row(screen: &Screen, copy: &KeptCopy) -> Row {
    let namespace = &copy.claim.namespace;
    let going = copy.discard_at.is_some_and(|time| time.as_second() <= screen.now.as_second() + 1)
        && copy.deletion_blocker.is_none();
    let state = match copy.discard_at {
        _ if copy.deletion_blocker.is_some() => badge(Tone::Warn, "Due, but kept"),
        _ if going => badge(Tone::Busy, "Discarding"),
        Some(time) => badge(Tone::Plain, &format!("Discarded {}", relative(time, screen.now))),
        None if copy.in_use.is_some() => badge(Tone::Plain, "In use"),
        None if copy.newest => badge(Tone::Warn, "Newest copy"),
        None if copy.incomplete => badge(Tone::Plain, "Incomplete"),
        None => badge(Tone::Plain, "Kept"),
    };
    let cells = vec![
        titled(
            &if copy.migration.is_empty() {
                format!("/nodes/{}", copy.node)
            } else {
                format!("/migrations/{namespace}/{}", copy.migration)
            },
            &copy.claim.name,
            &format!("Claim in {namespace}"),
        ),
        group(
            "grid justify-items-start gap-1",
            vec![state, maybe(copy.deletion_blocker.as_ref(), |it| note(&it.message))],
        ),
        node_link(&copy.node),
        copy.bytes.map_or_else(|| muted("Not measured"), |bytes| figure(&units::bytes(bytes))),
        maybe(copy.kept_at, |time| moment(time, screen.now)),
    ];
    let discard = Button::new("Discard")
        .icon(Icon::Discard)
        .about(&format!("{} on {}", copy.claim.name, copy.node))
        .unless(screen.rights.obstacle(Right::Discard, namespace))
        .unless(copy.in_use.as_ref().map(ToString::to_string));
    let restore = Button::new("Restore")
        .icon(Icon::Back)
        .about(&format!("the copy of {} on {}", copy.claim.name, copy.node))
        .unless(screen.rights.obstacle(Right::Move, namespace));
    let buttons = [(restore, "restore-copy"), (discard, "discard")];
    let actions = buttons
        .map(|(button, dialog)| when(!going, || button.opens(&screen.here.asking(dialog, &copy.volume))));
    Row { cells, actions: actions.into() }
}
