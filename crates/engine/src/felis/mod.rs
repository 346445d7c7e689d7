//! The requests that Felis's servers take. What to write is decided in `drover_model::felis`.

mod preflight;
mod server;

use drover_model::{
    Key, Problem,
    cluster::Version,
    felis::{self, Job},
};
use k8s_openapi::api::batch::v1 as batch;
use kube::{Api, ResourceExt, api::ListParams};
pub(crate) use preflight::preflight;
use serde_json::Value;
pub(crate) use server::ServerResource;

use crate::{Engine, Result, error};

const FINISHED: [&str; 4] = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];

pub(crate) async fn patch(engine: &Engine, server: &Version, patch: &Value, if_idle: bool) -> Result<()> {
    if if_idle {
        job_holder(engine, &server.key).await?.map_or(Ok(()), Err)?;
    }
    engine.patch::<ServerResource>(server, patch.clone()).await.map(drop)
}

/// Why one of the server's Jobs keeps everyone else out.
async fn job_holder(engine: &Engine, server: &Key) -> Result<Option<Problem>> {
    let jobs = Api::<batch::Job>::namespaced(engine.client(), &server.namespace);
    let own = ListParams::default().labels(&format!("{}={}", felis::SERVER_LABEL, server.name));
    let listed = error::call(&format!("list the Jobs of {server}"), jobs.list(&own)).await?;
    let job = |job: &batch::Job| {
        let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let is_finished = conditions.any(|it| it.status == "True" && FINISHED.contains(&it.type_.as_str()));
        Job { name: job.name_any(), labels: job.labels().clone(), is_finished }
    };
    Ok(felis::job_holder(&server.name, &Vec::from_iter(listed.iter().map(job))))
}
