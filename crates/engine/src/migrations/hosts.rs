//! Finding out what the source and the targets have at a workload's host paths.

use std::{collections::BTreeMap, sync::Mutex};

use drover_model::{
    OperationKind, Problem, Reason, Timestamp,
    cluster::Content,
    plan::{Findings, Plan},
    units,
};
use futures::{StreamExt, TryStreamExt};

use super::is_passing;
use crate::{Engine, Result, access::lock, kubelet, pods};

const REUSE_SECONDS: f64 = 60.0;
const NODES_AT_ONCE: usize = 16;

type Contents = BTreeMap<String, Content>;
/// A node, and the paths to look at there.
type Question = (String, Vec<String>);

/// A result is cached only if it found everything, so that an admin's fix is seen at once.
#[derive(Default)]
pub(super) struct Seen(Mutex<BTreeMap<Question, (Timestamp, Contents)>>);

/// The folder of a volume that names no node is looked for on every node.
pub(super) async fn look_at_hosts(
    engine: &Engine,
    plan: &Plan,
    targets: &[&str],
    operation: OperationKind,
    may_reuse: bool,
) -> Result<Findings> {
    let unplaced = plan.volumes.iter().filter(|volume| volume.lacks_affinity && operation.carries_data());
    let paths: Vec<_> =
        plan.host_paths.iter().cloned().chain(unplaced.map(|volume| volume.path.clone())).collect();
    let is_everywhere = paths.len() > plan.host_paths.len();
    let is_wanted = |node: &str| is_everywhere || node == plan.source_node || targets.contains(&node);
    let nodes: Vec<String> = engine.read(|cluster| {
        let online =
            cluster.nodes.all().filter(|node| node.ready && !paths.is_empty() && !targets.is_empty());
        online.map(|node| node.meta.name.clone()).filter(|node| is_wanted(node)).collect()
    });
    let paths = &paths;
    let look = |node: String| async move {
        match contents(engine, &node, paths, may_reuse && !is_everywhere).await {
            Err(problem) if is_passing(&problem) => Err(problem),
            outcome => Ok((node, outcome)),
        }
    };
    let looks: Vec<_> = futures::stream::iter(nodes).map(look).buffered(NODES_AT_ONCE).try_collect().await?;
    let mut findings = Findings::default();
    for (node, outcome) in looks {
        match outcome {
            Ok(Some(contents)) => drop(findings.hosts.insert(node, contents)),
            // A silent node is named by the rest of the survey, if it matters.
            Ok(None) => {}
            Err(problem) if node == plan.source_node => findings.blockers.push(problem),
            Err(problem) if targets.contains(&node.as_str()) => {
                drop(findings.node_blockers.insert(node, problem))
            }
            Err(problem) => findings.warnings.push(Problem { reason: Reason::SharedFolder, ..problem }),
        }
    }
    Ok(findings)
}

async fn contents(
    engine: &Engine,
    node: &str,
    paths: &[String],
    may_reuse: bool,
) -> Result<Option<Contents>> {
    let (seen, key) = (&engine.0.measurements.hosts.0, (node.to_owned(), paths.to_vec()));
    lock(seen).retain(|_, (at, _)| units::seconds_between(*at, Timestamp::now()) < REUSE_SECONDS);
    if let Some((_, contents)) = lock(seen).get(&key).filter(|_| may_reuse) {
        return Ok(Some(contents.clone()));
    }
    lock(seen).remove(&key);
    if kubelet::is_silent(engine, node).await? {
        return Ok(None);
    }
    let contents = pods::probe_host(engine, node, paths).await?;
    if contents.values().all(|content| matches!(content, Content::Data | Content::Special)) {
        lock(seen).insert(key, (Timestamp::now(), contents.clone()));
    }
    Ok(Some(contents))
}
