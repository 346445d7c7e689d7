//! Commands to one record's movers and to its store. `volume` is an index into the record's volumes.

use crate::{
    cluster::{Image, Mount},
    migration::{PassKind, Task},
};

#[derive(Clone, Debug, PartialEq)]
pub enum MoverCommand {
    /// Creates the mover's pod. Only a receiver may write to its data.
    Create { volume: usize, task: Task, node: String, mount: Mount },
    /// Gives the pod with this UID the program. With a peer, the pod also gets its key and starts to run.
    Launch { volume: usize, task: Task, uid: String, has_peer: bool },
    /// Starts a pass on all volumes. Its reports go to [`Observed::hear`](super::Observed::hear).
    StartPass { number: u32, kind: PassKind },
    /// Renames an empty, newly provisioned folder to the first of `names` that is free. Gives `Renamed`.
    RenameFolder { volume: usize, path: String, names: Vec<String> },
    /// Creates a pod on the target whose containers have these images and cannot start.
    PullImages { pod: String, images: Vec<Image>, secrets: Vec<String> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreCommand {
    WriteReceipt,
    /// Removes the files of an archive that got no receipt, as far as the store answers.
    RemovePartialArchive,
}
