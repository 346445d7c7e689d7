//! The `MinecraftServer` resource. Its spec keeps growing, so it is read field by field and only ever patched.

use serde_json::Value;

use crate::{
    Cluster, Kind,
    cluster::{Labels, Managed, Meta, Pod},
    effects::Write,
};

pub const SERVER_LABEL: &str = "felis.lolicon.best/server";
pub(super) const COMPONENT_LABEL: &str = "felis.lolicon.best/component";
pub(super) const RUNNING: &str = "Running";
pub(super) const STOPPED: &str = "Stopped";
/// How long the operator lets a server run on, once it has told the players of a stop.
pub(super) const NOTICE_SECONDS: f64 = 30.0;

#[derive(Clone, Copy)]
pub(super) struct Server<'a> {
    pub meta: &'a Meta,
    /// The claim that has its world now.
    pub claim: &'a str,
    /// This is empty if the field is absent.
    pub desired_state: &'a str,
    pub node: Option<&'a str>,
    pub is_exempt: bool,
    pub phase: &'a str,
    pub ready: bool,
    /// The node of the last pod that the operator saw.
    pub last_node: Option<&'a str>,
    /// The operator has yet to see the latest spec.
    pub is_behind: bool,
    /// The operator can talk to the players.
    pub has_rcon: bool,
    /// The operator has told the players of a stop that is yet to come.
    pub has_notice: bool,
}

/// Reduces a server's resource to the fact that the rest of the model knows it by.
pub fn managed(meta: Meta, generation: Option<i64>, spec: Value, status: Value) -> Managed {
    let first_claim = format!("world-{}-0", meta.name);
    Managed {
        kind: Kind::MinecraftServer,
        claim: text(&spec["storage"]["claimName"]).unwrap_or(&first_claim).into(),
        first_claim,
        claim_label: SERVER_LABEL,
        is_behind: status["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) < generation),
        meta,
        spec,
        status,
    }
}

impl<'a> Server<'a> {
    pub(super) fn of(Managed { meta, claim, spec, status, is_behind, .. }: &'a Managed) -> Self {
        Self {
            meta,
            claim,
            desired_state: text(&spec["desiredState"]).unwrap_or_default(),
            node: text(&spec["nodeName"]),
            is_exempt: spec["reaperExempt"] == true,
            phase: text(&status["phase"]).unwrap_or_default(),
            ready: status["ready"] == true,
            last_node: text(&status["nodeName"]),
            is_behind: *is_behind,
            has_rcon: spec["rcon"]["enabled"] == true,
            has_notice: status["stopNoticeAt"].is_string(),
        }
    }

    /// The server's own pod, and those of the Jobs that work on its files.
    pub(super) fn pods(self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Pod> {
        let pods = cluster.pods.within(&self.meta.namespace);
        pods.filter(move |pod| pod.meta.label(SERVER_LABEL) == Some(&self.meta.name))
    }

    pub(super) fn patch(self, patch: Value) -> Write {
        Write::PatchManaged { workload: self.meta.version(), patch, if_idle: false }
    }
}

pub(super) fn is_game(labels: &Labels) -> bool {
    labels.get(COMPONENT_LABEL).is_some_and(|component| component == "server")
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
