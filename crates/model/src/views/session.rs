//! A sign-in to the panel, as an admin sees it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    /// The id names the session, and signs nobody in.
    pub id: String,
    pub user: String,
    pub groups: Vec<String>,
    pub method: SignInMethod,
    pub started_at: Timestamp,
    /// A sign-in with a token also ends as soon as the cluster no longer accepts that.
    pub expires_at: Timestamp,
    /// It is the session that asked for this list.
    pub current: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum SignInMethod {
    /// The one-time link.
    Link,
    /// A Kubernetes token.
    Token,
    Oidc,
}
