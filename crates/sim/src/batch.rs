//! Many runs, on several threads.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use crate::{Violation, coverage::Coverage, run};

#[derive(Default)]
pub struct Summary {
    pub runs: u64,
    pub coverage: Coverage,
    /// In the order of their seeds.
    pub violations: Vec<(u64, Violation)>,
}

/// With `fail_fast`, no run is begun after the first violation.
pub fn run_many(seeds: Range<u64>, threads: usize, fail_fast: bool) -> Summary {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut summary = Summary::default();
        while let seed = next.fetch_add(1, Relaxed)
            && seed < seeds.end
        {
            let finished = run(seed, false);
            if let Some(violation) = finished.violation() {
                summary.violations.push((seed, violation.clone()));
                next.fetch_max(if fail_fast { seeds.end } else { 0 }, Relaxed);
            }
            summary.runs += 1;
            summary.coverage.add(finished.log.coverage);
        }
        summary
    };
    let mut all = Summary::default();
    thread::scope(|scope| {
        for worker in Vec::from_iter((0..threads).map(|_| scope.spawn(work))) {
            let part = worker.join().expect("a run catches its own panic");
            all.runs += part.runs;
            all.coverage.add(part.coverage);
            all.violations.extend(part.violations);
        }
    });
    all.violations.sort_by_key(|(seed, _)| *seed);
    all
}
