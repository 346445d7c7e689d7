//! Builds what the `drover` binary embeds, so that one `cargo build` leaves nothing to install beside it.

#[cfg(feature = "panel")]
#[path = "build/assets.rs"]
mod assets;
#[cfg(feature = "panel")]
#[path = "build/browser.rs"]
mod browser;
#[path = "build/cargo.rs"]
mod cargo;
#[path = "build/mover.rs"]
mod mover;
#[cfg(feature = "panel")]
#[path = "build/styles.rs"]
mod styles;

use std::process::ExitCode;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> anyhow::Result<()> {
    let build = cargo::Build::from_env()?;
    // Clippy links no binary, so it need not wait for two more builds.
    if cfg!(clippy) {
        #[cfg(feature = "panel")]
        assets::embed(&build, &[])?;
        println!("cargo::rustc-env=DROVER_MOVER_BINARY=/dev/null");
        mover::name_others(&build)?;
        return Ok(());
    }
    // A missing WebAssembly target is reported before any long compilation.
    #[cfg(feature = "panel")]
    browser::require_target()?;
    // Each build ends with a long step on one core, so they run side by side.
    let mover = std::thread::scope(|scope| {
        let mover = scope.spawn(|| mover::binary(&build));
        #[cfg(feature = "panel")]
        {
            let mut files = browser::bundle(&build)?;
            files.push(styles::sheet(&build)?);
            files.extend(assets::public(&build)?);
            assets::embed(&build, &files)?;
        }
        mover.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    println!("cargo::rustc-env=DROVER_MOVER_BINARY={}", mover.display());
    Ok(())
}
