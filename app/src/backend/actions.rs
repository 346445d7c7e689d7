//! Everything that changes the cluster, each with the right that it takes.

use drover_model::migration::Control;
use drover_model::{Key, Migration, MoveRequest, names};
use schemars::JsonSchema;
use serde::Serialize;

use super::Viewer;
use crate::refusal::{Code, Refusal};
use crate::rights::Right;

pub enum Action {
    Move(MoveRequest),
    Control(Key, Control),
    /// Names the kept copy's volume.
    Discard(String),
    Approve(String),
    Cordon(String),
    Uncordon(String),
    Drain(String),
}

#[derive(Serialize, JsonSchema)]
pub struct Done {
    /// What happened, and nothing that is only hoped for.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
}

impl Viewer {
    pub async fn run(&self, action: Action) -> Result<Done, Refusal> {
        self.authorize(&action).await?;
        let (engine, by) = (&self.backend.engine, self.user.name());
        let mut migration = None;
        let message = match action {
            Action::Move(request) => {
                let spec = &migration.insert(engine.migrate(&request, by).await?).spec;
                format!("Asked to move {} to {}.", spec.workload.name, spec.target_node)
            }
            Action::Control(key, control) => drover_model::activity::controlled(
                migration.insert(engine.control(&key, control, by).await?),
                control,
            ),
            Action::Discard(volume) => {
                let copy = engine.discard(&volume, by).await?;
                format!("The copy of {} on {} is marked for deletion.", copy.claim.name, copy.node)
            }
            Action::Approve(node) => format!("{} is approved.", engine.approve(&node, None, by).await?.name),
            Action::Cordon(node) => format!("{} is cordoned.", engine.cordon(&node, true, by).await?.name),
            Action::Uncordon(node) => {
                format!("{} is no longer cordoned.", engine.cordon(&node, false, by).await?.name)
            }
            Action::Drain(node) => {
                format!("{} is cordoned, and its drain has begun.", engine.drain(&node, by).await?.node)
            }
        };
        Ok(Done { message, migration })
    }

    async fn authorize(&self, action: &Action) -> Result<(), Refusal> {
        match action {
            Action::Move(MoveRequest { namespace, .. }) | Action::Control(Key { namespace, .. }, _)
                if !names::is_valid(namespace) =>
            {
                Err(Refusal::new(Code::Invalid, format!("{namespace:?} is not a namespace's name.")))
            }
            Action::Move(request) => self.require(Right::Move, &request.namespace).await,
            Action::Control(key, _) => self.require(Right::Control, &key.namespace).await,
            Action::Discard(volume) => {
                let snapshot = self.backend.snapshot();
                let copy = snapshot.kept().iter().find(|copy| copy.volume == *volume);
                self.require(Right::Discard, copy.map_or("", |copy| &copy.claim.namespace)).await
            }
            Action::Approve(_) | Action::Cordon(_) | Action::Uncordon(_) => {
                self.require(Right::ManageNodes, "").await
            }
            Action::Drain(_) => {
                self.require(Right::ManageNodes, "").await?;
                self.require(Right::Move, "").await
            }
        }
    }
}
