//! Serves TLS from a certificate and key on disk.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::extract::connect_info::IntoMakeServiceWithConnectInfo;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use drover_engine::pem;
use rustls::crypto::CryptoProvider;
use rustls::{Error, ServerConfig};
use tokio::net::TcpListener;

/// Loads the certificate and key. Drover's own PEM reader is used, because its errors say what is wrong
/// with a file.
pub(super) fn config(certificate: &Path, key: &Path) -> Result<RustlsConfig> {
    let chain = read(certificate, "certificate", pem::certificates)?;
    let private = read(key, "key", pem::private_key)?;
    // The engine has installed the process's provider.
    let provider = CryptoProvider::get_default().context("find a TLS provider")?;
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .map_err(|error| match error {
            Error::InconsistentKeys(_) => anyhow!("the key is not that of the first certificate in the file"),
            other => other.into(),
        })
        .with_context(|| format!("use {} with {}", certificate.display(), key.display()))?;
    Ok(RustlsConfig::from_config(Arc::new(config)))
}

fn read<T>(path: &Path, what: &str, parse: fn(&[u8]) -> Result<T, String>) -> Result<T> {
    let reading = || format!("read the {what} {}", path.display());
    let file = std::fs::read(path).with_context(reading)?;
    parse(&file).map_err(|fault| anyhow!("it {fault}")).with_context(reading)
}

/// Serves until `stop` resolves, and then lets the requests under way finish.
pub(super) async fn serve(
    listener: TcpListener,
    config: RustlsConfig,
    service: IntoMakeServiceWithConnectInfo<Router, SocketAddr>,
    stop: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let handle = Handle::<SocketAddr>::new();
    let acceptor = RustlsAcceptor::new(config).acceptor(NoDelayAcceptor::new());
    // The origin check reads the `Host` header, which HTTP/2 does not send.
    let server = Server::from_listener(listener).acceptor(acceptor).handle(handle.clone()).http1_only();
    let shutdown = async {
        stop.await;
        handle.graceful_shutdown(None);
    };
    tokio::join!(server.serve(service), shutdown).0
}
