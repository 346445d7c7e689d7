//! A fixed set of seeded runs.

use std::{num::NonZeroUsize, thread};

use drover_sim::{run, run_many};

#[test]
fn two_thousand_runs_break_no_rule_and_reach_every_fault_and_effect() {
    let summary = run_many(0..2000, thread::available_parallelism().map_or(1, NonZeroUsize::get), false);
    assert_eq!(summary.violations, [], "`make simulate SEED=N` replays one");
    // That takes over a thousand records, which only a scenario has.
    assert_eq!(summary.coverage.unreached(), ["DeleteMigration"]);
}

#[test]
fn a_replay_is_exact_and_tracing_changes_nothing() {
    for seed in 0..50 {
        let (first, again, untraced) = (run(seed, true), run(seed, true), run(seed, false));
        assert!(first.trace().len() > 5 && untraced.trace().is_empty());
        assert_eq!(first.trace(), again.trace());
        assert_eq!(format!("{:?}", first.cluster()), format!("{:?}", untraced.cluster()));
    }
    assert_ne!(run(1, true).trace(), run(2, true).trace());
}
