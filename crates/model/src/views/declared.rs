//! What the panel and the REST API show of declared resources. A template may hold secrets, so none has one.

use jiff::Timestamp;
use serde::Serialize;

use crate::declared::{
    Report, Resource, Survey,
    microservice::{ChildKind, Microservice, MicroserviceStatus, State},
    nfs::{NfsPhase, NfsVolume, NfsVolumeSpec, NfsVolumeStatus},
    placement::Placement,
};
use crate::{
    Cluster, Key, Problem,
    cluster::{Meta, Pod},
};

const UNSEEN: &str = "No engine has looked at its latest change yet.";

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

/// The resources whose present spec has failed, conflicts or cannot be placed, each with its status message.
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
    NfsVolumeView {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        created_at: meta.creation_timestamp,
        deleting: meta.is_deleting(),
        spec: nfs.spec.clone(),
        status,
        pods: placed(survey, survey.users_of(meta)),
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
        status,
        pods: placed(survey, survey.pods_of(meta)),
    }
}

fn placed(survey: &Survey, pods: Vec<&Pod>) -> Vec<PlacedPod> {
    let view = |pod: &Pod| {
        let state = match () {
            () if pod.evicted => PodState::Evicted,
            () if pod.finished => PodState::Finished,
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
