//! What a controlling program says to a mover and hears from it, one JSON object a line.

use serde::{Deserialize, Serialize};

/// Asks a following sender for one pass. A line that is not a JSON object asks for the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// Repeated in the pass's events. Asking again for an id that is queued or running adds no
    /// pass, and asking for one that has ended repeats its last event.
    pub id: Option<String>,
    /// Also read the whole target back, past the page cache, and mend what differs.
    pub read_back: bool,
    /// The source must be quiet. Once the target is equal and on disk, the receiver stops for good.
    pub seal: bool,
    /// Bytes a second for this pass, in place of `--limit`. Zero means no limit.
    pub limit: Option<u64>,
    /// In place of a pass: let go of the source, and leave with the receiver what the next sender needs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hand_over: bool,
    /// After the seal: read the whole source again, and compare it with what was delivered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compare: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The receiver accepts connections.
    Listening {
        addr: String,
    },
    /// The first line that `attach` or `pause` prints: the sender or the guard is there, and takes requests.
    Attached,
    Progress(Progress),
    PassDone(PassDone),
    /// The sender holds nothing of the source open. Until the next pass, a new sender can go on from here.
    HandedOver {
        id: Option<String>,
        /// What the receiver now keeps. With none, the next sender reads both copies in full.
        bytes: u64,
    },
    Error(Failure),
    Measured(Measured),
    Abilities(Abilities),
    /// Nothing in the folder is immutable or append-only any more.
    Unlocked {
        /// How many entries were.
        files: u64,
    },
    Packed(Packed),
    Unpacked(Unpacked),
    /// Every process of the pods has stopped.
    Frozen,
    Thawed(Thawed),
    /// How a standby stands. Its receiver says so after each round, and for each plain request.
    Standby(Standing),
    /// An event from a newer mover.
    #[serde(other)]
    Unknown,
}

/// How far a pass has come. Totals grow while the source is still being walked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub id: Option<String>,
    /// File data, less holes, that this pass has to look at.
    pub bytes_total: u64,
    /// The part of `bytes_total` that was sent or found equal.
    pub bytes_done: u64,
    pub files_total: u64,
    pub files_done: u64,
    /// Bytes put on the wire.
    pub bytes_sent: u64,
}

/// A pass is verified and on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassDone {
    pub id: Option<String>,
    /// Bytes put on the wire, or copied past it by a receiver on the same machine.
    pub bytes_sent: u64,
    /// File data written to the target, before compression.
    pub bytes_changed: u64,
    /// File data that was reflinked, and so neither read nor written.
    pub bytes_cloned: u64,
    /// File data in the whole source, less holes.
    pub bytes_total: u64,
    /// Entries in the whole source, of any type.
    pub files_total: u64,
    pub files_changed: u64,
    pub seconds: f64,
    /// The part of `seconds` spent waiting on the rate limit.
    pub throttled_seconds: f64,
    pub read_back: bool,
    /// Differences that the read-back found on the target, and that were then mended.
    pub mended: u64,
    /// File data read from the source, because it had changed or nothing proved that it had not.
    pub bytes_read: u64,
    /// File data that was not read, because the disk had written nothing there.
    pub bytes_skipped: u64,
    /// Why files were read in full, although their writes were to be tracked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untracked: Option<String>,
    /// The files that a comparison found unlike what was delivered.
    pub files_differing: u64,
    /// The path of one of them, in quotes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differing_example: Option<String>,
    /// The receiver has confirmed that it will never write again.
    pub sealed: bool,
    pub target_free_bytes: u64,
    /// Absent where the file system does not count inodes.
    pub target_free_inodes: Option<u64>,
    /// What the whole source uses and the target could not keep.
    pub dropped: Vec<Use>,
    /// The sender lacks `CAP_SYS_ADMIN`, so any `trusted.*` attributes were neither copied nor counted.
    pub trusted_unseen: bool,
    /// What a sealed standby holds, if that is one whole round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<Box<Round>>,
}

/// A standby's last committed round, and what keeps it from the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub round: Option<Round>,
    /// It takes no further round in this epoch.
    pub sealed: bool,
    /// The sender has a connection.
    pub connected: bool,
    /// Why the last try gave no round.
    pub trouble: Option<Failure>,
    /// How much of the source the first pass has brought so far.
    pub bytes_filled: u64,
}

/// One moment of all of a standby's folders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    pub number: u64,
    /// It has every write that was made before this time, in nanoseconds since 1970 by the source's clock.
    pub moment: i64,
    /// How long ago that was. This rests on no two clocks agreeing.
    pub age_seconds: f64,
    /// A workload at rest is not paused.
    pub paused_seconds: Option<f64>,
    pub bytes_sent: u64,
    /// Why files were read in full, although their writes were to be tracked.
    pub untracked: Option<String>,
    pub folders: Vec<Contents>,
}

/// What a round found in one folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    /// File data, less holes.
    pub bytes: u64,
    pub files: u64,
    /// One number for all names and their status.
    pub census: u64,
    /// Tells the source folder from a later one at the same path.
    pub folder_id: Option<String>,
    /// The source's volume, as the settings name it.
    pub source_id: String,
}

