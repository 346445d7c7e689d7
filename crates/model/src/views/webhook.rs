//! The webhook, without its secret URL.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::notices::Format;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WebhookView {
    /// The URL's scheme, host and port. The rest is never shown. It is absent if the Secret is unusable.
    pub origin: Option<String>,
    pub format: Option<Format>,
    /// How many notices it has not taken yet.
    pub waiting: usize,
    /// When it last took a notice. A test does not count.
    pub delivered_at: Option<Timestamp>,
    /// Why notices do not reach it.
    pub problem: Option<String>,
    pub next_try: Option<Timestamp>,
}
