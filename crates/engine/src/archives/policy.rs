//! The admission policy by which the API server checks the rights behind hooks, rehearsals and restores from another
//! namespace. The engine does those with its own rights, so it does none of them without the policy.

use std::time::Duration;

use drover_model::{Key, Problem, Reason};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use serde_json::Value;

use crate::{Engine, Result};

const NAME: &str = "drover-requests";
/// The policy and its binding. The chart has the same file.
const MANIFESTS: &str = include_str!("../../../../deploy/chart/request-policy.json");
/// The API server reloads its policies once a second.
const RELOAD: Duration = Duration::from_millis(1500);

/// Creates what is missing, without waiting for it to apply. Returns whether anything was.
pub(crate) async fn create(engine: &Engine) -> Result<bool> {
    if is_present(engine).await? {
        return Ok(false);
    }
    let [policy, binding]: [Value; 2] = serde_json::from_str(MANIFESTS).expect("the file has two manifests");
    engine.create_if_absent::<ValidatingAdmissionPolicy>(&policy).await?;
    engine.create_if_absent::<ValidatingAdmissionPolicyBinding>(&binding).await.map(|()| true)
}

/// Returns once the policy applies.
pub(super) async fn install(engine: &Engine) -> Result<()> {
    if create(engine).await? {
        tokio::time::sleep(RELOAD).await;
    }
    Ok(())
}

pub(super) async fn require(engine: &Engine) -> Result<()> {
    is_present(engine).await?.then_some(()).ok_or_else(|| {
        let message = format!(
            "The admission policy {NAME} is missing, so nobody has checked the right to ask for this."
        );
        Problem::new(Reason::Invalid, message, "Upgrade the chart or restart Drover, and ask again.")
    })
}

async fn is_present(engine: &Engine) -> Result<bool> {
    let key = Key::new("", NAME);
    let found = tokio::try_join!(
        engine.get::<ValidatingAdmissionPolicy>(&key),
        engine.get::<ValidatingAdmissionPolicyBinding>(&key)
    );
    match found {
        Err(problem) if problem.reason == Reason::NotFound => Ok(false),
        found => found.map(|_| true),
    }
}
