//! Packs a root folder as a one-layer image, in the format of `docker save`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest;
use serde_json::json;

use crate::host::process::run;
use crate::pki::hex;

const DEFAULT_PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Image {
    /// What pods call it
    #[arg(value_name = "NAME:TAG", required = true)]
    pub names: Vec<String>,
    /// An environment variable; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
    /// The user that it runs as
    #[arg(long, value_name = "UID[:GID]")]
    pub user: Option<String>,
    /// Its default command
    #[arg(last = true)]
    pub command: Vec<String>,
}

impl Image {
    pub fn pack(&self, root: &Path, archive: &Path) -> Result<()> {
        ensure!(root.is_dir(), "{} is not a folder", root.display());
        let scratch = tempfile::tempdir()?;
        let layer = scratch.path().join("layer.tar");
        run(Command::new("tar").arg("--numeric-owner").arg("-cf").arg(&layer).arg("-C").arg(root).arg("."))?;

        let mut env = self.env.clone();
        if !env.iter().any(|variable| variable.starts_with("PATH=")) {
            env.push(DEFAULT_PATH.into());
        }
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let config = json!({
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": env, "Cmd": self.command, "User": self.user},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(&layer)?]},
        });
        let names: Vec<_> = self.names.iter().map(|name| full_name(name)).collect();
        let manifest = json!([{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]);
        fs::write(scratch.path().join("config.json"), config.to_string())?;
        fs::write(scratch.path().join("manifest.json"), manifest.to_string())?;
        let members = ["manifest.json", "config.json", "layer.tar"];
        let archive = std::path::absolute(archive)?;
        run(Command::new("tar").arg("-cf").arg(archive).arg("-C").arg(scratch.path()).args(members)).map(drop)
    }
}

/// The name as a container runtime completes it, with a registry and a tag.
pub(super) fn full_name(name: &str) -> String {
    let prefix = match name.split_once('/') {
        None => "docker.io/library/",
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => "",
        Some(_) => "docker.io/",
    };
    let is_tagged = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    format!("{prefix}{name}{}", if is_tagged { "" } else { ":latest" })
}

pub(super) fn digest_of(file: &Path) -> Result<String> {
    let opened = File::open(file).with_context(|| format!("opening {}", file.display()))?;
    let mut reader = BufReader::with_capacity(1 << 20, opened);
    let mut hash = digest::Context::new(&digest::SHA256);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(format!("sha256:{}", hex(hash.finish().as_ref())))
}
