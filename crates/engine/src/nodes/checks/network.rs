//! Whether pods on the node and on the approved ones reach each other, directly and through a Service.

use std::net::SocketAddr;

use drover_model::{
    Problem, Reason,
    admission::{
        CheckKind,
        checks::RUN_LABEL,
        verdicts::{self, Path, Transfer},
    },
    cluster::Pod,
    names,
};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::{
    probes::{COMMAND_LIMIT, PROBE_LABEL, figures, node_of},
    run::Run,
};
use crate::{Result, pods};

const PORT: u16 = 7742;
const PATHS_AT_ONCE: usize = 4;
/// A new pod's NetworkPolicy rules can lag by seconds, and a new Service's by more.
const POD_PATIENCE: &str = "5";
const SERVICE_PATIENCE: &str = "10";

/// Serves the pod's UID, and 32 MiB that take no memory.
pub(super) const SERVE: &str = "set -e; trap 'exit 0' TERM
mkdir /drover/www; cd /drover/www
echo $POD_UID > small; truncate -s 33554432 large
httpd -p 7742 -h /drover/www
sleep 3600 & wait";

/// Arguments: an address, the UID of the pod that should answer there, and for how many seconds to try.
const REACH: &str = r#"end=$(($(date +%s) + $3))
until [ "$(timeout 1 wget -Y off -qO- "http://$1/small" 2>/dev/null)" = "$2" ]; do
  [ $(date +%s) -lt $end ] || { echo 0; exit; }
  sleep 0.2
done
echo 1"#;

/// Prints how many bytes came within two seconds, and the times before and after.
const FETCH: &str = r#"read began _ < /proc/uptime
bytes=$( (timeout 2 wget -Y off -qO- "http://$1/large" || :) 2>/dev/null | { wc -c; cut -d' ' -f1 /proc/uptime; })
echo $began $bytes"#;

impl Run {
    /// The network and Service checks. `suspects` are the peers that have failed one of these themselves.
    pub(super) async fn check_connections(
        &self,
        own: &Pod,
        peers: &[Pod],
        unprobed: &[String],
        suspects: &[String],
    ) {
        let network = self.check_network(own, peers, unprobed, suspects);
        if let Some(sound) = peers.iter().find(|peer| !suspects.iter().any(|name| name == node_of(peer))) {
            tokio::join!(network, self.check_services(own, Some(sound)));
            return;
        }
        let paths = network.await;
        let reached = peers.iter().find(|peer| verdicts::is_reached(&paths, node_of(peer)));
        self.check_services(own, reached.or(peers.first())).await;
    }

    async fn check_network(
        &self,
        own: &Pod,
        peers: &[Pod],
        unprobed: &[String],
        suspects: &[String],
    ) -> Vec<Path> {
        let tries: Vec<_> =
            peers.iter().flat_map(|peer| [self.try_path(own, peer), self.try_path(peer, own)]).collect();
        let paths = stream::iter(tries).buffered(PATHS_AT_ONCE).try_collect::<Vec<_>>().await;
        match &paths {
            Ok(paths) => self.set(verdicts::network_among(node_of(own), paths, unprobed, suspects)),
            Err(problem) => self.fail(CheckKind::Network, problem),
        }
        paths.unwrap_or_default()
    }

    /// Tests a Service in both directions, since each node has its own rules for Services. A lone node asks
    /// its own pod.
    async fn check_services(&self, own: &Pod, peer: Option<&Pod>) {
        let ends = peer.map_or(vec![(own, own)], |peer| vec![(own, peer), (peer, own)]);
        let tries: Vec<_> = ends.iter().map(|&(client, server)| self.try_service(client, server)).collect();
        match try_join_all(tries).await {
            Ok(answers) => {
                let ends = ends.iter().map(|&(client, server)| (node_of(client), node_of(server)));
                self.set(verdicts::services(&Vec::from_iter(ends.zip(answers))));
            }
            Err(problem) => self.fail(CheckKind::Service, &problem),
        }
    }

    async fn try_path(&self, client: &Pod, server: &Pod) -> Result<Path> {
        let address = socket(server.ip.as_deref(), &server.meta.name)?;
        let mut path = Path { client: node_of(client).into(), server: node_of(server).into(), large: None };
        if self.reaches(client, &address, server, POD_PATIENCE).await? {
            let printed =
                pods::exec(&self.engine, &client.meta.name, FETCH, &[&address], &[], COMMAND_LIMIT).await?;
            let [began, bytes, ended] = figures(client, &printed)?;
            path.large = Some(Transfer { bytes: bytes as u64, seconds: ended - began });
        }
        Ok(path)
    }

    async fn try_service(&self, client: &Pod, server: &Pod) -> Result<bool> {
        let name = &server.meta.name;
        let owner = json!({ "apiVersion": "v1", "kind": "Pod", "name": name, "uid": server.meta.uid });
        let manifest = json!({
            "metadata": { "namespace": names::NAMESPACE, "name": name, "labels": { RUN_LABEL: self.id }, "ownerReferences": [owner] },
            "spec": { "selector": { PROBE_LABEL: name }, "ports": [{ "port": PORT }] },
        });
        let address = self.engine.create::<Service>(&manifest).await?.spec.and_then(|spec| spec.cluster_ip);
        self.reaches(client, &socket(address.as_deref(), name)?, server, SERVICE_PATIENCE).await
    }

    async fn reaches(&self, client: &Pod, address: &str, server: &Pod, seconds: &str) -> Result<bool> {
        let arguments = [address, &server.meta.uid, seconds];
        let printed =
            pods::exec(&self.engine, &client.meta.name, REACH, &arguments, &[], COMMAND_LIMIT).await?;
        Ok(figures(client, &printed)? == [1.0])
    }
}

fn socket(address: Option<&str>, owner: &str) -> Result<String> {
    let missing = || {
        Problem::new(
            Reason::ApiError,
            format!("{owner} was given no address."),
            "Check the cluster's network plugin.",
        )
    };
    Ok(SocketAddr::new(address.and_then(|address| address.parse().ok()).ok_or_else(missing)?, PORT)
        .to_string())
}
