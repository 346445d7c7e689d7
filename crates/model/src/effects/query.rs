//! Questions about one record that the watches cannot answer. Each names the [`Outcome`](super::Outcome) it gives.

use crate::{copies::CopyLocation, migration::Task};

#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// Makes the plan again, with what only the API server and the kubelets can tell. Gives `Checked`.
    Check { after_pass: u32 },
    /// Walks the folders that these movers of a volume have. Gives `Measured`.
    MeasureFolders { volume: usize, tasks: Vec<Task> },
    /// Finds the latest warning Event about an object in Drover's namespace. Gives `Warning`.
    LatestWarning { name: String, uid: String },
    /// Asks the source's kubelet what it runs, and then lists the namespace's pods past any cache. Gives `Listed`.
    ListWriters,
    /// Asks the source's kubelet what it runs, or every kubelet if the source is on shared storage. Gives `Running`.
    AskKubelet,
    /// Reads the claims whole, and makes the manifests of their successors. Gives `Manifests`.
    ReadClaims,
    /// Gives `Log`.
    ReadMoverLog,
    /// Finds the archive to restore, or tries whether the store can be written to. Gives `Store`.
    CheckStore,
    /// Sees whether a copy is really there. Gives `Inspected`.
    Inspect(CopyLocation),
}
