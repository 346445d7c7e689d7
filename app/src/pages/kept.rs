//! Every copy that a move has left behind.

use leptos::prelude::*;

use super::migrations::MigrationTabs;
use super::use_list_options;
use crate::live::{Live, When};
use crate::queries;
use crate::ui::*;
use crate::widgets::{ABOUT_KEPT_COPIES, DiscardSeveralButton, KeptTable};

#[component]
pub(crate) fn KeptCopiesPage() -> AnyView {
    let options = use_list_options();
    let none = || view! { <Empty icon=Icon::Disk title="No kept copies" how="Each finished move leaves one on its source." /> };
    view! {
        <Live query=move || queries::KeptCopies(options()) let:copies>
            <Page title="Kept copies">
                <MigrationTabs current="/kept-copies" />
                <Heading title="Kept copies" about=ABOUT_KEPT_COPIES><When test=copies.has_any()><DiscardSeveralButton scope="" /></When></Heading>
                <When test=copies.has_any() otherwise=none>
                    <Searchable paging=copies.paging() noun="kept copies"><KeptTable rows=copies.rows() sortable=true /></Searchable>
                </When>
            </Page>
        </Live>
    }
    .erase()
}
