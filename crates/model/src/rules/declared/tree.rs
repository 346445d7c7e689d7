//! Edits to a manifest that a user wrote, in which any field may be missing or of the wrong type.

use serde_json::{Map, Value};

use crate::{Problem, Reason};

pub(super) type Object = Map<String, Value>;

/// The object at `path`, which is made if it is missing.
pub(super) fn object<'a>(parent: &'a mut Object, path: &[&str]) -> Result<&'a mut Object, Problem> {
    path.iter().try_fold(parent, |parent, name| {
        default(parent, name, Object::new()).as_object_mut().ok_or_else(|| misshapen(name, "an object"))
    })
}

/// The list `name`, which is made if it is missing.
pub(super) fn list<'a>(parent: &'a mut Object, name: &str) -> Result<&'a mut Vec<Value>, Problem> {
    default(parent, name, Vec::<Value>::new()).as_array_mut().ok_or_else(|| misshapen(name, "a list"))
}

/// The objects in the list `name`, which stays missing if it is.
pub(super) fn objects<'a>(parent: &'a mut Object, name: &str) -> Result<Vec<&'a mut Object>, Problem> {
    let items = match parent.get_mut(name) {
        None | Some(Value::Null) => Some(Vec::new()),
        Some(Value::Array(items)) => items.iter_mut().map(Value::as_object_mut).collect(),
        Some(_) => None,
    };
    items.ok_or_else(|| misshapen(name, "a list of objects"))
}

/// Sets a field that is missing, null or empty text, all of which Kubernetes takes for unset.
pub(super) fn default<'a>(parent: &'a mut Object, name: &str, value: impl Into<Value>) -> &'a mut Value {
    let field = parent.entry(name).or_insert(Value::Null);
    if field.is_null() || *field == "" {
        *field = value.into();
    }
    field
}

pub(super) fn invalid(message: impl Into<String>, remedy: &str) -> Problem {
    Problem::new(Reason::Invalid, message, remedy)
}

fn misshapen(name: &str, shape: &str) -> Problem {
    invalid(format!("The field {name} is not {shape}."), "Write it as the kind's own spec has it.")
}
