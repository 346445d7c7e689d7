//! The requests that Felis's servers take. What to write is decided in `drover_model::felis`.

mod preflight;
mod server;

use drover_model::{
    Key, Problem,
    felis::{self, Job, Write},
};
use k8s_openapi::api::{apps::v1::StatefulSet, batch::v1 as batch};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, PropagationPolicy},
};
pub(crate) use server::ServerResource;

use crate::{Engine, Result, api, error};

const FINISHED: [&str; 4] = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];

impl Engine {
    pub(crate) async fn write_felis(&self, write: &Write) -> Result<()> {
        match write {
            Write::Lock(server, patch) => {
                self.job_holder(&server.key).await?.map_or(Ok(()), Err)?;
                self.patch::<ServerResource>(server, patch.clone()).await.map(drop)
            }
            Write::Patch(server, patch) => {
                self.patch::<ServerResource>(server, patch.clone()).await.map(drop)
            }
            Write::DeleteStatefulSet(set) => {
                let propagation_policy = Some(PropagationPolicy::Foreground);
                self.delete::<StatefulSet>(
                    set,
                    DeleteParams { propagation_policy, ..api::only_if_unchanged(set) },
                )
                .await
            }
        }
    }

    /// Why one of the server's Jobs keeps everyone else out.
    async fn job_holder(&self, server: &Key) -> Result<Option<Problem>> {
        let jobs = Api::<batch::Job>::namespaced(self.client(), &server.namespace);
        let own = ListParams::default().labels(&format!("{}={}", felis::SERVER_LABEL, server.name));
        let listed = error::call(&format!("list the Jobs of {server}"), jobs.list(&own)).await?;
        let job = |job: &batch::Job| {
            let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
            let is_finished =
                conditions.any(|it| it.status == "True" && FINISHED.contains(&it.type_.as_str()));
            Job { name: job.name_any(), labels: job.labels().clone(), is_finished }
        };
        Ok(felis::job_holder(&server.name, &Vec::from_iter(listed.iter().map(job))))
    }
}
