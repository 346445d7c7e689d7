//! Declaring, changing and deleting a resource. These only write it; the engine that holds the Lease acts on
//! it.

use std::time::Duration;

use drover_model::{
    Cluster, Key, Problem, Reason,
    cluster::{Labels, Meta},
    declared::{
        Resource,
        microservice::{MicroserviceSpec, Wanted},
        nfs::NfsVolumeSpec,
    },
    names,
};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{MicroserviceResource, NfsVolumeResource, apply::judged, microservice, reconciler::Reconciled};
use crate::{Engine, Result, access, api, error};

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

/// Creates the resource, and returns once the index has it.
pub async fn declare(engine: &Engine, declaration: &Declaration, by: &str) -> Result<()> {
    let Declaration { resource, key, labels, spec, .. } = declaration;
    check_declaration(engine, declaration).await?;
    let mut annotations = declaration.annotations.clone();
    annotations.insert(names::REQUESTED_BY.into(), by.into());
    let metadata =
        json!({ "namespace": key.namespace, "name": key.name, "labels": labels, "annotations": annotations });
    let manifest = json!({ "apiVersion": names::API_VERSION, "kind": resource.kind(), "metadata": metadata, "spec": spec });
    write_resource(engine, *resource, key, manifest).await.map_err(|problem| match problem.reason {
        Reason::Conflict => {
            let message = format!("The {} {key} exists already.", resource.kind());
            Problem::new(Reason::NameTaken, message, "Choose another name, or change that one.")
        }
        _ => problem,
    })?;
    access::record_activity(engine, by, &key.namespace, format!("Declared the {} {key}.", resource.kind()))
        .await;
    Ok(())
}

/// Replaces the spec of an existing resource.
pub async fn redeclare(engine: &Engine, resource: Resource, key: &Key, spec: Value, by: &str) -> Result<()> {
    let uid = find_declared(engine, resource, key)?.uid;
    replace_spec(engine, resource, key, spec, ("uid", json!(uid)), by).await
}

/// Changes the stored spec of the resource with this `uid`. It fails if someone else changes it in between.
pub async fn edit(
    engine: &Engine,
    resource: Resource,
    key: &Key,
    uid: &str,
    change: impl FnOnce(&mut Value) + Send,
    by: &str,
) -> Result<()> {
    let request = http::Request::get(format!(
        "{}/{}",
        collection(resource, key),
        find_declared(engine, resource, key)?.name
    ));
    let request = request.body(Vec::new()).map_err(kube::core::request::Error::BuildRequest);
    let mut stored: Value = engine.send(&format!("read the {} {key}", resource.kind()), request).await?;
    if stored["metadata"]["uid"] != uid {
        return Err(declared_again(resource, key));
    }
    change(&mut stored["spec"]);
    let unchanged = ("generation", stored["metadata"]["generation"].take());
    replace_spec(engine, resource, key, stored["spec"].take(), unchanged, by).await
}

/// Writes `spec` only if the resource's metadata still has the `expected` field and value.
async fn replace_spec(
    engine: &Engine,
    resource: Resource,
    key: &Key,
    spec: Value,
    expected: (&str, Value),
    by: &str,
) -> Result<()> {
    let Meta { labels, annotations, .. } = find_declared(engine, resource, key)?;
    let declaration = Declaration { resource, key: key.clone(), labels, annotations, spec };
    check_declaration(engine, &declaration).await?;
    let steps = json!([
        { "op": "test", "path": format!("/metadata/{}", expected.0), "value": expected.1 },
        { "op": "replace", "path": "/spec", "value": declaration.spec },
    ]);
    write_resource(engine, resource, key, steps).await?;
    access::record_activity(engine, by, &key.namespace, format!("Changed the {} {key}.", resource.kind()))
        .await;
    Ok(())
}

/// Deletes the resource. If `uid` is given, a later resource with the same name is not deleted.
pub async fn undeclare(
    engine: &Engine,
    resource: Resource,
    key: &Key,
    uid: Option<&str>,
    by: &str,
) -> Result<()> {
    let version = find_declared(engine, resource, key)?.version();
    if uid.is_some_and(|uid| uid != version.uid) {
        return Err(declared_again(resource, key));
    }
    match resource {
        Resource::NfsVolume => {
            engine.delete::<NfsVolumeResource>(&version, DeleteParams::background()).await?
        }
        Resource::Microservice => {
            engine.delete::<MicroserviceResource>(&version, DeleteParams::background()).await?
        }
    }
    access::record_activity(engine, by, &key.namespace, format!("Deleted the {} {key}.", resource.kind()))
        .await;
    Ok(())
}

