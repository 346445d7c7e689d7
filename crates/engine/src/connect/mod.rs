//! Finding and reaching the cluster, as kubectl would.

mod kubeconfig;
mod panel;
mod proxy;
mod tunnel;

use std::{path::PathBuf, time::Duration};

use drover_model::{Problem, Reason, problem::sentence};
use hyper_util::client::proxy::matcher::Intercept;
use k8s_openapi::api::{authentication::v1::SelfSubjectReview, core::v1::Namespace};
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

pub use self::panel::Panel;
use crate::{Engine, Result, error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const ABOUT_A_PROXY: &str = "Check that the cluster is up, and that the proxy and its password let you through to \
    that port. NO_PROXY goes around HTTPS_PROXY, but not around the kubeconfig's proxy-url.";

#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// The file to use. By default Drover tries `KUBECONFIG`, k3s's own files, `~/.kube/config` and the pod's
    /// service account, in that order.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

pub(crate) struct Connected {
    pub client: Client,
    pub cluster_name: String,
    pub cluster_id: Option<String>,
    pub default_namespace: String,
    /// The API server's URL. It is `None` in a pod, whose address for the server works only inside the
    /// cluster.
    pub server_url: Option<String>,
    pub token: Option<String>,
}

impl Connection {
    pub(crate) async fn open(&self) -> Result<Connected> {
        let (mut config, name, proxy) = self.config().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // A refused eviction is an answer, and the callers have their own back-off.
        config.default_retry = false;

        let (url, default_namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
        let token = token_of(&config);
        let (client, what) = match &proxy {
            Some(proxy) => {
                let what = format!("reach the cluster at {url} through the proxy {}", proxy.uri());
                (tunnel::client(config, proxy), what)
            }
            None => (Client::try_from(config), format!("reach the cluster at {url}")),
        };
        let client = client.map_err(|cause| unusable(&cause))?;
        error::within(CONNECT_TIMEOUT + Duration::from_secs(1), &what, client.apiserver_version())
            .await
            .map_err(|problem| match (problem.reason, &proxy) {
                (Reason::ClusterUnreachable, Some(_)) => Problem { remedy: ABOUT_A_PROXY.into(), ..problem },
                _ => problem,
            })?;
        let name = name.filter(|name| name != "default");
        let cluster_name = name.unwrap_or_else(|| url.host().unwrap_or("cluster").to_owned());
        let is_internal =
            std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|host| url.to_string().contains(&host));
        Ok(Connected {
            cluster_id: cluster_id(&client).await?,
            client,
            cluster_name,
            default_namespace,
            server_url: (!is_internal).then(|| url.to_string()),
            token,
        })
    }

    /// Loads the configuration, with its context's name and its proxy. A pod reaches its own cluster through
    /// no proxy.
    async fn config(&self) -> Result<(Config, Option<String>, Option<Intercept>)> {
        let (named, context) = (self.named_paths(), self.context.as_deref());
        let paths = named.clone().unwrap_or_else(kubeconfig::usual_places);
        let present = match named {
            Some(_) => Vec::from_iter(paths.iter().filter(|path| path.exists())),
            None => Vec::from_iter(kubeconfig::choose(&paths, context)?),
        };
        if present.is_empty() {
            if named.is_none()
                && let Ok(config) = Config::incluster()
            {
                return Ok((config, Some("This cluster".into()), None));
            }
            let tried: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            let message = format!("There is no kubeconfig at {}.", tried.join(" or "));
            return Err(Problem::new(Reason::Invalid, message, "Set KUBECONFIG, or pass --kubeconfig."));
        }
        let mut merged = Kubeconfig::default();
        for path in present {
            merged = Kubeconfig::read_from(path)
                .and_then(|next| merged.merge(next))
                .map_err(|cause| unusable(&cause))?;
        }
        let name = self.context.clone().or_else(|| merged.current_context.clone());
        let proxy_url = kubeconfig::cluster_of(&mut merged, context).and_then(proxy::take_from);
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let mut config =
            Config::from_custom_kubeconfig(merged, &options).await.map_err(|cause| unusable(&cause))?;
        config.proxy_url = None;
        let proxy = proxy::choose(&config.cluster_url, proxy_url, |name| std::env::var(name).ok())?;
        Ok((config, name, proxy))
    }

    fn named_paths(&self) -> Option<Vec<PathBuf>> {
        let listed = || std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        match &self.kubeconfig {
            Some(path) => Some(vec![path.clone()]),
            None => listed().map(|list| std::env::split_paths(&list).collect()),
        }
    }
}

/// A token that a plugin would supply is not known here.
fn token_of(config: &Config) -> Option<String> {
    let user = serde_json::json!(config.auth_info);
    let in_file = || std::fs::read_to_string(config.auth_info.token_file.as_ref()?).ok();
    user["token"].as_str().map(String::from).or_else(in_file).map(|token| token.trim().into())
}

/// Returns the UID of `kube-system`, or `None` if an older chart did not grant the right to read it.
async fn cluster_id(client: &Client) -> Result<Option<String>> {
    let namespaces = Api::<Namespace>::all(client.clone());
    match error::call("read the namespace kube-system", namespaces.get("kube-system")).await {
        Err(problem) if matches!(problem.reason, Reason::Forbidden | Reason::NotFound) => Ok(None),
        found => found.map(|namespace| namespace.metadata.uid),
    }
}

/// Asks the API server for this process's user name, which is recorded with its requests.
pub async fn current_user(engine: &Engine) -> String {
    let review = engine.create::<SelfSubjectReview>(&serde_json::json!({})).await.ok();
    review.and_then(|review| review.status?.user_info?.username).unwrap_or_else(|| "unknown".into())
}

fn unusable(cause: &dyn std::error::Error) -> Problem {
    // A parser's message may go on to quote the file, which holds credentials.
    let cause = cause.to_string();
    let message =
        format!("The kubeconfig cannot be used: {}", sentence(cause.lines().next().unwrap_or_default()));
    Problem::new(Reason::Invalid, message, "Check it with `kubectl config view`.")
}
