//! Carries out admission's chores.

use drover_model::{
    Reason, Timestamp,
    admission::chores::{Chore, chores},
};
use kube::api::DeleteParams;

use super::{checks, decide, find_node, gate, policies, recovery};
use crate::{
    Engine, Result, api, error,
    index::facts::admission::{NoteMeta, TokenMeta},
};

/// Tries every chore, and returns the first failure.
pub(crate) async fn upkeep(engine: &Engine) -> Result<()> {
    let mut outcome = Ok(());
    for chore in engine.read(|cluster| chores(cluster, Timestamp::now())) {
        outcome = outcome.and(error::unless(Reason::NotFound, perform(engine, chore).await));
    }
    outcome
}

async fn perform(engine: &Engine, chore: Chore) -> Result<()> {
    match chore {
        Chore::Quarantine(node) => decide::quarantine(engine, &find_node(engine, &node, None)?).await,
        Chore::ListNodes => gate::sync_gate_node_list(engine).await,
        Chore::RemoveToken(token) => engine.delete::<TokenMeta>(&token, DeleteParams::default()).await,
        Chore::RemoveNote(note) => engine.delete::<NoteMeta>(&note, api::only_if_unchanged(&note)).await,
        Chore::RejectAgain(rejection) => {
            policies::set_rejection(engine, &rejection.node, Some(&rejection)).await
        }
        Chore::Sweep { run } => checks::remove_probes(engine, &run).await.map(drop),
        Chore::Readmit(node) => recovery::readmit(engine, &find_node(engine, &node, None)?).await,
        Chore::Check(node) => checks::start_checks(engine, &node, None).await,
    }
}
