//! The copies of a claim's data: looking at them, discarding them, and taking one back into use.

mod adopt;
mod discard;
mod guard;
mod sight;

pub(crate) use adopt::give_volume;
pub use adopt::{Adoption, adopt, adoption};
pub use discard::{LastCopy, discard, discard_source};
pub(crate) use discard::{archive_objection, check_archive_deletion};
use drover_model::{
    Problem, Reason,
    kept::{self, KeptCopy},
};
pub(crate) use guard::guard_stale_folders;
pub(crate) use sight::{deletion_objection, inspect};

use crate::{Engine, Result};

pub fn kept_copy(engine: &Engine, volume: &str) -> Result<KeptCopy> {
    engine.read(|cluster| kept::describe(cluster, cluster.volumes.named(volume)?)).ok_or_else(|| {
        let message = format!("There is no kept copy named {volume:?}.");
        Problem::new(Reason::NotFound, message, "List them with `drover copies list -A`.")
    })
}
