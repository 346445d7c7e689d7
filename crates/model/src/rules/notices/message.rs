//! Notices as the request that each kind of receiver takes.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Notice, NoticeKind};
use crate::{Problem, Reason, units};

/// Discord takes 2,000 characters, and ntfy 4,096 bytes. The rest is for the title and the last line.
const LINES_BYTES: usize = 1600;
const CLUSTER_NAME_BYTES: usize = 100;
/// A notice that is sent later than this says when it arose.
const LATE_SECONDS: f64 = 120.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "WebhookFormat"))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Ntfy,
    Slack,
    Discord,
    /// Drover's own form, for a receiver of yours.
    Json,
}

/// What to post.
#[derive(Debug)]
pub struct Message {
    /// Parameters to add to the URL. Unlike headers, they can hold any text.
    pub query: Vec<(&'static str, String)>,
    pub content_type: &'static str,
    pub body: String,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Ntfy, Self::Slack, Self::Discord, Self::Json];

    /// The format that a host is known to take.
    pub fn of_host(host: &str) -> Option<Self> {
        let is_under = |domain: &str| host == domain || host.ends_with(&format!(".{domain}"));
        match host {
            _ if is_under("slack.com") => Some(Self::Slack),
            _ if is_under("discord.com") || is_under("discordapp.com") => Some(Self::Discord),
            _ if host.split('.').next() == Some("ntfy") => Some(Self::Ntfy),
            _ => None,
        }
    }

    /// Puts all the notices into one message, so that a burst of trouble is not a burst of messages.
    pub fn message(self, cluster: &str, notices: &[Notice], now: Timestamp) -> Message {
        let title = format!("Drover on {}", &cluster[..cluster.floor_char_boundary(CLUSTER_NAME_BYTES)]);
        let lines = self.lines(notices, now);
        let text = format!("{}\n{lines}", self.escape(&title));
        let body = match self {
            Self::Ntfy => {
                let is_test = notices.iter().all(|notice| notice.kind == NoticeKind::Test);
                let mut query = vec![("title", title)];
                query.extend((!is_test).then(|| ("tags", "warning".into())));
                return Message { query, content_type: "text/plain; charset=utf-8", body: lines };
            }
            Self::Slack => json!({ "text": text, "mrkdwn": false }),
            Self::Discord => json!({ "content": text, "allowed_mentions": { "parse": [] } }),
            Self::Json => json!({ "cluster": cluster, "text": text, "notices": notices }),
        };
        Message { query: Vec::new(), content_type: "application/json", body: body.to_string() }
    }

    /// As many notices as fit, and a count of the rest.
    fn lines(self, notices: &[Notice], now: Timestamp) -> String {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        for Notice { at, text, .. } in notices {
            let is_late = units::seconds_between(*at, now) > LATE_SECONDS;
            let line = self.escape(&if is_late { format!("At {at:.0}: {text}") } else { text.clone() });
            bytes += line.len() + 1;
            if bytes > LINES_BYTES && !lines.is_empty() {
                lines.push(format!("And {} more. The panel lists them.", notices.len() - lines.len()));
                break;
            }
            lines.push(line);
        }
        lines.join("\n")
    }

    /// Keeps text from the cluster from becoming a link, a mention or markup.
    fn escape(self, text: &str) -> String {
        match self {
            Self::Ntfy | Self::Json => text.into(),
            Self::Slack => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            Self::Discord => {
                let escaped = |c| r"\*_~`|[<#>".contains(c).then_some('\\').into_iter().chain([c]);
                text.chars().flat_map(escaped).collect()
            }
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Format {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            Problem::new(Reason::Invalid, "There is no such format.", "Choose ntfy, slack, discord or json.")
        })
    }
}
