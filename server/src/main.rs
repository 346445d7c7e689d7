//! The `drover` binary.
// A command is a deep stack of futures, and the compiler recurses through it to compute its layout.
#![recursion_limit = "256"]

mod cli;
mod felis;
#[cfg(feature = "panel")]
mod http;
mod movers;

use std::{mem::ManuallyDrop, process::ExitCode};

use felis as platform;
use tokio::runtime::Runtime;

// A page of a large cluster spends a fifth of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // It is never shut down, since a thread that still waits for a store would then panic.
    let runtime = ManuallyDrop::new(Runtime::new().expect("the runtime's threads start"));
    match runtime.block_on(cli::run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            let flag = drover_model::migration::Accept::of(&problem)
                .filter(|it| problem.remedy.contains(&format!("or accept {}", it.word())));
            let flag =
                flag.map(|it| format!(" The flag for that is --accept {}.", it.word())).unwrap_or_default();
            cli::output::note(format_args!("error: {problem}{flag}"));
            ExitCode::FAILURE
        }
    }
}
