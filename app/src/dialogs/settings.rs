//! Setting and removing the webhook.

use leptos::prelude::*;

use crate::actions::settings::{self, URL};
use crate::live::Data;
use crate::ui::*;

#[component]
pub(super) fn SetWebhook() -> AnyView {
    let formats = [
        ("", "Tell from the URL"),
        ("ntfy", "ntfy"),
        ("slack", "Slack"),
        ("discord", "Discord"),
        ("json", "JSON"),
    ];
    let choices = Data::fixed(formats.map(|(value, label)| Choice::new(value, label)).into());
    view! {
        <Question title="Set the webhook" call={Call::to::<settings::SetWebhook>()} confirm=view! { <Button label="Save" primary=true /> }>
            <Paragraph>"Drover keeps the URL in a Secret, and afterwards shows only its host."</Paragraph>
            <TextField field=&URL label="URL" example="https://ntfy.example/my-cluster" required=true />
            <SelectField name="format" label="Format" choices />
        </Question>
    }
    .erase()
}

#[component]
pub(super) fn RemoveWebhook() -> AnyView {
    let confirm = view! { <Button label="Remove" danger=true /> };
    view! {
        <Question title="Remove the webhook?" call={Call::to::<settings::RemoveWebhook>()} confirm>
            <Paragraph>"Nobody is told of failures any more. To set it again, you need its URL."</Paragraph>
        </Question>
    }
    .erase()
}
