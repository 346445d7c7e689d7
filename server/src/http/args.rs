//! Where and how the panel listens.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use axum_server::tls_rustls::RustlsConfig;
use drover_model::{Problem, Reason};
use tokio::net::TcpListener;

use super::{link::Link, oidc, tls};

#[derive(clap::Args)]
#[group(id = "panel")]
pub(crate) struct Args {
    /// The address of the panel. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8780")]
    listen: String,
    /// A name that the panel answers to, besides localhost and any IP address
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Print no sign-in link, so that only Kubernetes tokens and OIDC sign in
    #[arg(long)]
    no_link: bool,
    #[command(flatten)]
    oidc: oidc::Args,
}

/// A panel that has bound its port, but does not serve yet.
pub(crate) struct Bound {
    pub(super) listener: TcpListener,
    pub(super) address: SocketAddr,
    pub(super) hosts: Vec<String>,
    pub(super) link: Option<Link>,
    pub(super) provider: Option<oidc::Provider>,
    pub(super) tls: Option<RustlsConfig>,
}

impl Args {
    pub(crate) async fn bind(self) -> Result<Bound, Problem> {
        let provider = self.oidc.provider()?;
        let files = self.tls_cert.zip(self.tls_key);
        let tls =
            files.map(|(certificate, key)| tls::config(&certificate, &key)).transpose().map_err(|error| {
                Problem::new(
                    Reason::Invalid,
                    format!("Cannot {error:#}."),
                    "Give a certificate and its key as PEM files.",
                )
            })?;
        let unusable = |error: std::io::Error| {
            let message = format!("Cannot listen on {:?}: {error}.", self.listen);
            Problem::new(Reason::Invalid, message, "Give a free address, as in --listen 127.0.0.1:8781.")
        };
        let listener = TcpListener::bind(&self.listen).await.map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;

        let reachable =
            if address.ip().is_unspecified() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { address.ip() };
        let base = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            SocketAddr::new(reachable, address.port())
        );
        if self.no_link {
            tracing::info!("The panel is at {base}, and takes Kubernetes tokens.");
        }
        Ok(Bound {
            listener,
            address,
            hosts: self.hosts,
            link: (!self.no_link).then(|| Link::new(base)),
            provider,
            tls,
        })
    }
}
