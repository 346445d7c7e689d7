//! The fields of a microservice, and the spec that they make.

use drover_model::declared::{Word, placement::read_exclusive};
use serde::{Deserialize, Serialize};
#[cfg(feature = "ssr")]
use {
    crate::refusal::Refusal,
    serde_json::{Value, json},
};

use crate::actions::field::{Field, explain, is_not, optional, words};

/// Each kind, and its key in the spec.
pub(crate) const KINDS: [(&str, &str); 3] =
    [("Deployment", "deployment"), ("StatefulSet", "statefulSet"), ("CloneSet", "cloneSet")];
pub(crate) const HOST_NETWORK: &str = "spec[host]";

pub(crate) static KIND: Field<&str> = Field {
    name: "spec[kind]",
    parse: |text| {
        let found = KINDS.iter().find(|(kind, _)| *kind == text).map(|(_, key)| *key);
        found.ok_or_else(|| is_not(text, "a kind. Choose Deployment, StatefulSet or CloneSet"))
    },
};
pub(crate) static IMAGE: Field<String> = Field {
    name: "spec[image]",
    parse: |text| match !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic()) {
        true => Ok(text.into()),
        false => Err(is_not(text, "an image. Write it as in nginx:1.27")),
    },
};
pub(crate) static REPLICAS: Field<Option<u32>> = Field { name: "spec[replicas]", parse: whole_number };
pub(crate) static PRIORITY: Field<Option<i32>> = Field { name: "spec[priority]", parse: whole_number };
pub(crate) static COMMAND: Field<String> = Field::any("spec[command]");
pub(crate) static EXCLUSIVE: Field<Vec<Word>> =
    Field { name: "spec[exclusive]", parse: |text| read_exclusive(text, &[]).map_err(explain) };
/// Each mount is a claim and a folder.
pub(crate) static MOUNTS: Field<Vec<(String, String)>> =
    Field { name: "spec[mounts]", parse: |text| words(text).iter().map(|it| mount(it)).collect() };

fn whole_number<T: std::str::FromStr>(text: &str) -> Result<Option<T>, String> {
    optional(text, |text| text.parse().map_err(|_| is_not(text, "a whole number. Give one, such as 3")))
}

fn mount(item: &str) -> Result<(String, String), String> {
    let parts = item.split_once(':');
    let parts = parts.filter(|(claim, path)| drover_model::names::is_valid(claim) && path.starts_with('/'));
    let (claim, path) =
        parts.ok_or_else(|| is_not(item, "a claim and a folder. Write it as in photos:/data"))?;
    Ok((claim.into(), path.into()))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MicroserviceFields {
    kind: String,
    image: String,
    replicas: String,
    exclusive: String,
    command: String,
    mounts: String,
    priority: String,
    host: bool,
}

#[cfg(feature = "ssr")]
impl MicroserviceFields {
    pub(super) fn new_spec(&self) -> Result<Value, Refusal> {
        let mut pod = json!({ "containers": [{ "name": "main" }] });
        let command = COMMAND.read(&self.command)?;
        if !command.is_empty() {
            pod["containers"][0]["command"] = json!(["sh", "-c", command]);
        }
        let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
        for (index, (claim, path)) in MOUNTS.read(&self.mounts)?.into_iter().enumerate() {
            let name = format!("claim-{index}");
            volumes.push(json!({ "name": name, "persistentVolumeClaim": { "claimName": claim } }));
            mounts.push(json!({ "name": name, "mountPath": path }));
        }
        if !volumes.is_empty() {
            (pod["volumes"], pod["containers"][0]["volumeMounts"]) = (json!(volumes), json!(mounts));
        }
        let mut spec = json!({ KIND.read(&self.kind)?: { "replicas": 1, "template": { "spec": pod } } });
        self.edit()?(&mut spec);
        Ok(spec)
    }

    /// Sets the first container's image, the replicas and the placement. The rest of a spec stays as it is.
    pub(super) fn edit(&self) -> Result<impl FnOnce(&mut Value) + Send + use<>, Refusal> {
        let (image, replicas) = (IMAGE.read(&self.image)?, REPLICAS.read(&self.replicas)?);
        let typed = self.exclusive.clone();
        let network = if self.host { "host" } else { "pod" };
        let mut placement = json!({ "exclusive": EXCLUSIVE.read(&self.exclusive)?, "network": network });
        if let Some(priority) = PRIORITY.read(&self.priority)? {
            placement["priority"] = json!(priority);
        }
        Ok(move |spec: &mut Value| {
            // A manifest's group may be spelled like a port, which an untouched field must not turn into one.
            let stored: Vec<Word> =
                serde_json::from_value(spec["placement"]["exclusive"].take()).unwrap_or_default();
            if let Ok(items) = read_exclusive(&typed, &stored) {
                placement["exclusive"] = json!(items);
            }
            spec["placement"] = placement;
            let Some(child) = KINDS.iter().find(|(_, key)| spec[key].is_object()) else { return };
            let child = &mut spec[child.1];
            if let Some(replicas) = replicas {
                child["replicas"] = json!(replicas);
            }
            if let Some(container) =
                child.pointer_mut("/template/spec/containers/0").and_then(Value::as_object_mut)
            {
                container.insert("image".into(), json!(image));
            }
        })
    }
}

#[cfg(all(test, feature = "ssr"))]
mod tests {
    use super::*;

    fn fields(mut typed: Value) -> MicroserviceFields {
        for (field, usual) in [("kind", "Deployment"), ("image", " app:1 ")] {
            typed.as_object_mut().unwrap().entry(field).or_insert(json!(usual));
        }
        serde_json::from_value(typed).unwrap()
    }

    #[test]
    fn lists_are_read_with_any_separator() {
        let spec = fields(json!({ "exclusive": "9091;53/UDP,\tindexer", "mounts": "photos:/data" }))
            .new_spec()
            .unwrap();
        assert_eq!(spec["placement"]["exclusive"], json!(["9091", "port-udp-53", "indexer"]));
        let pod = &spec["deployment"]["template"]["spec"];
        assert_eq!(pod["volumes"][0]["persistentVolumeClaim"]["claimName"], "photos");
        assert_eq!(pod["containers"][0]["image"], "app:1");
    }

    #[test]
    fn a_mistake_names_its_field_and_its_text() {
        let mistakes =
            [("replicas", "-2"), ("priority", "1.5"), ("mounts", "/data"), ("kind", "Job"), ("image", "a b")];
        for (field, typed) in mistakes {
            let refusal = fields(json!({ field: typed })).new_spec().unwrap_err();
            assert!(refusal.message.contains(typed), "{refusal}");
            assert_eq!(refusal.field, Some(format!("spec[{field}]")));
        }
    }

    #[test]
    fn an_edit_keeps_what_the_form_does_not_show() {
        let spec = |image, replicas| {
            let containers = json!([{ "image": image, "env": [{ "name": "A" }] }, { "image": "proxy" }]);
            json!({ "replicas": replicas, "serviceName": "db", "template": { "spec": { "containers": containers } } })
        };
        let mut edited = json!({ "statefulSet": spec("app:0", 1) });
        fields(json!({ "replicas": "3" })).edit().unwrap()(&mut edited);
        assert_eq!(edited["statefulSet"], spec("app:1", 3));
    }
}
