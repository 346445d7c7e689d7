//! Turning the gate on and off.

use std::time::Duration;

use drover_model::{
    Problem, Reason, Timestamp,
    admission::{self, Action, Decision, Gate, GateView, decision, gate, policy},
    cluster::{Labels, Node},
    names,
};

use super::{policies::RELOAD, random_word, retrying};
use crate::{Engine, Result, error, index::facts::admission::PolicyMeta};

const POLICY_KIND: &str = "ValidatingAdmissionPolicy";
const TAINT_LIFTED: Duration = Duration::from_secs(2);

impl Engine {
    /// Approves the nodes in use, and returns once the API server keeps pods off all others.
    ///
    /// `shown` is the [`GateView::adopts`] that the admin saw. If the gate is on already, this restores its
    /// policies and adds to the `exempt` namespaces.
    pub async fn gate_on(&self, shown: &[String], exempt: &[String], by: &str) -> Result<GateView> {
        self.ensure_readable(POLICY_KIND)?;
        if let Some(namespace) =
            exempt.iter().find(|name| !names::is_valid(name) || *name == names::NAMESPACE)
        {
            let message = format!("{namespace:?} is not a namespace that can be exempt.");
            return Err(Problem::new(
                Reason::Invalid,
                message,
                "Name that of a networking or storage add-on.",
            ));
        }
        let adopts = self.admission().gate.adopts;
        if let Some(name) = adopts.iter().find(|name| !shown.contains(name)) {
            let message = format!("{name} has joined since the nodes were shown.");
            return Err(Problem::new(Reason::Interference, message, "Look at the list again."));
        }
        let now = Timestamp::now();
        let mut gate = self.read(|cluster| {
            let new = || Gate { by: by.into(), at: now, exempt_namespaces: gate::exempt_namespaces(cluster) };
            gate::current(cluster).unwrap_or_else(new)
        });
        gate.exempt_namespaces.extend_from_slice(exempt);
        gate.exempt_namespaces.sort();
        gate.exempt_namespaces.dedup();

        self.post::<PolicyMeta>(&policy::pods(&gate).definition(), true)
            .await
            .map(drop)
            .or_else(unsupported)?;
        for name in &adopts {
            let adoption = Decision::new(Action::Adopted, by, now);
            self.decide(&self.shown_node(name, None)?, &adoption, &Labels::new()).await?;
        }
        for policy in
            [policy::pods(&gate), policy::taints(), policy::names(&gate, &self.read(gate::node_names))]
        {
            self.put_policy(&policy).await?;
        }
        self.catch_up(|cluster| gate::current(cluster).is_some() && gate::view(cluster).missing.is_empty())
            .await;
        self.quarantine_strangers().await?;
        self.await_gate(&random_word(20)?, true).await?;
        self.record(
            by,
            "",
            format!("Turned the gate on, with {} exempt.", gate.exempt_namespaces.join(", ")),
        )
        .await;
        Ok(self.admission().gate)
    }

    /// Removes every policy, and with them the rejections. A node that waits keeps the quarantine taint.
    pub async fn gate_off(&self, by: &str) -> Result<GateView> {
        self.ensure_readable(POLICY_KIND)?;
        let had_policies = self.read(|cluster| cluster.admission.policies.all().next().is_some());
        self.quarantine_strangers().await?;
        // The last to go is the one whose end the dry run shows.
        for name in [policy::REJECTED].into_iter().chain(policy::GATE) {
            self.remove_policy(name).await?;
        }
        self.catch_up(|cluster| cluster.admission.policies.all().next().is_none()).await;
        if had_policies {
            self.await_gate(&random_word(20)?, false).await?;
            self.record(by, "", "Turned the gate off.").await;
        }
        Ok(self.admission().gate)
    }

    /// Rewrites the policies that judge a node. Those of an older Drover take a server that runs only etcd
    /// for a worker, and would refuse its approval as a server.
    pub(super) async fn update_gate(&self) -> Result<()> {
        let Some(gate) = self.read(gate::current) else { return Ok(()) };
        self.put_policy(&policy::pods(&gate)).await?;
        self.put_policy(&policy::taints()).await?;
        tokio::time::sleep(RELOAD).await;
        Ok(())
    }

    /// Brings the gate's list of nodes up to date.
    pub(super) async fn list_nodes(&self) -> Result<()> {
        retrying(|| async {
            let Some((version, policy)) = self.read(gate::stale_names) else { return Ok(()) };
            error::unless(Reason::NotFound, self.patch::<PolicyMeta>(&version, policy.definition()).await)
        })
        .await
    }

    /// Gives the API server and the node controller their moment to act on an approval.
    pub(super) async fn await_passage(&self, name: &str) {
        if self.read(gate::current).is_some()
            && let Err(problem) = self.await_gate(name, false).await
        {
            tracing::warn!("{problem}");
        }
        let is_held = |node: &Node| {
            node.taints.iter().any(|taint| taint.key == drover_model::admission::decision::NOT_READY_TAINT)
        };
        let lifted = self.wait_for(|cluster| (!cluster.nodes.named(name).is_some_and(is_held)).then_some(()));
        let _ = tokio::time::timeout(TAINT_LIFTED, lifted).await;
    }

    async fn quarantine_strangers(&self) -> Result<()> {
        let strangers: Vec<Node> = self.read(|cluster| {
            let waiting = cluster.nodes.all().filter(|node| admission::is_waiting(cluster, node));
            waiting.filter(|node| decision::lacks_quarantine(node)).cloned().collect()
        });
        for node in &strangers {
            error::unless(Reason::NotFound, self.quarantine(node).await)?;
        }
        Ok(())
    }
}

/// Reads the refusal of a dry run, before any node has been changed.
fn unsupported(problem: Problem) -> Result<()> {
    match problem.reason {
        Reason::Conflict => Ok(()),
        Reason::NotFound => {
            let message = "This cluster has no validating admission policies.";
            Err(Problem::new(Reason::Invalid, message, "The gate needs Kubernetes 1.30 or later."))
        }
        _ => Err(problem),
    }
}
