//! Admitting nodes: invitations, the gate, fitness checks, and an admin's decisions.

mod authority;
mod checks;
mod decide;
mod gate;
mod invite;
mod policies;
mod recovery;
mod upkeep;

use std::time::Duration;

pub(crate) use checks::Runs;
use drover_model::{
    Cluster, Problem, Reason, Timestamp,
    admission::{self, AdmissionView, RECORD, RECORD_LABEL},
    cluster::Node,
};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use serde_json::{Value, json};
pub(crate) use upkeep::upkeep;

use crate::{Engine, Result};

/// A heartbeat or a controller can change an object between reading and writing it.
const TRIES: usize = 6;
const INDEX_LAG: Duration = Duration::from_secs(5);

impl Engine {
    /// The gate, the open invitations and the rejected names.
    pub fn admission(&self) -> AdmissionView {
        self.read(|cluster| admission::view(cluster, Timestamp::now()))
    }

    /// With a `uid`, only that Node object.
    fn shown_node(&self, name: &str, uid: Option<&str>) -> Result<Node> {
        let node = self.read(|cluster| cluster.node(name).cloned())?;
        if uid.is_some_and(|uid| uid != node.meta.uid) { Err(replaced(name)) } else { Ok(node) }
    }

    /// Lets the index catch up with a creation or a deletion, so that the caller's next look agrees.
    async fn catch_up(&self, has_caught_up: impl Fn(&Cluster) -> bool) {
        let _ =
            tokio::time::timeout(INDEX_LAG, self.wait_for(|cluster| has_caught_up(cluster).then_some(())))
                .await;
    }

    /// Fails if the index lacks a kind, which would otherwise pass for there being none.
    pub fn ensure_readable(&self, kind: &str) -> Result<()> {
        self.read(|cluster| cluster.admission.unreadable.get(kind).cloned()).map_or(Ok(()), Err)
    }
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

/// The metadata of an object that the index follows for its record.
fn recorded(namespace: &str, name: &str, what: &str, record: &impl Serialize) -> Value {
    let annotations = json!({ RECORD: json!(record).to_string() });
    json!({ "namespace": namespace, "name": name, "labels": { RECORD_LABEL: what }, "annotations": annotations })
}

/// Lower-case letters and digits, each as likely as any other.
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
