//! Carries out admission's chores.

use drover_model::{
    Reason, Timestamp,
    admission::chores::{Chore, chores},
};
use kube::api::DeleteParams;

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
        Chore::Quarantine(node) => engine.quarantine(&engine.shown_node(&node, None)?).await,
        Chore::ListNodes => engine.list_nodes().await,
        Chore::RemoveToken(token) => engine.delete::<TokenMeta>(&token, DeleteParams::default()).await,
        Chore::RemoveNote(note) => engine.delete::<NoteMeta>(&note, api::only_if_unchanged(&note)).await,
        Chore::Sweep { run } => engine.remove_probes(&run).await.map(drop),
        Chore::Readmit(node) => engine.readmit(&engine.shown_node(&node, None)?).await,
        Chore::Check(node) => engine.start_checks(&node, None).await,
    }
}
