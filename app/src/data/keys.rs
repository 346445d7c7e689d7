//! What tells each kind of row from the others in its list.

use drover_model::Key;
use drover_model::activity::Entry;
use drover_model::admission::{Invitation, Rejection, Resident};
use drover_model::kept::KeptCopy;
use drover_model::operations::drain::DrainItem;
use drover_model::operations::retire::Leftover;
use drover_model::view::archive::ArchiveView;
use drover_model::view::{ClaimView, MoveRow, PodView, WorkloadView};

use super::{
    Candidate, Concern, CopyChoice, Exposure, Fate, Line, NodeCard, NodeRow, Outlook, Session, Stranded,
};
use crate::live::Keyed;

/// `NAMESPACE/KIND/NAME`
pub(crate) fn workload_id(workload: &WorkloadView) -> String {
    format!("{}/{}", workload.namespace, workload.workload)
}

/// Reads `NAMESPACE/NAME`.
pub(crate) fn parse_key(text: &str) -> Key {
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    Key::new(namespace, name)
}

macro_rules! keyed {
    ($($row:ty: |$it:ident| $key:expr;)*) => {
        $(impl Keyed for $row {
            fn key(&self) -> String {
                let $it = self;
                $key
            }
        })*
    };
}

keyed! {
    ArchiveView: |it| format!("{}/{}", it.namespace, it.id);
    // A tick must not outlive the meaning that it was given under.
    Candidate: |it| format!("{} {}", it.copy.volume, it.fate == Fate::Goes);
    ClaimView: |it| it.name.clone();
    CopyChoice: |it| it.workload.clone();
    DrainItem: |it| format!("{}/{}", it.namespace, it.workload);
    Entry: |it| format!("{} {}", it.at, it.what);
    Exposure: |it| format!("{}/{}", it.namespace, it.workload);
    Invitation: |it| it.id.clone();
    KeptCopy: |it| it.volume.clone();
    Leftover: |it| it.id.clone();
    Line: |it| format!("{} {}", it.key, it.about);
    MoveRow: |it| it.key.to_string();
    NodeCard: |it| it.row.key();
    NodeRow: |it| it.node.uid.clone();
    Outlook: |it| it.workload.key();
    PodView: |it| it.name.clone();
    Rejection: |it| it.node.clone();
    Resident: |it| it.pod.to_string();
    Session: |it| it.id.clone();
    Stranded: |it| it.node.clone();
    WorkloadView: |it| workload_id(it);
    Concern: |it| match it {
        Concern::Move(row) => format!("move {}", row.key),
        Concern::Node(node) => format!("node {}", node.uid),
        Concern::Other(notice) => format!("{} {} {}", notice.href, notice.name, notice.trouble),
    };
}
