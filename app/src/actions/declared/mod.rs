//! Declaring, editing and deleting microservices and NFS volumes.

pub(crate) mod microservice;
pub(crate) mod nfs;

use drover_model::declared::Resource;
use leptos::prelude::*;
#[cfg(feature = "ssr")]
use {
    crate::backend::perform,
    crate::data::parse_key,
    drover_engine::declared::Declaration,
    drover_model::Key,
    drover_service::{Caller, declared},
    serde_json::Value,
};

use self::microservice::MicroserviceFields;
use self::nfs::NfsFields;
use super::Outcome;
use super::field::{Field, kubernetes_name};
use crate::refusal::Refusal;

pub(crate) static NAME: Field<String> = Field { name: "name", parse: kubernetes_name };
pub(crate) static NAMESPACE: Field<String> = Field {
    name: "namespace",
    parse: |text| kubernetes_name(if text.is_empty() { "default" } else { text }),
};

#[cfg(feature = "ssr")]
async fn declare(caller: &Caller, resource: Resource, key: Key, spec: Value) -> Result<Outcome, Refusal> {
    let page = format!("/{}/{key}", resource.plural());
    let declaration = Declaration { resource, key, labels: [].into(), annotations: [].into(), spec };
    Ok(Outcome::from(declared::declare(caller, &declaration).await?).leading_to(&page))
}

#[server(prefix = "/fn", endpoint = "declare-microservice")]
pub async fn declare_microservice(
    name: String,
    namespace: String,
    spec: MicroserviceFields,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let key = Key::new(NAMESPACE.read(&namespace)?, NAME.read(&name)?);
        declare(&caller, Resource::Microservice, key, spec.new_spec()?).await
    })
    .await
}

#[server(prefix = "/fn", endpoint = "declare-nfs-volume")]
pub async fn declare_nfs_volume(
    name: String,
    namespace: String,
    spec: NfsFields,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let key = Key::new(NAMESPACE.read(&namespace)?, NAME.read(&name)?);
        declare(&caller, Resource::NfsVolume, key, spec.spec()?).await
    })
    .await
}

/// `shown` are the fields as the dialog opened with them.
#[server(prefix = "/fn", endpoint = "edit-microservice")]
pub async fn edit_microservice(
    key: String,
    uid: String,
    spec: MicroserviceFields,
    #[server(default)] shown: MicroserviceFields,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let (edit, as_shown) = (spec.edit()?, shown.edit());
        let change = move |stored: &mut Value| {
            let (mut before, mut after) = (stored.clone(), stored.clone());
            edit(&mut after);
            as_shown.into_iter().for_each(|edit| edit(&mut before));
            apply_difference(stored, &before, after);
        };
        Ok(declared::edit(&caller, Resource::Microservice, &parse_key(&key), &uid, change).await?.into())
    })
    .await
}

#[server(prefix = "/fn", endpoint = "edit-nfs-volume")]
pub async fn edit_nfs_volume(
    key: String,
    uid: String,
    spec: NfsFields,
    #[server(default)] shown: NfsFields,
) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let (before, after) = (shown.spec().unwrap_or_default(), spec.spec()?);
        let change = move |stored: &mut Value| apply_difference(stored, &before, after);
        Ok(declared::edit(&caller, Resource::NfsVolume, &parse_key(&key), &uid, change).await?.into())
    })
    .await
}

/// Changes only what the admin has changed, so that an edit which someone has made meanwhile stays.
#[cfg(feature = "ssr")]
fn apply_difference(stored: &mut Value, before: &Value, after: Value) {
    match (stored, before, after) {
        (_, before, after) if *before == after => {}
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            stored.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
            for (key, value) in after.into_iter().filter(|(key, value)| before.get(key) != Some(value)) {
                let earlier = before.get(&key).unwrap_or(&Value::Null);
                apply_difference(stored.entry(key).or_insert(Value::Null), earlier, value);
            }
        }
        (stored, _, after) => *stored = after,
    }
}

#[server(prefix = "/fn", endpoint = "undeclare")]
pub async fn undeclare(resource: Resource, key: String, uid: String) -> Result<Outcome, Refusal> {
    perform(|caller| async move {
        let done = declared::delete(&caller, resource, &parse_key(&key), Some(&uid)).await?;
        Ok(Outcome::from(done).leading_to(&format!("/{}", resource.plural())))
    })
    .await
}

#[cfg(all(test, feature = "ssr"))]
mod tests {
    use serde_json::json;

    use super::apply_difference;

    #[test]
    fn an_edit_keeps_what_someone_else_has_changed() {
        let mut stored = json!({ "app": { "replicas": 2, "image": "old" }, "priority": 1, "new": true });
        let shown = json!({ "app": { "replicas": 1, "image": "old" }, "priority": 1 });
        apply_difference(&mut stored, &shown, json!({ "app": { "replicas": 1, "image": "next" } }));
        assert_eq!(stored, json!({ "app": { "replicas": 2, "image": "next" }, "new": true }));
    }
}
