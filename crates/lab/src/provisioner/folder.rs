//! The name of a new volume's folder, below its node's base path.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::api::text;

const UNSAFE: &str = "allowUnsafePathPattern";

/// Unless the class allows otherwise, a `pathPattern` must begin with `NAMESPACE/CLAIM/` and stay below the base.
pub fn name(volume: &str, claim: &Value, class: &Value) -> Result<String> {
    let metadata = &claim["metadata"];
    let (namespace, claim) = (text(&metadata["namespace"]), text(&metadata["name"]));
    let Some(pattern) = class["parameters"]["pathPattern"].as_str() else {
        return Ok(format!("{volume}_{namespace}_{claim}"));
    };
    let folder = expand(pattern, volume, metadata)
        .with_context(|| format!("failed to create path from pattern {pattern}"))?;
    let allowance =
        class["parameters"][UNSAFE].as_str().or(class["metadata"]["annotations"][UNSAFE].as_str());
    if !matches!(allowance, Some("1" | "t" | "T" | "true" | "True" | "TRUE")) {
        ensure!(
            folder.starts_with(&format!("{namespace}/{claim}/")),
            "pathPattern must start with {{{{ .PVC.Namespace }}}}/{{{{ .PVC.Name }}}}/: {folder}"
        );
        ensure!(!clean(&folder).starts_with(".."), "folder path contains invalid references: {folder}");
    }
    Ok(folder)
}

/// Fills in a Go template, as far as it only names fields.
fn expand(pattern: &str, volume: &str, claim: &Value) -> Result<String> {
    let mut parts = pattern.split("{{");
    let mut folder = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (action, rest) = part.split_once("}}").context("unclosed action")?;
        let map = |field: &str| &claim[field.trim_start_matches(".PVC.").to_lowercase()];
        folder += match action.split_whitespace().collect::<Vec<_>>()[..] {
            [".PVName"] => volume,
            [field @ (".PVC.Name" | ".PVC.Namespace" | ".PVC.UID")] => text(map(field)),
            ["index", field @ (".PVC.Labels" | ".PVC.Annotations"), key] => {
                text(&map(field)[key.trim_matches('"')])
            }
            [path]
                if let Some((field @ (".PVC.Labels" | ".PVC.Annotations"), key)) = path.rsplit_once('.') =>
            {
                map(field)[key].as_str().unwrap_or("<no value>")
            }
            _ => bail!("the lab cannot evaluate {{{{{action}}}}}"),
        };
        folder += rest;
    }
    Ok(folder)
}

/// Resolves `.`, `..` and spare slashes, without looking at any disk.
pub fn clean(path: impl AsRef<Path>) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.as_ref().components() {
        match (part, cleaned.components().next_back()) {
            (Component::ParentDir, Some(Component::Normal(_))) => drop(cleaned.pop()),
            (Component::ParentDir, Some(Component::RootDir)) | (Component::CurDir, _) => {}
            _ => cleaned.push(part),
        }
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_stays_in_the_claims_own_folder_unless_the_class_allows_more() {
        let claim = json!({"metadata": {"namespace": "shop", "name": "db", "labels": {"app": "pg"}}});
        let named = |pattern: &str, allowance: &str| {
            name("pvc-1", &claim, &json!({"parameters": {"pathPattern": pattern, UNSAFE: allowance}})).ok()
        };
        assert_eq!(name("pvc-1", &claim, &json!({})).unwrap(), "pvc-1_shop_db");
        assert_eq!(named("{{ .PVC.Namespace }}/{{.PVC.Name}}/{{ .PVName }}", "").unwrap(), "shop/db/pvc-1");
        let by_label = r#"{{ index .PVC.Labels "app" }}-{{ .PVC.Labels.app }}-{{ .PVC.Annotations.tier }}"#;
        assert_eq!(named(by_label, "true").unwrap(), "pg-pg-<no value>");
        for refused in [by_label, "shop/db", "shop/db/../../../x", "shop/db/{{ .PVC.Size }}", "shop/db/{{"] {
            assert_eq!(named(refused, ""), None, "{refused}");
        }
    }
}
