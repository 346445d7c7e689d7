//! Who did what, and when.

use leptos::prelude::*;

use super::use_list_options;
use crate::live::{Each, Live, When};
use crate::queries;
use crate::ui::*;

const COLUMNS: &[Column] = &[("What", ""), ("Who", "who"), ("When", "when")];

#[component]
pub(crate) fn ActivityPage() -> AnyView {
    let options = use_list_options();
    let none = || {
        view! { <Empty icon=Icon::Activity title="Nothing has been done yet" how="Each approval, move and discard is recorded here." /> }
    };
    view! {
        <Live query=move || queries::Activity(options()) let:entries>
            <Page title="Activity">
                <Heading title="Activity" about="Who did what, from records in the cluster." />
                <When test=entries.has_any() otherwise=none>
                    <Searchable paging=entries.paging() noun="records">
                        <Table columns=COLUMNS sortable=true>
                            <Each rows=entries.rows() let:entry>
                                <Row columns=COLUMNS>{entry.what.as_str()} <Name text=&entry.who /> <Moment time=entry.at /></Row>
                            </Each>
                        </Table>
                    </Searchable>
                </When>
            </Page>
        </Live>
    }
    .erase()
}
