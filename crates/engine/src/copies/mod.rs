//! The copies of a claim's data: looking at them, discarding them, and taking one back into use.

mod adopt;
mod discard;
mod guard;
mod sight;

pub use adopt::Adoption;
pub use discard::LastCopy;
use drover_model::{
    Problem, Reason,
    kept::{self, KeptCopy},
};

use crate::{Engine, Result};

impl Engine {
    pub fn kept_copy(&self, volume: &str) -> Result<KeptCopy> {
        self.read(|cluster| kept::describe(cluster, cluster.volumes.named(volume)?)).ok_or_else(|| {
            let message = format!("There is no kept copy named {volume:?}.");
            Problem::new(Reason::NotFound, message, "List them with `drover copies list -A`.")
        })
    }
}
