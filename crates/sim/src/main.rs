use std::{collections::BTreeMap, num::NonZeroUsize, process::ExitCode, thread};

use clap::Parser;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How much of a failed run's trace is shown unasked.
const LAST_LINES: usize = 40;

/// Runs Drover's decisions under faults, and checks its safety rules.
#[derive(Parser)]
struct Arguments {
    /// How many runs to make, each with the next seed.
    #[arg(long, default_value_t = 100_000)]
    runs: u64,
    /// The seed of the first run.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Replay this one run, and print its whole trace.
    #[arg(long)]
    seed: Option<u64>,
    /// End at the first violation.
    #[arg(long)]
    fail_fast: bool,
}

fn main() -> ExitCode {
    let Arguments { runs, from, seed, fail_fast } = Arguments::parse();
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let seeds = seed.map_or(from..from.saturating_add(runs), |seed| seed..seed.saturating_add(1));
    let summary = drover_sim::run_many(seeds, threads, fail_fast);

    if let Some(shown) = seed.or(summary.violations.first().map(|(seed, _)| *seed)) {
        let replay = drover_sim::run(shown, true);
        let lines = replay.trace();
        let skipped = if seed.is_some() { 0 } else { lines.len().saturating_sub(LAST_LINES) };
        println!(
            "Seed {shown}, which `make simulate SEED={shown}` replays:\n{}\n",
            lines[skipped..].join("\n")
        );
    }
    if seed.is_none() {
        println!("{}", summary.coverage);
    }
    let mut kinds = BTreeMap::new();
    for (seed, violation) in &summary.violations {
        let words = violation
            .to_string()
            .split(' ')
            .filter(|word| !word.contains(char::is_numeric))
            .collect::<String>();
        kinds.entry(words).or_insert((0, seed, violation)).0 += 1;
    }
    for (count, seed, violation) in kinds.into_values() {
        println!("{count} like seed {seed}: {violation}");
    }
    println!(
        "{} runs, {} faults, {} violations",
        summary.runs,
        summary.coverage.fault_count(),
        summary.violations.len()
    );
    ExitCode::from(u8::from(!summary.violations.is_empty()))
}
