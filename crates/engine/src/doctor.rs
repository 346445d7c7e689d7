//! Checks that a cluster, and Drover's rights in it, are fit for moves.

use drover_model::{
    Cluster, Problem, Reason,
    archive::{NamedStore, moment},
    names,
};
use futures::future::{join_all, try_join_all};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde::Serialize;
use serde_json::json;

use crate::{
    Engine, Result, connect, error, install,
    pods::{self, HelperPod},
};

const OLDEST_MINOR: u32 = 30;
const NODES_TRIED: usize = 10;

/// The rights that a move needs. Each has a group, a resource, a namespace (empty for all) and verbs.
const RIGHTS: [(&str, &str, &str, &str); 15] = [
    ("", "nodes", "", "patch"),
    ("", "nodes/proxy", "", "get"),
    ("", "persistentvolumes", "", "patch delete"),
    ("", "persistentvolumeclaims", "", "get create patch delete"),
    ("", "pods", "", "get create patch delete"),
    ("", "pods/eviction", "", "create"),
    ("", "pods/binding", "", "create"),
    ("", "pods/exec", names::NAMESPACE, "get create"),
    ("", "resourcequotas", "", "list"),
    ("apps", "statefulsets", "", "patch"),
    ("apps", "replicasets", "", "patch"),
    ("networking.k8s.io", "networkpolicies", names::NAMESPACE, "create"),
    ("coordination.k8s.io", "leases", names::NAMESPACE, "get create update"),
    (names::GROUP, "migrations", "", "create patch delete"),
    (names::GROUP, "migrations/status", "", "update"),
];

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: String,
    pub passed: bool,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Finding {
    pub fn new(check: impl Into<String>, outcome: Result<String>) -> Self {
        let check = check.into();
        match outcome {
            Ok(detail) => Self { check, passed: true, detail, remedy: None },
            Err(problem) => {
                Self { check, passed: false, detail: problem.message, remedy: Some(problem.remedy) }
            }
        }
    }
}

/// Runs every check. It creates only short-lived pods, and Drover's namespace if that is missing.
pub async fn diagnose(engine: &Engine) -> Vec<Finding> {
    let nodes: Vec<_> = engine.read(|cluster| {
        let usable = cluster.nodes.all().filter(|node| drover_model::admission::is_admitted(cluster, node));
        usable.take(NODES_TRIED).map(|node| node.meta.name.clone()).collect()
    });
    let mut findings = vec![
        Finding::new("Version", check_version(engine).await),
        Finding::new("Rights", check_rights(engine).await),
        Finding::new("Storage class", check_class(engine)),
        pausing(engine),
    ];
    findings.extend(engine.read(stores));
    let namespace = install::install_namespace(engine).await;
    let try_on = async |node: &String| {
        namespace.clone()?;
        try_mover(engine, node).await
    };
    let on_node = async |node: &String| Finding::new(format!("Mover on {node}"), try_on(node).await);
    findings.extend(join_all(nodes.iter().map(on_node)).await);
    findings
}

/// Pausing is the admin's choice, so its being off is advice and no failure.
fn pausing(engine: &Engine) -> Finding {
    if engine.read(moment::is_pausing_on) {
        return Finding::new(
            "Pausing",
            Ok("It is on, so an archive of a running workload shows one moment.".into()),
        );
    }
    let detail =
        "It is off, so an archive of a running workload is live, and a database in it may be damaged.";
    Finding { remedy: Some(moment::pausing_off().remedy), ..Finding::new("Pausing", Ok(detail.into())) }
}

/// Only the running engine can try a store as archives will use it, so this is what that last found.
fn stores(cluster: &Cluster) -> Vec<Finding> {
    let finding = |store: &NamedStore| {
        let outcome = match store.is_ready() {
            Some(true) => Ok("It took writes when an engine last tried it.".into()),
            Some(false) => Err(Problem::new(
                Reason::Store,
                &store.status.message,
                "The engine tries it again each minute.",
            )),
            None => Ok("No engine has tried it yet.".into()),
        };
        Finding::new(format!("Store {}", store.meta.name), outcome)
    };
    cluster.stores.all().filter(|store| store.trial_for().is_none()).map(finding).collect()
}

async fn check_version(engine: &Engine) -> Result<String> {
    let version = error::call("read the cluster's version", engine.client().apiserver_version()).await?;
    let detail = format!("Kubernetes is {}, and Drover {}.", version.git_version, env!("CARGO_PKG_VERSION"));
    match version.minor.trim_end_matches('+').parse::<u32>() {
        Ok(minor) if minor < OLDEST_MINOR => Err(Problem::new(
            Reason::Other,
            detail,
            format!("Upgrade the cluster to 1.{OLDEST_MINOR} or later."),
        )),
        _ => Ok(detail),
    }
}

async fn check_rights(engine: &Engine) -> Result<String> {
    let lacks = async |group: &str, resource: &str, namespace: &str, verb: &str| {
        let (kind, part) = resource.split_once('/').unwrap_or((resource, ""));
        let what = json!({ "group": group, "resource": kind, "subresource": part, "namespace": namespace, "verb": verb });
        let review: SelfSubjectAccessReview =
            engine.create(&json!({ "spec": { "resourceAttributes": what } })).await?;
        Ok((!review.status.is_some_and(|status| status.allowed)).then(|| format!("{verb} {resource}")))
    };
    let questions = RIGHTS.iter().flat_map(|(group, resource, namespace, verbs)| {
        verbs.split(' ').map(|verb| lacks(group, resource, namespace, verb))
    });
    let answers: Result<Vec<_>> = try_join_all(questions).await;
    let (missing, user) =
        (answers?.into_iter().flatten().collect::<Vec<_>>(), connect::current_user(engine).await);
    if missing.is_empty() {
        return Ok(format!("{user} may do all that a move needs."));
    }
    let message = format!("{user} may not {}.", missing.join(", "));
    Err(Problem::new(
        Reason::Forbidden,
        message,
        "Use an admin's kubeconfig, or grant those in a ClusterRole.",
    ))
}

fn check_class(engine: &Engine) -> Result<String> {
    engine.read(|cluster| {
        let is_local = |class: &&drover_model::cluster::Class| {
            let mut volumes = cluster.volumes.all().filter(|volume| volume.class == class.meta.name);
            class.provisioner == "rancher.io/local-path"
                || volumes.any(|volume| cluster.home_of(volume).is_some())
        };
        let local = cluster.classes.all().filter(|class| class.can_provision()).filter(is_local);
        match local.map(|class| class.meta.name.as_str()).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => {
                let remedy = "Install local-path-provisioner, or start k3s without --disable local-storage.";
                Err(Problem::new(
                    Reason::Provisioning,
                    "No class is known to make node-local volumes.",
                    remedy,
                ))
            }
            classes => Ok(format!("Node-local volumes come from {classes}.")),
        }
    })
}

async fn try_mover(engine: &Engine, node: &str) -> Result<String> {
    let run = async |pod: drover_model::cluster::Pod| {
        pods::install_mover(engine, &pod).await?;
        let script = format!("{} --version", crate::pods::MOVER);
        pods::exec(engine, &pod.meta.name, &script, &[], &[], std::time::Duration::from_secs(10)).await
    };
    let version = pods::with_pod(engine, HelperPod::new(engine, "probe", node), run).await?;
    let image = pods::image_for(engine, node);
    Ok(format!("{} runs in {image}.", version.trim()))
}
