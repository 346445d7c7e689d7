use super::Migration;

/// What one of Drover's pods is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Send,
    Receive,
    /// A sender on the target node, which reads a kept copy.
    Seed,
    Pull,
    /// Has the kubelet mount the source, until the sender has borrowed that mount.
    MountSource,
    /// The same for the target and the receiver.
    MountTarget,
    /// Freezes the workload for an archive.
    Pause,
    /// Thaws it, if the pod that froze it does not.
    Thaw,
}

impl Task {
    pub fn word(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Seed => "seed",
            Self::Pull => "pull",
            Self::MountSource => "mount-source",
            Self::MountTarget => "mount-target",
            Self::Pause => "pause",
            Self::Thaw => "thaw",
        }
    }

    /// The name has the attempt in it, so that a stalled engine cannot reach a later attempt's movers.
    pub fn pod_name(self, migration: &Migration, volume: usize) -> String {
        match &migration.status.standby {
            Some(standby) if matches!(self, Self::Send | Self::Receive) => {
                self.standby_pod_name(&standby.stem, standby.epoch)
            }
            _ => format!("{}-{}-{volume}-{}", self.word(), migration.short_uid(), migration.status.attempt),
        }
    }

    /// A standby has one pod at each end, for all of its volumes.
    pub(crate) fn standby_pod_name(self, stem: &str, epoch: u32) -> String {
        format!("standby-{}-{stem}-{epoch}", self.word())
    }
}
