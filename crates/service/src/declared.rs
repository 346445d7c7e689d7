//! Declaring, changing and deleting NFS volumes and microservices.

use drover_engine::declared::{self, Declaration};
use drover_model::declared::Resource;
use drover_model::rights::Right;
use drover_model::{Cluster, Key, Problem};
use serde_json::Value;

use crate::{Caller, Done, Result};

/// Shows one resource, as the view that `find` makes of it.
pub async fn show<View>(
    caller: &Caller,
    resource: Resource,
    key: &Key,
    find: fn(&Cluster, &Key) -> Result<View, Problem>,
) -> Result<View> {
    caller.require(Right::over(resource).see, &key.namespace).await?;
    Ok(caller.engine.read(|cluster| find(cluster, key))?)
}

pub async fn declare(caller: &Caller, declaration: &Declaration) -> Result<Done> {
    let Declaration { resource, key, .. } = declaration;
    caller.require(Right::over(*resource).declare, &key.namespace).await?;
    declared::declare(&caller.engine, declaration, &caller.name().await).await?;
    Ok(Done::saying(format!("The {} {} is declared.", resource.kind(), key.name)))
}

pub async fn replace_spec(caller: &Caller, resource: Resource, key: &Key, spec: Value) -> Result<Done> {
    caller.require(Right::over(resource).change, &key.namespace).await?;
    declared::redeclare(&caller.engine, resource, key, spec, &caller.name().await).await?;
    Ok(Done::saying(format!("The {} {} has its new spec.", resource.kind(), key.name)))
}

/// Changes part of the spec of the resource with this `uid`. `change` is given the spec as it is stored now.
pub async fn edit(
    caller: &Caller,
    resource: Resource,
    key: &Key,
    uid: &str,
    change: impl FnOnce(&mut Value) + Send,
) -> Result<Done> {
    caller.require(Right::over(resource).change, &key.namespace).await?;
    declared::edit(&caller.engine, resource, key, uid, change, &caller.name().await).await?;
    Ok(Done::saying(format!("The {} {} has its new spec.", resource.kind(), key.name)))
}

/// If `uid` is given, a later resource with the same name is not deleted.
pub async fn delete(caller: &Caller, resource: Resource, key: &Key, uid: Option<&str>) -> Result<Done> {
    caller.require(Right::over(resource).delete, &key.namespace).await?;
    declared::undeclare(&caller.engine, resource, key, uid, &caller.name().await).await?;
    Ok(Done::saying(format!("The {} {} is marked for deletion.", resource.kind(), key.name)))
}
