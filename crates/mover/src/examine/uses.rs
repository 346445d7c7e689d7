//! The features that a tree's entries really have.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;

use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::disk::{FileSystem, Kind, Node, Root, Stat, join, open_for_reading, vanished, walk};
use crate::error::{Context, Result};
use crate::events::{Feature, Use};
use crate::sys::shares_extents;
use crate::tally::Tally;
use crate::threads::lock;
use crate::wire::Extras;

/// Hashes of a folder's names in lower case.
type Names = Mutex<HashSet<u64>>;

pub fn uses(root: &Root) -> Result<Vec<Use>> {
    let (tally, hasher) = (Mutex::new(Tally::default()), RandomState::new());
    let may_share = matches!(FileSystem::of(&root.fd), FileSystem::Xfs | FileSystem::Btrfs);
    let count = |features: Vec<Feature>, path: &[u8]| {
        let mut tally = lock(&tally);
        features.into_iter().for_each(|feature| tally.add(feature, || path.to_vec()));
    };
    count(features(root.fd.as_fd(), b".", &root.stat, b"", false)?, b"");
    walk(root, Names::default(), |folder, found| {
        for entry in found {
            let path = join(&folder.path, &entry.name);
            let mut features = features(folder.fd(), &entry.name, &entry.stat, &path, may_share)?;
            let folded = match str::from_utf8(&entry.name) {
                Ok(name) => name.to_lowercase().into_bytes(),
                Err(_) => entry.name.to_ascii_lowercase(),
            };
            if !lock(&folder.tag).insert(hasher.hash_one(folded)) {
                features.push(Feature::CaseSensitiveNames);
            }
            count(features, &path);
            entry.descend = (entry.stat.kind == Kind::Dir).then(Names::default);
        }
        Ok(())
    })?;
    Ok(lock(&tally).uses())
}

fn features(dir: BorrowedFd, name: &[u8], stat: &Stat, path: &[u8], may_share: bool) -> Result<Vec<Feature>> {
    let opened = match stat.kind.is_special() {
        true => Node::pin(dir, name),
        false => open_for_reading(dir, name, OFlags::empty()).and_then(Node::new),
    };
    let node = match vanished(opened) {
        // A file server holds a lease on it, which is not worth waiting for.
        Err(Errno::WOULDBLOCK) => None,
        node => node.on("examine", path)?,
    };
    let Some(node) = node else { return Ok(Vec::new()) };
    let (meta, extras) = node.kept_meta(Extras::NONE, path)?;
    let has_attribute = |start: &[u8]| meta.xattrs.iter().any(|(name, _)| name.starts_with(start));
    let Stat { kind, links, mtime, .. } = node.stat;
    let found = [
        // A target that squashes root changes even root's files, so every entry has these two.
        (Feature::Owners, true),
        (Feature::Modes, true),
        (Feature::UserAttributes, has_attribute(b"user.")),
        (Feature::Acls, has_attribute(b"system.")),
        (Feature::FileCapabilities, has_attribute(b"security.capability")),
        (Feature::HardLinks, kind != Kind::Dir && links > 1),
        (Feature::Symlinks, kind == Kind::Symlink),
        (Feature::SpecialFiles, kind.is_special() && kind != Kind::Symlink),
        (Feature::SubsecondMtime, mtime.1 != 0),
        (Feature::Reflinks, may_share && kind == Kind::File && shares_extents(&node.fd)),
    ];
    Ok(found
        .into_iter()
        .filter_map(|(feature, has)| has.then_some(feature))
        .chain(extras.features())
        .collect())
}
