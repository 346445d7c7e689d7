//! Writes the table of embedded files that `http/assets.rs` includes.

use std::fmt::Write as _;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cargo::{Build, variable};

pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, bytes: fs::read(path).with_context(|| format!("read {}", path.display()))? })
    }
}

pub fn public(build: &Build) -> Result<Vec<File>> {
    build.depends_on(&["public"]);
    entries(&build.workspace.join("public"))?.iter().map(|path| File::read(path)).collect()
}

/// A folder's entries in a fixed order, so that equal sources give an equal binary.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = listing.with_context(|| format!("list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// All files share one folder that is named after their content, so they can refer to each other by name.
pub fn embed(build: &Build, files: &[File]) -> Result<()> {
    // Compressing an unoptimised bundle would slow every debug build.
    let compress = variable("PROFILE")? == "release";
    let folder = build.out.join("assets");
    fs::create_dir_all(&folder)?;

    let mut hash = DefaultHasher::new();
    let mut rows = String::new();
    for File { name, bytes } in files {
        hash.write(name.as_bytes());
        hash.write(bytes);
        let plain = include(&folder.join(name), bytes)?;
        let mut encoded = String::new();
        if compress && !name.ends_with(".woff2") {
            for (encoding, bytes) in encode(bytes)? {
                write!(
                    encoded,
                    "({encoding:?}, {}), ",
                    include(&folder.join(format!("{name}.{encoding}")), &bytes)?
                )?;
            }
        }
        writeln!(rows, "    Asset {{ name: {name:?}, plain: {plain}, encoded: &[{encoded}] }},")?;
    }
    let table = format!(
        "pub const FOLDER: &str = \"assets/{:016x}\";\nstatic ASSETS: &[Asset] = &[\n{rows}];\n",
        hash.finish()
    );
    fs::write(build.out.join("assets.rs"), table).context("write the table of embedded files")
}

/// The smaller first. Level 19 is the highest whose window browsers accept.
fn encode(bytes: &[u8]) -> Result<[(&'static str, Vec<u8>); 2]> {
    let mut gzip = Vec::new();
    // Further iterations take seconds, and save a thousandth. More blocks save a hundredth.
    let options = zopfli::Options {
        iteration_count: 3.try_into()?,
        maximum_block_splits: u16::MAX,
        ..Default::default()
    };
    zopfli::compress(options, zopfli::Format::Gzip, bytes, &mut gzip)?;
    Ok([("zstd", zstd::bulk::compress(bytes, 19)?), ("gzip", gzip)])
}

fn include(path: &Path, bytes: &[u8]) -> Result<String> {
    fs::write(path, bytes).with_context(|| format!("write {}", path.display()))?;
    Ok(format!("include_bytes!({path:?})"))
}
