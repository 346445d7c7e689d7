//! Serves TLS from a certificate and key on disk.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::serve::Listener;
use drover_engine::pem;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::{Error, ServerConfig};
use tokio_rustls::server::TlsStream;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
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
    Ok(Arc::new(config).into())
}

fn read<T>(path: &Path, what: &str, parse: fn(&[u8]) -> Result<T, String>) -> Result<T> {
    let reading = || format!("read the {what} {}", path.display());
    let file = std::fs::read(path).with_context(reading)?;
    parse(&file).map_err(|fault| anyhow!("it {fault}")).with_context(reading)
}

/// Shakes hands with many peers at once, so that a slow one holds up nobody.
pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub fn new(tcp: TcpListener, acceptor: TlsAcceptor) -> Self {
        Self { tcp, acceptor, handshakes: JoinSet::new() }
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    _ = stream.set_nodelay(true);
                    let handshake = tokio::time::timeout(HANDSHAKE_LIMIT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = finished {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
