//! Rows whose words the server has chosen.

use leptos::prelude::*;

use crate::data::Line;
use crate::live::{Data, Each};
use crate::ui::*;

#[component]
pub(crate) fn LinesTable(
    columns: &'static [Column],
    lines: Data<Vec<Line>>,
    #[prop(optional)] sortable: bool,
) -> AnyView {
    view! { <Table columns sortable><Each rows=lines let:line><LineRow columns line /></Each></Table> }
        .erase()
}

/// The children are its buttons.
#[component]
pub(crate) fn LineRow<'a>(
    columns: &'static [Column],
    line: &'a Line,
    #[prop(optional)] children: Content,
) -> AnyView {
    let cause = if line.tone == Tone::Good { "" } else { &line.message };
    let head = [
        view! { <Titled href=&line.href title=&line.key.name about=&line.about /> }.erase(),
        view! { <Reasoned tone=line.tone word=&line.state cause /> }.erase(),
    ];
    let cells = head.into_iter().chain(line.cells.iter().map(|text| view! { <Values text /> }.erase()));
    view! { <Row columns actions=children.view() children=Content::from_iter(cells) /> }.erase()
}

/// Shows each line of `text` as a name.
#[component]
pub(crate) fn Values(#[prop(into)] text: String) -> AnyView {
    let value = |text: &str| {
        let class = if text.len() < 24 { "name whitespace-nowrap" } else { "name md:min-w-40" };
        view! { <Span class text /> }
    };
    match text.as_str() {
        "" => view! { <Muted text="–" /> }.erase(),
        text => view! { <Group class="grid">{Vec::from_iter(text.lines().map(value))}</Group> }.erase(),
    }
}
