//! The style sheet: tokens and components from `style/`, and the Tailwind classes that the pages use.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use encre_css::{Config, Preflight};

use crate::assets::File;
use crate::cargo::Build;

pub fn sheet(build: &Build) -> Result<File> {
    build.depends_on(&["style"]);
    let style = build.workspace.join("style");
    let mut config = Config::from_file(style.join("encre.toml")).context("read style/encre.toml")?;
    let reset = encre_css::generate([], &config);
    config.preflight = Preflight::new_none();

    let mut pages = String::new();
    concatenate(&build.workspace.join("app/src"), "rs", &mut pages)?;
    let mut components = String::new();
    concatenate(&style, "css", &mut components)?;
    let utilities = encre_css::generate([pages.as_str()], &config);

    // Later rules win, so a class on an element overrides its component's style.
    Ok(File { name: "app.css".into(), bytes: [reset, components, utilities].join("\n").into_bytes() })
}

fn concatenate(folder: &Path, extension: &str, text: &mut String) -> Result<()> {
    for path in crate::assets::entries(folder)? {
        if path.is_dir() {
            concatenate(&path, extension, text)?;
        } else if path.extension().is_some_and(|found| found == extension) {
            text.push_str(&fs::read_to_string(&path).with_context(|| format!("read {}", path.display()))?);
        }
    }
    Ok(())
}
