//! Observes a Kubernetes cluster, asks `drover_model` what to do, and does it.
//!
//! An [`Engine`] only reads, and writes what a user asks for. It carries out moves once it has been
//! [started](Engine::start) and holds the Lease.

pub mod access;
mod api;
mod archives;
mod connect;
mod copies;
mod declared;
mod definition;
mod doctor;
mod drain;
mod error;
mod events;
mod executors;
mod felis;
mod index;
mod install;
mod kubelet;
mod leader;
mod lease;
mod migrations;
mod nodes;
pub mod pem;
mod platforms;
mod pods;
mod tidy;

use std::sync::{Arc, atomic::AtomicBool};

pub use archives::{Found, Recovered, Recovery};
pub use connect::Connection;
pub use copies::{Adoption, LastCopy};
pub use declared::Declaration;
pub use doctor::Finding;
use drover_model::{Cluster, Problem};
pub use install::definitions;
pub use leader::Running;
use tokio::sync::watch;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

pub const DEFAULT_MOVER_IMAGE: &str = "busybox:1.37";

#[derive(Clone, Debug)]
pub struct Settings {
    /// The static `drover-mover` for this machine's architecture.
    pub mover_binary: &'static [u8],
    /// In place of busybox. On a node of another architecture it must have `drover-mover` on its PATH.
    pub mover_image: Option<String>,
}

/// Cheap to clone. The watches end with the last clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    client: kube::Client,
    index: Arc<index::Index>,
    settings: Settings,
    cluster_name: String,
    default_namespace: String,
    server_url: Option<String>,
    checks: nodes::Runs,
    measurements: migrations::Measurements,
    /// Whether this very engine holds the Lease.
    is_leading: AtomicBool,
    _watches: tokio::task::JoinSet<()>,
}

impl Engine {
    /// Returns once the index is filled. It changes nothing in the cluster.
    pub async fn connect(connection: &Connection, settings: Settings) -> Result<Self> {
        let connected = connection.open().await?;
        let (index, watches) = index::Index::start(&connected.client).await?;
        index.write(|cluster| cluster.id = connected.cluster_id);
        Ok(Self(Arc::new(Shared {
            client: connected.client,
            index,
            settings,
            cluster_name: connected.cluster_name,
            default_namespace: connected.default_namespace,
            server_url: connected.server_url,
            checks: Default::default(),
            measurements: Default::default(),
            is_leading: AtomicBool::new(false),
            _watches: watches,
        })))
    }

    /// Looks at the index. The watches wait meanwhile, and `look` must not call `read` again.
    pub fn read<T>(&self, look: impl FnOnce(&Cluster) -> T) -> T {
        self.0.index.read(look)
    }

    /// Fires after the index, or [`trouble`](Self::trouble), has changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.index.changes()
    }

    /// Resolves as soon as `look` finds something in the index.
    pub async fn wait_for<T>(&self, mut look: impl FnMut(&Cluster) -> Option<T>) -> T {
        let mut changes = self.changes();
        loop {
            if let Some(found) = self.read(&mut look) {
                return found;
            }
            // The sender lives as long as `self`.
            let _ = changes.changed().await;
        }
    }

    /// Why the index may be out of date.
    pub fn trouble(&self) -> Option<Problem> {
        self.0.index.trouble()
    }

    pub fn client(&self) -> kube::Client {
        self.0.client.clone()
    }

    pub fn cluster_name(&self) -> &str {
        &self.0.cluster_name
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.0.default_namespace
    }
}
