//! The browser bundle, the style sheet and the fonts, as the build script embedded them.

use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use drover_app::refusal::{Code, Refusal};

struct Asset {
    name: &'static str,
    plain: &'static [u8],
    gzip: Option<&'static [u8]>,
}

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    let name = uri.path().strip_prefix(&format!("/{FOLDER}/"));
    let Some(asset) = ASSETS.iter().find(|asset| Some(asset.name) == name) else {
        return Refusal::new(Code::NotFound, "No such file. Reload the page.").into_response();
    };
    let described = [
        (CONTENT_TYPE, media_type(asset.name)),
        // The folder's name changes with its content.
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
    ];
    let takes_gzip = super::header(&headers, ACCEPT_ENCODING).is_some_and(|list| list.contains("gzip"));
    match asset.gzip {
        Some(gzip) if takes_gzip => (described, [(CONTENT_ENCODING, "gzip")], gzip).into_response(),
        _ => (described, asset.plain).into_response(),
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    }
}
