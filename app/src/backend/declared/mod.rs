//! The server's half of the pages about microservices, NFS volumes and shared volumes.

mod form;
mod lines;

use drover_model::declared::Resource;
use drover_model::declared::microservice::ChildKind;
use drover_model::rights::Right;
use drover_model::view::declared as view;
use drover_model::{Cluster, Key};

use super::listing::list;
use super::scene::Scene;
use crate::format::counted;
use crate::refusal::{Code, Refusal};
use crate::screen::{Dialog, Page};

impl Scene<'_> {
    pub(super) fn declared_page(&self, resource: Resource) -> Result<Page, Refusal> {
        let may_see = |namespace: &str| self.rights.has(Right::over(resource).see, namespace);
        let lines: Vec<_> = match resource {
            Resource::NfsVolume => self
                .read(|cluster| view::nfs_volumes(cluster, &may_see))?
                .iter()
                .map(lines::nfs_volume)
                .collect(),
            Resource::Microservice => self
                .read(|cluster| view::microservices(cluster, &may_see))?
                .iter()
                .map(lines::microservice)
                .collect(),
        };
        Ok(Page::Declared(resource, list(self.here, lines.iter(), Clone::clone)))
    }

    pub(super) fn declaration_page(&self, resource: Resource, key: &Key) -> Result<Page, Refusal> {
        self.rights.require(Right::over(resource).see, &key.namespace)?;
        let (head, uid, pods) = self.read(|cluster| match resource {
            Resource::NfsVolume => {
                view::find_nfs_volume(cluster, key).map(|it| (lines::nfs_volume(&it), it.uid, it.pods))
            }
            Resource::Microservice => {
                view::find_microservice(cluster, key).map(|it| (lines::microservice(&it), it.uid, it.pods))
            }
        })?;
        Ok(Page::Declaration(resource, Box::new(head), uid, pods.iter().map(lines::pod).collect()))
    }

    pub(super) fn troubled_declarations(&self, most: usize) -> Vec<(Resource, Key, String)> {
        self.read(|cluster| {
            view::troubled(cluster)
                .filter(|(resource, meta, _)| self.rights.has(Right::over(*resource).see, &meta.namespace))
                .take(most)
                .map(|(resource, meta, cause)| (resource, meta.key(), cause.into()))
                .collect()
        })
    }

    pub(super) fn workloads_page(&self) -> Page {
        let lines: Vec<_> = self.reader.shared_workloads().iter().map(lines::shared).collect();
        let local = list(self.here, self.reader.workloads(), Clone::clone);
        // The `page` parameter applies only to the first list that is shown.
        let here = if local.total > 0 { &self.here.with("page", "") } else { self.here };
        match lines.is_empty() {
            true => Page::Workloads(local),
            false => Page::WorkloadsWithShared(local, list(here, lines.iter(), Clone::clone)),
        }
    }

    pub(super) fn undeclare_dialog(&self, id: &str) -> Result<Dialog, Refusal> {
        let (resource, key, _) = parse_id(id)?;
        self.rights.require(Right::over(resource).see, &key.namespace)?;
        Ok(Dialog::Undeclare(key.name.clone(), self.read(|cluster| consequence(cluster, resource, &key))?))
    }
}

fn consequence(cluster: &Cluster, resource: Resource, key: &Key) -> Result<String, Refusal> {
    if resource == Resource::NfsVolume {
        let wait = match view::find_nfs_volume(cluster, key)?.pods.len() {
            0 => String::new(),
            pods => format!(" That waits for {} using it to be deleted.", counted(pods, "pod")),
        };
        return Ok(format!("Its claim and its volume are removed.{wait} The files on the server stay."));
    }
    let service = view::find_microservice(cluster, key)?;
    let is_taken_along = cluster.stateful_sets.0.get(key).is_some_and(|set| set.rollout.takes_claims_along);
    let has_own_claims =
        cluster.declared.clone_sets.0.get(key).is_some_and(|set| !set.controller.claim_templates.is_empty());
    let claims = match is_taken_along || has_own_claims {
        true => "The claims from its claim templates are deleted too, with their data.",
        false => "Its claims stay.",
    };
    let kind = service.kind.unwrap_or(ChildKind::Deployment);
    Ok(format!("Its {kind:?} is deleted, which stops {}. {claims}", counted(service.pods.len(), "pod")))
}

pub(super) fn resource(plural: &str) -> Result<Resource, Refusal> {
    Resource::from_plural(plural)
        .ok_or_else(|| Refusal::new(Code::Invalid, format!("Drover cannot declare {plural:?}.")))
}

/// Reads `PLURAL/NAMESPACE/NAME/UID`.
fn parse_id(id: &str) -> Result<(Resource, Key, String), Refusal> {
    let mut parts = id.splitn(4, '/');
    let [plural, namespace, name, uid] = [(); 4].map(|()| parts.next().unwrap_or_default());
    Ok((resource(plural)?, Key::new(namespace, name), uid.into()))
}
