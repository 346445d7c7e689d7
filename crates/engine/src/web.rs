//! Requests to servers outside the cluster, such as a webhook or a sign-in provider.

use std::time::Duration;

use http::{Request, Response};
pub use reqwest::Url;
use reqwest::{Certificate, Client, redirect::Policy};

use crate::error::root_cause;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_REPLY: usize = 1 << 20;

/// Why a request got no reply. It never has the URL, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoReply(String);

/// Sends one request, and follows no redirect. It trusts the public CAs and this machine's, or those in
/// `SSL_CERT_FILE`, and it honours `HTTPS_PROXY`.
pub async fn send(request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, NoReply> {
    exchange(request, PATIENCE, LONGEST_REPLY).await
}

/// Like [`send`], for a request that may take long, or have a long reply.
pub(crate) async fn exchange(
    request: Request<Vec<u8>>,
    patience: Duration,
    longest_reply: usize,
) -> Result<Response<Vec<u8>>, NoReply> {
    let describe = |error: reqwest::Error| match root_cause(&error.without_url()) {
        cause if cause.contains("UnknownIssuer") => {
            NoReply("its certificate is from an unknown CA, which SSL_CERT_FILE can name".into())
        }
        cause => NoReply(cause),
    };
    let (parts, body) = request.into_parts();
    let asked = client().map_err(describe)?.request(parts.method, parts.uri.to_string());
    let mut reply =
        asked.headers(parts.headers).body(body).timeout(patience).send().await.map_err(describe)?;
    let mut response = Response::new(Vec::new());
    (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
    while let Some(chunk) = reply.chunk().await.map_err(describe)? {
        response.body_mut().extend(chunk);
        if response.body().len() > longest_reply {
            return Err(NoReply("its reply is too long".into()));
        }
    }
    Ok(response)
}

/// Whether a credential may be sent there: over TLS, or to this machine.
pub fn is_private(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_here = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback());
    url.scheme() == "https" || url.scheme() == "http" && is_here
}

pub(crate) fn install_cryptography() {
    // This fails only if a provider is already installed.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the Kubernetes client uses it too"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Requests are rare, so each gets a new client, which reads the CAs afresh.
fn client() -> reqwest::Result<Client> {
    install_cryptography();
    // The public roots are built in, for an image that has no certificates of its own.
    let roots =
        webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().filter_map(|der| Certificate::from_der(der).ok());
    Client::builder()
        .tls_certs_merge(roots)
        .redirect(Policy::none())
        .connect_timeout(PATIENCE)
        .user_agent(concat!("drover/", env!("CARGO_PKG_VERSION")))
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_in_plain_text_only_to_this_machine() {
        let is = |url: &str| is_private(&url.parse().unwrap());
        assert!(
            ["https://a.example", "http://localhost:1", "http://127.0.0.1", "http://[::1]"]
                .into_iter()
                .all(is)
        );
        assert!(!["http://a.example", "http://localhost.example", "ftp://localhost"].into_iter().any(is));
    }
}
