//! Adds a route and its description in one step, so that the OpenAPI document cannot drift from the code.

use std::any::TypeId;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{Query, RawPathParams};
use axum::http::Uri;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, Json, Router};
use drover_app::backend::{Viewer, detached};
use drover_app::refusal::{Code, Refusal};
use drover_model::rights::Right;
use drover_model::{Key, names};
use drover_service::{Caller, Reader, Service};
use futures::TryFutureExt;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::http::{Site, streams};

const PREFIX: &str = "/api/v1";

/// The caller, and the path's parameters in order. Each parameter is a valid Kubernetes name.
pub(super) struct Call {
    pub caller: Caller,
    pub service: Arc<Service>,
    names: Vec<String>,
}

impl Call {
    pub(super) fn name(&self, index: usize) -> String {
        self.names[index].clone()
    }

    /// Gives `look` a reader that knows which of `rights` the caller has, and where.
    pub(super) async fn read<T>(
        &self,
        rights: &[Right],
        look: impl FnOnce(Reader) -> T,
    ) -> Result<T, Refusal> {
        let snapshot = self.service.snapshot();
        let rights = self.caller.rights_among(rights, &snapshot).await?;
        Ok(look(Reader::new(&snapshot, &rights)))
    }

    pub(super) fn key(&self) -> Key {
        Key::new(self.name(0), self.name(1))
    }
}

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// The route's input is the query string.
    Get,
    /// The route's input is a JSON body, as it is for `Put` and `Delete`.
    Post,
    Put,
    Delete,
}

pub(super) struct Table {
    router: Router<Site>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Table {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    pub(super) fn add<In, Out, Answer>(
        mut self,
        method: Method,
        path: &str,
        summary: &str,
        answer: fn(Call, In) -> Answer,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema + Send + 'static,
        Answer: Future<Output = Result<Out, Refusal>> + Send + 'static,
    {
        let output = self.schemas.subschema_for::<Out>().to_value();
        let content = json!({ "application/json": { "schema": output } });
        self.add_raw(method, path, summary, content, move |call, input| answer(call, input).map_ok(Json))
    }

    /// Adds a route whose answer is not JSON. `content` describes that, as in OpenAPI.
    pub(super) fn add_raw<In, Out, Answer>(
        mut self,
        method: Method,
        path: &str,
        summary: &str,
        content: Value,
        answer: impl Fn(Call, In) -> Answer + Copy + Send + Sync + 'static,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: IntoResponse + Send + 'static,
        Answer: Future<Output = Result<Out, Refusal>> + Send + 'static,
    {
        let input = (TypeId::of::<In>() != TypeId::of::<Nothing>())
            .then(|| In::json_schema(&mut self.schemas).to_value());
        self.describe(method, path, summary, input, content);

        let handler = move |Extension(Viewer { backend, caller }), names, uri: Uri, body: Bytes| async move {
            let input = match method {
                Method::Get => Query::try_from_uri(&uri)
                    .map(|Query(input)| input)
                    .map_err(|error| invalid(error.body_text())),
                _ => parse(&body)
                    .map_err(|error| invalid(format!("The body is not what this route takes: {error}."))),
            };
            let call = Call { caller, service: backend.service.clone(), names: valid(names)? };
            detached(answer(call, input?)).await
        };
        let filter = match method {
            Method::Get => MethodFilter::GET,
            Method::Post => MethodFilter::POST,
            Method::Put => MethodFilter::PUT,
            Method::Delete => MethodFilter::DELETE,
        };
        self.router = self.router.route(&format!("{PREFIX}{path}"), on(filter, handler));
        self
    }

    fn describe(&mut self, method: Method, path: &str, summary: &str, input: Option<Value>, content: Value) {
        let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let schema = json!({ "type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$" });
        let mut parameters: Vec<_> = names
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": schema }))
            .collect();
        let refusal = json!({ "application/json": { "schema": self.schemas.subschema_for::<Refusal>() } });
        let mut operation = json!({
            "summary": summary,
            "responses": {
                "200": { "description": "Done", "content": content },
                "default": { "description": "Refused", "content": refusal },
            },
        });
        match input {
            Some(input) if method == Method::Get => {
                let fields = input["properties"].as_object().into_iter().flatten();
                parameters.extend(
                    fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })),
                );
            }
            Some(input) => {
                let required = input.get("required").is_some();
                operation["requestBody"] =
                    json!({ "required": required, "content": { "application/json": { "schema": input } } });
            }
            None => {}
        }
        operation["parameters"] = parameters.into();
        let verb = match method {
            Method::Get => "get",
            Method::Post => "post",
            Method::Put => "put",
            Method::Delete => "delete",
        };
        self.paths[format!("{PREFIX}{path}")][verb] = operation;
    }

    /// Adds the event stream and the document itself.
    pub(super) fn finish(mut self) -> Router<Site> {
        let summary = "Server-sent events: node, workload and migration for each object and each change, removed, and synced";
        self.describe(
            Method::Get,
            "/events",
            summary,
            None,
            json!({ "text/event-stream": { "schema": { "type": "string" } } }),
        );
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "Drover", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {
                    "token": { "type": "http", "scheme": "bearer", "description": "A Kubernetes token. The panel's cookie also serves." },
                },
            },
        });
        self.router
            .route(&format!("{PREFIX}/events"), get(streams::events))
            .route(&format!("{PREFIX}/openapi.json"), get(async move || Json(document)))
    }
}

/// Parses a body as a map first, because serde would otherwise accept an array for a struct.
fn parse<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    let fields = if body.is_empty() { Map::new() } else { serde_json::from_slice(body)? };
    serde_json::from_value(Value::Object(fields))
}

fn valid(names: Result<RawPathParams, RawPathParamsRejection>) -> Result<Vec<String>, Refusal> {
    let names = names.map_err(|error| invalid(error.body_text()))?;
    let check = |(part, name): (&str, &str)| {
        let name = if part == "kind" { name.to_ascii_lowercase() } else { name.to_owned() };
        match names::is_valid(&name) {
            true => Ok(name),
            false => Err(invalid(format!("{name:?} is not a Kubernetes name."))),
        }
    };
    names.iter().map(check).collect()
}

fn invalid(message: String) -> Refusal {
    Refusal::new(Code::Invalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_an_object_of_known_fields_or_empty() {
        assert!(["", "{}"].iter().all(|body| parse::<Nothing>(body.as_bytes()).is_ok()));
        for (body, cause) in [
            ("[]", "expected a map"),
            ("null", "expected a map"),
            ("{", "EOF"),
            (r#"{"colour":1}"#, "colour"),
        ] {
            assert!(
                parse::<Nothing>(body.as_bytes()).is_err_and(|error| error.to_string().contains(cause)),
                "{body}"
            );
        }
    }
}
