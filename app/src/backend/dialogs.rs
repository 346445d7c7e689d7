//! What each dialog shows.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use drover_model::rights::Right;
use drover_model::view::{NodeView, WorkloadView};
use drover_model::{Key, Migration, MoveRequest, admission};
use drover_service::nodes::NodeId;

use super::forms::key;
use super::scene::Scene;
use crate::pages::parts::workload_id;
use crate::refusal::{Code, Refusal};
use crate::screen::Dialog;

/// An open Move dialog measures again this often.
const PLAN_LIFETIME: Duration = Duration::from_secs(45);

impl Scene<'_> {
    pub(super) fn dialog(&self) -> Result<Option<Dialog>, Refusal> {
        let subject = self.here.get("on");
        let too_late = |what: &str| Refusal::new(Code::Refused, format!("This move {what}."));
        Ok(Some(match self.here.get("do") {
            "move" => self.plan(self.reader.workload(subject)?)?,
            "move-several" => {
                let workloads = self
                    .here
                    .list("on")
                    .into_iter()
                    .map(|id| self.reader.workload(id))
                    .collect::<Result<Vec<_>, _>>()?;
                self.rights.require(Right::Move, workloads.first().map_or("", |first| &first.namespace))?;
                let usable = self.snapshot.nodes().iter().filter(|node| node.admitted && !node.cordoned);
                let targets =
                    usable.filter(|node| workloads.iter().any(|workload| workload.node != node.name));
                let targets = targets.map(|node| node.name.clone()).collect();
                Dialog::MoveSeveral(workloads, targets)
            }
            "cancel" => {
                let view = Some(self.reader.migration(&key(subject))?).filter(|view| view.actions.cancel);
                let view = view.ok_or_else(|| too_late("has switched or been cancelled already"))?;
                let Migration { meta, status, .. } = &view.migration;
                let objection =
                    status.volumes.iter().filter(|_| status.progress.pass > 0).find_map(|volume| {
                        self.objection(
                            &Key::new(&meta.namespace, &volume.claim),
                            volume.target_volume.as_ref()?,
                        )
                    });
                Dialog::Cancel(Box::new(view), objection)
            }
            "cutover" => {
                let view = Some(self.reader.migration(&key(subject))?).filter(|view| view.actions.cutover);
                Dialog::Cutover(Box::new(view.ok_or_else(|| too_late("is not waiting for a cutover"))?))
            }
            "discard" => {
                let copy = self.kept_copy(subject)?;
                let is_removed = self.read(|cluster| cluster.nodes.named(&copy.node).is_none());
                Dialog::Discard(Box::new(copy.clone()), self.objection(&copy.claim, subject), is_removed)
            }
            "drain" => Dialog::Drain(self.reader.drain(subject)?),
            "invite" => self.rights.require(Right::InviteNodes, "").map(|()| Dialog::Invite)?,
            "invited" => {
                let open =
                    self.reader.admission()?.invitations.into_iter().filter(|open| open.node == subject);
                // If the invitation replaces a node, the old Node object with that name is not the new
                // arrival.
                let arrived = self.reader.node(subject).ok().filter(|node| node.uid != self.here.get("to"));
                Dialog::Invited(open.max_by_key(|open| open.created_at), arrived.map(Box::new))
            }
            "override" => Dialog::Override(self.shown_node(subject)?),
            "reject" => Dialog::Reject(self.shown_node(subject)?),
            "revoke" => {
                let node = self.shown_node(subject)?;
                let pods = self.read(|cluster| admission::residents(cluster, &node.name).len());
                Dialog::Revoke(node, pods)
            }
            "declare" => Dialog::Declare(super::declared::resource(subject)?),
            "undeclare" => self.undeclare_dialog(subject)?,
            "gate-on" => Dialog::GateOn(Box::new(self.reader.admission()?.gate)),
            "gate-off" => Dialog::GateOff(self.reader.admission()?.rejections.len()),
            other => {
                return Ok(self
                    .archival_question(other, subject)?
                    .map(|question| Dialog::Ask(Box::new(question))));
            }
        }))
    }

    fn shown_node(&self, id: &str) -> Result<Box<NodeView>, Refusal> {
        let NodeId { name, uid } = NodeId::parse(id);
        let node = Some(self.reader.node(name)?).filter(|node| uid.is_none_or(|uid| uid == node.uid));
        let replaced = || {
            Refusal::new(Code::Refused, format!("Another machine has joined as {name} since it was shown."))
        };
        node.map(Box::new).ok_or_else(replaced)
    }

    fn plan(&self, workload: WorkloadView) -> Result<Dialog, Refusal> {
        let planning =
            self.reader.plan(MoveRequest::new(&workload.namespace, workload.workload.clone(), None))?;
        workload.unmovable.clone().map_or(Ok(()), |problem| Err(*problem))?;
        let mut nodes = DefaultHasher::new();
        for node in self.snapshot.nodes() {
            (&node.uid, node.ready, node.cordoned, node.approval as u8, node.taints.len()).hash(&mut nodes);
        }
        // The cache key covers the volumes, the lock and the nodes, so a plan is never shown after one of
        // them has changed.
        let volumes: Vec<_> = workload.claims.iter().map(|claim| &claim.volume).collect();
        let key = format!(
            "{} {volumes:?} {} {}",
            workload_id(&workload),
            workload.migration.is_some(),
            nodes.finish()
        );
        let plan = self
            .backend
            .plans
            .get(key, String::new(), PLAN_LIFETIME, async move { Ok(Box::new(planning.await?)) });
        Ok(Dialog::Move(Box::new(workload), plan))
    }
}
