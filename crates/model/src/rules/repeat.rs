//! What becomes of the options of a request that repeats a running move.

use serde_json::{Map, Value, json};

use crate::{
    Migration, MoveRequest, Phase, Problem, Reason,
    migration::{Accept, Side},
};

/// The fields of the move's spec to change, so that every option of the request holds. An option that the request
/// leaves out stays as it is. If one can no longer take effect, none is changed.
///
/// The answer rests on the move's phase, so it must be written on condition of the record's version.
pub fn changes(running: &Migration, request: &MoveRequest) -> Result<Map<String, Value>, Problem> {
    let Migration { meta, spec, status, .. } = running;
    let refuse = |cause: &str, remedy: String| {
        let message =
            format!("The migration {} to {} is under way, and {cause}.", meta.name, spec.target_node);
        Err(Problem::new(Reason::WrongPhase, message, remedy))
    };
    let without = |option: &str| format!("Ask again without {option} to follow it as it is.");
    let is_cutting_over = spec.cutover || running.is_disrupting() || status.true_copy == Side::Target;
    let mut changes = Map::new();

    if request.hold && is_cutting_over {
        return refuse(
            "can no longer be held, since its cutover has begun or was asked for",
            without("the hold"),
        );
    }
    if request.hold && !spec.hold {
        changes.insert("hold".into(), json!(true));
    }
    if let Some(limit) = request.bytes_per_second.filter(|limit| Some(*limit) != spec.bytes_per_second) {
        if is_cutting_over {
            return refuse("has only its last pass left, which is never limited", without("the limit"));
        }
        if status.phase == Phase::Copying {
            let remedy =
                format!("End it with `{}` and ask again, or leave out the limit.", running.command("cancel"));
            return refuse("its copy keeps the rate limit that it began with", remedy);
        }
        changes.insert("bytesPerSecond".into(), json!(limit));
    }
    if let Some(budget) = request.outage_budget_seconds.filter(|budget| *budget != spec.outage_budget()) {
        if is_cutting_over {
            return refuse("is past the choice of its moment to stop", without("the outage budget"));
        }
        if status.exceeds_budget && status.phase == Phase::Synced {
            let remedy = format!("Accept the outage that it expects with `{}`.", running.command("cutover"));
            return refuse("has already exceeded its outage budget", remedy);
        }
        changes.insert("outageBudgetSeconds".into(), json!(budget));
    }
    if let Some(track) =
        request.track_writes.filter(|track| *track != spec.track_writes.unwrap_or(status.tracking.is_some()))
    {
        if status.attempt > 0 {
            let remedy =
                format!("End it with `{}` and ask again, or leave that out.", running.command("cancel"));
            return refuse(
                if track { "began without tracking writes" } else { "tracks writes already" },
                remedy,
            );
        }
        changes.insert("trackWrites".into(), json!(track));
    }
    if let Some(keep) = request.keep_source_seconds.filter(|keep| Some(*keep) != spec.keep_source_seconds) {
        changes.insert("keepSourceSeconds".into(), json!(keep));
    }
    if request.accept.iter().any(|it| !spec.accept.contains(it)) {
        let all =
            Accept::ALL.into_iter().filter(|it| request.accept.contains(it) || spec.accept.contains(it));
        changes.insert("accept".into(), json!(Vec::from_iter(all)));
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::migration;

    fn asked(
        phase: Phase,
        of_move: fn(&mut Migration),
        of_request: fn(&mut MoveRequest),
    ) -> Result<Value, String> {
        let mut running = migration("move");
        running.status.phase = phase;
        of_move(&mut running);
        let mut request = MoveRequest::new("shop", running.spec.workload.clone(), Some("b".into()));
        of_request(&mut request);
        changes(&running, &request).map(Value::Object).map_err(|problem| problem.message)
    }

    #[test]
    fn a_hold_applies_until_the_cutover_and_is_refused_from_then_on() {
        let hold = |request: &mut MoveRequest| request.hold = true;
        for phase in [Phase::Preparing, Phase::Copying, Phase::Synced] {
            assert_eq!(asked(phase, |_| {}, hold), Ok(json!({ "hold": true })));
            assert_eq!(asked(phase, |it| it.spec.hold = true, hold), Ok(json!({})));
            assert!(asked(phase, |it| it.spec.cutover = true, hold).is_err());
        }
        for phase in [Phase::Stopping, Phase::Finishing, Phase::Switching, Phase::Starting] {
            assert!(asked(phase, |_| {}, hold).unwrap_err().contains("can no longer be held"));
        }
    }

    #[test]
    fn an_option_that_is_left_out_or_repeated_changes_nothing() {
        let with_options = |it: &mut Migration| {
            (it.spec.hold, it.spec.bytes_per_second, it.spec.keep_source_seconds) =
                (true, Some(4096), Some(60));
        };
        assert_eq!(asked(Phase::Copying, with_options, |_| {}), Ok(json!({})));
        assert_eq!(
            asked(Phase::Stopping, with_options, |it| it.bytes_per_second = Some(4096)),
            Ok(json!({}))
        );
    }

    #[test]
    fn each_other_option_applies_while_it_can_take_effect() {
        let limit = |request: &mut MoveRequest| request.bytes_per_second = Some(4096);
        assert_eq!(asked(Phase::Preparing, |_| {}, limit), Ok(json!({ "bytesPerSecond": 4096 })));
        assert!(asked(Phase::Copying, |_| {}, limit).unwrap_err().contains("keeps the rate limit"));

        let budget = |request: &mut MoveRequest| request.outage_budget_seconds = Some(5.0);
        assert_eq!(asked(Phase::Copying, |_| {}, budget), Ok(json!({ "outageBudgetSeconds": 5.0 })));
        assert!(asked(Phase::Synced, |it| it.status.exceeds_budget = true, budget).is_err());

        let keep = |request: &mut MoveRequest| request.keep_source_seconds = Some(60);
        assert_eq!(asked(Phase::Starting, |_| {}, keep), Ok(json!({ "keepSourceSeconds": 60 })));

        let both = asked(
            Phase::Copying,
            |it| it.spec.accept = vec![Accept::LowDisk],
            |it| it.accept = vec![Accept::LeftBehind],
        );
        assert_eq!(both, Ok(json!({ "accept": ["LeftBehind", "LowDisk"] })));
    }
}
