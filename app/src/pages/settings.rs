//! Drover's own settings: whom it tells of trouble, and who is signed in.

use drover_model::rights::Right;
use leptos::prelude::*;

use crate::actions::settings::{EndSession, TestWebhook};
use crate::data::{self, Session, Webhook};
use crate::live::{Data, Each, Live, When, With, lacks};
use crate::queries;
use crate::ui::*;

const SESSIONS: &[Column] = &[("User", ""), ("Method", ""), ("Since", ""), ("Ends by", "")];

#[component]
pub(crate) fn SettingsPage() -> AnyView {
    view! { <Live query=|| queries::Settings(()) let:page><Settings page /></Live> }.erase()
}

#[component]
fn Settings(page: Data<data::SettingsPage>) -> AnyView {
    let sessions = page.map(|it| it.sessions.clone().unwrap_or_default());
    let refusal = |title: &str| view! { <Callout tone=Tone::Plain title /> }.erase();
    let webhook = move |webhook: &Result<Webhook, String>| match webhook {
        Ok(webhook) => view! { <WebhookCard webhook /> }.erase(),
        Err(cause) => refusal(cause),
    };
    view! {
        <Page title="Settings">
            <Heading title="Settings" about="Whom Drover tells of trouble, and who is signed in." />
            <Section title="Webhook" about="It is told of failures, nodes that wait for approval, and missed archives.">
                <With data=page.map(|it| it.webhook.clone()) children=webhook />
            </Section>
            <Section title="Sessions" about="Ending a session signs that browser out. Its user can sign in again.">
                <With data=page let:page>{page.sessions.as_ref().err().map(|cause| refusal(cause))}</With>
                <When test=sessions.has_any()>
                    <Table columns=SESSIONS><Each rows=sessions let:session><SessionRow session /></Each></Table>
                </When>
            </Section>
        </Page>
    }
    .erase()
}

#[component]
fn WebhookCard<'a>(webhook: &'a Webhook) -> AnyView {
    let button = |label: &str, does| view! { <Button label about="the webhook" unless=lacks(Right::ManageWebhook, "") does /> };
    let buttons = match webhook.is_set {
        true => vec![
            button("Test", call(TestWebhook {})),
            button("Change", ask("webhook", "")),
            button("Remove", ask("remove-webhook", "")),
        ],
        false => vec![button("Set", ask("webhook", ""))],
    };
    view! {
        <Card><Item symbol=(webhook.tone, Icon::Bell) title=webhook.title.as_str() detail=view! { <Prose text=&webhook.detail /> }>{buttons}</Item></Card>
    }
    .erase()
}

#[component]
fn SessionRow<'a>(session: &'a Session) -> AnyView {
    let (unless, does) = (lacks(Right::EndSessions, ""), call(EndSession { id: session.id.clone() }));
    let actions = match session.is_current {
        true => view! { <Badge tone=Tone::Plain word="This browser" /> }.erase(),
        false => {
            view! { <Button label="End" about=format!("the session of {}", session.user) unless does /> }
                .erase()
        }
    };
    view! {
        <Row columns=SESSIONS actions>
            <Titled title=&session.user about=&session.groups />
            {session.method.as_str()}
            <Moment time=session.started_at />
            <Moment time=session.expires_at />
        </Row>
    }
    .erase()
}
