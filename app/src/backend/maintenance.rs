//! The dialogs that drain a node, fill it again, retire it, and discard copies in bulk.

use std::time::Duration;

use drover_model::kept::Selection;
use drover_model::operations::drain::{Direction, Drain, DrainOptions};
use drover_model::rights::Right;
use drover_model::view::Discard;
use drover_model::{Key, Reason};
use drover_service::{copies, maintenance};

use super::Scene;
use crate::data::{Candidate, DiscardSeveralDialog, DrainDialog, Fate, RetireDialog, parse_key};
use crate::refusal::Refusal;

/// An open Retire dialog lists the disk again this often.
const LISTING_LIFETIME: Duration = Duration::from_secs(300);
const CANDIDATES: usize = 200;

impl Scene<'_> {
    /// The plan includes the evictions, so that the dialog can say what asking for them would do.
    pub(crate) fn drain_dialog(&self, (name, to): &(String, String)) -> Result<DrainDialog, Refusal> {
        let target_node = Some(to.clone()).filter(|to| !to.is_empty());
        let options = DrainOptions { target_node, evict: true, ..DrainOptions::default() };
        let drain = self.reader.plan_drain(name, Direction::Away, &options)?;
        let mut targets = self.open_nodes();
        targets.retain(|node| node != name);
        targets.extend(options.target_node.filter(|to| !targets.contains(to)));
        Ok(DrainDialog { drain, targets })
    }

    pub(crate) fn return_dialog(&self, name: &str) -> Result<Drain, Refusal> {
        Ok(self.reader.plan_drain(name, Direction::Home, &DrainOptions::default())?)
    }

    pub(crate) fn retire_dialog(&self, id: &str) -> Result<RetireDialog, Refusal> {
        self.rights.require(Right::ManageNodes, "")?;
        let node = self.shown_node(id)?.node;
        let options = DrainOptions { evict: true, ..DrainOptions::default() };
        let drain = match node.draining {
            true => self.reader.drain(&node.name)?,
            false => self.reader.plan_drain(&node.name, Direction::Away, &options)?,
        };
        let kept = self.reader.kept().filter(|copy| copy.node == node.name).count();
        let circumstances =
            format!("{:?}", (node.ready, node.draining, drain.needs_admin, drain.remaining.len(), kept));
        let (caller, name) = (self.caller.clone(), node.name.clone());
        let plan =
            self.backend.retirements.get(node.uid.clone(), circumstances, LISTING_LIFETIME, async move {
                Ok(Box::new(maintenance::plan_retirement(&caller, &name, &DrainOptions::default()).await?))
            });
        Ok(RetireDialog { node, remaining: drain.remaining, plan })
    }

    /// `scope` is `node/NAME`, `workload/ID`, or empty for every copy.
    pub(crate) async fn discard_several_dialog(
        &self,
        (scope, days): &(String, u64),
    ) -> Result<DiscardSeveralDialog, Refusal> {
        let older_than_seconds = (*days > 0 || scope.is_empty()).then(|| days.saturating_mul(24 * 3600));
        let mut selection = Selection { older_than_seconds, ..Selection::default() };
        if let Some(id) = scope.strip_prefix("workload/") {
            let Key { namespace, name } = parse_key(id);
            (selection.namespace, selection.workload) = (Some(namespace), Some(name.parse()?));
        } else if !scope.is_empty() {
            selection.node = Some(scope.trim_start_matches("node/").into());
        }
        let mut candidates = Vec::from_iter(
            copies::plan_discard(self.caller, &selection).await?.into_iter().filter_map(candidate),
        );
        let more = candidates.drain(candidates.len().min(CANDIDATES)..).count();
        Ok(DiscardSeveralDialog { days: *days, candidates, more })
    }
}

fn candidate(Discard { copy, refusal, .. }: Discard) -> Option<Candidate> {
    let fate = match refusal {
        None => Fate::Goes,
        Some(problem) if problem.reason == Reason::LastCopy => Fate::Last(problem.message),
        Some(problem) => Fate::Stays(problem.message),
    };
    Some(Candidate { copy: copy?, fate })
}
