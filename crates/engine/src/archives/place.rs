//! Which folder a store's URL means on this machine.

use std::path::Path;

use drover_model::{
    Problem, Reason,
    archive::{Location, Store},
};

use crate::Result;

/// Resolves a store's URL. `%XX` is decoded, unless a folder with that literal name exists, as Drover 0.1
/// made them.
pub(super) fn locate(store: &Store) -> Result<Location> {
    let written = store.location()?;
    Ok(match (written.unescaped(), &written) {
        (Some(plain), Location::Folder(path)) if !Path::new(path).exists() => Location::Folder(plain),
        _ => written,
    })
}

pub(super) fn is_same(a: &Store, b: &Store) -> bool {
    a.label() == b.label() || locate(a).is_ok_and(|place| Ok(place) == locate(b))
}

/// Refuses a URL that could mean two existing folders. Only new archives and schedules are checked.
pub(super) fn check_unambiguous(store: &Store) -> Result<()> {
    if store.name.is_some() {
        return Ok(());
    }
    let written = store.location()?;
    match (written.unescaped(), &written) {
        (Some(plain), Location::Folder(path)) if [&plain, path].iter().all(|it| Path::new(it).exists()) => {
            let message = format!("The store is ambiguous, since both {plain:?} and {path:?} exist.");
            let flags = |path: &str| Store::at(format!("file://{path}")).flags();
            let (first, second) = (flags(&plain), flags(&path.replace('%', "%25")));
            Err(Problem::new(
                Reason::Ambiguous,
                message,
                format!("Write {first} for the first, or {second}."),
            ))
        }
        _ => Ok(()),
    }
}
