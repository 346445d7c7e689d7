//! Server-side apply, made conditional.

use drover_model::{Key, Problem, Reason, cluster::Version};
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Engine, Result,
    api::{self, FIELD_MANAGER},
    index::Indexed,
};

/// A resourceVersion that no object has. An apply with it conflicts with any existing object, and otherwise
/// creates one.
const NO_VERSION: &str = "1";

pub(super) enum Target<'a> {
    /// Creates the object. Fails with [`Reason::Conflict`] if the name is taken, so nothing is ever adopted.
    New,
    /// Like `New`, but stores nothing.
    DryRun,
    Existing(&'a Version),
}

pub(super) async fn apply<K: Indexed>(engine: &Engine, mut manifest: Value, target: Target<'_>) -> Result<K> {
    let field = |name: &str| manifest["metadata"][name].as_str().unwrap_or_default().to_owned();
    let key = Key::new(field("namespace"), field("name"));
    let mut params = PatchParams::apply(FIELD_MANAGER).force();
    params.dry_run = matches!(target, Target::DryRun);
    match target {
        Target::Existing(version) => pin(&mut manifest, version),
        Target::New | Target::DryRun => manifest["metadata"]["resourceVersion"] = json!(NO_VERSION),
    }
    let request = api::requests::<K>(&key.namespace).patch(&key.name, &params, &Patch::Apply(manifest));
    let applied = engine.send(&format!("apply the {} {key}", K::kind(&())), request).await?;
    if !params.dry_run {
        engine.0.index.refresh(&applied);
    }
    Ok(applied)
}

pub(crate) async fn apply_status<K: Indexed>(
    engine: &Engine,
    version: &Version,
    status: &impl Serialize,
) -> Result<()> {
    let (key, kind) = (&version.key, K::kind(&()));
    let mut manifest = json!({ "apiVersion": K::api_version(&()), "kind": kind, "status": status });
    pin(&mut manifest, version);
    let (params, patch) = (PatchParams::apply(FIELD_MANAGER).force(), Patch::Apply(manifest));
    let request = api::requests::<K>(&key.namespace).patch_subresource("status", &key.name, &params, &patch);
    let applied: K = engine.send(&format!("report on the {kind} {key}"), request).await?;
    engine.0.index.refresh(&applied);
    Ok(())
}

fn pin(manifest: &mut Value, version: &Version) {
    manifest["metadata"]["uid"] = json!(version.uid);
    manifest["metadata"]["resourceVersion"] = json!(version.resource_version);
}

/// Turns the API server's refusal of an invalid manifest into `Reason::Invalid`, so that it is not retried.
/// Other problems are unchanged.
pub(super) fn judged(problem: Problem) -> Problem {
    const SIGNS: [&str; 4] = [
        " is invalid: ",
        "failed to create typed patch object",
        "strict decoding error",
        "cannot be handled as",
    ];
    match SIGNS.iter().any(|sign| problem.message.contains(sign)) {
        true => Problem::new(Reason::Invalid, briefly(&problem.message), "Correct that in the spec."),
        false => problem,
    }
}

/// Shortens a refusal. The API server may quote the whole object before it names an unknown field, and
/// remarks on rules that it skipped.
fn briefly(message: &str) -> String {
    if let Some(((what, _), (_, cause))) =
        message.split_once(": ").zip(message.rsplit_once("strict decoding error: "))
    {
        return format!("{what}: {cause}");
    }
    message.split_once(", <nil>: Invalid value").map_or(message.into(), |(causes, _)| format!("{causes}]."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_cut_to_its_cause() {
        for (said, shown) in [
            (
                r#""" is invalid: patch: Invalid value: "{…}": strict decoding error: unknown field "a"."#,
                r#"unknown field "a"."#,
            ),
            (
                "b is invalid: [spec.path: Required value, <nil>: Invalid value: null: some rules].",
                "b is invalid: [spec.path: Required value].",
            ),
        ] {
            let problem = judged(Problem::new(Reason::AdmissionRefused, format!("Could not: {said}"), ""));
            assert_eq!((problem.reason, problem.message), (Reason::Invalid, format!("Could not: {shown}")));
        }
    }
}
