//! The Settings page. Its parts are not in the index, so it asks the cluster.

use drover_model::view::session::{SessionView, SignInMethod};
use drover_model::view::webhook::WebhookView;
use drover_service::{sessions, webhook};

use super::Scene;
use crate::data::{Session, SettingsPage, Webhook};
use crate::format::{counted, exact};
use crate::refusal::Refusal;
use crate::ui::Tone;

impl Scene<'_> {
    pub(crate) async fn settings_page(&self, (): &()) -> Result<SettingsPage, Refusal> {
        let (webhook, sessions) = futures::join!(webhook::show(self.caller), sessions::list(self.caller));
        Ok(SettingsPage {
            webhook: webhook.map(describe).map_err(|error| error.to_string()),
            sessions: sessions
                .map(|all| all.into_iter().map(session).collect())
                .map_err(|error| error.to_string()),
        })
    }
}

fn describe(webhook: Option<WebhookView>) -> Webhook {
    let Some(WebhookView { origin, format, waiting, delivered_at, problem, next_try }) = webhook else {
        let detail = "Give the URL of an ntfy topic, or of a Slack or Discord webhook.".into();
        return Webhook { is_set: false, tone: Tone::Plain, title: "Nobody is told".into(), detail };
    };
    let tone = match (&problem, delivered_at) {
        (Some(_), _) => Tone::Bad,
        (None, Some(_)) => Tone::Good,
        (None, None) => Tone::Plain,
    };
    let sentences = [
        format.map(|format| format!("Its format is {format}.")),
        problem,
        (waiting > 0).then(|| format!("It has yet to take {}.", counted(waiting, "notice"))),
        next_try.map(|time| format!("The next try is at {}.", exact(time))),
        delivered_at.map(|time| format!("It last took a notice at {}.", exact(time))),
    ];
    let detail = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
    Webhook { is_set: true, tone, title: origin.unwrap_or("The webhook cannot be used".into()), detail }
}

fn session(
    SessionView { id, user, groups, method, started_at, expires_at, current }: SessionView,
) -> Session {
    let method = match method {
        SignInMethod::Link => "The one-time link",
        SignInMethod::Token => "A Kubernetes token",
        SignInMethod::Oidc => "OIDC",
    };
    Session {
        id,
        user,
        groups: groups.join(", "),
        method: method.into(),
        started_at,
        expires_at,
        is_current: current,
    }
}