/// A pass, or the program, failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(default)]
    pub id: Option<String>,
    pub kind: FailureKind,
    /// One line with the cause, and the path where there is one.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No connection could be made.
    Unreachable,
    /// The peer went away or fell silent.
    ConnectionLost,
    DiskFull,
    /// The target refused or changed an owner, a mode or a time. Another pass will fare no better.
    CannotKeep,
    /// The target holds files, and `--require-empty` was given.
    NotEmpty,
    /// The source is missing, or is not mounted. The target is as it was.
    SourceGone,
    /// The source changed under a sealing pass.
    SourceNotQuiet,
    /// The pass gave way to a seal or a hand-over. What it had copied stays copied.
    Preempted,
    /// A standby's round was not, or could not be, one moment.
    NoMoment,
    /// An archive is damaged, or is not one that Drover wrote.
    BadArchive,
    #[serde(other)]
    Other,
}

/// The size of a folder, and the room on its file system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measured {
    /// Bytes allocated on disk, with each inode counted once.
    pub allocated_bytes: u64,
    /// The sum of the files' lengths.
    pub apparent_bytes: u64,
    pub files: u64,
    /// How long the walk took, which is the least that any pass takes.
    pub walk_seconds: f64,
    /// Bytes in files whose status changed in the last minute, which a last pass may have to read.
    pub recently_changed_bytes: u64,
    /// The part of those in large files on ext4 or XFS, which tracking their writes would spare it.
    pub trackable_bytes: u64,
    /// How fast a last pass would read the largest of those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_bytes_per_second: Option<u64>,
    pub free_bytes: u64,
    pub capacity_bytes: u64,
    /// Absent where the file system does not count inodes.
    pub free_inodes: Option<u64>,
    /// Tells the folder from a later one at the same path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<String>,
    /// A device's logical sector. A guest's partition table is valid only for the size that it was made with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sector_bytes: Option<u32>,
    /// The folder holds nothing, or only an empty `lost+found`.
    pub empty: bool,
    /// What a target must keep for a copy to lose nothing.
    pub uses: Vec<Use>,
    /// The mover lacks `CAP_SYS_ADMIN`, so `uses` cannot tell of `trusted.*` attributes.
    pub trusted_unseen: bool,
}

/// Something that one file system keeps and another may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    Owners,
    Modes,
    UserAttributes,
    TrustedAttributes,
    Acls,
    FileCapabilities,
    HardLinks,
    Symlinks,
    /// FIFOs, sockets and device nodes.
    SpecialFiles,
    SubsecondMtime,
    CaseSensitiveNames,
    Reflinks,
    /// This and the six after it are the flags `i`, `a`, `C`, `d`, `A`, `S` and `D` of `chattr`.
    Immutable,
    AppendOnly,
    NoCopyOnWrite,
    NoDump,
    NoAtime,
    Sync,
    DirSync,
    /// A feature from a newer mover.
    #[serde(other)]
    Unknown,
}

impl Feature {
    /// Whether a pass goes on without it. A target that lacks any other cannot hold the copy.
    pub fn can_be_dropped(self) -> bool {
        self == Self::TrustedAttributes || (Self::Reflinks..=Self::DirSync).contains(&self)
    }
}

/// The entries that have a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    pub feature: Feature,
    pub files: u64,
    /// The path of one of them, in quotes, to be shown to a person.
    pub example: String,
}

/// What a folder keeps, when a mover with these rights writes to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Abilities {
    pub keeps: Vec<Feature>,
    pub lacks: Vec<Feature>,
}

/// A whole archive has been written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Packed {
    /// Of the archive.
    pub bytes: u64,
    pub sha256: String,
    /// File data in it, less holes.
    pub data_bytes: u64,
    pub files: u64,
    /// Something wrote to the folder meanwhile, so the archive may show no single moment.
    pub changed: bool,
}

/// An archive had the right digest, and its files are on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unpacked {
    pub data_bytes: u64,
    pub files: u64,
    /// Of every name, its metadata and its data.
    pub fingerprint: String,
}

/// A pause is over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thawed {
    pub seconds: f64,
    /// Why the pods cannot be said to have stayed frozen until the thaw was asked for.
    pub fault: Option<String>,
}

/// What follows a header in the output of `pack --framed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The next bytes of the archive.
    Data = 1,
    Event = 2,
}

impl Frame {
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn header(self, len: usize) -> [u8; 4] {
        ((self as u32) << 24 | len as u32).to_be_bytes()
    }

    /// Its kind and its length. Text, such as a shell's complaint, is neither.
    pub fn parse(header: [u8; 4]) -> Option<(Self, usize)> {
        let kind = [Self::Data, Self::Event].into_iter().find(|kind| *kind as u8 == header[0])?;
        Some((kind, u32::from_be_bytes(header) as usize & 0xff_ffff))
            .filter(|(_, len)| *len <= Self::MAX_BYTES)
    }
}
