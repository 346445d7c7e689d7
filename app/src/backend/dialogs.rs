//! The dialogs about moves and kept copies.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use drover_model::migration::Storage;
use drover_model::rights::Right;
use drover_model::view::{MigrationView, WorkloadView};
use drover_model::{Key, Migration, MoveRequest};

use super::Scene;
use crate::data::{CancelDialog, DiscardDialog, MoveDialog, SeveralDialog, workload_id};
use crate::refusal::{Code, Refusal};

/// An open Move dialog measures again this often.
const PLAN_LIFETIME: Duration = Duration::from_secs(45);

impl Scene<'_> {
    pub(crate) fn move_dialog(&self, (id, storage): &(String, Storage)) -> Result<MoveDialog, Refusal> {
        let workload = self.reader.workload(id)?;
        let request = MoveRequest::new(&workload.namespace, workload.workload.clone(), None);
        let planning = self.reader.plan(MoveRequest { storage: storage.clone(), ..request })?;
        workload.unmovable.clone().map_or(Ok(()), |problem| Err(*problem))?;
        let mut nodes = DefaultHasher::new();
        for node in self.snapshot.nodes() {
            (&node.uid, node.ready, node.cordoned, node.approval as u8, node.taints.len()).hash(&mut nodes);
        }
        // The cache key covers the volumes, the lock and the nodes, so a plan is never shown after one of
        // them has changed.
        let volumes: Vec<_> = workload.claims.iter().map(|claim| &claim.volume).collect();
        let key = format!(
            "{} {volumes:?} {storage:?} {} {}",
            workload_id(&workload),
            workload.migration.is_some(),
            nodes.finish()
        );
        let plan = self
            .backend
            .plans
            .get(key, String::new(), PLAN_LIFETIME, async move { Ok(Box::new(planning.await?)) });
        let classes =
            self.read(|cluster| cluster.classes.all().map(|class| class.meta.name.clone()).collect());
        Ok(MoveDialog { workload, classes, plan })
    }

    pub(crate) fn several_dialog(&self, ids: &[String]) -> Result<SeveralDialog, Refusal> {
        let (mut workloads, mut left_out) = (Vec::new(), Vec::new());
        for id in ids {
            match self.movable(id) {
                Ok(workload) => workloads.push(workload),
                Err(refusal) => left_out.push((id.clone(), refusal.message)),
            }
        }
        let mut targets = self.open_nodes();
        targets.retain(|node| workloads.iter().any(|workload| workload.node != *node));
        Ok(SeveralDialog { targets, workloads, left_out })
    }

    fn movable(&self, id: &str) -> Result<WorkloadView, Refusal> {
        let workload = self.reader.workload(id)?;
        self.rights.require(Right::Move, &workload.namespace)?;
        match &workload.migration {
            Some(open) => {
                let message =
                    format!("Its move {} is still open, and these options do not apply to it.", open.name);
                Err(Refusal::new(Code::Refused, message))
            }
            None => Ok(workload),
        }
    }

    pub(crate) fn cancel_dialog(&self, key: &Key) -> Result<CancelDialog, Refusal> {
        let view = Some(self.reader.migration(key)?).filter(|view| view.actions.cancel);
        let view =
            view.ok_or(Refusal::new(Code::Refused, "This move has switched or been cancelled already."))?;
        let Migration { meta, status, .. } = &view.migration;
        let objection = status.volumes.iter().filter(|_| status.progress.pass > 0).find_map(|volume| {
            self.objection(&Key::new(&meta.namespace, &volume.claim), volume.target_volume.as_ref()?)
        });
        Ok(CancelDialog { view, objection })
    }

    pub(crate) fn cutover_dialog(&self, key: &Key) -> Result<MigrationView, Refusal> {
        let view = Some(self.reader.migration(key)?).filter(|view| view.actions.cutover);
        view.ok_or(Refusal::new(Code::Refused, "This move is not waiting for a cutover."))
    }

    pub(crate) fn discard_dialog(&self, volume: &str) -> Result<DiscardDialog, Refusal> {
        let copy = self.kept_copy(volume)?;
        Ok(DiscardDialog {
            copy: copy.clone(),
            objection: self.objection(&copy.claim, volume),
            is_node_removed: self.read(|cluster| cluster.is_removed(&copy.node)),
        })
    }
}
