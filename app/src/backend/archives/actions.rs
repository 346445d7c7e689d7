//! What can be done with archives, each with the rights that it takes.

use drover_engine::{Adoption, LastCopy, Recovered, Recovery};
use drover_model::archive::{Archive, ArchiveSpec, ScheduleSpec, Store};
use drover_model::migration::{Accept, Control};
use drover_model::{Key, Migration, MoveRequest, Subject, activity, names, units};
use schemars::JsonSchema;
use serde::Serialize;

use crate::backend::Viewer;
use crate::format::counted;
use crate::refusal::{Code, Refusal};
use crate::rights::Right;

/// Those without a key begin with their namespace. A store need not be given if the cluster knows the archive.
pub enum ArchiveAction {
    Take(String, ArchiveSpec),
    Control(Key, Control),
    Verify(Key, Option<Store>),
    Delete(Key, Option<Store>, LastCopy),
    Forget(Key),
    /// With the name of the workload's node, if the user confirms that it is off.
    Restore(Box<MoveRequest>, Option<String>),
    /// Names a kept copy's volume.
    RestoreCopy {
        volume: String,
        target: Option<String>,
        confirmation: Option<String>,
        accept: Vec<Accept>,
    },
    /// With the node's name, as the user has typed it.
    Recover(Recovery, String),
    Schedule(String, ScheduleSpec),
    Unschedule(String, Subject),
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ArchiveDone {
    /// What happened, and nothing that is only hoped for.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recovered: Vec<Recovered>,
}

impl Viewer {
    pub async fn run_archival(&self, action: ArchiveAction) -> Result<ArchiveDone, Refusal> {
        self.authorize_archival(&action).await?;
        let (engine, by, mut done) = (&self.backend.engine, self.user.name(), ArchiveDone::default());
        done.message = match action {
            ArchiveAction::Take(namespace, spec) => {
                let archive = done.archive.insert(engine.archive(&namespace, spec, by).await?.into());
                format!("Asked for an archive of {}.", archive.spec.workload.name)
            }
            ArchiveAction::Control(key, control) => {
                let record = engine.control_archive(&key, control, by).await?;
                done.archive = Some(record.clone().into());
                activity::controlled(&record, control)
            }
            ArchiveAction::Verify(key, store) => {
                let view = engine.verify_archive(&key, store.as_ref()).await?;
                format!("{} is whole: {} match its receipt.", view.id, units::bytes(view.bytes_total))
            }
            ArchiveAction::Delete(key, store, last) => {
                format!("{} is deleted.", engine.delete_archive(&key, store.as_ref(), last, by).await?)
            }
            ArchiveAction::Forget(key) => engine.forget_archive(&key, by).await?,
            ArchiveAction::Restore(request, confirmation) => {
                self.restore(*request, confirmation, &mut done).await?
            }
            ArchiveAction::RestoreCopy { volume, target, confirmation, accept } => {
                let copy = engine.kept_copy(&volume)?;
                match engine.adoption(&copy, target.as_deref())? {
                    Adoption::InPlace => engine.adopt(&copy, by).await?,
                    Adoption::Restore(request, _) => {
                        self.restore(MoveRequest { accept, ..*request }, confirmation, &mut done).await?
                    }
                }
            }
            ArchiveAction::Recover(asked, confirmation) => {
                let node = &asked.node;
                check_confirmation(node, &confirmation)?;
                done.recovered = engine.recover(&asked, by).await?;
                let left = done
                    .recovered
                    .iter()
                    .filter_map(|it| Some(format!(" {}: {}", it.workload, it.problem.as_ref()?)));
                let started = done.recovered.iter().filter(|it| it.migration.is_some()).count();
                format!(
                    "Asked to recover {} from {node}.{}",
                    counted(started, "workload"),
                    String::from_iter(left)
                )
            }
            ArchiveAction::Schedule(namespace, spec) => {
                let spec = engine.schedule(&namespace, spec, by).await?.spec;
                format!(
                    "An archive is taken every {}, keeping {}.",
                    units::period(spec.every_seconds),
                    spec.keep
                )
            }
            ArchiveAction::Unschedule(namespace, workload) => {
                engine.unschedule(&namespace, &workload, by).await?;
                "The schedule has ended. Its archives stay.".into()
            }
        };
        Ok(done)
    }

    async fn restore(
        &self,
        mut request: MoveRequest,
        confirmation: Option<String>,
        done: &mut ArchiveDone,
    ) -> Result<String, Refusal> {
        let (engine, by) = (&self.backend.engine, self.user.name());
        if let Some(node) = engine.dead_home(&request.namespace, &request.workload).await? {
            self.require(Right::ManageNodes, "").await?;
            check_confirmation(&node, confirmation.as_deref().unwrap_or_default())?;
            engine.confirm_off(&node, by).await?;
            request.recover();
        }
        let spec = &done.migration.insert(engine.restore(&request, by).await?).spec;
        Ok(format!("Asked to restore {} to {}.", spec.workload.name, spec.target_node))
    }

    async fn authorize_archival(&self, action: &ArchiveAction) -> Result<(), Refusal> {
        let (rights, namespace): (&[Right], &str) = match action {
            ArchiveAction::Take(namespace, _) | ArchiveAction::Verify(Key { namespace, .. }, _) => {
                (&[Right::Archive], namespace)
            }
            ArchiveAction::Control(key, _) => (&[Right::ControlArchives], &key.namespace),
            ArchiveAction::Delete(key, ..) | ArchiveAction::Forget(key) => {
                (&[Right::DeleteArchives], &key.namespace)
            }
            ArchiveAction::Restore(request, _) => (&[Right::Move], &request.namespace),
            // A schedule deletes archives, and replaces the one before it.
            ArchiveAction::Schedule(namespace, _) => (&[Right::Schedule, Right::DeleteArchives], namespace),
            ArchiveAction::Unschedule(namespace, _) => (&[Right::Unschedule], namespace),
            ArchiveAction::RestoreCopy { volume, .. } => {
                let namespace = self.backend.engine.kept_copy(volume).map(|copy| copy.claim.namespace);
                return self.require(Right::Move, &namespace.unwrap_or_default()).await;
            }
            ArchiveAction::Recover(..) => {
                self.require(Right::ManageNodes, "").await?;
                return self.require(Right::Move, "").await;
            }
        };
        if !names::is_valid(namespace) {
            return Err(Refusal::new(Code::Invalid, format!("{namespace:?} is not a namespace's name.")));
        }
        for right in rights {
            self.require(*right, namespace).await?;
        }
        Ok(())
    }
}

fn check_confirmation(node: &str, typed: &str) -> Result<(), Refusal> {
    let message = format!(
        "{node} must really be off, or two copies will take writes. Make sure that it is, then type its name."
    );
    if typed.trim() == node { Ok(()) } else { Err(Refusal::new(Code::Refused, message)) }
}
