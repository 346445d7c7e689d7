//! Everything that the panel can ask the server. Each line names a query, its argument, its answer, and the
//! method of the backend's `Scene` that gives it.

use drover_model::Key;
use drover_model::activity::Entry;
use drover_model::admission::AdmissionView;
use drover_model::declared::Resource;
use drover_model::kept::KeptCopy;
use drover_model::migration::Storage;
use drover_model::operations::drain::Drain;
use drover_model::view::MigrationView;
use serde::{Deserialize, Serialize};

use crate::data::{self, ListOptions, Listing, OpenStore};
use crate::live::Value;

pub(crate) trait Query: Into<AnyQuery> + 'static {
    type Answer: Value;

    fn pick(answer: &Answer) -> Option<&Self::Answer>;
}

macro_rules! queries {
    ($($name:ident($argument:ty) -> $answer:ty = $method:ident $(.$wait:ident)?;)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum AnyQuery {
            $($name($argument),)*
        }

        #[derive(Clone, PartialEq, Serialize, Deserialize)]
        pub enum Answer {
            $($name(Box<$answer>),)*
        }

        #[cfg(feature = "ssr")]
        impl AnyQuery {
            pub(crate) async fn answer(&self, scene: &crate::backend::Scene<'_>) -> Result<Answer, crate::refusal::Refusal> {
                Ok(match self {
                    $(Self::$name(argument) => Answer::$name(Box::new(scene.$method(argument)$(.$wait)??)),)*
                })
            }
        }

        $(
            #[derive(Clone)]
            pub(crate) struct $name(pub $argument);

            impl From<$name> for AnyQuery {
                fn from(query: $name) -> Self {
                    Self::$name(query.0)
                }
            }

            impl Query for $name {
                type Answer = $answer;

                fn pick(answer: &Answer) -> Option<&$answer> {
                    if let Answer::$name(answer) = answer { Some(answer) } else { None }
                }
            }
        )*
    };
}

queries! {
    Frame(()) -> data::Frame = frame;
    Overview(()) -> data::Overview = overview;
    Nodes(ListOptions) -> data::NodesPage = nodes_page;
    Node(String) -> data::NodePage = node_page;
    Workloads(ListOptions) -> data::WorkloadsPage = workloads_page;
    Workload(String) -> data::WorkloadPage = workload_page;
    Declarations((Resource, ListOptions)) -> Listing<data::Line> = declarations_page;
    Declaration((Resource, Key)) -> data::DeclarationPage = declaration_page;
    Migrations(ListOptions) -> data::MigrationsPage = migrations_page;
    Migration(Key) -> data::MigrationPage = migration_page;
    KeptCopies(ListOptions) -> Listing<KeptCopy> = kept_copies_page;
    Archives((ListOptions, Option<OpenStore>)) -> data::ArchivesPage = archives_page;
    Archive(Key) -> data::MigrationPage = archive_page;
    Activity(ListOptions) -> Listing<Entry> = activity_page;
    Settings(()) -> data::SettingsPage = settings_page.await;

    Move((String, Storage)) -> data::MoveDialog = move_dialog;
    MoveSeveral(Vec<String>) -> data::SeveralDialog = several_dialog;
    Cancel(Key) -> data::CancelDialog = cancel_dialog;
    Cutover(Key) -> MigrationView = cutover_dialog;
    Discard(String) -> data::DiscardDialog = discard_dialog;
    DiscardSeveral((String, u64)) -> data::DiscardSeveralDialog = discard_several_dialog.await;
    DrainPlan((String, String)) -> data::DrainDialog = drain_dialog;
    ReturnPlan(String) -> Drain = return_dialog;
    Retire(String) -> data::RetireDialog = retire_dialog;
    Invite(()) -> () = invite_dialog;
    Invited((String, String)) -> data::InvitedDialog = invited_dialog;
    ShownNode(String) -> data::ShownNode = shown_node;
    Admission(()) -> AdmissionView = admission;
    Edit((Resource, Key)) -> data::EditDialog = edit_dialog;
    Undeclare((Resource, Key)) -> String = undeclare_dialog;
    TakeArchive(String) -> data::ArchivingDialog = take_dialog;
    Schedule(String) -> data::ArchivingDialog = schedule_dialog;
    LookInStore(()) -> OpenStore = look_dialog;
    Browse((String, Option<OpenStore>)) -> data::BrowseDialog = browse_dialog;
    DeleteArchive((Key, Option<OpenStore>)) -> data::DeleteArchiveDialog = delete_archive_dialog;
    Restore((Key, Option<OpenStore>)) -> data::RestoreDialog = restore_dialog;
    RestoreCopy(String) -> data::RestoreDialog = restore_copy_dialog;
    Standby(String) -> data::StandbyDialog = standby_dialog;
    Recover(String) -> data::RecoverDialog = recover_dialog;
}
