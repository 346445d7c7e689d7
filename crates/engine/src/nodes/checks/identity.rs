//! Asks the API server, by dry runs in the node's name, whether the node could approve itself.

use drover_model::{
    Problem, Reason,
    admission::{CheckKind, verdicts},
    names,
};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::run::Run;
use crate::{Result, api};

/// Labels that a node must not set on itself. The gate guards the first three too, so only the last shows
/// whether NodeRestriction is on.
const PROTECTED: [&str; 4] = [
    names::APPROVED_LABEL,
    names::IDENTITY_LABEL,
    names::ROLE_LABEL,
    "drover.node-restriction.kubernetes.io/probe",
];
const UNPROTECTED: &str = "drover.internal/probe";

impl Run {
    pub(super) async fn check_identity(&self) {
        match self.settable_labels().await {
            Ok(allowed) => self.set(verdicts::identity(&self.node.meta.name, &allowed)),
            Err(problem) => self.fail(CheckKind::Identity, &problem),
        }
    }

    async fn settable_labels(&self) -> Result<Vec<&'static str>> {
        // Unless this works, a refusal of the others would prove nothing.
        self.label_as_the_node(UNPROTECTED).await?;
        let mut allowed = Vec::new();
        for label in PROTECTED {
            match self.label_as_the_node(label).await {
                Ok(()) => allowed.push(label),
                Err(Problem { reason: Reason::AdmissionRefused, .. }) => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(allowed)
    }

    async fn label_as_the_node(&self, label: &str) -> Result<()> {
        let name = &self.node.meta.name;
        let patch = Patch::Merge(json!({ "metadata": { "labels": { label: "dry-run" } } }));
        let request = api::requests::<Node>("").patch(name, &PatchParams::default().dry_run(), &patch);
        let request = request.and_then(|mut request| {
            let user = format!("system:node:{name}").try_into().map_err(http::Error::from);
            request
                .headers_mut()
                .insert("impersonate-user", user.map_err(kube::core::request::Error::BuildRequest)?);
            request.headers_mut().insert("impersonate-group", http::HeaderValue::from_static("system:nodes"));
            Ok(request)
        });
        self.engine.send::<Value>(&format!("make a dry run as system:node:{name}"), request).await.map(drop)
    }
}
