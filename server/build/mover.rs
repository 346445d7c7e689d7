//! The static mover, which the engine streams into its pods.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cargo::{Build, variable};

const PREBUILT: &str = "DROVER_MOVER_BINARY";
/// The folder that `scripts/cross` filled.
const FOLDER: &str = "DROVER_MOVERS";

/// Returns the mover for this build's own architecture.
pub fn binary(build: &Build) -> Result<PathBuf> {
    name_others(build)?;
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    if let Some(given) = env::var_os(PREBUILT).filter(|path| !path.is_empty()) {
        // `include_bytes!` notices by itself when this file changes.
        let path = build.workspace.join(given);
        ensure!(path.is_file(), "{PREBUILT} names {}, which is not a file", path.display());
        return Ok(path);
    }

    let target = variable("TARGET")?;
    ensure!(
        target.contains("-linux-"),
        "the mover runs on Linux nodes, not on {target}: set {PREBUILT} to a static Linux drover-mover"
    );
    build.depends_on(&["crates/mover/src", "crates/mover/Cargo.toml"]);
    let target_dir = build.target_dir("mover");
    let profile = if build.is_demo() { "demo" } else { "mover" };
    let args =
        ["build", "--profile", profile, "-p", "drover-mover", "--bin", "drover-mover", "--target", &target];
    build.cargo(&target_dir, "-Ctarget-feature=+crt-static", &args).context("build the static mover")?;

    // A copy, since a build of another profile may replace the shared one while rustc reads it.
    let built = target_dir.join(target).join(profile).join("drover-mover");
    let copy = build.out.join("drover-mover");
    fs::copy(&built, &copy).with_context(|| format!("copy {}", built.display()))?;
    Ok(copy)
}

/// Gives the compiler the path of each architecture's mover, or of an empty file in a build that has none.
pub fn name_others(build: &Build) -> Result<()> {
    println!("cargo::rerun-if-env-changed={FOLDER}");
    let folder = env::var_os(FOLDER).filter(|path| !path.is_empty()).map(|path| build.workspace.join(path));
    for architecture in ["amd64", "arm64", "armv7"] {
        let path = folder.as_ref().map(|folder| folder.join(format!("drover-mover-{architecture}")));
        ensure!(path.as_ref().is_none_or(|path| path.is_file()), "{FOLDER} has no mover for {architecture}");
        let path = path.unwrap_or_else(|| "/dev/null".into());
        println!("cargo::rustc-env=DROVER_MOVER_{}={}", architecture.to_uppercase(), path.display());
    }
    Ok(())
}
