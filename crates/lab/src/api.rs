//! A small blocking client for the lab's API server.

use std::io::BufReader;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::{Request, Response, StatusCode};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::pki::{self, Credential};
use crate::state;

const TIMEOUT: Duration = Duration::from_secs(30);
const WATCH_SECONDS: u64 = 20;

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
    token: Option<String>,
}

/// The API server's address on the host's loopback.
pub fn host_address() -> Result<String> {
    state::read_text(&state::path("address"))
}

impl Api {
    pub fn admin() -> Result<Self> {
        Self::superuser("drover-lab", host_address()?)
    }

    pub fn superuser(name: &str, server: String) -> Result<Self> {
        let Credential { certificate, key } = Credential::client(name, Some("system:masters"))?;
        let chain = [Certificate::from_pem(certificate.as_bytes())?];
        let identity = ClientCert::new_with_certs(&chain, PrivateKey::from_pem(key.as_bytes())?);
        Ok(Self { agent: agent(Some(identity))?, server, token: None })
    }

    pub fn with_token(token: &str) -> Result<Self> {
        Ok(Self { agent: agent(None)?, server: host_address()?, token: Some(token.into()) })
    }

    pub fn is_ready(&self) -> bool {
        self.send("GET", "/readyz", None).is_ok_and(|response| response.status().is_success())
    }

    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        self.call("GET", path, None, Some(StatusCode::NOT_FOUND))
    }

    /// Returns nothing if the object already exists.
    pub fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>> {
        self.call("POST", collection, Some(object), Some(StatusCode::CONFLICT))
    }

    pub fn patch(&self, path: &str, merge: &Value) -> Result<()> {
        self.call("PATCH", path, Some(merge), None).map(drop)
    }

    pub fn delete(&self, path: &str, options: &Value) -> Result<()> {
        self.call("DELETE", path, Some(options), Some(StatusCode::NOT_FOUND)).map(drop)
    }

    /// Shows `visit` every object that `selector` picks and then every change, with a flag for a deletion.
    /// Returns what `visit` returns as soon as that is something, or nothing when the watch expires.
    pub fn watch<T>(
        &self,
        collection: &str,
        selector: &str,
        mut visit: impl FnMut(&Value, bool) -> Option<T>,
    ) -> Result<Option<T>> {
        let path = format!("{collection}?fieldSelector={selector}");
        let list = self.get(&path)?.with_context(|| format!("{collection} is not served"))?;
        if let Some(found) = items(&list["items"]).iter().find_map(|object| visit(object, false)) {
            return Ok(Some(found));
        }
        let version = text(&list["metadata"]["resourceVersion"]);
        let path = format!("{path}&watch=1&resourceVersion={version}&timeoutSeconds={WATCH_SECONDS}");
        let stream = BufReader::new(self.send("GET", &path, None)?.into_body().into_reader());
        for event in serde_json::Deserializer::from_reader(stream).into_iter::<Value>() {
            let event = event?;
            ensure!(event["object"]["metadata"]["uid"].is_string(), "watching {collection}: {event}");
            if let Some(found) = visit(&event["object"], event["type"] == "DELETED") {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn call(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
        tolerated: Option<StatusCode>,
    ) -> Result<Option<Value>> {
        let response = self.send(method, path, body)?;
        let status = response.status();
        let reply = response.into_body().read_to_vec()?;
        if Some(status) == tolerated {
            return Ok(None);
        }
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        ensure!(status.is_success(), "{method} {path}: {status}: {}", text(&reply["message"]));
        Ok(Some(reply))
    }

    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response<Body>> {
        let format = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.server));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        match body {
            Some(body) => self.agent.run(request.header("Content-Type", format).body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }
        .with_context(|| format!("{method} {path}"))
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, which a loopback client can do without")]
fn agent(identity: Option<ClientCert>) -> Result<Agent> {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(pki::authority_pem()?.as_bytes())?]))
        .client_cert(identity);
    let config = Agent::config_builder().tls_config(tls.build()).proxy(None).http_status_as_error(false);
    Ok(config.timeout_global(Some(TIMEOUT)).build().new_agent())
}

/// A JSON string, or an empty one for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array, or an empty one for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
