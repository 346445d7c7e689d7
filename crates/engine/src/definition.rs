//! The parts that resource definitions have in common.

use serde_json::{Value, json};

/// One of `additionalPrinterColumns`. With a priority, only `-o wide` shows it.
pub(crate) fn column(name: &str, kind: &str, path: &str, priority: Option<u8>) -> Value {
    json!({ "name": name, "type": kind, "jsonPath": path, "priority": priority })
}

/// One of `x-kubernetes-validations`.
pub(crate) fn rule(rule: &str, message: &str) -> Value {
    json!({ "rule": rule, "message": message })
}

/// Rewrites Rust's number formats as those that Kubernetes knows, and drops defaults from the status,
/// which the API server would otherwise fill in.
pub(crate) fn plain_formats(root: &mut Value) {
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
    visit(&mut root["properties"]["status"], false);
}
