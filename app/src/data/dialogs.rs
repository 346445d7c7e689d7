//! What each dialog shows.

use drover_model::Problem;
use drover_model::admission::Invitation;
use drover_model::archive::Store;
use drover_model::kept::KeptCopy;
use drover_model::migration::Accept;
use drover_model::operations::drain::{Drain, DrainItem};
use drover_model::operations::retire::Retirement;
use drover_model::plan::Plan;
use drover_model::view::{MigrationView, NodeView, WorkloadView};
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;
use crate::ui::Choice;

/// Labelled values.
pub type FactList = Vec<(String, String)>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MoveDialog {
    pub workload: WorkloadView,
    /// The cluster's storage classes.
    pub classes: Vec<String>,
    /// Absent while the volumes are being measured.
    pub plan: Option<Result<Box<Plan>, Refusal>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SeveralDialog {
    /// Those that can be asked to move.
    pub workloads: Vec<WorkloadView>,
    /// The id of each of the others, and why it is left out.
    pub left_out: Vec<(String, String)>,
    /// The nodes that take pods.
    pub targets: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CancelDialog {
    pub view: MigrationView,
    /// Why its staged copy would be kept, if that is known.
    pub objection: Option<Problem>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DiscardDialog {
    pub copy: KeptCopy,
    /// Why it is the last copy, if that is known.
    pub objection: Option<Problem>,
    pub is_node_removed: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct InvitedDialog {
    /// The invitation, while it is open.
    pub open: Option<Invitation>,
    pub arrived: Option<NodeView>,
}

/// The very node that a page showed, and not a later one of its name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ShownNode {
    pub node: NodeView,
    pub pods: usize,
}

/// The present values of a form, each under its field's name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EditDialog(pub Vec<(String, String)>);

impl EditDialog {
    pub(crate) fn value(&self, field: &str) -> &str {
        self.0.iter().find(|(name, _)| name == field).map_or("", |(_, value)| value)
    }

    pub(crate) fn is_on(&self, checkbox: &str) -> bool {
        self.value(checkbox) == "true"
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivingDialog {
    pub name: String,
    /// What the fields begin with.
    pub values: EditDialog,
    /// The named stores that the namespace may use.
    pub stores: Vec<String>,
    pub is_pausing_on: bool,
}

/// One folder of an archive.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BrowseDialog {
    pub title: String,
    /// What is wrong with the archive or the list.
    pub warnings: Vec<String>,
    pub is_reading: bool,
    pub entries: Vec<FileEntry>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub about: String,
    /// The subject of the dialog that lists it, if it is a folder.
    pub opens: String,
    /// The address of its bytes, if it has one.
    pub download: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DeleteArchiveDialog {
    pub name: String,
    /// The store, if the cluster has no record that names it.
    pub store: Store,
    pub facts: FactList,
    /// What the workload has left afterwards. It is absent if the archive stored nothing.
    pub remainder: Option<String>,
    pub is_last_copy: bool,
}

/// A restore from an archive or from a kept copy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RestoreDialog {
    pub title: String,
    pub about: String,
    /// What is lost, and where it stays.
    pub loss: Option<(String, String)>,
    pub facts: FactList,
    /// The arguments that no field asks for.
    pub arguments: Vec<(String, String)>,
    /// It is empty if the copy's own volume is used.
    pub targets: Vec<Choice>,
    pub suggested: String,
    /// The obstacles that the restore may meet.
    pub to_accept: Vec<Accept>,
    /// Why it cannot start, whatever the node.
    pub obstacle: Option<String>,
    /// The node whose name must be typed, since it seems dead.
    pub dead_node: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RecoverDialog {
    pub about: String,
    /// What happens to each workload.
    pub facts: FactList,
    /// Why none of them can be recovered.
    pub obstacle: Option<String>,
    pub copies: Vec<CopyChoice>,
    pub targets: Vec<Choice>,
}

/// The copies among which an admin may choose for one workload.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CopyChoice {
    pub workload: String,
    pub choices: Vec<Choice>,
    pub suggested: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DrainDialog {
    pub drain: Drain,
    /// The other nodes that take pods.
    pub targets: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RetireDialog {
    pub node: NodeView,
    /// What has yet to leave the node.
    pub remaining: Vec<DrainItem>,
    /// Absent while the disk is being listed.
    pub plan: Option<Result<Box<Retirement>, Refusal>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DiscardSeveralDialog {
    /// The least age that was asked for.
    pub days: u64,
    pub candidates: Vec<Candidate>,
    /// How many more match.
    pub more: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub copy: KeptCopy,
    pub fate: Fate,
}

/// What a discard would do with a copy, and why.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Goes,
    /// It goes only if the admin gives it up as the last one.
    Last(String),
    Stays(String),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StandbyDialog {
    pub title: String,
    pub is_measuring: bool,
    /// Why it cannot be confirmed.
    pub obstacle: Option<String>,
    pub notes: String,
    pub warnings: Vec<String>,
    pub facts: FactList,
    /// The best comes first.
    pub nodes: Vec<Choice>,
    pub every: String,
    pub tracks_writes: bool,
    pub swaps_roles: bool,
    pub failover_within: String,
}