fn declared_again(resource: Resource, key: &Key) -> Problem {
    let message = format!("The {} {key} was declared again since it was shown.", resource.kind());
    Problem::new(Reason::Conflict, message, "Look at it, and repeat.")
}

fn collection(resource: Resource, key: &Key) -> String {
    format!("/apis/{}/namespaces/{}/{}", names::API_VERSION, key.namespace, resource.plural())
}

fn find_declared(engine: &Engine, resource: Resource, key: &Key) -> Result<Meta> {
    engine.read(|cluster| {
        cluster.require_kind(resource.kind())?;
        find(cluster, resource, key).cloned().ok_or_else(|| resource.missing(key))
    })
}

/// Validates a declaration, so that the user gets a refusal now and not a failed status later.
async fn check_declaration(engine: &Engine, declaration: &Declaration) -> Result<()> {
    let Declaration { resource, key, labels, annotations, spec } = declaration.clone();
    for (what, name) in [("name", &key.name), ("namespace", &key.namespace)] {
        if !names::is_valid(name) {
            let message = format!("{name:?} is not a Kubernetes {what}.");
            return Err(Problem::new(Reason::Invalid, message, "Use a-z, 0-9 and hyphens."));
        }
    }
    if !spec.is_object() {
        return Err(Problem::new(Reason::Invalid, "The spec is missing, or is not an object.", "Give one."));
    }
    engine.read(|cluster| cluster.require_kind(resource.kind()))?;
    let unreadable = |cause: serde_json::Error| {
        error::failed(Reason::Invalid, "read the spec", &cause.to_string(), "Correct that.")
    };
    if resource == Resource::NfsVolume {
        return serde_json::from_value::<NfsVolumeSpec>(spec).map_err(unreadable)?.check();
    }
    let spec: MicroserviceSpec = serde_json::from_value(spec).map_err(unreadable)?;
    let stored =
        engine.read(|cluster| Some(cluster.declared.microservices.0.get(&key)?.placement.exclusive.clone()));
    spec.placement.iter().try_for_each(|it| it.check_spelling(stored.as_deref().unwrap_or_default()))?;
    let Key { namespace, name } = key;
    let wanted = Wanted::new(
        &Meta { namespace, name, uid: "new".into(), labels, annotations, ..Meta::default() },
        &spec,
    )?;
    // Only an invalid spec is refused. Other obstacles may clear up, and the status reports them.
    let invalid = microservice::rehearse(engine, &wanted).await.map_err(judged).err();
    invalid.filter(|problem| problem.reason == Reason::Invalid).map_or(Ok(()), Err)
}

/// Creates the resource if `body` is a manifest, or patches it if `body` is a JSON patch. An unknown
/// field is refused, not dropped.
async fn write_resource(engine: &Engine, resource: Resource, key: &Key, body: Value) -> Result<()> {
    let path = collection(resource, key);
    let query = format!("fieldManager={}&fieldValidation=Strict", api::FIELD_MANAGER);
    let request = match body.is_array() {
        true => http::Request::patch(format!("{path}/{}?{query}", key.name))
            .header("content-type", "application/json-patch+json"),
        false => http::Request::post(format!("{path}?{query}")).header("content-type", "application/json"),
    };
    let request =
        request.body(body.to_string().into_bytes()).map_err(kube::core::request::Error::BuildRequest);
    let stored: Value =
        engine.send(&format!("store the {} {key}", resource.kind()), request).await.map_err(judged)?;
    let revision = stored["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
    let indexed = engine.wait_for(|cluster| {
        find(cluster, resource, key).filter(|meta| Some(meta.revision()) >= revision).map(drop)
    });
    let _ = tokio::time::timeout(INDEX_PATIENCE, indexed).await;
    Ok(())
}

fn find<'a>(cluster: &'a Cluster, resource: Resource, key: &Key) -> Option<&'a Meta> {
    match resource {
        Resource::NfsVolume => NfsVolumeResource::all(cluster).0.get(key).map(|found| &found.meta),
        Resource::Microservice => MicroserviceResource::all(cluster).0.get(key).map(|found| &found.meta),
    }
}
