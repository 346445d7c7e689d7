//! Everything that one view of the panel shows, already narrowed to its reader and its address.

use std::time::Duration;

use drover_model::activity::Entry;
use drover_model::admission::{AdmissionView, GateView, Invitation, Resident};
use drover_model::declared::Resource;
use drover_model::kept::KeptCopy;
use drover_model::migration::Accept;
use drover_model::operations::drain::Drain;
use drover_model::plan::Plan;
use drover_model::rights::Rights;
use drover_model::view::archive::ArchiveView;
use drover_model::view::{MigrationView, MoveRow, NodeView, Note, WorkloadView};
use drover_model::{Key, Problem};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::address::Address;
use crate::command::Verb;
use crate::refusal::Refusal;
use crate::ui::Tone;

/// A stream sends a screen at least this often, so silence means that it is broken.
pub const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Screen {
    pub here: Address,
    pub now: Timestamp,
    pub frame: Frame,
    pub rights: Rights,
    pub page: Page,
    pub dialog: Option<Dialog>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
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
pub enum Page {
    Overview(Overview),
    Nodes(Listing<NodeRow>, Box<AdmissionView>),
    Node(Box<NodePage>),
    Workloads(Listing<WorkloadView>),
    Workload(Box<WorkloadPage>),
    /// The lines are the platform's own operations.
    Migrations(Listing<MoveRow>, KeptCopies, Vec<Line>),
    Migration(Box<MigrationPage>),
    KeptCopies(Listing<KeptCopy>),
    Activity(Listing<Entry>),
    /// The Workloads page, when some workloads have only shared volumes.
    WorkloadsWithShared(Listing<WorkloadView>, Listing<Line>),
    Declared(Resource, Listing<Line>),
    /// With its UID and its pods.
    Declaration(Resource, Box<Line>, String, Vec<Line>),
    Archives(Box<ArchivesPage>),
    Refused(Refusal),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Dialog {
    /// The plan is absent while the volumes are being measured.
    Move(Box<WorkloadView>, Option<Result<Box<Plan>, Refusal>>),
    /// The chosen workloads, and the nodes that take pods.
    MoveSeveral(Vec<WorkloadView>, Vec<String>),
    /// With the reason why its staged copy would be kept, if one is known.
    Cancel(Box<MigrationView>, Option<Problem>),
    Cutover(Box<MigrationView>),
    /// With the reason why it is the last, if that is known, and whether its node has been removed.
    Discard(Box<KeptCopy>, Option<Problem>, bool),
    Drain(Drain),
    Invite,
    /// The invitation while it is open, and the node once it has joined.
    Invited(Option<Invitation>, Option<Box<NodeView>>),
    Override(Box<NodeView>),
    Reject(Box<NodeView>),
    /// With the number of pods on it.
    Revoke(Box<NodeView>, usize),
    GateOn(Box<GateView>),
    /// With the number of rejected names.
    GateOff(usize),
    Declare(Resource),
    /// With the resource's name, and what follows from deleting it.
    Undeclare(String, String),
    Ask(Box<Question>),
    Refused(Refusal),
}

/// One page of the rows that match a search.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing<T> {
    pub rows: Vec<T>,
    pub page: usize,
    pub pages: usize,
    pub matching: usize,
    pub total: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// Waiting, offline, or revoked with data on them.
    pub troubled_nodes: Vec<NodeView>,
    pub troubled_workloads: Vec<WorkloadView>,
    /// The first few dead nodes that have data.
    pub stranded: Vec<Stranded>,
    /// Each node whose drain is blocked, with the first cause.
    pub blocked_drains: Vec<(String, String)>,
    /// Damaged, or scheduled and failed.
    pub troubled_archives: Vec<ArchiveView>,
    /// Each with the cause.
    pub troubled_declarations: Vec<(Resource, Key, String)>,
    /// Running, or waiting for an admin.
    pub moves: Vec<MoveRow>,
    /// The first few nodes, each with its first few workloads.
    pub cards: Vec<(NodeRow, Vec<WorkloadView>)>,
    /// For each card, how many copies its node keeps, and their bytes.
    pub kept_on_cards: Vec<(usize, u64)>,
    pub nodes: usize,
    pub nodes_in_service: usize,
    pub workloads: usize,
    pub workloads_running: usize,
    /// How many copies, and their bytes.
    pub kept: (usize, u64),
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
    pub drain: Option<Drain>,
    /// Of a revoked node: the pods that still run there.
    pub residents: Vec<Resident>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadPage {
    pub workload: WorkloadView,
    pub moves: Vec<MoveRow>,
    pub kept: Vec<KeptCopy>,
    pub archives: Vec<ArchiveView>,
    /// Its schedule, as a sentence.
    pub schedule: Option<String>,
    /// The platform's own latest operation on the workload.
    pub platform_operations: Vec<Line>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stranded {
    pub node: String,
    /// The first few, each with whether it has a copy to go back to, and what a recovery would do.
    pub workloads: Vec<(WorkloadView, bool, String)>,
    pub total: usize,
    pub with_copy: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchivesPage {
    pub known: Listing<ArchiveView>,
    pub schedules: Vec<Line>,
    /// Of the store that the address names, once that has been read: its newest archives, and what went wrong.
    pub in_store: Option<(Vec<ArchiveView>, Vec<String>)>,
}

/// A dialog in words that the server has chosen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub title: String,
    pub about: String,
    /// A consequence, and its detail.
    pub warning: Option<(String, String)>,
    /// Labelled values.
    pub facts: Vec<(String, String)>,
    pub inputs: Vec<Input>,
    pub verb: Verb,
    pub confirm: String,
    pub is_grave: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub label: String,
    /// Its key in the form's `fields`.
    pub name: String,
    pub value: String,
    /// An example, or for a checkbox its detail.
    pub hint: String,
    /// If any, one of these is chosen. Each is a value, and the words for it.
    pub choices: Vec<(String, String)>,
    pub is_checkbox: bool,
    pub is_required: bool,
}

impl Input {
    /// A box that must be ticked.
    fn consent(label: &str, name: &str, detail: &str) -> Self {
        Self {
            label: label.into(),
            name: name.into(),
            hint: detail.into(),
            is_checkbox: true,
            is_required: true,
            ..Self::default()
        }
    }

    pub fn accepting(obstacle: Accept) -> Self {
        Self::consent(&format!("Accept {}", obstacle.word()), obstacle.word(), obstacle.consequence())
    }

    pub fn last_copy() -> Self {
        Self::consent(
            "Delete the last reachable copy",
            "lastCopy",
            "Unless a better one comes back, its data is lost for good.",
        )
    }
}

/// A row in words that the server has chosen, so that the bundle need not know what it is about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub key: Key,
    /// The small print under its name.
    pub about: String,
    pub tone: Tone,
    pub state: String,
    pub message: String,
    /// Those of the columns after the name and the state.
    pub cells: Vec<String>,
}

/// The newest few, and how many there are in all.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeptCopies {
    pub newest: Vec<KeptCopy>,
    pub total: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MigrationPage {
    pub view: MigrationView,
    /// The claim no longer uses either of this move's volumes.
    pub superseded: bool,
    /// Absent until they have been read.
    pub notes: Option<Vec<Note>>,
}

impl Screen {
    pub fn title(&self) -> String {
        let subject = match &self.page {
            Page::Overview(_) => "Overview",
            Page::Nodes(..) => "Nodes",
            Page::Node(page) => &page.node.name,
            Page::Workloads(_) | Page::WorkloadsWithShared(..) => "Workloads",
            Page::Declared(resource, _) => crate::pages::declared::words(*resource).title,
            Page::Declaration(_, head, ..) => &head.key.name,
            Page::Workload(page) => &page.workload.workload.name,
            Page::Migrations(..) => "Migrations",
            Page::Archives(_) => "Archives",
            Page::Migration(page) => &page.view.migration.meta.name,
            Page::KeptCopies(_) => "Kept copies",
            Page::Activity(_) => "Activity",
            Page::Refused(_) => "Not available",
        };
        format!("{subject} · Drover")
    }
}
