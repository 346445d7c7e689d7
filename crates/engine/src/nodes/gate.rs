//! Turning the gate on and off.

use std::time::Duration;

use drover_model::{
    Problem, Reason, Timestamp,
    admission::{self, Action, Decision, Gate, GateView, decision, gate, policy},
    cluster::{Labels, Node},
    names,
};

use super::{
    catch_up, decide, ensure_readable, find_node,
    policies::{self, RELOAD},
    random_word, retrying,
};
use crate::{Engine, Result, access, error, index::facts::admission::PolicyMeta};

const POLICY_KIND: &str = "ValidatingAdmissionPolicy";
const TAINT_LIFTED: Duration = Duration::from_secs(2);

/// Approves the nodes in use, and returns once the API server keeps pods off all others.
///
/// `shown` is the [`GateView::adopts`] that the admin saw. If the gate is on already, this restores its
/// policies and adds to the `exempt` namespaces.
pub async fn gate_on(engine: &Engine, shown: &[String], exempt: &[String], by: &str) -> Result<GateView> {
    ensure_readable(engine, POLICY_KIND)?;
    if let Some(namespace) = exempt.iter().find(|name| !names::is_valid(name) || *name == names::NAMESPACE) {
        let message = format!("{namespace:?} is not a namespace that can be exempt.");
        return Err(Problem::new(Reason::Invalid, message, "Name that of a networking or storage add-on."));
    }
    let adopts = super::admission(engine).gate.adopts;
    if let Some(name) = adopts.iter().find(|name| !shown.contains(name)) {
        let message = format!("{name} has joined since the nodes were shown.");
        return Err(Problem::new(Reason::Interference, message, "Look at the list again."));
    }
    let now = Timestamp::now();
    let mut gate = engine.read(|cluster| {
        let new = || Gate { by: by.into(), at: now, exempt_namespaces: gate::exempt_namespaces(cluster) };
        gate::current(cluster).unwrap_or_else(new)
    });
    gate.exempt_namespaces.extend_from_slice(exempt);
    gate.exempt_namespaces.sort();
    gate.exempt_namespaces.dedup();

    engine
        .post::<PolicyMeta>(&policy::pods(&gate).definition(), true)
        .await
        .map(drop)
        .or_else(unsupported)?;
    for name in &adopts {
        let adoption = Decision::new(Action::Adopted, by, now);
        decide::decide(engine, &find_node(engine, name, None)?, &adoption, &Labels::new()).await?;
    }
    for policy in
        [policy::pods(&gate), policy::taints(), policy::names(&gate, &engine.read(gate::node_names))]
    {
        policies::put_policy(engine, &policy).await?;
    }
    catch_up(engine, |cluster| gate::current(cluster).is_some() && gate::view(cluster).missing.is_empty())
        .await;
    quarantine_waiting_nodes(engine).await?;
    policies::await_gate(engine, &random_word(20)?, true).await?;
    access::record_activity(
        engine,
        by,
        "",
        format!("Turned the gate on, with {} exempt.", gate.exempt_namespaces.join(", ")),
    )
    .await;
    Ok(super::admission(engine).gate)
}

/// Removes every policy, and with them the rejections. A node that waits keeps the quarantine taint.
pub async fn gate_off(engine: &Engine, by: &str) -> Result<GateView> {
    ensure_readable(engine, POLICY_KIND)?;
    let had_policies = engine.read(|cluster| cluster.admission.policies.all().next().is_some());
    quarantine_waiting_nodes(engine).await?;
    // The policy that `await_gate` tests with a dry run is removed last.
    for name in [policy::REJECTED].into_iter().chain(policy::GATE) {
        policies::remove_policy(engine, name).await?;
    }
    catch_up(engine, |cluster| cluster.admission.policies.all().next().is_none()).await;
    if had_policies {
        policies::await_gate(engine, &random_word(20)?, false).await?;
        access::record_activity(engine, by, "", "Turned the gate off.").await;
    }
    Ok(super::admission(engine).gate)
}

/// Rewrites the policies that judge a node. Those of an older Drover take a server that runs only etcd
/// for a worker, and would refuse its approval as a server.
pub(super) async fn update_gate(engine: &Engine) -> Result<()> {
    let Some(gate) = engine.read(gate::current) else { return Ok(()) };
    policies::put_policy(engine, &policy::pods(&gate)).await?;
    policies::put_policy(engine, &policy::taints()).await?;
    tokio::time::sleep(RELOAD).await;
    Ok(())
}

/// Brings the gate's list of nodes up to date.
pub(super) async fn sync_gate_node_list(engine: &Engine) -> Result<()> {
    retrying(|| async {
        let Some((version, policy)) = engine.read(gate::stale_names) else { return Ok(()) };
        error::unless(Reason::NotFound, engine.patch::<PolicyMeta>(&version, policy.definition()).await)
    })
    .await
}

/// Waits briefly until the gate admits pods to an approved node, and its not-ready taint is gone.
pub(super) async fn await_schedulable(engine: &Engine, name: &str) {
    if engine.read(gate::current).is_some()
        && let Err(problem) = policies::await_gate(engine, name, false).await
    {
        tracing::warn!("{problem}");
    }
    let is_held = |node: &Node| {
        node.taints.iter().any(|taint| taint.key == drover_model::admission::decision::NOT_READY_TAINT)
    };
    let lifted = engine.wait_for(|cluster| (!cluster.nodes.named(name).is_some_and(is_held)).then_some(()));
    let _ = tokio::time::timeout(TAINT_LIFTED, lifted).await;
}

async fn quarantine_waiting_nodes(engine: &Engine) -> Result<()> {
    let strangers: Vec<Node> = engine.read(|cluster| {
        let waiting = cluster.nodes.all().filter(|node| admission::is_waiting(cluster, node));
        waiting.filter(|node| decision::lacks_quarantine(node)).cloned().collect()
    });
    for node in &strangers {
        error::unless(Reason::NotFound, decide::quarantine(engine, node).await)?;
    }
    Ok(())
}

/// Interprets the refusal of a dry-run policy, so that a cluster without policies is reported before any node
/// is changed.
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
