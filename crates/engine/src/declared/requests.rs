//! What a user can ask for. Each only writes the resource; the engine that holds the Lease acts on it.

use std::time::Duration;

use drover_model::{
    Cluster, Key, Problem, Reason,
    cluster::{Labels, Meta},
    declared::{Resource, microservice::Wanted},
    names,
};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{MicroserviceResource, NfsVolumeResource, apply::judged, microservice, reconciler::Reconciled};
use crate::{Engine, Result, api, error};

const INDEX_PATIENCE: Duration = Duration::from_secs(5);

/// An NFSVolume or a Microservice, as a user gives it.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub resource: Resource,
    pub key: Key,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: Value,
}

impl Engine {
    /// Creates the resource, and returns once the index has it.
    pub async fn declare(&self, declaration: &Declaration, by: &str) -> Result<()> {
        let Declaration { resource, key, labels, spec, .. } = declaration;
        self.check_declaration(declaration).await?;
        let mut annotations = declaration.annotations.clone();
        annotations.insert(names::REQUESTED_BY.into(), by.into());
        let metadata = json!({ "namespace": key.namespace, "name": key.name, "labels": labels, "annotations": annotations });
        let manifest = json!({ "apiVersion": names::API_VERSION, "kind": resource.kind(), "metadata": metadata, "spec": spec });
        self.store(*resource, key, manifest).await.map_err(|problem| match problem.reason {
            Reason::Conflict => {
                let message = format!("The {} {key} exists already.", resource.kind());
                Problem::new(Reason::NameTaken, message, "Choose another name, or change that one.")
            }
            _ => problem,
        })?;
        self.record(by, &key.namespace, format!("Declared the {} {key}.", resource.kind())).await;
        Ok(())
    }

    /// Replaces the spec of one that exists.
    pub async fn redeclare(&self, resource: Resource, key: &Key, spec: Value, by: &str) -> Result<()> {
        let Meta { labels, annotations, uid, .. } = self.declared(resource, key)?;
        let declaration = Declaration { resource, key: key.clone(), labels, annotations, spec };
        self.check_declaration(&declaration).await?;
        let steps = json!([
            { "op": "test", "path": "/metadata/uid", "value": uid },
            { "op": "replace", "path": "/spec", "value": declaration.spec },
        ]);
        self.store(resource, key, steps).await?;
        self.record(by, &key.namespace, format!("Changed the {} {key}.", resource.kind())).await;
        Ok(())
    }

    /// With a UID, only the resource that was shown, and not a later one of the same name.
    pub async fn undeclare(&self, resource: Resource, key: &Key, uid: Option<&str>, by: &str) -> Result<()> {
        let version = self.declared(resource, key)?.version();
        if uid.is_some_and(|uid| uid != version.uid) {
            let message = format!("The {} {key} was declared again since it was shown.", resource.kind());
            return Err(Problem::new(Reason::Conflict, message, "Look at it, and repeat."));
        }
        match resource {
            Resource::NfsVolume => {
                self.delete::<NfsVolumeResource>(&version, DeleteParams::background()).await?
            }
            Resource::Microservice => {
                self.delete::<MicroserviceResource>(&version, DeleteParams::background()).await?
            }
        }
        self.record(by, &key.namespace, format!("Deleted the {} {key}.", resource.kind())).await;
        Ok(())
    }

    fn declared(&self, resource: Resource, key: &Key) -> Result<Meta> {
        self.read(|cluster| {
            cluster.require_kind(resource.kind())?;
            find(cluster, resource, key).cloned().ok_or_else(|| resource.missing(key))
        })
    }

    /// Refuses now what would only become a failure in the status.
    async fn check_declaration(&self, declaration: &Declaration) -> Result<()> {
        let Declaration { resource, key, labels, annotations, spec } = declaration.clone();
        for (what, name) in [("name", &key.name), ("namespace", &key.namespace)] {
            if !names::is_valid(name) {
                let message = format!("{name:?} is not a Kubernetes {what}.");
                return Err(Problem::new(Reason::Invalid, message, "Use a-z, 0-9 and hyphens."));
            }
        }
        if !spec.is_object() {
            return Err(Problem::new(
                Reason::Invalid,
                "The spec is missing, or is not an object.",
                "Give one.",
            ));
        }
        self.read(|cluster| cluster.require_kind(resource.kind()))?;
        if resource == Resource::NfsVolume {
            return Ok(());
        }
        let spec = serde_json::from_value(spec).map_err(|cause| {
            error::failed(Reason::Invalid, "read the spec", &cause.to_string(), "Correct that.")
        })?;
        let Key { namespace, name } = key;
        let wanted = Wanted::new(
            &Meta { namespace, name, uid: "new".into(), labels, annotations, ..Meta::default() },
            &spec,
        )?;
        // Whatever else stands in its way may pass, and the status tells of it.
        let invalid = microservice::rehearse(self, &wanted).await.map_err(judged).err();
        invalid.filter(|problem| problem.reason == Reason::Invalid).map_or(Ok(()), Err)
    }

    /// `body` is a manifest to create, or the steps of a JSON patch. An unknown field is refused, not dropped.
    async fn store(&self, resource: Resource, key: &Key, body: Value) -> Result<()> {
        let path = format!("/apis/{}/namespaces/{}/{}", names::API_VERSION, key.namespace, resource.plural());
        let query = format!("fieldManager={}&fieldValidation=Strict", api::FIELD_MANAGER);
        let request = match body.is_array() {
            true => http::Request::patch(format!("{path}/{}?{query}", key.name))
                .header("content-type", "application/json-patch+json"),
            false => {
                http::Request::post(format!("{path}?{query}")).header("content-type", "application/json")
            }
        };
        let request =
            request.body(body.to_string().into_bytes()).map_err(kube::core::request::Error::BuildRequest);
        let stored: Value =
            self.send(&format!("store the {} {key}", resource.kind()), request).await.map_err(judged)?;
        let revision =
            stored["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        let indexed = self.wait_for(|cluster| {
            find(cluster, resource, key).filter(|meta| Some(meta.revision()) >= revision).map(drop)
        });
        let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
        Ok(())
    }
}

fn find<'a>(cluster: &'a Cluster, resource: Resource, key: &Key) -> Option<&'a Meta> {
    match resource {
        Resource::NfsVolume => NfsVolumeResource::all(cluster).0.get(key).map(|found| &found.meta),
        Resource::Microservice => MicroserviceResource::all(cluster).0.get(key).map(|found| &found.meta),
    }
}
