//! The pages as WebAssembly, with the script that loads them.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

use crate::assets::File;
use crate::cargo::{Build, variable};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn bundle(build: &Build) -> Result<Vec<File>> {
    build.depends_on(&["app/src", "app/Cargo.toml", "crates/model/src"]);

    let (profile, folder) = match variable("PROFILE")?.as_str() {
        "release" => ("browser", "browser"),
        _ if build.is_demo() => ("demo", "demo"),
        _ => ("dev", "debug"),
    };
    let target_dir = build.target_dir("browser");
    let command = format!(
        "rustc -p drover-app --lib --crate-type cdylib --features hydrate --target {TARGET} --profile {profile}"
    );
    let args: Vec<_> = command.split(' ').collect();
    build.cargo(&target_dir, "", &args).context("build the browser bundle")?;

    let bindings = build.out.join("bindings");
    Bindgen::new()
        .input_path(target_dir.join(TARGET).join(folder).join("drover_app.wasm"))
        .out_name("app")
        .web(true)?
        .typescript(false)
        .demangle(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&bindings)
        .context("generate the browser bundle's bindings")?;
    ["app.js", "app_bg.wasm"].iter().map(|name| File::read(&bindings.join(name))).collect()
}

pub fn require_target() -> Result<()> {
    let output = Command::new(variable("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .context("ask rustc for its WebAssembly library")?;
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir(),
        "the panel needs Rust's WebAssembly target. Run:\n\n    rustup target add {TARGET}\n\n\
         or build the command line alone, with --no-default-features."
    );
    Ok(())
}
