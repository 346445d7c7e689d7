//! Observes a Kubernetes cluster, asks `drover_model` what to do, and does it.
//!
//! An [`Engine`] is a small handle on one cluster. Each public module is one capability, and its functions
//! take that handle. They check no user's rights: that is the job of `drover_service`. They only read, and
//! record what a user asks for. An engine carries out moves once it has been [started](Engine::start) and
//! holds the Lease.
#![warn(unreachable_pub)]

pub mod access;
mod api;
pub mod archives;
pub mod connect;
pub mod copies;
pub mod declared;
mod definition;
pub mod doctor;
pub mod drain;
mod error;
mod events;
mod executors;
mod felis;
mod index;
mod install;
pub mod kubelet;
mod leader;
pub mod lease;
pub mod migrations;
pub mod nodes;
pub mod pem;
mod platforms;
mod pods;
pub mod standbys;
mod tidy;
pub mod usage;
pub mod web;
pub mod webhook;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicBool},
};

use drover_model::{Cluster, Problem, Reason};
pub use install::definitions;
pub use leader::Running;
use tokio::sync::watch;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The static `drover-mover`s, by Kubernetes's name for their architecture.
    pub movers: BTreeMap<&'static str, &'static [u8]>,
    /// An image to use in place of busybox. On a node of any other architecture it must have `drover-mover` on
    /// its PATH.
    pub mover_image: Option<String>,
}

/// A handle on one cluster: its client and its index. Clones are cheap, and the watches end with the last
/// one.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    client: kube::Client,
    index: Arc<index::Index>,
    settings: Settings,
    cluster_name: String,
    default_namespace: String,
    server_url: Option<String>,
    /// The kubeconfig's bearer token, if it has one.
    token: Option<String>,
    checks: nodes::Runs,
    measurements: migrations::Measurements,
    /// How often to measure each node. Unless it is set, nothing is measured in the background.
    measure_every: std::sync::OnceLock<std::time::Duration>,
    /// Whether this very engine holds the Lease.
    is_leading: AtomicBool,
    _watches: tokio::task::JoinSet<()>,
}

impl Engine {
    /// Connects, and returns once the index is filled. This changes nothing in the cluster.
    pub async fn connect(connection: &connect::Connection, settings: Settings) -> Result<Self> {
        let connected = connection.open().await?;
        let index = index::Index::start(&connected.client).await?;
        Ok(Self::new(connected, index, settings))
    }

    /// Connects for a user who may read only Drover's records: all of them, or else those of one namespace, which
    /// is by default the context's. Such an engine can ask for and steer moves and archives, and nothing else.
    pub async fn connect_to_records(
        connection: &connect::Connection,
        settings: Settings,
        namespace: Option<&str>,
    ) -> Result<Self> {
        let connected = connection.open().await?;
        let (client, namespace) = (&connected.client, namespace.unwrap_or(&connected.default_namespace));
        let index = match index::Index::of_records(client, None).await {
            Err(problem) if problem.reason == Reason::Forbidden => {
                index::Index::of_records(client, Some(namespace)).await?
            }
            index => index?,
        };
        Ok(Self::new(connected, index, settings))
    }

    fn new(
        connected: connect::Connected,
        (index, watches): (Arc<index::Index>, tokio::task::JoinSet<()>),
        settings: Settings,
    ) -> Self {
        index.write(|cluster| cluster.id = connected.cluster_id);
        Self(Arc::new(Shared {
            client: connected.client,
            index,
            settings,
            cluster_name: connected.cluster_name,
            default_namespace: connected.default_namespace,
            server_url: connected.server_url,
            token: connected.token,
            checks: Default::default(),
            measurements: Default::default(),
            measure_every: Default::default(),
            is_leading: AtomicBool::new(false),
            _watches: watches,
        }))
    }

    /// Whether the index has only Drover's records.
    pub fn is_partial(&self) -> bool {
        self.read(Cluster::is_partial)
    }

    /// Reads the index. The watches are blocked meanwhile, and `look` must not call `read` again.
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

    /// Returns the reason why the index may be out of date, if there is one.
    pub fn trouble(&self) -> Option<Problem> {
        self.0.index.trouble()
    }

    pub(crate) fn client(&self) -> kube::Client {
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
