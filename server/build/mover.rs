//! The static mover, which the engine streams into its pods.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cargo::{Build, variable};

const PREBUILT: &str = "DROVER_MOVER_BINARY";

pub fn binary(build: &Build) -> Result<PathBuf> {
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
