//! Conditions restate the status for `kubectl wait`. Nothing decides by them.

use jiff::Timestamp;

use super::{Cleanup, MigrationStatus, Phase, Side};
use crate::facts::objects::Condition;

impl MigrationStatus {
    pub(crate) fn refresh_conditions(&mut self, now: Timestamp) {
        let failure =
            self.failure.as_ref().filter(|_| self.phase == Phase::Failed).map(|failure| &failure.problem);
        let states = [
            (
                "Synced",
                self.timeline.iter().any(|c| matches!(c.phase, Phase::Synced | Phase::Stopping)),
                None,
            ),
            ("Switched", self.true_copy == Side::Target, None),
            ("Succeeded", self.phase == Phase::Succeeded, None),
            ("Failed", self.phase == Phase::Failed, failure),
            ("CleanedUp", self.cleanup == Some(Cleanup::Done), None),
        ];
        let conditions = states.map(|(name, holds, problem)| {
            let status = if holds { "True" } else { "False" };
            let unchanged = self.conditions.iter().find(|old| old.r#type == name && old.status == status);
            Condition {
                r#type: name.into(),
                status: status.into(),
                reason: problem.map_or_else(|| format!("{:?}", self.phase), |p| p.reason.code()),
                message: problem.map(|problem| problem.message.clone()).unwrap_or_default(),
                last_transition_time: unchanged.map_or(now, |old| old.last_transition_time),
            }
        });
        self.conditions = conditions.into();
    }
}
