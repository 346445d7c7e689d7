//! What is stored beside an archive. It is written last, so without one there is no archive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Problem, Reason, Subject, names, units};

const FORMAT: &str = "drover-archive";
const VERSION: u32 = 1;
/// Below this, a volume that shrinks tenfold is no sign of a loss.
const SMALL_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub format: String,
    pub version: u32,
    /// Its folder in the store is NAMESPACE/ID.
    pub id: String,
    pub namespace: String,
    pub workload: Subject,
    /// What the engine that took it called its cluster.
    pub cluster: String,
    /// The UID of that cluster's namespace kube-system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// Shared with the archives that were beside it when it was taken. It tells a store from a stand-in at the
    /// same URL, such as the bare mount point of its disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_id: Option<String>,
    pub node: String,
    /// The moment that it shows, or else when reading began. Later writes may be missing.
    pub taken_at: Timestamp,
    /// The workload ran meanwhile, so the files may be from different moments.
    pub live: bool,
    /// How long a running workload was paused for it. That is 0 if its files were proven to be at rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_seconds: Option<f64>,
    /// The patterns of what was left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<String>,
    pub volumes: Vec<ArchivedVolume>,
}

/// One claim's files, as one tar or as one folder of a restic snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ArchivedVolume {
    pub claim: String,
    /// The name of the tar, which lies beside the receipt, or of the folder.
    pub file: String,
    /// The size of the tar, or what this archive has added to the repository.
    pub bytes: u64,
    /// That of the tar, or the id of the snapshot's tree.
    pub sha256: String,
    /// Unpacked, less holes.
    pub data_bytes: u64,
    pub files: u64,
    pub source_path: String,
    pub storage_class: String,
    pub requested_bytes: u64,
    pub access_modes: Vec<String>,
}

/// An archive, in the record of what takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Taken {
    pub stage: Stage,
    pub receipt: Receipt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Stage {
    Packing,
    Packed,
    ReadBack,
    Stored,
}

impl ArchivedVolume {
    /// Says what the store has of it.
    pub fn in_words(&self, is_in_named_store: bool) -> String {
        match is_in_named_store {
            true => format!(
                "{}, which added {} to the store",
                units::bytes(self.data_bytes),
                units::bytes(self.bytes)
            ),
            false => format!("{}, SHA-256 {}", units::bytes(self.bytes), self.sha256),
        }
    }
}

pub fn is_id(text: &str) -> bool {
    names::is_valid(text)
}

