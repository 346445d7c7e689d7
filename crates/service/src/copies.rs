//! Discarding the copies that moves have left behind. [`crate::restores`] takes one back into use.

use drover_engine::copies::{self, LastCopy};
use drover_model::Key;
use drover_model::kept::KeptCopy;
use drover_model::rights::Right;

use crate::{Caller, Done, Result};

/// Marks the kept copy in `volume` for deletion.
pub async fn discard(caller: &Caller, volume: &str, last: LastCopy) -> Result<Done<KeptCopy>> {
    find(caller, Right::Discard, volume).await?;
    let copy = copies::discard(&caller.engine, volume, last, &caller.name().await).await?;
    let fate = match caller.engine.read(|cluster| cluster.nodes.named(&copy.node).is_some()) {
        true if copy.node_offline => "is marked for deletion, which waits until that node is back online",
        true => "is marked for deletion",
        false => "is forgotten. That node was removed, so its folder stays on its disk",
    };
    Ok(Done { message: format!("The copy of {} on {} {fate}.", copy.claim.name, copy.node), value: copy })
}

/// Marks every copy that one move has left for deletion.
pub async fn discard_source(caller: &Caller, migration: &Key, last: LastCopy) -> Result<Vec<KeptCopy>> {
    caller.require_in(Right::Discard, &migration.namespace).await?;
    Ok(copies::discard_source(&caller.engine, migration, last, &caller.name().await).await?)
}

/// Looks up a kept copy, and requires `right` in its claim's namespace. If there is no such copy, only a
/// caller who has the right in the whole cluster is told so.
pub(crate) async fn find(caller: &Caller, right: Right, volume: &str) -> Result<KeptCopy> {
    let copy = copies::kept_copy(&caller.engine, volume);
    caller.require(right, copy.as_ref().map_or("", |copy| &copy.claim.namespace)).await?;
    Ok(copy?)
}
