//! Approve, reject, revoke, cordon and uncordon. With a `uid`, each acts only on that Node object.

use drover_model::{
    Key, Timestamp,
    admission::{self, Action, Decision, Rejection, decision, invitation},
    cluster::{Labels, Node},
    view::{self, NodeView},
};
use k8s_openapi::api::core::v1 as core;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value, json};

use super::{replaced, retrying};
use crate::{Engine, Result, api, index::Indexed};

impl Engine {
    /// Runs or awaits the checks, unless they have just passed, and then lifts the quarantine in one write.
    pub async fn approve(&self, name: &str, uid: Option<&str>, by: &str) -> Result<NodeView> {
        self.check_and_approve(name, uid, None, by).await
    }

    /// As [`approve`](Self::approve), but failed checks are recorded with `reason` and do not block it.
    pub async fn approve_despite(
        &self,
        name: &str,
        uid: Option<&str>,
        reason: &str,
        by: &str,
    ) -> Result<NodeView> {
        decision::check_reason(reason)?;
        self.check_and_approve(name, uid, Some(reason), by).await
    }

    /// Quarantines a node again. What runs there is left running.
    pub async fn revoke(&self, name: &str, uid: Option<&str>, by: &str) -> Result<NodeView> {
        self.decide_now(name, uid, Action::Revoked, by).await
    }

    /// Lifting a cordon also ends a drain.
    pub async fn cordon(&self, name: &str, cordoned: bool, by: &str) -> Result<NodeView> {
        self.decide_now(name, None, if cordoned { Action::Cordoned } else { Action::Uncordoned }, by).await
    }

    /// Removes a quarantined node, and has the API server refuse its name until it is invited again.
    pub async fn reject(&self, name: &str, uid: Option<&str>, by: &str) -> Result<Rejection> {
        let node = self.shown_node(name, uid)?;
        self.read(|cluster| decision::permit(cluster, &node, Action::Rejected))?;
        self.delete::<core::Node>(&node.meta.version(), DeleteParams::default().dry_run()).await?;
        let rejection = Rejection { node: name.into(), by: by.into(), at: Timestamp::now() };
        self.set_rejection(name, Some(&rejection)).await?;
        self.remove_invitations(|invitation| invitation.node == name).await?;
        self.delete::<core::Node>(&node.meta.version(), DeleteParams::default()).await?;
        self.catch_up(|cluster| cluster.nodes.named(name).is_none_or(|now| now.meta.uid != node.meta.uid))
            .await;
        self.record(by, "", format!("Rejected {name}.")).await;
        self.list_nodes().await?;
        Ok(rejection)
    }

    async fn check_and_approve(
        &self,
        name: &str,
        uid: Option<&str>,
        reason: Option<&str>,
        by: &str,
    ) -> Result<NodeView> {
        let node = self.shown_node(name, uid)?;
        if admission::is_approved(&node) && !node.has_quarantine_taint() {
            self.list_nodes().await?;
            return Ok(self.read(|cluster| view::node(cluster, &node)));
        }
        self.read(|cluster| decision::permit(cluster, &node, Action::Approved))?;
        self.ensure_may_patch(&node).await?;
        self.readmit(&node).await?;
        self.list_nodes().await?;
        if admission::runs_only_etcd(&node) {
            self.update_gate().await?;
        }

        let usable = self.read(|cluster| {
            drover_model::admission::decision::usable_report(
                cluster,
                &node,
                reason.is_some(),
                Timestamp::now(),
            )
        });
        let report = match usable {
            Some(report) => report,
            None => self.check_node(name, Some(&node.meta.uid)).await?,
        };
        let approval = Decision::approval(&report, reason, by, Timestamp::now())?;
        let invited = self.read(|cluster| invitation::of(cluster, &node));
        let mut labels = invited.map(|invitation| invitation.labels_at_approval).unwrap_or_default();
        if node.is_control_plane() {
            // Every invitation has it, whatever joins with it.
            labels.remove(decision::WORKER_ROLE);
        } else {
            labels.entry(decision::WORKER_ROLE.into()).or_insert("true".into());
        }
        let approved = self.decide(&node, &approval, &labels).await?;

        // The node is approved whatever happens to these, and an engine repeats the first.
        if let Err(problem) = self.remove_invitations(|invitation| invitation.was_for(&node)).await {
            tracing::warn!("{problem}");
        }
        self.await_passage(name).await;
        Ok(approved)
    }

    /// So that a missing right is told at once, and not after the checks.
    async fn ensure_may_patch(&self, node: &Node) -> Result<()> {
        let (name, nothing) = (&node.meta.name, Patch::Merge(json!({})));
        let request =
            api::requests::<core::Node>("").patch(name, &PatchParams::default().dry_run(), &nothing);
        self.send::<Value>(&format!("change the Node {name}"), request).await.map(drop)
    }

    async fn decide_now(&self, name: &str, uid: Option<&str>, action: Action, by: &str) -> Result<NodeView> {
        let node = self.shown_node(name, uid)?;
        self.decide(&node, &Decision::new(action, by, Timestamp::now()), &Labels::new()).await
    }

    pub(super) async fn decide(&self, node: &Node, decision: &Decision, labels: &Labels) -> Result<NodeView> {
        let decided = self.change_node(node, |node, taints| {
            self.read(|cluster| decision::permit(cluster, node, decision.action))?;
            Ok((!decision.action.is_in_effect(node)).then(|| decision.patch(node, taints, labels)))
        });
        let decided = decided.await?;
        if decision::history(&decided).last() == Some(decision) {
            self.record(&decision.by, "", decision.describe(&node.meta.name)).await;
        }
        Ok(self.read(|cluster| view::node(cluster, &decided)))
    }

    /// Taints a node, unless it has been approved meanwhile.
    pub(super) async fn quarantine(&self, node: &Node) -> Result<()> {
        let is_due = |node: &Node| !admission::is_approved(node) && decision::lacks_quarantine(node);
        self.change_node(node, |node, taints| Ok(is_due(node).then(|| decision::quarantine(node, taints))))
            .await
            .map(drop)
    }

    /// `patch` is given the live node, since a merge patch replaces the whole list of taints.
    pub(super) async fn change_node(
        &self,
        known: &Node,
        patch: impl Fn(&Node, &[Value]) -> Result<Option<Value>>,
    ) -> Result<Node> {
        retrying(|| async {
            let object = self.get::<core::Node>(&Key::new("", &known.meta.name)).await?;
            let node = object.fact();
            if node.meta.uid != known.meta.uid {
                return Err(replaced(&known.meta.name));
            }
            let taints = object.spec.and_then(|spec| spec.taints).unwrap_or_default();
            match patch(&node, &Vec::from_iter(taints.iter().map(|taint| json!(taint))))? {
                Some(patch) => Ok(self.patch::<core::Node>(&node.meta.version(), patch).await?.fact()),
                None => Ok(node),
            }
        })
        .await
    }
}
