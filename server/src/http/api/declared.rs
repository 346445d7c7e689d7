//! Routes about NFS volumes and microservices.

use std::marker::PhantomData;

use drover_app::refusal::Refusal;
use drover_engine::declared::Declaration;
use drover_model::cluster::Labels;
use drover_model::declared::Resource;
use drover_model::declared::microservice::MicroserviceSpec;
use drover_model::declared::nfs::NfsVolumeSpec;
use drover_model::declared::shared::SharedWorkload;
use drover_model::rights::Right;
use drover_model::view::declared as view;
use drover_model::{Cluster, Key, Problem};
use drover_service::declared;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::moves::Scope;
use super::replies::Done;
use super::table::Method::{Delete, Get, Post, Put};
use super::table::{Call, Nothing, Table};

pub(super) fn routes(table: Table) -> Table {
    use Resource::{Microservice, NfsVolume};
    let (volume, service) = ("/nfsvolumes/{namespace}/{name}", "/microservices/{namespace}/{name}");
    table
        .add(Get, "/nfsvolumes", "List the NFS volumes", |call, scope| {
            list(call, scope, NfsVolume, view::nfs_volumes)
        })
        .add(Post, "/nfsvolumes", "Declare an NFS volume", |call, new: New<NfsVolumeSpec>| {
            declare(call, new, NfsVolume)
        })
        .add(Get, volume, "Show an NFS volume, with the pods that use it", |call, Nothing {}| {
            show(call, NfsVolume, view::find_nfs_volume)
        })
        .add(Put, volume, "Replace an NFS volume's spec", |call, new: Change<NfsVolumeSpec>| {
            change(call, new, NfsVolume)
        })
        .add(Delete, volume, "Delete an NFS volume, and leave the files on the server", |call, Nothing {}| {
            delete(call, NfsVolume)
        })
        .add(Get, "/microservices", "List the microservices", |call, scope| {
            list(call, scope, Microservice, view::microservices)
        })
        .add(Post, "/microservices", "Declare a microservice", |call, new: New<MicroserviceSpec>| {
            declare(call, new, Microservice)
        })
        .add(Get, service, "Show a microservice, with its pods", |call, Nothing {}| {
            show(call, Microservice, view::find_microservice)
        })
        .add(Put, service, "Replace a microservice's spec", |call, new: Change<MicroserviceSpec>| {
            change(call, new, Microservice)
        })
        .add(Delete, service, "Delete a microservice, with its child and its pods", |call, Nothing {}| {
            delete(call, Microservice)
        })
        .add(Get, "/shared-workloads", "List the workloads whose volumes are all shared", list_shared)
}

// A missing field in these bodies is refused only after the caller's right has been checked.
// The spec is passed on unparsed, so that the API server can name an unknown field in it.

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound = "")]
#[schemars(bound = "Spec: JsonSchema", extend("required" = ["name", "spec"]))]
struct New<Spec> {
    #[serde(default = "default_namespace")]
    namespace: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    annotations: Labels,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(with = "Spec")]
    spec: Value,
    #[serde(skip)]
    shape: PhantomData<fn() -> Spec>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound = "")]
#[schemars(bound = "Spec: JsonSchema", extend("required" = ["spec"]))]
struct Change<Spec> {
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(with = "Spec")]
    spec: Value,
    #[serde(skip)]
    shape: PhantomData<fn() -> Spec>,
}

fn default_namespace() -> String {
    "default".into()
}

type Views<View> = fn(&Cluster, &dyn Fn(&str) -> bool) -> Result<Vec<View>, Problem>;

async fn list<View>(
    call: Call,
    scope: Scope,
    resource: Resource,
    views: Views<View>,
) -> Result<Vec<View>, Refusal> {
    let rights = call.caller.rights_over(resource, &call.service.snapshot()).await?;
    let is_wanted =
        |namespace: &str| rights.has(Right::over(resource).see, namespace) && scope.covers(namespace);
    Ok(call.service.engine.read(|cluster| views(cluster, &is_wanted))?)
}

async fn show<View>(
    call: Call,
    resource: Resource,
    find: fn(&Cluster, &Key) -> Result<View, Problem>,
) -> Result<View, Refusal> {
    Ok(declared::show(&call.caller, resource, &call.key(), find).await?)
}

async fn declare<Spec>(call: Call, new: New<Spec>, resource: Resource) -> Result<Done, Refusal> {
    let New { namespace, name, labels, annotations, spec, .. } = new;
    let declaration = Declaration { resource, key: Key::new(namespace, name), labels, annotations, spec };
    Ok(Done::message(declared::declare(&call.caller, &declaration).await?))
}

async fn change<Spec>(call: Call, new: Change<Spec>, resource: Resource) -> Result<Done, Refusal> {
    Ok(Done::message(declared::replace_spec(&call.caller, resource, &call.key(), new.spec).await?))
}

async fn delete(call: Call, resource: Resource) -> Result<Done, Refusal> {
    Ok(Done::message(declared::delete(&call.caller, resource, &call.key(), None).await?))
}

async fn list_shared(call: Call, scope: Scope) -> Result<Vec<SharedWorkload>, Refusal> {
    let mut workloads = call.read(&[Right::See], |reader| reader.shared_workloads()).await?;
    workloads.retain(|each| scope.covers(&each.namespace));
    Ok(workloads)
}
