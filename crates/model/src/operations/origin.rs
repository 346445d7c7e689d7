//! The earlier copy that a restore or a recovery goes back to.

use std::ops::ControlFlow::Continue;

use crate::steps::sources::{FromStandby, FromStore, KeptFolder};
use crate::{
    Migration, Problem,
    archive::Receipt,
    copies::{self, Role},
    group,
    steps::{
        archive,
        context::{Context, Flow, Source},
    },
    units,
};

pub(super) enum Origin<'a> {
    Archive(FromStore<'a>),
    Folder(KeptFolder<'a>),
    Standby(KeptFolder<'a>),
}

impl<'a> Origin<'a> {
    pub(super) fn read(Migration { spec, status, .. }: &'a Migration) -> Self {
        match spec.restore_copy.as_ref().filter(|_| spec.restore.is_none()) {
            Some(copy) => {
                let folder = KeptFolder { wanted: &copy.volume, copy: status.restored_copy.as_ref() };
                if status.standby.is_some() { Self::Standby(folder) } else { Self::Folder(folder) }
            }
            None => Self::Archive(FromStore { receipt: status.restored_from.as_ref() }),
        }
    }

    pub(super) fn source(&self) -> &dyn Source {
        match self {
            Self::Archive(source) => source,
            Self::Folder(source) => source,
            Self::Standby(_) => &FromStandby,
        }
    }

    /// The start of the last message.
    pub(super) fn done(&self) -> String {
        let id = match self {
            Self::Archive(source) => source.receipt.map(|receipt| &*receipt.id),
            Self::Folder(source) => source.copy.map(|copy| &*copy.id),
            Self::Standby(source) => {
                let moment = source.copy.and_then(|copy| copy.moment).unwrap_or_default();
                return format!("With every write up to {}, failed over", units::instant(moment));
            }
        };
        format!("Restored {}", id.unwrap_or_default())
    }

    /// Fails the attempt if the copy is in a store that cannot be used. Continues with the archive, if it is one.
    pub(crate) fn check_store<'c>(&self, cx: &Context<'c>) -> Flow<Option<&'c Receipt>> {
        if let Self::Archive(_) = self { archive::check_store(cx) } else { Continue(None) }
    }

    /// Records the copy. The first one that an attempt finds stays its own. `found` is what the store has offered.
    pub(super) fn choose(
        &self,
        cx: &Context,
        found: Option<&Receipt>,
        warnings: impl Fn(&Receipt) -> Vec<Problem>,
    ) -> Flow {
        let group = || group::of_record(cx.cluster, cx.migration);
        match (self, found) {
            (Self::Archive(FromStore { receipt: None }), Some(found)) => match group() {
                Ok(group) if found.fills(&group) => cx.record(|status| {
                    status.restored_from = Some(found.clone());
                    status.warnings.extend(
                        [found.stranger_in(cx.cluster), found.omission()]
                            .into_iter()
                            .flatten()
                            .chain(warnings(found)),
                    );
                }),
                Ok(group) => cx.fail(found.foreign_to(&group.subject())),
                Err(problem) => cx.fail(problem),
            },
            (
                Self::Folder(KeptFolder { wanted, copy: None })
                | Self::Standby(KeptFolder { wanted, copy: None }),
                _,
            ) => {
                match group().and_then(|group| copies::named(cx.cluster, &group, wanted, cx.now)) {
                    // It has changed its role since the volumes were listed.
                    Ok(found) if (found.copy.role == Role::Standby) != matches!(self, Self::Standby(_)) => {
                        cx.interfered(format!("The copy {wanted} was changed"))
                    }
                    Ok(found) => cx.record(|status| {
                        status.warnings.extend(found.warning());
                        for (volume, copy) in status.volumes.iter_mut().zip(found.volumes) {
                            volume.restored_volume = Some(copy);
                        }
                        status.restored_copy = Some(found.copy);
                    }),
                    Err(problem) => cx.fail(problem),
                }
            }
            _ => Continue(()),
        }
    }
}
