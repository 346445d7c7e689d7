//! The browser bundle, the style sheet and the fonts, as the build script embedded them.

use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use drover_app::refusal::{Code, Refusal};

struct Asset {
    name: &'static str,
    plain: &'static [u8],
    /// The compressed forms with their content codings, smallest first.
    encoded: &'static [(&'static str, &'static [u8])],
}

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub(super) async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    let name = uri.path().strip_prefix(&format!("/{FOLDER}/"));
    let Some(asset) = ASSETS.iter().find(|asset| Some(asset.name) == name) else {
        return Refusal::new(Code::NotFound, "No such file. Reload the page.").into_response();
    };
    let described = [
        (CONTENT_TYPE, media_type(asset.name)),
        // The folder's name changes whenever its content does, so a browser may cache it for good.
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
    ];
    let accepted = super::header(&headers, ACCEPT_ENCODING).unwrap_or_default();
    match asset.encoded.iter().find(|(coding, _)| accepts(accepted, coding)) {
        Some(&(coding, bytes)) => (described, [(CONTENT_ENCODING, coding)], bytes).into_response(),
        None => (described, asset.plain).into_response(),
    }
}

/// Whether an `Accept-Encoding` list allows `coding`. A weight of zero forbids it.
fn accepts(list: &str, coding: &str) -> bool {
    list.split(',').any(|entry| {
        let (name, weight) = entry.split_once(';').unwrap_or((entry, ""));
        name.trim() == coding && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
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

#[cfg(test)]
mod tests {
    use super::accepts;

    #[test]
    fn a_coding_must_be_listed_and_not_refused() {
        assert!(accepts("gzip, deflate, br, zstd", "zstd") && accepts("zstd;q=0.5,gzip", "zstd"));
        assert!(!accepts("gzip, deflate", "zstd") && !accepts("gzip, zstd; q=0", "zstd"));
    }
}
