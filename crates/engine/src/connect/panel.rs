//! A client of Drover's own REST API, for a user who may not read what an answer rests on.

use std::time::Duration;

use drover_model::{Problem, Reason};
use http::{Request, header::AUTHORIZATION};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Engine, Result,
    web::{self, Url},
};

/// A verification reads a whole archive before it answers.
const CHANGE_PATIENCE: Duration = Duration::from_secs(24 * 3600);
const READ_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 64 << 20;

pub struct Panel {
    base: String,
    token: String,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
    reason: Option<Reason>,
}

impl Panel {
    /// The panel at `url`, which is shown the token of the engine's kubeconfig.
    pub fn at(url: &str, engine: &Engine) -> Result<Self> {
        let token = engine.0.token.clone().ok_or_else(|| {
            let remedy = "Use one whose user has a `token` or a `tokenFile`.";
            Problem::new(Reason::Invalid, "The panel takes a token, and this kubeconfig has none.", remedy)
        })?;
        Ok(Self { base: base_of(url)?, token })
    }

    /// `path` is under `/api/v1`.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path, Vec::new(), READ_PATIENCE).await
    }

    pub async fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: Value) -> Result<T> {
        self.call(method, path, body.to_string().into_bytes(), CHANGE_PATIENCE).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Vec<u8>,
        patience: Duration,
    ) -> Result<T> {
        let base = &self.base;
        let failed = |what: String| {
            Problem::new(Reason::ApiError, format!("The panel at {base} {what}."), "Check its address.")
        };
        let request = Request::builder().method(method).uri(format!("{base}/api/v1/{path}"));
        let request = request.header(AUTHORIZATION, format!("Bearer {}", self.token)).body(body);
        let request = request.map_err(|cause| failed(format!("cannot be asked for this: {cause}")))?;
        let reply = web::exchange(request, patience, LONGEST_REPLY).await;
        let reply = reply.map_err(|cause| failed(format!("cannot be reached: {cause}")))?;
        let foreign =
            |_| failed(format!("answered {}, and not as this version of Drover does", reply.status()));
        if reply.status().is_success() {
            return serde_json::from_slice(reply.body()).map_err(foreign);
        }
        let Refusal { message, reason } = serde_json::from_slice(reply.body()).map_err(foreign)?;
        Err(Problem::new(reason.unwrap_or(Reason::Other), message, ""))
    }
}

fn base_of(url: &str) -> Result<String> {
    let url = Url::parse(url.trim()).ok().filter(web::is_private).ok_or_else(|| {
        let remedy =
            "Write it as https://HOST. Only loopback may use http://, since your token is sent there.";
        Problem::new(Reason::Invalid, "The panel's address is not an https:// URL.", remedy)
    })?;
    Ok(url.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_page_names_its_panel_and_no_token_goes_out_in_plain_text() {
        assert_eq!(base_of(" https://drover.example/workloads?q=db ").unwrap(), "https://drover.example");
        assert_eq!(base_of("http://127.0.0.1:8780/").unwrap(), "http://127.0.0.1:8780");
        assert!(["http://drover.example", "drover.example", ""].into_iter().all(|url| base_of(url).is_err()));
    }
}
