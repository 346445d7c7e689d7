//! Turns what was typed into a resource's spec. The API server checks the result.

use drover_engine::declared::Declaration;
use drover_model::declared::Resource;
use drover_model::{Key, units};
use drover_service::declared;
use serde_json::{Value, json};

use crate::backend::Viewer;
use crate::backend::forms::{field, leading_to, words};
use crate::command::{Form, Outcome, Verb};
use crate::refusal::{Code, Refusal};

impl Viewer {
    pub(in crate::backend) async fn submit_declared(&self, form: &Form) -> Result<Outcome, Refusal> {
        if form.verb == Verb::Declare {
            let declaration = declaration(form)?;
            let done = declared::declare(&self.caller, &declaration).await?;
            return Ok(leading_to(
                &format!("/{}/{}", declaration.resource.plural(), declaration.key),
                done.message,
            ));
        }
        let (resource, key, uid) = super::parse_id(&form.subject)?;
        let done = declared::delete(&self.caller, resource, &key, Some(&uid)).await?;
        Ok(leading_to(&format!("/{}", resource.plural()), done.message))
    }
}

fn declaration(form: &Form) -> Result<Declaration, Refusal> {
    let resource = super::resource(&form.subject)?;
    let spec = match resource {
        Resource::NfsVolume => nfs_volume(form)?,
        Resource::Microservice => microservice(form)?,
    };
    let key = Key::new(field(form, "namespace").unwrap_or("default"), form.name.trim());
    Ok(Declaration { resource, key, labels: Default::default(), annotations: Default::default(), spec })
}

fn nfs_volume(form: &Form) -> Result<Value, Refusal> {
    Ok(json!({
        "server": form.server.trim(),
        "path": field(form, "path").unwrap_or_default(),
        "capacity": capacity(field(form, "capacity").unwrap_or_default())?,
        "accessModes": [field(form, "access").unwrap_or("ReadWriteMany")],
        "mountOptions": items(form, "options"),
        "readOnly": is_ticked(form, "readonly")?,
    }))
}

fn microservice(form: &Form) -> Result<Value, Refusal> {
    let kind = match field(form, "kind").unwrap_or("Deployment") {
        "Deployment" => "deployment",
        "StatefulSet" => "statefulSet",
        "CloneSet" => "cloneSet",
        other => return Err(invalid(other, "a kind. Choose Deployment, StatefulSet or CloneSet")),
    };
    let image = field(form, "image").unwrap_or_default();
    if image.is_empty() || !image.chars().all(|c| c.is_ascii_graphic()) {
        return Err(invalid(image, "an image. Write it as in nginx:1.27"));
    }
    let mut pod = json!({ "containers": [{ "name": "main", "image": image }] });
    if let Some(command) = field(form, "command") {
        pod["containers"][0]["command"] = json!(["sh", "-c", command]);
    }
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    for (index, item) in items(form, "mounts").iter().enumerate() {
        let parts = item
            .split_once(':')
            .filter(|(claim, path)| drover_model::names::is_valid(claim) && path.starts_with('/'));
        let (claim, path) =
            parts.ok_or_else(|| invalid(item, "a claim and a folder. Write it as in photos:/data"))?;
        let name = format!("claim-{index}");
        volumes.push(json!({ "name": name, "persistentVolumeClaim": { "claimName": claim } }));
        mounts.push(json!({ "name": name, "mountPath": path }));
    }
    if !volumes.is_empty() {
        (pod["volumes"], pod["containers"][0]["volumeMounts"]) = (json!(volumes), json!(mounts));
    }
    let mut placement = json!({
        "exclusive": Value::from_iter(items(form, "exclusive").iter().map(|item| exclusive_item(item))),
        "network": if is_ticked(form, "host")? { "host" } else { "pod" },
    });
    if let Some(priority) = number(form, "priority")? {
        placement["priority"] = json!(priority);
    }
    let replicas = number(form, "replicas")?.unwrap_or(1);
    Ok(json!({ kind: { "replicas": replicas, "template": { "spec": pod } }, "placement": placement }))
}

/// Rewrites `53/udp` as a port. Left as it is, it would be taken for the name of a group.
fn exclusive_item(item: &str) -> String {
    match item.to_ascii_lowercase().split_once('/') {
        Some((port, protocol @ ("tcp" | "udp" | "sctp"))) if port.parse::<i64>().is_ok() => {
            format!("port-{protocol}-{port}")
        }
        _ => item.into(),
    }
}

/// Rewrites a size such as `100 GiB` or `2tb` as a Kubernetes quantity. A bare number is refused, since
/// nobody means bytes.
fn capacity(typed: &str) -> Result<String, Refusal> {
    let compact = typed.split_whitespace().collect::<String>().to_ascii_uppercase().replace('I', "i");
    let size = compact.trim_end_matches('B');
    let size = size.strip_suffix('K').map_or(size.into(), |number| format!("{number}k"));
    let is_size = size.ends_with(|c: char| c.is_ascii_alphabetic())
        && units::quantity(&size).is_some_and(|bytes| bytes >= 1.0);
    is_size.then_some(size).ok_or_else(|| invalid(typed, "a size. Give it a unit, as in 100Gi"))
}

fn items(form: &Form, name: &str) -> Vec<String> {
    words(field(form, name).unwrap_or_default())
}

fn number(form: &Form, name: &str) -> Result<Option<i32>, Refusal> {
    let parse = |text: &str| {
        text.parse().map_err(|_| invalid(text, &format!("a whole number, which {name} must be")))
    };
    field(form, name).map(parse).transpose()
}

fn is_ticked(form: &Form, name: &str) -> Result<bool, Refusal> {
    field(form, name).map_or(Ok(false), |text| text.parse().map_err(|_| invalid(text, "true or false")))
}

fn invalid(typed: &str, what: &str) -> Refusal {
    Refusal::new(Code::Invalid, format!("{typed:?} is not {what}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(fields: Value) -> Result<Value, Refusal> {
        let form = json!({ "verb": "Declare", "subject": "microservices", "name": "web", "fields": fields });
        declaration(&serde_json::from_value(form).unwrap()).map(|declaration| declaration.spec)
    }

    #[test]
    fn sizes_are_read_as_typed() {
        let read = ["100Gi", " 100 gib ", "2tb", "1.5 T", "500m", "64 KB", "64KiB"]
            .map(|typed| capacity(typed).unwrap());
        assert_eq!(read, ["100Gi", "100Gi", "2T", "1.5T", "500M", "64k", "64Ki"]);
        for typed in ["", "100", "100 B", "0Gi", "-1Gi", "1,5 Gi", "big", "inf"] {
            assert!(capacity(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn lists_are_read_with_any_separator_and_a_bad_field_is_named() {
        let given = spec(
            json!({ "image": " app:1 ", "exclusive": "9091;53/UDP,\tindexer", "mounts": "photos:/data" }),
        )
        .unwrap();
        assert_eq!(given["placement"]["exclusive"], json!(["9091", "port-udp-53", "indexer"]));
        assert_eq!(
            given["deployment"]["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"],
            "photos"
        );
        for (field, typed) in
            [("replicas", "two"), ("priority", "1.5"), ("mounts", "/data"), ("kind", "Job"), ("image", "a b")]
        {
            let mut fields = json!({ "image": "app:1" });
            fields[field] = json!(typed);
            assert!(spec(fields).unwrap_err().message.contains(typed), "{field}");
        }
    }
}
