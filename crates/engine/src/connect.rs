//! Finding and reaching the cluster, as kubectl would.

use std::{path::PathBuf, time::Duration};

use drover_model::{Problem, Reason, problem::sentence};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use crate::{Engine, Result, error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const K3S_KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";

#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// Otherwise `KUBECONFIG`, `~/.kube/config`, the pod's service account, and k3s's own file, in that order.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

pub(crate) struct Connected {
    pub client: Client,
    pub cluster_name: String,
    pub default_namespace: String,
    /// Absent in a pod, whose address for the server works only inside the cluster.
    pub server_url: Option<String>,
}

impl Connection {
    pub(crate) async fn open(&self) -> Result<Connected> {
        let (mut config, name) = self.config().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // A refused eviction is an answer, and the callers have their own back-off.
        config.default_retry = false;

        let (url, default_namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|cause| unusable(&cause))?;
        let what = format!("reach the cluster at {url}");
        error::within(CONNECT_TIMEOUT + Duration::from_secs(1), &what, client.apiserver_version()).await?;
        let name = name.filter(|name| name != "default");
        let cluster_name = name.unwrap_or_else(|| url.host().unwrap_or("cluster").to_owned());
        let is_internal =
            std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| url.to_string().contains(&host));
        Ok(Connected {
            client,
            cluster_name,
            default_namespace,
            server_url: (!is_internal).then(|| url.to_string()),
        })
    }

    async fn config(&self) -> Result<(Config, Option<String>)> {
        let paths = self.paths();
        let mut present = paths.iter().filter(|path| path.exists()).peekable();
        if present.peek().is_none() {
            if self.is_implicit()
                && let Ok(config) = Config::incluster()
            {
                return Ok((config, Some("This cluster".into())));
            }
            let tried: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            let message = format!("There is no kubeconfig at {}.", tried.join(" or "));
            return Err(Problem::new(Reason::Invalid, message, "Set KUBECONFIG, or pass --kubeconfig."));
        }
        let mut merged = Kubeconfig::default();
        for path in present.take(if self.is_implicit() { 1 } else { usize::MAX }) {
            merged = Kubeconfig::read_from(path)
                .and_then(|next| merged.merge(next))
                .map_err(|cause| unusable(&cause))?;
        }
        let name = self.context.clone().or_else(|| merged.current_context.clone());
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config =
            Config::from_custom_kubeconfig(merged, &options).await.map_err(|cause| unusable(&cause))?;
        Ok((config, name))
    }

    fn is_implicit(&self) -> bool {
        self.kubeconfig.is_none() && std::env::var_os("KUBECONFIG").is_none_or(|value| value.is_empty())
    }

    fn paths(&self) -> Vec<PathBuf> {
        if self.is_implicit() {
            let in_home = std::env::home_dir().map(|home| home.join(".kube/config"));
            return in_home.into_iter().chain([K3S_KUBECONFIG.into()]).collect();
        }
        match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()).collect(),
        }
    }
}

impl Engine {
    /// Who the cluster takes this process for, to be recorded with what it asks for.
    pub async fn user(&self) -> String {
        let review = self.create::<SelfSubjectReview>(&serde_json::json!({})).await.ok();
        review.and_then(|review| review.status?.user_info?.username).unwrap_or_else(|| "unknown".into())
    }
}

fn unusable(cause: &dyn std::error::Error) -> Problem {
    // A parser's message may go on to quote the file, which holds credentials.
    let cause = cause.to_string();
    let message =
        format!("The kubeconfig cannot be used: {}", sentence(cause.lines().next().unwrap_or_default()));
    Problem::new(Reason::Invalid, message, "Check it with `kubectl config view`.")
}
