//! Felis's own record of a server's latest migration.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::server::Server;
use crate::{Cluster, Migration, Problem, Reason, migration::PlatformState};

pub(super) const RECORD: &str = "felis.lolicon.best/migration";

/// A migration or a failover that Felis itself runs. Drover only shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Operation {
    pub namespace: String,
    pub server: String,
    pub id: String,
    /// `failover`, or empty.
    pub kind: String,
    pub state: String,
    pub stage: String,
    pub source_node: String,
    pub target_node: String,
    pub started: Timestamp,
    pub error: String,
}

pub(super) fn of(server: Server) -> Option<serde_json::Result<Operation>> {
    let parsed =
        serde_json::from_str::<Operation>(server.meta.annotation(RECORD).filter(|text| !text.is_empty())?);
    let (namespace, server) = (server.meta.namespace.clone(), server.meta.name.clone());
    Some(parsed.map(|operation| Operation { namespace, server, ..operation }))
}

/// Lists Felis's operations, newest first. The records that Drover wrote about its own moves are left out.
pub fn operations(cluster: &Cluster) -> Vec<Operation> {
    let is_felis_own = |it: &Operation| cluster.migrations.within(&it.namespace).all(|own| id(own) != it.id);
    let mut all: Vec<_> = cluster
        .managed
        .all()
        .map(Server::of)
        .filter_map(|server| of(server)?.ok())
        .filter(is_felis_own)
        .collect();
    all.sort_by_key(|operation| std::cmp::Reverse(operation.started));
    all
}

/// Felis takes up any record that is not settled, and so does its Retry.
pub(super) fn unsettled(server: Server) -> Option<Problem> {
    let name = &server.meta.name;
    let (cause, remedy) = match of(server)? {
        Ok(operation) if matches!(operation.state.as_str(), "succeeded" | "aborted") => return None,
        Ok(Operation { id, state, .. }) => {
            (format!("{id}, is {state}"), "Let it finish, or retry or abort it in Felis.")
        }
        Err(_) => (format!("in the annotation {RECORD}, cannot be read"), "Mend or remove that annotation."),
    };
    Some(Problem::new(Reason::Maintenance, format!("Felis's own migration of {name}, {cause}."), remedy))
}

/// 32 hex digits.
pub(super) fn id(record: &Migration) -> String {
    record.meta.uid.replace('-', "")
}

/// FNV-1a, which every version computes alike.
pub(super) fn fingerprint(server: Server) -> String {
    let bytes = server.meta.annotation(RECORD).unwrap_or_default().bytes();
    let hash = bytes
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

/// The only state that Drover ever writes there, since Felis would drive any other.
pub(super) fn succeeded(record: &Migration, state: &PlatformState) -> String {
    let Migration { spec, status, .. } = record;
    let volume = &status.volumes[0];
    let succeeded = json!({
        "id": id(record),
        "server": state.server,
        "ownerId": "",
        "state": "succeeded",
        "stage": "succeeded",
        "sourceNode": status.source_node,
        "targetNode": spec.target_node,
        "sourcePVC": volume.claim,
        "targetPVC": volume.claim_after(),
        "backup": { "ref": "", "size": 0, "sha256": "" },
        "started": format!("{:.9}", state.started),
        "updated": format!("{:.9}", status.phase_began().unwrap_or(state.started)),
        "switched": true,
        "attempt": status.attempt - 1,
    });
    succeeded.to_string()
}
