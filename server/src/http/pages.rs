//! Hands pages and server functions to Leptos.

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use drover_app::address::Address;
use drover_app::backend::{Viewer, Visit};
use drover_app::document;
use drover_app::refusal::{Code, Refusal};
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;

use super::guard::Credential;
use super::{Site, assets};

pub(super) async fn page(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    request: Request,
) -> Response {
    let visit = visit(&site, viewer, credential);
    leptos_axum::render_app_async_with_context(move || provide_context(visit.clone()), document::panel)(
        request,
    )
    .await
}

pub(super) async fn server_function(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    parts: Parts,
    body: Bytes,
) -> Result<Response, Refusal> {
    if !server_fn_paths().any(|(path, _)| path == parts.uri.path()) {
        return Err(Refusal::new(Code::NotFound, "There is no such function. Reload the page."));
    }
    let from =
        Address::parse(Address::parse(&format!("?{}", parts.uri.query().unwrap_or_default())).get("from"));
    let entered = form_urlencoded::parse(&body).into_owned().collect();
    let (visit, request) = (
        Visit { from, entered, ..visit(&site, viewer, credential) },
        Request::from_parts(parts, body.into()),
    );
    let mut response =
        leptos_axum::handle_server_fns_with_context(move || provide_context(visit.clone()), request)
            .await
            .into_response();
    // A server function sets the status of its own refusals, so a 500 means that Leptos could not read the
    // form.
    if response.status() == StatusCode::INTERNAL_SERVER_ERROR {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    Ok(response)
}

fn visit(site: &Site, viewer: Viewer, credential: Credential) -> Visit {
    let (Credential::Session(session) | Credential::Token(session)) = credential;
    Visit {
        viewer,
        session,
        replies: site.replies.clone(),
        build: assets::FOLDER,
        from: Address::default(),
        entered: Vec::new(),
    }
}
