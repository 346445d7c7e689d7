//! Follows a kind that Drover can do without: the cluster may not define it, or may not let Drover list it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use drover_model::Reason;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    runtime::{conditions, wait::await_condition, watcher},
};

use super::{FIRST_PAUSE, Index, Indexed, LONGEST_PAUSE, REFUSED_PAUSE};
use crate::error;

/// How often to look again anyway. The watch for a definition would stay silent after a restore of the
/// datastore.
const LOOK_AGAIN: Duration = Duration::from_secs(300);

impl Index {
    /// Follows an optional kind. While it cannot be listed, its table is empty and `Cluster::unreadable` says
    /// why, but the index stays healthy.
    pub(super) async fn follow_optional<K: Indexed>(self: Arc<Self>, client: Client) {
        self.follow_optional_through(K::api(client)).await
    }

    pub(super) async fn follow_optional_through<K: Indexed>(self: Arc<Self>, api: Api<K>) {
        let (client, mut pause) = (api.clone().into_client(), FIRST_PAUSE);
        loop {
            let installed = self.installed.notified();
            let (has_listed, error) = self.watch(&api).await;
            tracing::debug!(kind = %K::kind(&()), ?error, "the watch ended");
            let problem = match error {
                Some(watcher::Error::InitialListFailed(cause)) if !has_listed => {
                    Some(error::describe(&format!("list {}", K::plural(&())), &cause))
                }
                _ => None,
            };
            let is_undefined = problem.as_ref().is_some_and(|problem| problem.reason == Reason::NotFound);
            match problem {
                None => pause = FIRST_PAUSE,
                Some(problem) if problem.reason == Reason::ClusterUnreachable => {
                    self.report::<K>(Err(problem));
                    pause = pause.min(LONGEST_PAUSE);
                }
                Some(problem) => {
                    self.write(|cluster| {
                        K::table(cluster).0.clear();
                        cluster.unreadable.insert(K::kind(&()).into(), problem);
                    });
                    self.report::<K>(Ok(()));
                }
            }
            let rest = async {
                let is_news = is_undefined && await_definition::<K>(&client).await;
                let pause = if is_news { FIRST_PAUSE } else { pause };
                tokio::time::sleep(pause).await;
                (pause * 2).min(REFUSED_PAUSE)
            };
            pause = tokio::select! {
                () = installed => FIRST_PAUSE,
                next = rest => next,
            };
        }
    }
}

/// Watches for the kind's definition, and returns whether there was any waiting to do.
/// It does not wait if Drover may not watch definitions, or if the definition lacks the version.
async fn await_definition<K: Indexed>(client: &Client) -> bool {
    let (began, name) = (Instant::now(), format!("{}.{}", K::plural(&()), K::group(&())));
    let definitions = Api::<CustomResourceDefinition>::all(client.clone());
    let established = await_condition(definitions, &name, conditions::is_crd_established());
    let _ = tokio::time::timeout(LOOK_AGAIN, established).await;
    began.elapsed() > Duration::from_secs(1)
}
