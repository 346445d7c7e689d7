//! Servers of the Felis game-hosting platform, moved in the way that Felis itself accepts.
//!
//! A server differs from an ordinary workload only in how it is stopped, switched and started: see [`steps`].

mod commit;
mod hold;
mod lock;
mod nodes;
mod record;
mod rules;
pub(crate) mod steps;

pub use commit::{new_claim, placement};
pub(crate) use hold::recognize;
use jiff::Timestamp;
pub(crate) use lock::orphaned_locks;
pub use lock::{Job, job_holder};
pub(crate) use nodes::target_problem;
pub use nodes::{Standing, standing};
pub use record::{Operation, operations};
pub(crate) use rules::{blockers, notice_warning};
pub use rules::{distribution_problem, pruned_fields};
use serde::{Deserialize, Serialize};
pub use steps::Write;

use crate::{
    Cluster, Key, Problem, Reason,
    cluster::{Claim, Labels, Meta, Pod, PodShape},
};

pub const KIND: &str = "MinecraftServer";
pub const SERVER_LABEL: &str = "felis.lolicon.best/server";
const COMPONENT_LABEL: &str = "felis.lolicon.best/component";
const RUNNING: &str = "Running";
const STOPPED: &str = "Stopped";
/// How long the operator lets a server run on, once it has told the players of a stop.
const NOTICE_SECONDS: f64 = 30.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    pub meta: Meta,
    /// Empty if absent.
    pub desired_state: String,
    pub node: Option<String>,
    pub claim: Option<String>,
    pub is_exempt: bool,
    pub phase: String,
    pub ready: bool,
    /// The node of the last pod that the operator saw.
    pub last_node: Option<String>,
    /// The operator has yet to see the latest spec.
    pub is_behind: bool,
    /// The operator can talk to its players.
    pub has_rcon: bool,
    /// The operator has told them of a stop that is yet to come.
    pub has_notice: bool,
}

/// What one attempt found of a server. Any change to it means that something else has taken over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Hold {
    pub server: String,
    pub uid: String,
    /// The time in the maintenance lock.
    pub started: Timestamp,
    /// The lock has been seen in place.
    pub locked: bool,
    /// Its `spec.nodeName`, or empty.
    pub node: String,
    /// A hash of Felis's own migration record, which names the server's owner.
    pub record: String,
    /// It was running, and is to be started again.
    pub resume: bool,
}

impl Server {
    pub fn active_claim(&self) -> String {
        self.claim.clone().unwrap_or_else(|| format!("world-{}-0", self.meta.name))
    }

    /// Its own pod, and those of the Jobs that work on its files.
    fn pods<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Pod> {
        let pods = cluster.pods.within(&self.meta.namespace);
        pods.filter(|pod| pod.meta.label(SERVER_LABEL) == Some(&self.meta.name))
    }
}

fn is_game(labels: &Labels) -> bool {
    labels.get(COMPONENT_LABEL).is_some_and(|component| component == "server")
}

/// The operator writes a game pod's node selector anew at each start, so it ties the pod to nothing.
pub fn unpin(shape: &mut PodShape) {
    if is_game(&shape.labels) {
        shape.node_selector.0.retain(|requirement| requirement.key != nodes::IDENTITY_LABEL);
    }
}

/// The server whose world this claim is now.
pub(crate) fn server_of<'a>(cluster: &'a Cluster, claim: &Claim) -> Option<&'a Server> {
    server_with(cluster, &claim.meta.namespace, &claim.meta.name)
}

fn server_with<'a>(cluster: &'a Cluster, namespace: &str, claim: &str) -> Option<&'a Server> {
    if cluster.felis_servers.0.is_empty() {
        return None;
    }
    cluster.felis_servers.within(namespace).find(|server| server.active_claim() == claim)
}

/// Whether a server has this claim, or may have it for all that Drover can see.
pub(crate) fn may_use(cluster: &Cluster, claim: &Key) -> bool {
    is_hidden(cluster) || server_with(cluster, &claim.namespace, &claim.name).is_some()
}

fn is_hidden(cluster: &Cluster) -> bool {
    cluster.unreadable.get(KIND).is_some_and(|problem| problem.reason != Reason::NotFound)
}

/// The server that this claim served, or is about to, and that has another now.
fn former_server<'a>(cluster: &'a Cluster, claim: &Claim) -> Option<&'a Server> {
    let by_name = || claim.meta.name.strip_prefix("world-")?.strip_suffix("-0");
    let server =
        cluster.felis_servers.get(&claim.meta.namespace, claim.meta.label(SERVER_LABEL).or_else(by_name)?)?;
    server_of(cluster, claim).is_none().then_some(server)
}

pub(crate) fn is_left_behind(cluster: &Cluster, claim: &Claim) -> bool {
    former_server(cluster, claim).is_some()
}

/// The claim that has taken this one's place.
pub fn successor<'a>(cluster: &'a Cluster, claim: &Claim) -> Option<&'a Claim> {
    cluster.claims.get(&claim.meta.namespace, &former_server(cluster, claim)?.active_claim())
}

pub(crate) fn why_left_behind(cluster: &Cluster, claim: &Claim) -> Option<Problem> {
    let server = &former_server(cluster, claim)?.meta.name;
    let message =
        format!("The claim {} is not the world that the Felis server {server} uses now.", claim.meta.name);
    Some(Problem::new(Reason::NoLocalVolume, message, format!("Name minecraftserver/{server} instead.")))
}

#[cfg(test)]
mod tests;
