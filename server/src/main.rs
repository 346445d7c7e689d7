//! The `drover` binary.

mod cli;
#[cfg(feature = "panel")]
mod http;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    match cli::run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            cli::output::note(format_args!("error: {problem}"));
            ExitCode::FAILURE
        }
    }
}
