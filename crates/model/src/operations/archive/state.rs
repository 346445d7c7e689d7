use crate::{
    Migration, Phase,
    archive::{Receipt, Stage, Taken},
};

/// The part of a record that only an archive has.
pub(crate) struct Archive<'a> {
    pub stops_workload: bool,
    pub phase: ArchivePhase<'a>,
}

/// The stored phase is `Finishing` while the workload is stopped for packing, and otherwise `Copying` from then on.
#[derive(Clone, Copy)]
pub(crate) enum ArchivePhase<'a> {
    Preparing,
    Stopping,
    Packing,
    /// The files are in the store. The workload is put back, and they are read back and given their receipt.
    Storing {
        receipt: &'a Receipt,
        is_read_back: bool,
    },
}

impl<'a> Archive<'a> {
    pub(crate) fn read(Migration { spec, status, .. }: &'a Migration) -> Self {
        let phase = match (status.phase, &status.archive) {
            (Phase::Preparing, _) => ArchivePhase::Preparing,
            (Phase::Stopping, _) => ArchivePhase::Stopping,
            (_, Some(Taken { stage, receipt })) if *stage >= Stage::Packed => {
                ArchivePhase::Storing { receipt, is_read_back: *stage >= Stage::ReadBack }
            }
            _ => ArchivePhase::Packing,
        };
        Self { stops_workload: spec.stop, phase }
    }
}
