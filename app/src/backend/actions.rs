//! Everything that changes the cluster, each with the right that it takes.

use drover_engine::{Declaration, LastCopy};
use drover_model::admission::{Invite, InviteRequest};
use drover_model::declared::Resource;
use drover_model::migration::{Accept, Control};
use drover_model::{Key, Migration, MoveRequest, names};
use schemars::JsonSchema;
use serde::Serialize;

use super::Viewer;
use crate::refusal::{Code, Refusal};
use crate::rights::Right;

pub enum Action {
    Move(MoveRequest),
    Control(Key, Control),
    /// With further obstacles to pass.
    Retry(Key, Vec<Accept>),
    /// Names the kept copy's volume.
    Discard(String, LastCopy),
    Invite(InviteRequest),
    /// Names the invitation or its node.
    Uninvite(String),
    Check(NodeId),
    /// With a reason, failed checks are overridden.
    Approve(NodeId, Option<String>),
    Reject(NodeId),
    Revoke(NodeId),
    Cordon(String),
    Uncordon(String),
    Drain(String),
    StopDrain(String),
    GateOn {
        adopts: Vec<String>,
        exempt: Vec<String>,
    },
    GateOff,
    Declare(Declaration),
    /// With the new spec.
    Redeclare(Resource, Key, serde_json::Value),
    /// With a UID, only the resource that was shown.
    Undeclare(Resource, Key, Option<String>),
}

/// With a UID, only the Node object that was shown, and not a later one of the same name.
pub struct NodeId {
    pub name: String,
    pub uid: Option<String>,
}

impl NodeId {
    /// `NAME` or `NAME/UID`
    pub(super) fn parse(text: &str) -> Self {
        let (name, uid) = text.split_once('/').map_or((text, None), |(name, uid)| (name, Some(uid.into())));
        Self { name: name.into(), uid }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Done {
    /// What happened, and nothing that is only hoped for.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
    /// It has the token, which is never shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invite: Option<Invite>,
}

impl Viewer {
    pub async fn run(&self, action: Action) -> Result<Done, Refusal> {
        self.authorize(&action).await?;
        let (engine, by) = (&self.backend.engine, self.user.name());
        let (mut migration, mut invite) = (None, None);
        let message = match action {
            Action::Move(request) => {
                let spec = &migration.insert(engine.migrate(&request, by).await?).spec;
                format!("Asked to move {} to {}.", spec.workload.name, spec.target_node)
            }
            Action::Control(key, control) => drover_model::activity::controlled(
                migration.insert(engine.control(&key, control, by).await?),
                control,
            ),
            Action::Retry(key, accept) => drover_model::activity::controlled(
                migration.insert(engine.retry_accepting(&key, &accept, by).await?),
                Control::Retry,
            ),
            Action::Discard(volume, last) => {
                let copy = engine.discard(&volume, last, by).await?;
                let fate = match engine.read(|cluster| cluster.nodes.named(&copy.node).is_some()) {
                    true => "is marked for deletion",
                    false => "is forgotten. That node was removed, so its folder stays on its disk",
                };
                format!("The copy of {} on {} {fate}.", copy.claim.name, copy.node)
            }
            Action::Invite(request) => {
                format!("{} is invited.", invite.insert(engine.invite(&request, by).await?).invitation.node)
            }
            Action::Uninvite(id) => {
                engine.revoke_invitation(&id, by).await?;
                "The invitation is revoked.".into()
            }
            Action::Check(NodeId { name, uid }) => {
                engine.start_checks(&name, uid.as_deref()).await?;
                format!("The checks of {name} have begun.")
            }
            Action::Approve(NodeId { name, uid }, reason) => {
                match reason {
                    Some(reason) => engine.approve_despite(&name, uid.as_deref(), &reason, by).await?,
                    None => engine.approve(&name, uid.as_deref(), by).await?,
                };
                format!("{name} is approved.")
            }
            Action::Reject(NodeId { name, uid }) => {
                format!("{} is rejected and removed.", engine.reject(&name, uid.as_deref(), by).await?.node)
            }
            Action::Revoke(NodeId { name, uid }) => format!(
                "{} is revoked, and takes no new pods.",
                engine.revoke(&name, uid.as_deref(), by).await?.name
            ),
            Action::StopDrain(node) => engine
                .stop_drain(&node)
                .await
                .map(|()| format!("The drain of {node} has ended. It stays cordoned."))?,
            Action::GateOn { adopts, exempt } => {
                engine.gate_on(&adopts, &exempt, by).await.map(|_| "The gate is on.".into())?
            }
            Action::GateOff => engine.gate_off(by).await.map(|_| "The gate is off.".into())?,
            Action::Declare(declaration) => {
                engine.declare(&declaration, by).await?;
                format!("The {} {} is declared.", declaration.resource.kind(), declaration.key.name)
            }
            Action::Redeclare(resource, key, spec) => {
                engine.redeclare(resource, &key, spec, by).await?;
                format!("The {} {} has its new spec.", resource.kind(), key.name)
            }
            Action::Undeclare(resource, key, uid) => {
                engine.undeclare(resource, &key, uid.as_deref(), by).await?;
                format!("The {} {} is marked for deletion.", resource.kind(), key.name)
            }
            Action::Cordon(node) => format!("{} is cordoned.", engine.cordon(&node, true, by).await?.name),
            Action::Uncordon(node) => {
                format!("{} is no longer cordoned.", engine.cordon(&node, false, by).await?.name)
            }
            Action::Drain(node) => {
                format!("{} is cordoned, and its drain has begun.", engine.drain(&node, by).await?.node)
            }
        };
        Ok(Done { message, migration, invite })
    }

    async fn authorize(&self, action: &Action) -> Result<(), Refusal> {
        match action {
            Action::Move(MoveRequest { namespace, .. })
            | Action::Control(Key { namespace, .. }, _)
            | Action::Retry(Key { namespace, .. }, _)
                if !names::is_valid(namespace) =>
            {
                Err(Refusal::new(Code::Invalid, format!("{namespace:?} is not a namespace's name.")))
            }
            Action::Move(request) => {
                if request.archive_to.is_some() {
                    self.require(Right::Archive, &request.namespace).await?;
                }
                self.require(Right::Move, &request.namespace).await
            }
            Action::Control(key, _) | Action::Retry(key, _) => {
                self.require(Right::Control, &key.namespace).await
            }
            Action::Discard(volume, _) => {
                let snapshot = self.backend.snapshot();
                let copy = snapshot.kept().iter().find(|copy| copy.volume == *volume);
                self.require(Right::Discard, copy.map_or("", |copy| &copy.claim.namespace)).await
            }
            Action::Invite(_) | Action::Uninvite(_) => self.require(Right::InviteNodes, "").await,
            Action::Declare(Declaration { resource, key, .. }) => {
                self.require(Right::over(*resource).declare, &key.namespace).await
            }
            Action::Redeclare(resource, key, _) => {
                self.require(Right::over(*resource).change, &key.namespace).await
            }
            Action::Undeclare(resource, key, _) => {
                self.require(Right::over(*resource).delete, &key.namespace).await
            }
            Action::Reject(_) => self.require(Right::RejectNodes, "").await,
            Action::Check(_)
            | Action::Approve(..)
            | Action::Revoke(_)
            | Action::Cordon(_)
            | Action::Uncordon(_)
            | Action::StopDrain(_)
            | Action::GateOn { .. }
            | Action::GateOff => self.require(Right::ManageNodes, "").await,
            Action::Drain(_) => {
                self.require(Right::ManageNodes, "").await?;
                self.require(Right::Move, "").await
            }
        }
    }
}
