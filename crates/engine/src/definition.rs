//! The parts that resource definitions have in common.

use serde_json::{Value, json};

/// Completes a derived definition. `columns` are followed by the age, and by the message if it has a status.
pub(crate) fn define(
    mut definition: Value,
    columns: &[Value],
    refine_spec: impl FnOnce(&mut Value),
) -> Value {
    let version = &mut definition["spec"]["versions"][0];
    let root = &mut version["schema"]["openAPIV3Schema"];
    let has_status = root["properties"].get("status").is_some();
    refine_spec(&mut root["properties"]["spec"]);
    plain_formats(root);
    let mut columns = columns.to_vec();
    columns.push(column("Age", "date", ".metadata.creationTimestamp", None));
    columns.extend(has_status.then(|| column("Message", "string", ".status.message", Some(1))));
    version["additionalPrinterColumns"] = json!(columns);
    definition
}

/// Makes an entry of `additionalPrinterColumns`. A column with a priority shows only under `-o wide`.
pub(crate) fn column(name: &str, kind: &str, path: &str, priority: Option<u8>) -> Value {
    json!({ "name": name, "type": kind, "jsonPath": path, "priority": priority })
}

/// Makes an entry of `x-kubernetes-validations`.
pub(crate) fn rule(rule: &str, message: &str) -> Value {
    json!({ "rule": rule, "message": message })
}

/// Flux takes an object with no status for healthy, so a new one must say that no engine has seen it.
pub(crate) fn unseen_at_first(mut definition: Value) -> Value {
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] =
        json!({ "observedGeneration": -1 });
    definition
}

/// Rewrites Rust's number formats as those that Kubernetes knows, and drops defaults from the status,
/// which the API server would otherwise fill in.
fn plain_formats(root: &mut Value) {
    fn visit(schema: &mut Value, keep_defaults: bool) {
        let Value::Object(fields) = schema else { return };
        if fields.get("type").is_some_and(|kind| kind == "integer") {
            fields.insert("format".into(), json!("int64"));
        }
        if !keep_defaults {
            fields.remove("default");
        }
        let properties = fields.get_mut("properties").and_then(Value::as_object_mut);
        properties.into_iter().flat_map(|each| each.values_mut()).for_each(|each| visit(each, keep_defaults));
        fields.get_mut("items").into_iter().for_each(|items| visit(items, keep_defaults));
    }
    visit(&mut root["properties"]["spec"], true);
    if let Some(status) = root["properties"].get_mut("status") {
        visit(status, false);
    }
}
