//! What the panel and the REST API show of declared resources. A template may hold secrets, so none has one.

use jiff::Timestamp;
use serde::Serialize;

use crate::declared::{
    Report, Resource, Survey,
    microservice::{ChildKind, Microservice, MicroserviceStatus, State, Stuck},
    nfs::{NfsPhase, NfsVolume, NfsVolumeSpec, NfsVolumeStatus},
    placement::Placement,
};
use crate::{
    Cluster, Key, Problem,
    cluster::{Meta, Pod},
};

const UNSEEN: &str = "No engine has looked at its latest change yet.";
const ONLY_THE_DECLARATION: &str = "Only the declaration is removed.";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NfsVolumeView {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub created_at: Timestamp,
    pub deleting: bool,
    pub spec: NfsVolumeSpec,
    pub status: NfsVolumeStatus,
    /// What deleting it would remove, as sentences.
    pub deletion: String,
    /// The pods that use its claim.
    pub pods: Vec<PlacedPod>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct MicroserviceView {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub created_at: Timestamp,
    pub deleting: bool,
    pub kind: Option<ChildKind>,
    pub images: Vec<String>,
    /// The placement includes the items of the resource's annotation.
    pub placement: Placement,
    pub status: MicroserviceStatus,
    /// Why it is in trouble, though its condition is `Progressing`.
    pub stuck: Option<Stuck>,
    /// What deleting it would remove, as sentences.
    pub deletion: String,
    pub pods: Vec<PlacedPod>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PlacedPod {
    pub name: String,
    pub state: PodState,
    pub node: Option<String>,
    pub host_address: Option<String>,
    pub pod_address: Option<String>,
    pub evicted: bool,
    /// Why it is not Ready or cannot be placed, if that is known.
    pub trouble: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum PodState {
    /// It has no node.
    Pending,
    Starting,
    Ready,
    Crashing,
    /// Its node is offline, so nothing is known about it.
    Stranded,
    Stopping,
    Finished,
    Evicted,
}

pub fn find_nfs_volume(cluster: &Cluster, key: &Key) -> Result<NfsVolumeView, Problem> {
    cluster.require_kind(Resource::NfsVolume.kind())?;
    let found = cluster.declared.nfs_volumes.0.get(key).ok_or_else(|| Resource::NfsVolume.missing(key))?;
    Ok(nfs_volume(&Survey::new(cluster), found))
}

pub fn find_microservice(cluster: &Cluster, key: &Key) -> Result<MicroserviceView, Problem> {
    cluster.require_kind(Resource::Microservice.kind())?;
    let found =
        cluster.declared.microservices.0.get(key).ok_or_else(|| Resource::Microservice.missing(key))?;
    Ok(microservice(&Survey::new(cluster), found))
}

/// Lists the resources in the namespaces that `is_wanted` accepts.
pub fn nfs_volumes(
    cluster: &Cluster,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<NfsVolumeView>, Problem> {
    cluster.require_kind(Resource::NfsVolume.kind())?;
    let (survey, all) = (Survey::new(cluster), cluster.declared.nfs_volumes.all());
    Ok(all.filter(|each| is_wanted(&each.meta.namespace)).map(|each| nfs_volume(&survey, each)).collect())
}

/// Lists the resources in the namespaces that `is_wanted` accepts.
pub fn microservices(
    cluster: &Cluster,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<MicroserviceView>, Problem> {
    cluster.require_kind(Resource::Microservice.kind())?;
    let (survey, all) = (Survey::new(cluster), cluster.declared.microservices.all());
    Ok(all.filter(|each| is_wanted(&each.meta.namespace)).map(|each| microservice(&survey, each)).collect())
}

/// The resources whose present spec has failed, conflicts or is stuck, each with its status message.
pub fn troubled(cluster: &Cluster) -> impl Iterator<Item = (Resource, &Meta, &str)> {
    let services = cluster.declared.microservices.all();
    let services = services
        .filter(|it| it.status.observed_generation == it.generation && it.status.condition != State::Unknown)
        .map(|it| (Resource::Microservice, &it.meta, it.status.headline()));
    let volumes = cluster.declared.nfs_volumes.all();
    let volumes = volumes
        .filter(|it| it.status.observed_generation == it.generation)
        .map(|it| (Resource::NfsVolume, &it.meta, it.status.headline()));
    services
        .chain(volumes)
        .filter_map(|(resource, meta, news)| news.is_warning.then_some((resource, meta, news.message)))
}

fn nfs_volume(survey: &Survey, nfs: &NfsVolume) -> NfsVolumeView {
    let (meta, mut status) = (&nfs.meta, nfs.status.clone());
    if status.observed_generation != nfs.generation {
        (status.phase, status.message) =
            (if meta.is_deleting() { NfsPhase::Deleting } else { NfsPhase::Pending }, UNSEEN.into());
    }
    let (claim, volume) = nfs.own_pair(survey.cluster);
    let is_taken = claim.is_none() && survey.cluster.claims.0.contains_key(&meta.key());
    let users = if is_taken { Vec::new() } else { survey.users_of(meta) };
    let other = if is_taken { not_its_own("claim", meta) } else { String::new() };
    let wait = match users.len() {
        0 => String::new(),
        count => format!(" That waits for {} using it to be deleted.", pods(count)),
    };
    let deletion = match (claim, volume) {
        (None, None) => format!("{ONLY_THE_DECLARATION}{other}"),
        (None, Some(_)) => format!("Its volume is removed.{other} The files on the server stay."),
        (Some(_), None) => format!("Its claim is removed.{wait} The files on the server stay."),
        (Some(_), Some(_)) => {
            format!("Its claim and its volume are removed.{wait} The files on the server stay.")
        }
    };
    NfsVolumeView {
        deletion,
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        created_at: meta.creation_timestamp,
        deleting: meta.is_deleting(),
        spec: nfs.spec.clone(),
        status,
        pods: placed(survey, users),
    }
}

fn microservice(survey: &Survey, service: &Microservice) -> MicroserviceView {
    let (meta, mut status) = (&service.meta, service.status.clone());
    if meta.is_deleting() {
        (status.condition, status.message) = (State::Unknown, "It is being deleted.".into());
    } else if status.observed_generation != service.generation {
        (status.condition, status.message) = (State::Unknown, UNSEEN.into());
    }
    MicroserviceView {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        created_at: meta.creation_timestamp,
        deleting: meta.is_deleting(),
        kind: service.kind,
        images: service.wanted.as_ref().map(|wanted| wanted.images.clone()).unwrap_or_default(),
        placement: service.placement.clone(),
        stuck: status.stuck(),
        deletion: deletion_of(survey, service),
        status,
        pods: placed(survey, survey.pods_of(meta)),
    }
}

fn deletion_of(survey: &Survey, service: &Microservice) -> String {
    let (meta, children) = (&service.meta, survey.children_of(&service.meta));
    let is_taken = |kind: &ChildKind| {
        kind.find(survey.cluster, meta).is_some_and(|it| it.rollout.owner.as_ref() != Some(&meta.uid))
    };
    let other =
        service.kind.filter(is_taken).map(|kind| not_its_own(&format!("{kind:?}"), meta)).unwrap_or_default();
    let Some((kind, _)) = children.first() else { return format!("{ONLY_THE_DECLARATION}{other}") };
    let loses_claims = children.iter().any(|(kind, child)| {
        child.rollout.takes_claims_along || *kind == ChildKind::CloneSet && !child.claim_templates.is_empty()
    });
    let claims = match loses_claims {
        true => "The claims from its claim templates are deleted too, with their data.",
        false => "Its claims stay.",
    };
    format!("Its {kind:?} is deleted, which stops {}. {claims}{other}", pods(survey.pods_of(meta).len()))
}

fn not_its_own(kind: &str, meta: &Meta) -> String {
    format!(" The {kind} {} is not its own, and stays.", meta.name)
}

fn pods(count: usize) -> String {
    format!("{count} pod{}", if count == 1 { "" } else { "s" })
}

fn placed(survey: &Survey, pods: Vec<&Pod>) -> Vec<PlacedPod> {
    let view = |pod: &Pod| {
        let state = match () {
            () if pod.evicted => PodState::Evicted,
            () if pod.finished => PodState::Finished,
            () if survey.offline_node_of(pod).is_some() => PodState::Stranded,
            () if pod.meta.is_deleting() => PodState::Stopping,
            () if pod.node.is_none() => PodState::Pending,
            () if pod.ready => PodState::Ready,
            () if pod.crash().is_some() => PodState::Crashing,
            () => PodState::Starting,
        };
        PlacedPod {
            name: pod.meta.name.clone(),
            state,
            node: pod.node.clone(),
            host_address: pod.host_ip.map(|address| address.to_string()),
            pod_address: pod.ip.clone(),
            evicted: pod.evicted,
            trouble: if matches!(state, PodState::Ready | PodState::Stopping) {
                None
            } else {
                survey.trouble_of(pod)
            },
        }
    };
    pods.into_iter().map(view).collect()
}
