//! The admission policy that keeps a claim off a folder which its data has left.

use drover_model::{
    Reason,
    effects::{self, Outcome},
    stale,
};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::{
    Resource,
    api::{Patch, PatchParams},
};
use serde_json::Value;

use crate::{Engine, Result, api, error};

/// Writes the policy, or removes it if no folder is stale. It has no owner, and so outlasts an uninstall.
pub(crate) async fn guard_stale_folders(engine: &Engine) -> Result<()> {
    let folders = engine.read(stale::all);
    let is_wanted = !folders.is_empty();
    set_guard::<ValidatingAdmissionPolicy>(engine, stale::policy(&folders), is_wanted).await?;
    for binding in stale::bindings() {
        set_guard::<ValidatingAdmissionPolicyBinding>(engine, binding, is_wanted).await?;
    }
    engine.0.index.write(|cluster| effects::remember(cluster, &Outcome::Guarded(folders)));
    Ok(())
}

async fn set_guard<K: Resource<DynamicType = ()>>(
    engine: &Engine,
    manifest: Value,
    is_wanted: bool,
) -> Result<()> {
    let (requests, name) =
        (api::requests::<K>(""), manifest["metadata"]["name"].as_str().unwrap_or_default());
    let what = format!("guard the folders that moves have left, with the {} {name}", K::kind(&()));
    if is_wanted {
        let params = PatchParams::apply(api::FIELD_MANAGER).force();
        return engine
            .send::<Value>(&what, requests.patch(name, &params, &Patch::Apply(&manifest)))
            .await
            .map(drop);
    }
    // `Forbidden` is ignored, because an engine without the right has never written the policy.
    let removed = engine.send::<Value>(&what, requests.delete(name, &Default::default())).await;
    error::unless(Reason::Forbidden, error::unless(Reason::NotFound, removed))
}
