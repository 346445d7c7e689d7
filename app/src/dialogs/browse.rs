//! The files in an archive, one folder at a time.

use leptos::prelude::*;

use super::Asking;
use crate::address::use_address;
use crate::data::{BrowseDialog, FileEntry, OpenStore};
use crate::live::With;
use crate::queries;
use crate::ui::*;

#[component]
pub(super) fn Browse(folder: String) -> AnyView {
    let query = queries::Browse((folder, OpenStore::of(&use_address().read())));
    let contents = |BrowseDialog { warnings, is_reading, entries, .. }: &BrowseDialog| {
        view! {
            {Vec::from_iter(warnings.iter().map(|title| view! { <Callout tone=Tone::Warn title /> }))}
            {is_reading.then(|| view! { <Callout tone=Tone::Busy title="Reading the archive…" /> })}
            {(!entries.is_empty()).then(|| view! { <Card>{Vec::from_iter(entries.iter().map(entry))}</Card> })}
        }
        .erase()
    };
    view! {
        <Asking query let:dialog>
            <Dialog title=dialog.once().title.as_str()>
                <DialogBody><With data=dialog children=contents /></DialogBody>
            </Dialog>
        </Asking>
    }
    .erase()
}

fn entry(FileEntry { name, about, opens, download }: &FileEntry) -> AnyView {
    let (href, label) = (download.clone(), format!("Download {name}"));
    view! {
        <Item title=view! { <Name text=name /> } detail=about.as_str()>
            {(!opens.is_empty()).then(|| view! { <Button label="Open" about=name does=ask("browse", opens) /> })}
            {(!href.is_empty()).then(|| view! { <a class="button" href=href aria-label=label download="">"Download"</a> }.into_any())}
        </Item>
    }
    .erase()
}