impl Receipt {
    pub(crate) fn new(id: String, namespace: &str, workload: Subject, node: &str, now: Timestamp) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            id,
            namespace: namespace.into(),
            workload,
            cluster: String::new(),
            cluster_id: None,
            store_id: None,
            node: node.into(),
            taken_at: now,
            live: false,
            paused_seconds: None,
            excluded: Vec::new(),
            volumes: Vec::new(),
        }
    }

    /// Reads the receipt that was found at `namespace/id`, and trusts nothing in it.
    pub fn parse(text: &[u8], namespace: &str, id: &str) -> Result<Self, Problem> {
        let refuse = |reason, cause: &str, remedy| {
            Problem::new(reason, format!("The receipt of {id} {cause}."), remedy)
        };
        let damaged = |cause: &str| refuse(Reason::DamagedArchive, cause, "Use another archive.");
        let value: serde_json::Value =
            serde_json::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text))
                .map_err(|error| damaged(&format!("is damaged: {error}")))?;
        if value["format"] != FORMAT {
            return Err(refuse(
                Reason::ForeignArchive,
                "is not one that Drover wrote",
                "Use another archive.",
            ));
        }
        if value["version"] != VERSION {
            let cause =
                format!("has the version {}, and this Drover reads version {VERSION}", value["version"]);
            return Err(refuse(Reason::ForeignArchive, &cause, "Upgrade Drover."));
        }
        let receipt = Self::deserialize(value).map_err(|error| damaged(&format!("is damaged: {error}")))?;
        if (receipt.namespace.as_str(), receipt.id.as_str()) != (namespace, id) {
            let cause = format!("is that of another archive, {}/{}", receipt.namespace, receipt.id);
            return Err(refuse(
                Reason::ForeignArchive,
                &cause,
                "Put it back in the folder that it came from.",
            ));
        }
        let is_sound = |volume: &ArchivedVolume| {
            let is_digest = volume.sha256.len() == 64 && volume.sha256.bytes().all(|c| c.is_ascii_hexdigit());
            let are_sizes =
                [volume.bytes, volume.data_bytes, volume.files].iter().all(|size| *size < 1 << 56);
            is_digest && are_sizes && names::is_valid(&volume.claim) && names::is_valid(&volume.file)
        };
        let is_sound = (1..=64).contains(&receipt.volumes.len()) && receipt.volumes.iter().all(is_sound);
        match is_sound && names::is_valid(&receipt.workload.name) {
            true => Ok(receipt),
            false => Err(damaged("has an impossible name, size or digest")),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.volumes.iter().map(|volume| volume.bytes).sum()
    }

    /// Says in a word how it was taken.
    pub fn manner(&self) -> &'static str {
        match self.paused_seconds {
            _ if self.live => "live",
            Some(_) => "paused",
            None => "stopped",
        }
    }

    /// Completes "taken ...".
    pub fn how(&self) -> String {
        match self.paused_seconds {
            _ if self.live => "live".into(),
            None => "while stopped".into(),
            Some(0.0) => "at rest".into(),
            Some(seconds) => format!("in a pause of {} ms", units::count((seconds * 1000.0).ceil() as u64)),
        }
    }

    /// Says what a restore of it will lack, if anything was left out.
    pub fn omission(&self) -> Option<Problem> {
        let message = format!("The archive {} leaves out {}.", self.id, self.excluded.join(", "));
        (!self.excluded.is_empty())
            .then(|| Problem::new(Reason::LeftBehind, message, "A restored volume lacks that."))
    }

    /// Whether it makes an older one needless. One from before a volume was emptied, or before files were left out, may be
    /// the last good one.
    pub fn replaces(&self, old: &Self) -> bool {
        old.volumes.iter().all(|volume| self.successor(old, volume).is_some())
            && !self.has_shrunk_since(old)
            && self.excluded.iter().all(|pattern| old.excluded.contains(pattern))
    }

    /// Whether one of its volumes has been emptied since, or holds under a tenth.
    pub(crate) fn has_shrunk_since(&self, old: &Self) -> bool {
        let mut pairs = old.volumes.iter().filter_map(|volume| Some((volume, self.successor(old, volume)?)));
        pairs.any(|(old, new)| {
            new.files == 0 && old.files > 0
                || old.data_bytes > SMALL_BYTES && new.data_bytes < old.data_bytes / 10
        })
    }

    fn successor(&self, old: &Self, volume: &ArchivedVolume) -> Option<&ArchivedVolume> {
        let is_managed = self.workload.kind.is_managed() && self.workload == old.workload;
        self.volumes.iter().find(|new| is_managed || new.claim == volume.claim)
    }

    /// Whether a user means it by this name, where the workload itself is not there to ask.
    pub fn is_named_by(&self, subject: &Subject) -> bool {
        let is_claim = subject.kind == crate::Kind::PersistentVolumeClaim;
        self.workload == *subject
            || is_claim && self.volumes.iter().any(|volume| volume.claim == subject.name)
    }

    pub fn foreign_to(&self, subject: &Subject) -> Problem {
        let claims: Vec<_> = self.volumes.iter().map(|volume| volume.claim.as_str()).collect();
        let (id, own, claims) = (&self.id, &self.workload, claims.join(", "));
        let message =
            format!("The archive {id} is foreign to {subject}: it is of {own}, with the claims {claims}.");
        Problem::new(Reason::ForeignArchive, message, "Name one of its own, or the workload that this is of.")
    }

    /// The part that fills a claim of the workload that it was taken of.
    pub fn volume_for(&self, claim: &str) -> Option<&ArchivedVolume> {
        self.volumes.iter().find(|volume| volume.claim == claim || self.volumes.len() == 1)
    }

    pub fn damaged(&self, cause: &str) -> Problem {
        let message = format!("The archive {} is damaged: {}", self.id, crate::problem::sentence(cause));
        Problem::new(
            Reason::DamagedArchive,
            message,
            "Put its files back, or restore an older one by its id (--archive).",
        )
    }
}
