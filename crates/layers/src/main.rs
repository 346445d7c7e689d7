//! Fails if a module of the model uses a later layer, or if modules use each other in a cycle. Tests are left out.

mod modules;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::ExitCode,
};

use modules::{ModulePath, Modules, REGISTRATION};

const LAYERS: [&str; 8] = ["facts", "rules", "effects", "steps", "felis", "platforms", "operations", "views"];
const PLATFORMS: [&str; 1] = ["felis"];

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../model/src");
    let faults = faults(&Modules::read(&|file| fs::read_to_string(root.join(file)).ok()));
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn faults(modules: &Modules) -> BTreeSet<String> {
    let mut faults = BTreeSet::new();
    // A use counts between the two siblings that contain its ends. A module and its own parent may use each other.
    let mut siblings: BTreeMap<ModulePath, BTreeSet<ModulePath>> = BTreeMap::new();
    for (user, used) in modules.uses() {
        let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
        let (Some(from), Some(to)) = (user.get(..=shared), used.get(..=shared)) else { continue };
        siblings.entry(from.into()).or_default().insert(to.into());
        let rank = |path: &[String]| LAYERS.iter().position(|layer| *layer == path[0]);
        let why = match (rank(from), rank(to)) {
            _ if shared > 0 => continue,
            (None, _) | (_, None) => "and one of them is in no layer",
            (Some(from), Some(to)) if from < to => "which is in a later layer",
            _ if PLATFORMS.contains(&to[0].as_str()) && from[0] != REGISTRATION => {
                "past the registration of platforms"
            }
            _ => continue,
        };
        faults.insert(format!("{} uses {}, {why}.", user.join("::"), used.join("::")));
    }
    faults.extend(siblings.keys().filter_map(|start| cycle_through(start, &siblings)));
    faults
}

/// The shortest cycle, as a sentence.
fn cycle_through(start: &ModulePath, edges: &BTreeMap<ModulePath, BTreeSet<ModulePath>>) -> Option<String> {
    let (mut ways, mut seen) = (std::collections::VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in edges.get(*way.last()?).into_iter().flatten() {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                let names: Vec<_> = longer.iter().map(|module| module.join("::")).collect();
                return Some(format!("These modules form a cycle: {}.", names.join(" -> ")));
            }
            ways.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_with(file: &str, line: &str) -> String {
        let files = BTreeMap::from([
            ("lib.rs", "mod facts; mod rules; pub use rules::plan::Plan;"),
            ("facts.rs", "pub struct Pod;"),
            ("rules/mod.rs", "pub mod plan; pub mod lock; pub use lock::*;"),
            ("rules/plan.rs", "use crate::facts::Pod; use super::Lock; pub struct Plan;"),
            ("rules/lock.rs", "pub struct Lock;"),
        ]);
        let read = |name: &str| {
            files.get(name).map(|text| format!("{text} {}", if name == file { line } else { "" }))
        };
        Vec::from_iter(faults(&Modules::read(&read))).join(" ")
    }

    #[test]
    fn a_use_against_the_order_is_found_through_a_re_export_and_in_an_expression() {
        assert_eq!(faults_with("", ""), "");
        for line in
            ["use crate::Plan;", "fn f() { crate::rules::plan::make(); }", "use crate::{rules::{self as r}};"]
        {
            assert!(faults_with("facts.rs", line).contains("in a later layer"), "{line}");
        }
        assert_eq!(faults_with("facts.rs", "#[cfg(test)] mod tests { use crate::Plan; }"), "");
    }

    #[test]
    fn a_cycle_within_a_layer_is_named() {
        let found = faults_with("rules/lock.rs", "use super::plan;");
        assert!(found.contains("rules::lock -> rules::plan -> rules::lock"), "{found}");
    }
}
