//! Who did what, and when.

use drover_model::activity::Entry;
use leptos::prelude::*;

use crate::format::moment;
use crate::screen::{Listing, Screen};
use crate::ui::{self, *};

const COLUMNS: &[Column] = &[("What", ""), ("Who", "who"), ("When", "when")];

pub(super) fn page(screen: &Screen, entries: &Listing<Entry>) -> AnyView {
    let row = |entry: &Entry| Row {
        cells: vec![text(&entry.what), name(&entry.who), moment(entry.at, screen.now)],
        actions: vec![],
    };
    let body = if entries.total == 0 {
        empty(
            Icon::Activity,
            "Nothing has been done yet",
            "Each approval, move and discard is recorded here.",
            nothing(),
        )
    } else {
        let table = table(Some(&screen.here), COLUMNS, entries.rows.iter().map(row).collect());
        listing(&screen.here, entries, "records", &[], table)
    };
    ui::page(vec![
        heading(text("Activity"), nothing(), "Who did what, from records in the cluster.", vec![]),
        body,
    ])
}
