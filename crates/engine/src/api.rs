//! Conditional writes. Each result goes into the index at once, so the next decision sees it.

use drover_model::{Key, Reason, cluster::Version};
use kube::{
    Api, Resource,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
    core::{ApiResource, Request},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Engine, Result, error, index::Indexed};

pub(crate) const FIELD_MANAGER: &str = "drover";

pub(crate) fn post_params(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) }
}

/// Builds requests for a kind. An empty namespace means cluster scope.
pub(crate) fn requests<K: Resource<DynamicType = ()>>(namespace: &str) -> Request {
    Request::new(K::url_path(&(), Some(namespace).filter(|namespace| !namespace.is_empty())))
}

fn object<K: Resource<DynamicType = ()>>(key: &Key) -> String {
    format!("the {} {key}", K::kind(&()))
}

impl Engine {
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        what: &str,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T> {
        error::call(what, async { self.0.client.request(request.map_err(kube::Error::BuildRequest)?).await })
            .await
    }

    /// Reads an object from the API server, not from the index.
    pub(crate) async fn get<K: Resource<DynamicType = ()> + DeserializeOwned>(&self, key: &Key) -> Result<K> {
        let request = requests::<K>(&key.namespace).get(&key.name, &Default::default());
        self.send(&format!("read {}", object::<K>(key)), request).await
    }

    /// Creates an object. Fails with [`Reason::Conflict`] if the name is taken.
    pub(crate) async fn create<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        manifest: &Value,
    ) -> Result<K> {
        self.post(manifest, false).await
    }

    pub(crate) async fn create_if_absent<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        manifest: &Value,
    ) -> Result<()> {
        error::unless(Reason::Conflict, self.create::<K>(manifest).await)
    }

    pub(crate) async fn post<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        manifest: &Value,
        dry_run: bool,
    ) -> Result<K> {
        let field = |name: &str| manifest["metadata"][name].as_str().unwrap_or_default();
        let key = Key::new(field("namespace"), [field("name"), field("generateName")].concat());
        let request =
            requests::<K>(&key.namespace).create(&post_params(dry_run), manifest.to_string().into_bytes());
        self.send(&format!("create {}", object::<K>(&key)), request).await
    }

    /// Applies a merge patch, unless the object's resourceVersion has changed.
    pub(crate) async fn patch<K: Indexed>(&self, version: &Version, mut patch: Value) -> Result<K> {
        patch["metadata"]["resourceVersion"] = json!(version.resource_version);
        self.patch_any_version(version, patch).await
    }

    /// Applies a merge patch to the object with this UID, whatever its resourceVersion.
    pub(crate) async fn patch_any_version<K: Indexed>(
        &self,
        version: &Version,
        mut patch: Value,
    ) -> Result<K> {
        patch["metadata"]["uid"] = json!(version.uid);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let request =
            requests::<K>(&version.key.namespace).patch(&version.key.name, &params, &Patch::Merge(patch));
        let patched = self.send(&format!("change {}", object::<K>(&version.key)), request).await?;
        self.0.index.refresh(&patched);
        Ok(patched)
    }

    /// Deletes the object with this UID. An object that is already gone is not an error.
    pub(crate) async fn delete<K: Indexed>(&self, version: &Version, mut params: DeleteParams) -> Result<()> {
        params.preconditions.get_or_insert_default().uid = Some(version.uid.clone());
        let request = requests::<K>(&version.key.namespace).delete(&version.key.name, &params);
        let reply = self.send::<Value>(&format!("delete {}", object::<K>(&version.key)), request).await;
        if let Ok(reply) = &reply
            && reply["kind"] != "Status"
            && !params.dry_run
            && let Ok(deleting) = K::deserialize(reply)
        {
            self.0.index.refresh(&deleting);
        }
        error::unless(Reason::NotFound, reply)
    }

    /// Returns an API for a kind that has no Rust type.
    pub(crate) fn dynamic(&self, namespace: &str, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.client(), namespace, resource)
    }
}

/// Makes a deletion apply only to this version of the object.
pub(crate) fn only_if_unchanged(version: &Version) -> DeleteParams {
    let resource_version = Some(version.resource_version.clone());
    DeleteParams::default().preconditions(Preconditions { uid: Some(version.uid.clone()), resource_version })
}
