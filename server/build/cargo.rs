//! The surrounding build, and a second cargo inside it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub struct Build {
    pub workspace: PathBuf,
    pub out: PathBuf,
}

impl Build {
    pub fn from_env() -> Result<Self> {
        let package = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
        let workspace = package.parent().context("find the workspace above server/")?.to_owned();
        Ok(Self { workspace, out: variable("OUT_DIR")?.into() })
    }

    /// Runs this script again when one of these workspace paths changes.
    pub fn depends_on(&self, paths: &[&str]) {
        for path in paths {
            println!("cargo::rerun-if-changed={}", self.workspace.join(path).display());
        }
    }

    /// The outer cargo holds the lock on its own folder. This one is shared by every profile.
    pub fn target_dir(&self, name: &str) -> PathBuf {
        self.profile_dir().and_then(Path::parent).unwrap_or(&self.out).join("embedded").join(name)
    }

    /// Whether the profile is `demo`, which optimises nothing that it embeds. Cargo calls it `debug` in `PROFILE`.
    pub fn is_demo(&self) -> bool {
        self.profile_dir().is_some_and(|folder| folder.ends_with("demo"))
    }

    fn profile_dir(&self) -> Option<&Path> {
        // OUT_DIR is <target>/<profile>/build/<package>/out.
        self.out.ancestors().find(|folder| folder.ends_with("build"))?.parent()
    }

    /// Runs cargo free of the outer build's flags, features and target.
    pub fn cargo(&self, target_dir: &Path, rustflags: &str, args: &[&str]) -> Result<()> {
        let mut cargo = Command::new(variable("CARGO")?);
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(describes_outer_build) {
                cargo.env_remove(name);
            }
        }
        let status = cargo
            .current_dir(&self.workspace)
            .args(args)
            .env("CARGO_TARGET_DIR", target_dir)
            .env("CARGO_BUILD_BUILD_DIR", target_dir)
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags)
            // Cargo reads this script's own output as instructions.
            .stdout(std::io::stderr())
            .status()
            .context("start cargo")?;
        ensure!(status.success(), "`cargo {}` failed", args.join(" "));
        Ok(())
    }
}

pub fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("read {name}"))
}

fn describes_outer_build(name: &str) -> bool {
    matches!(name, "RUSTFLAGS" | "RUSTC_WORKSPACE_WRAPPER" | "CARGO_BUILD_TARGET")
        // `ring` watches these, and would be compiled again for each profile of the outer build.
        || matches!(name, "OUT_DIR" | "DEBUG" | "OPT_LEVEL" | "PROFILE")
        || ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "CARGO_PKG_"].iter().any(|start| name.starts_with(start))
}
