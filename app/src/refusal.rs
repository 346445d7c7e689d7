//! Why a request was not carried out: the body of every error that the panel and its API give.

use std::fmt;

use drover_model::rights::Denied;
use drover_model::{Problem, Reason};
use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
pub struct Refusal {
    pub code: Code,
    /// The cause, and then the next step.
    pub message: String,
    /// The engine's finer code, where it was the engine that refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "ssr", schemars(with = "Option<String>"))]
    pub reason: Option<Reason>,
    /// The field of a form in the panel that is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "ssr", schemars(skip))]
    pub field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    /// The request is well formed, but the cluster's state rules it out.
    Refused,
    TooLarge,
    TooManyRequests,
    Unavailable,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), reason: None, field: None }
    }

    pub fn about(self, field: &str) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn unanswered() -> Self {
        let message =
            "Drover did not answer, so this may or may not have happened. Check once the page is live again.";
        Self::new(Code::Unavailable, message)
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let code = match problem.reason {
            Reason::Invalid | Reason::Ambiguous => Code::Invalid,
            Reason::NotFound => Code::NotFound,
            Reason::Forbidden => Code::Forbidden,
            Reason::ClusterUnreachable | Reason::ApiError => Code::Unavailable,
            _ => Code::Refused,
        };
        Self { reason: Some(problem.reason), ..Self::new(code, problem.to_string()) }
    }
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Self {
        Self::new(Code::Forbidden, denied.to_string())
    }
}

#[cfg(feature = "ssr")]
impl From<drover_service::Error> for Refusal {
    fn from(error: drover_service::Error) -> Self {
        use drover_service::Error;
        let code = match error {
            Error::Problem(problem) => return problem.into(),
            Error::Denied(_) => Code::Forbidden,
            Error::RightsUnknown(_) => Code::Unavailable,
            Error::InvalidNamespace(_) => Code::Invalid,
            Error::Unconfirmed(_) => Code::Refused,
        };
        Self::new(code, error.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl FromServerFnError for Refusal {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        match error {
            ServerFnErrorErr::Args(cause) | ServerFnErrorErr::MissingArg(cause) => {
                Self::new(Code::Invalid, cause)
            }
            _ => Self::unanswered(),
        }
    }
}

#[cfg(feature = "ssr")]
mod http {
    use axum::http::StatusCode;
    use axum::response::{IntoResponse, Response};

    use super::{Code, Refusal};

    impl Code {
        pub fn status(self) -> StatusCode {
            match self {
                Self::Invalid => StatusCode::BAD_REQUEST,
                Self::Unauthenticated => StatusCode::UNAUTHORIZED,
                Self::Forbidden => StatusCode::FORBIDDEN,
                Self::NotFound => StatusCode::NOT_FOUND,
                Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
                Self::Refused => StatusCode::CONFLICT,
                Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
                Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            }
        }
    }

    impl IntoResponse for Refusal {
        fn into_response(self) -> Response {
            (self.code.status(), axum::Json(self)).into_response()
        }
    }
}
