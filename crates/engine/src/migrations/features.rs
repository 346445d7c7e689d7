//! What the files have that a target cannot keep: owners, attributes, inode flags and their like.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use drover_model::{
    Problem, Reason,
    plan::{Findings, Plan},
    units,
};
use drover_mover::events::{Feature, Use};
use futures::future::join_all;

use super::is_passing;
use crate::{Engine, Result, pods};

/// Every disk that a node keeps volumes on has these, so they alone are not worth a probe. A pass checks them anyway.
const COMMON: [Feature; 7] = {
    use Feature::*;
    [Owners, Modes, HardLinks, Symlinks, SubsecondMtime, CaseSensitiveNames, Reflinks]
};

/// What the last probe of each volume found its files to use.
#[derive(Default)]
pub(super) struct InUse(Mutex<BTreeMap<String, Vec<Use>>>);

impl InUse {
    pub(super) fn note(&self, volume: String, uses: Vec<Use>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(volume, uses);
    }

    fn of(&self, plan: &Plan) -> Vec<Use> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        plan.volumes.iter().filter_map(|it| all.get(&it.volume)).flatten().cloned().collect()
    }
}

/// Adds what each target's folder cannot keep. A volume that has yet to be provisioned shows that in the first pass.
pub(super) async fn compare(engine: &Engine, outline: &Plan, findings: &mut Findings) -> Result<()> {
    let uses = engine.0.measurements.features.of(outline);
    let is_unusual = uses.iter().any(|it| !COMMON.contains(&it.feature))
        || outline.volumes.iter().any(|it| it.target_storage.is_some());
    let folders = Vec::from_iter(findings.folders.iter().filter(|_| is_unusual && !uses.is_empty()));
    let tried =
        join_all(folders.iter().map(|(node, folder)| pods::probe_abilities(engine, node, folder))).await;
    for ((node, _), lacks) in folders.into_iter().zip(tried) {
        let lacks = match lacks {
            Err(problem) if is_passing(&problem) => return Err(problem),
            lacks => lacks.unwrap_or_default(),
        };
        for lost in uses.iter().filter(|it| lacks.contains(&it.feature)) {
            match lost.feature.can_be_dropped() {
                true => findings.node_warnings.entry(node.clone()).or_default().push(loss(node, lost)),
                false => _ = findings.node_blockers.entry(node.clone()).or_insert(loss(node, lost)),
            }
        }
    }
    Ok(())
}

pub(super) fn loss(node: &str, Use { feature, files, example }: &Use) -> Problem {
    let which = if *files == 1 {
        format!("{example} has")
    } else {
        format!("{} files have, such as {example}", units::count(*files))
    };
    let remedy = match feature.can_be_dropped() {
        true => "The files are copied without that.",
        false => "Choose another class or node. For NFS, an export with no_root_squash may do.",
    };
    Problem::new(
        Reason::CannotKeep,
        format!("The new volume on {node} cannot keep {}, which {which}.", in_words(*feature)),
        remedy,
    )
}

fn in_words(feature: Feature) -> &'static str {
    match feature {
        Feature::Owners => "owners",
        Feature::Modes => "modes",
        Feature::UserAttributes => "user.* attributes",
        Feature::TrustedAttributes => "trusted.* attributes",
        Feature::Acls => "ACLs",
        Feature::FileCapabilities => "file capabilities",
        Feature::HardLinks => "hard links",
        Feature::Symlinks => "symbolic links",
        Feature::SpecialFiles => "FIFOs, sockets or device nodes",
        Feature::SubsecondMtime => "times finer than a second",
        Feature::CaseSensitiveNames => "names that differ only in case",
        Feature::Reflinks => "reflinks",
        Feature::Immutable => "the immutable flag",
        Feature::AppendOnly => "the append-only flag",
        Feature::NoCopyOnWrite => "the no-copy-on-write flag",
        Feature::NoDump => "the no-dump flag",
        Feature::NoAtime => "the no-atime flag",
        Feature::Sync | Feature::DirSync => "the flag for synchronous writes",
        Feature::Unknown => "something that only a newer Drover knows",
    }
}
