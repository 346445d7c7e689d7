//! What each page shows.

use drover_model::admission::{AdmissionView, Resident};
use drover_model::kept::KeptCopy;
use drover_model::operations::drain::Drain;
use drover_model::view::archive::ArchiveView;
use drover_model::view::{MigrationView, MoveRow, NodeView, Note, WorkloadView};
use drover_model::{Subject, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Line, Listing};
use crate::address::Address;
use crate::ui::{Icon, Tone};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub cluster: String,
    pub user: String,
    /// Why Drover's own view of the cluster may be out of date.
    pub trouble: Option<String>,
    pub nodes_waiting: usize,
    pub moves_waiting: usize,
    pub moves_running: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub totals: Totals,
    pub concerns: Vec<Concern>,
    /// The first few dead nodes that have data.
    pub stranded: Vec<Stranded>,
    pub running: Vec<MoveRow>,
    /// The first few nodes.
    pub cards: Vec<NodeCard>,
    pub safety: Safety,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Safety {
    pub workloads: usize,
    /// How many of them have no recent archive.
    pub at_risk: usize,
    /// Those come first, and then as many of the others as fit.
    pub gravest: Vec<Exposure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    pub namespace: String,
    pub workload: Subject,
    pub node: String,
    /// What the death of its node would cost.
    pub cost: String,
    pub lacks_archive: bool,
    pub can_be_archived: bool,
    pub standby: Option<StandbyLine>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StandbyLine {
    /// `NAMESPACE/NAME`
    pub key: String,
    pub tone: crate::ui::Tone,
    pub state: String,
    /// Where it is, and how old.
    pub title: String,
    pub detail: String,
    /// The same for a badge.
    pub summary: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub nodes: usize,
    pub nodes_in_service: usize,
    pub workloads: usize,
    pub workloads_running: usize,
    pub moves_running: usize,
    pub kept: KeptTotal,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct KeptTotal {
    pub copies: usize,
    pub bytes: u64,
}

/// Something that needs an admin.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Concern {
    /// It has failed, or waits for its cutover.
    Move(Box<MoveRow>),
    /// It waits to be approved, or to be drained after it was revoked.
    Node(Box<NodeView>),
    Other(Notice),
}

/// A concern that is dealt with on its own page.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub symbol: (Tone, Icon),
    pub href: String,
    pub name: String,
    /// The rest of a sentence that begins with the name.
    pub trouble: String,
    pub detail: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeCard {
    pub row: NodeRow,
    /// The first few.
    pub workloads: Vec<WorkloadView>,
    pub kept: KeptTotal,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stranded {
    pub node: String,
    /// The first few.
    pub workloads: Vec<Outlook>,
    pub total: usize,
    pub restorable: usize,
}

/// What a recovery would do for one workload.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub workload: WorkloadView,
    pub is_restorable: bool,
    pub detail: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NodesPage {
    pub nodes: Listing<NodeRow>,
    pub admission: AdmissionView,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeRow {
    pub node: NodeView,
    pub workloads: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NodePage {
    pub node: NodeView,
    pub workloads: Vec<WorkloadView>,
    pub kept: Vec<KeptCopy>,
    /// Its running drain or return.
    pub drain: Option<Drain>,
    /// A drain has taken workloads from it, and they have not come back.
    pub has_workloads_away: bool,
    /// Of a revoked node: the pods that still run there.
    pub residents: Vec<Resident>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadsPage {
    pub local: Listing<WorkloadView>,
    /// The workloads whose volumes are all shared.
    pub shared: Listing<Line>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadPage {
    pub workload: WorkloadView,
    pub moves: Vec<MoveRow>,
    pub kept: Vec<KeptCopy>,
    pub archives: Vec<ArchiveView>,
    pub schedules: Vec<Line>,
    pub standby: Option<StandbyLine>,
    /// The platform's own latest operation on the workload.
    pub platform_operations: Vec<Line>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DeclarationPage {
    pub head: Line,
    pub uid: String,
    pub pods: Vec<Line>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MigrationsPage {
    pub moves: Listing<MoveRow>,
    pub newest_kept: Vec<KeptCopy>,
    pub kept: usize,
    pub platform_operations: Vec<Line>,
}

/// The record of a move, a restore or an archive.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MigrationPage {
    pub view: MigrationView,
    /// What an archive's record has stored.
    pub archive: Option<ArchiveView>,
    /// The claim no longer uses either of this move's volumes.
    pub superseded: bool,
    /// Absent until they have been read.
    pub notes: Option<Vec<Note>>,
}

/// The store that the Archives page lists, as it was typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenStore {
    pub url: String,
    pub secret: String,
    /// An empty name means all namespaces.
    pub namespace: String,
}

impl OpenStore {
    pub(crate) fn of(here: &Address) -> Option<Self> {
        let [url, secret, namespace] = ["store", "secret", "namespace"].map(|name| here.get(name).to_owned());
        (!url.is_empty()).then_some(Self { url, secret, namespace })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivesPage {
    pub known: Listing<ArchiveView>,
    pub schedules: Vec<Line>,
    pub in_store: Option<StoreContents>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoreContents {
    pub url: String,
    pub is_reading: bool,
    /// The newest.
    pub archives: Vec<ArchiveView>,
    pub problems: Vec<String>,
}

/// A part that the reader may not see has the reason in its place.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingsPage {
    pub webhook: Result<Webhook, String>,
    pub sessions: Result<Vec<Session>, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub is_set: bool,
    pub tone: Tone,
    pub title: String,
    pub detail: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub user: String,
    pub groups: String,
    pub method: String,
    pub started_at: Timestamp,
    pub expires_at: Timestamp,
    pub is_current: bool,
}
