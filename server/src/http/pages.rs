//! Hands pages and server functions to Leptos.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use drover_app::address::Address;
use drover_app::backend::{Viewer, Visit};
use drover_app::document;
use drover_app::panel::Opening;
use drover_app::refusal::{Code, Refusal};
use drover_app::screen::Page;
use leptos::prelude::provide_context;
use leptos::server_fn::axum::server_fn_paths;

use super::guard::Credential;
use super::{Site, assets};

pub(super) async fn page(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    request: Request,
) -> Result<Response, Refusal> {
    let here = Address::parse(request.uri().path_and_query().map_or("/", |target| target.as_str()));
    let screen = viewer.whole_screen(&here).await?;
    let status = match &screen.page {
        Page::Refused(refusal) => refusal.code.status(),
        _ => StatusCode::OK,
    };
    let opening = Opening {
        screen,
        reply: visit(&site, viewer, credential).take_reply(),
        build: assets::FOLDER.into(),
    };
    let render = leptos_axum::render_app_async_with_context(|| (), move || document::panel(opening.clone()));
    Ok((status, render(request).await).into_response())
}

pub(super) async fn server_function(
    State(site): State<Site>,
    Extension(viewer): Extension<Viewer>,
    Extension(credential): Extension<Credential>,
    request: Request,
) -> Result<Response, Refusal> {
    if !server_fn_paths().any(|(path, _)| path == request.uri().path()) {
        return Err(Refusal::new(Code::NotFound, "There is no such function. Reload the page."));
    }
    let visit = visit(&site, viewer, credential);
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
    Visit { viewer, session, replies: site.replies.clone(), build: assets::FOLDER }
}
