//! The answers about microservices and NFS volumes.

pub(super) mod lines;

use drover_model::Key;
use drover_model::declared::Resource;
use drover_model::declared::placement::Network;
use drover_model::rights::Right;
use drover_model::view::declared as view;

use super::Scene;
use super::listing::list;
use crate::actions::declared::{microservice, nfs};
use crate::data::{DeclarationPage, EditDialog, Line, ListOptions, Listing};
use crate::refusal::Refusal;

impl Scene<'_> {
    pub(crate) fn declarations_page(
        &self,
        (resource, options): &(Resource, ListOptions),
    ) -> Result<Listing<Line>, Refusal> {
        let may_see = |namespace: &str| self.rights.has(Right::over(*resource).see, namespace);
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
        Ok(list(options, lines.iter(), Clone::clone))
    }

    pub(crate) fn declaration_page(
        &self,
        (resource, key): &(Resource, Key),
    ) -> Result<DeclarationPage, Refusal> {
        self.rights.require(Right::over(*resource).see, &key.namespace)?;
        let (head, uid, pods) = self.read(|cluster| match resource {
            Resource::NfsVolume => {
                view::find_nfs_volume(cluster, key).map(|it| (lines::nfs_volume(&it), it.uid, it.pods))
            }
            Resource::Microservice => {
                view::find_microservice(cluster, key).map(|it| (lines::microservice(&it), it.uid, it.pods))
            }
        })?;
        Ok(DeclarationPage { head, uid, pods: pods.iter().map(lines::pod).collect() })
    }

    pub(crate) fn edit_dialog(&self, (resource, key): &(Resource, Key)) -> Result<EditDialog, Refusal> {
        self.rights.require(Right::over(*resource).change, &key.namespace)?;
        self.rights.require(Right::over(*resource).see, &key.namespace)?;
        let values = self.read(|cluster| match resource {
            Resource::NfsVolume => view::find_nfs_volume(cluster, key).map(nfs_values),
            Resource::Microservice => {
                let wanted = cluster.declared.microservices.0.get(key).and_then(|it| it.wanted.as_ref().ok());
                view::find_microservice(cluster, key)
                    .map(|it| microservice_values(it, wanted.map(|it| it.replicas)))
            }
        })?;
        Ok(EditDialog(values.into_iter().map(|(name, text)| (name.into(), text)).collect()))
    }

    pub(crate) fn undeclare_dialog(&self, (resource, key): &(Resource, Key)) -> Result<String, Refusal> {
        self.rights.require(Right::over(*resource).see, &key.namespace)?;
        Ok(self.read(|cluster| match resource {
            Resource::NfsVolume => view::find_nfs_volume(cluster, key).map(|it| it.deletion),
            Resource::Microservice => view::find_microservice(cluster, key).map(|it| it.deletion),
        })?)
    }
}

fn nfs_values(view::NfsVolumeView { spec, .. }: view::NfsVolumeView) -> Vec<(&'static str, String)> {
    vec![
        (nfs::SERVER.name, spec.server),
        (nfs::PATH.name, spec.path),
        (nfs::CAPACITY.name, spec.capacity.to_string()),
        (nfs::ACCESS, Vec::from_iter(spec.access_modes.iter().map(|mode| format!("{mode:?}"))).join(", ")),
        (nfs::OPTIONS.name, spec.mount_options.join(", ")),
        (nfs::READ_ONLY, spec.read_only.to_string()),
    ]
}

fn microservice_values(
    service: view::MicroserviceView,
    replicas: Option<u32>,
) -> Vec<(&'static str, String)> {
    let view::MicroserviceView { images, placement, .. } = service;
    vec![
        (microservice::IMAGE.name, images.into_iter().next().unwrap_or_default()),
        (microservice::REPLICAS.name, replicas.map(|it| it.to_string()).unwrap_or_default()),
        (
            microservice::EXCLUSIVE.name,
            Vec::from_iter(placement.exclusive.iter().map(|it| it.to_string())).join(", "),
        ),
        (microservice::PRIORITY.name, placement.priority.map(|it| it.to_string()).unwrap_or_default()),
        (microservice::HOST_NETWORK, (placement.network == Some(Network::Host)).to_string()),
    ]
}
