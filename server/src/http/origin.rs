//! Rules for every request, signed in or not: its origin, its size, and the headers of the reply.

use std::net::IpAddr;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use drover_app::refusal::{Code, Refusal};

use super::{Site, header};

const BODY_LIMIT: usize = 1 << 20;

pub(super) async fn screen(State(site): State<Site>, request: Request, next: Next) -> Response {
    let mut response = match admit(&site, request).await {
        Ok(request) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        // A page replaces this with its own policy.
        (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn admit(site: &Site, request: Request) -> Result<Request, Refusal> {
    let (parts, body) = request.into_parts();
    check(&parts.method, &parts.headers, &site.hosts)?;
    let too_large = || Refusal::new(Code::TooLarge, "The request's body is over 1 MiB.");
    let declared = header(&parts.headers, CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
    if declared.is_some_and(|length| length > BODY_LIMIT) {
        return Err(too_large());
    }
    let body = axum::body::to_bytes(body, BODY_LIMIT).await.map_err(|_| too_large())?;
    Ok(Request::from_parts(parts, Body::from(body)))
}

fn check(method: &Method, headers: &HeaderMap, hosts: &[String]) -> Result<(), Refusal> {
    let host = header(headers, HOST).unwrap_or_default();
    if !is_expected(host, hosts) {
        let message = format!("The panel does not answer to the name {host:?}. Start it with --host NAME.");
        return Err(Refusal::new(Code::Forbidden, message));
    }
    // Browsers send these two headers and a page cannot forge them. A script sends neither.
    let foreign_origin = header(headers, ORIGIN).is_some_and(|origin| {
        origin.split_once("://").is_none_or(|(_, name)| !name.eq_ignore_ascii_case(host))
    });
    let foreign_site =
        header(headers, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if !method.is_safe() && (foreign_origin || foreign_site) {
        return Err(Refusal::new(Code::Forbidden, "Another site may not act on this panel."));
    }
    Ok(())
}

/// Guards against DNS rebinding. Anyone can point their own name at this machine, so only IP addresses,
/// localhost and the configured names are accepted.
fn is_expected(host: &str, hosts: &[String]) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || hosts.iter().any(|expected| expected.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(method: Method, headers: &[(&'static str, &'static str)]) -> bool {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        check(&method, &headers, &["drover.example".into()]).is_ok()
    }

    #[test]
    fn only_addresses_and_given_names_are_answered() {
        for host in ["127.0.0.1:8780", "[::1]:8780", "localhost", "Drover.Example:443"] {
            assert!(passes(Method::GET, &[("host", host)]), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", ""] {
            assert!(!passes(Method::GET, &[("host", host)]), "{host}");
        }
    }

    #[test]
    fn writes_come_from_the_panel_itself_or_from_a_script() {
        let host = ("host", "localhost:8780");
        assert!(passes(Method::POST, &[host]));
        assert!(passes(Method::POST, &[host, ("origin", "http://localhost:8780")]));
        for foreign in
            [("origin", "http://localhost:3000"), ("origin", "null"), ("sec-fetch-site", "same-site")]
        {
            assert!(!passes(Method::POST, &[host, foreign]), "{foreign:?}");
            assert!(passes(Method::GET, &[host, foreign]), "{foreign:?}");
        }
    }
}
