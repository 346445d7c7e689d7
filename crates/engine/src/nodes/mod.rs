//! Admitting nodes: invitations, the gate, fitness checks, an admin's decisions, and retirement.

mod authority;
mod checks;
mod decide;
mod gate;
mod invite;
mod policies;
mod recovery;
mod retire;
mod upkeep;

use std::time::Duration;

pub(crate) use checks::Runs;
pub use checks::{check_node, end_checks, start_checks};
pub use decide::{approve, cordon, reject, revoke};
use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    admission::{self, AdmissionView, RECORD, RECORD_LABEL},
    cluster::Node,
};
pub use gate::{gate_off, gate_on};
pub use invite::{invite, revoke_invitation};
pub use recovery::{confirm_off, seems_dead};
pub(crate) use recovery::{mark_for_recovery, take_out_of_service};
pub use retire::{plan_retirement, retire};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use upkeep::upkeep;

use crate::{Engine, Result};

/// How often to try a conditional write. A heartbeat or a controller can change an object between the read
/// and the write.
const TRIES: usize = 6;
const INDEX_LAG: Duration = Duration::from_secs(5);

/// The gate, the open invitations and the rejected names.
pub fn admission(engine: &Engine) -> AdmissionView {
    engine.read(|cluster| admission::view(cluster, Timestamp::now()))
}

/// Looks up a node. If `uid` is given, fails when another Node object has the name.
fn find_node(engine: &Engine, name: &str, uid: Option<&str>) -> Result<Node> {
    let node = engine.read(|cluster| cluster.node(name).cloned())?;
    if uid.is_some_and(|uid| uid != node.meta.uid) { Err(replaced(name)) } else { Ok(node) }
}

/// Waits for the index to show a creation or a deletion, so that the caller's next read agrees with it.
async fn catch_up(engine: &Engine, has_caught_up: impl Fn(&Cluster) -> bool) {
    let _ = tokio::time::timeout(INDEX_LAG, engine.wait_for(|cluster| has_caught_up(cluster).then_some(())))
        .await;
}

/// Fails if Drover may not watch this kind. Its absence from the index would otherwise look like an empty
/// list.
pub fn ensure_readable(engine: &Engine, kind: &str) -> Result<()> {
    engine.read(|cluster| cluster.admission.unreadable.get(kind).cloned()).map_or(Ok(()), Err)
}

fn replaced(name: &str) -> Problem {
    let message = format!("{name} has been removed and has joined again since it was shown.");
    Problem::new(Reason::Interference, message, "Look at the new node before deciding about it.")
}

async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 1..TRIES {
        match attempt().await {
            Err(problem) if problem.reason == Reason::Conflict => {
                tokio::time::sleep(Duration::from_millis(50)).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Builds the metadata of an object that carries `record` in an annotation, labelled so that the index
/// watches it.
fn recorded(namespace: &str, name: &str, what: &str, record: &impl Serialize) -> Value {
    let annotations = json!({ RECORD: json!(record).to_string() });
    json!({ "namespace": namespace, "name": name, "labels": { RECORD_LABEL: what }, "annotations": annotations })
}

/// Returns uniformly random lower-case letters and digits.
fn random_word(length: usize) -> Result<String> {
    let mut word = String::new();
    while word.len() < length {
        let mut bytes = [0; 64];
        SystemRandom::new().fill(&mut bytes).map_err(|_| {
            Problem::new(
                Reason::Other,
                "This machine gave no random numbers.",
                "Check that getrandom is allowed.",
            )
        })?;
        word.extend(bytes.iter().filter_map(|byte| char::from_digit(u32::from(byte % 64), 36)));
    }
    word.truncate(length);
    Ok(word)
}
