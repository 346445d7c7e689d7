//! Signing in and out.

pub(super) mod provider;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{ConnectInfo, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use drover_app::Tone;
use drover_app::address::Address;
use drover_app::document::{self, SignIn};
use drover_app::refusal::{Code, Refusal};
use drover_engine::access::{Proof, Review, Sessions, User};

use super::guard::{Credential, session_key};
use super::{Site, assets, header};

/// The sign-in page, which is also where the one-time link leads.
pub(super) async fn show(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let here = Address::parse(&format!("?{}", uri.query().unwrap_or_default()));
    let (code, next) = (here.get("code"), here.get("next"));
    if code.is_empty() || method == Method::HEAD {
        return page(&site, StatusCode::OK, next, None);
    }
    let signed_in = async {
        site.attempts.permit(peer.ip(), Instant::now())?;
        let Some(link) = site.link.as_ref().filter(|link| link.redeem(code)) else {
            site.attempts.fail(peer.ip(), Instant::now());
            return Err(Refusal::new(Code::Unauthenticated, "That link has been used or has expired."));
        };
        open(&site, &headers, User::Owner, Proof::Link, next).await.inspect_err(|_| link.print())
    };
    signed_in.await.unwrap_or_else(|refusal| refuse(&site, next, &refusal))
}

pub(super) async fn with_token(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let form = Address::parse(&format!("?{}", String::from_utf8_lossy(&body)));
    let signed_in = async {
        let token = form.get("token").trim().trim_start_matches("Bearer ").trim();
        let user = Credential::Token(token.into()).verify(&site, peer.ip(), Review::Now).await?;
        let user =
            user.ok_or(Refusal::new(Code::Unauthenticated, "The cluster does not accept that token."))?;
        open(&site, &headers, user, Proof::Token(token.into()), form.get("next")).await
    };
    signed_in.await.unwrap_or_else(|refusal| refuse(&site, form.get("next"), &refusal))
}

pub(super) async fn print_link(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
) -> Response {
    let Some(link) = &site.link else {
        return refuse(&site, "", &Refusal::new(Code::Forbidden, "This panel prints no link."));
    };
    if let Err(refusal) = site.attempts.permit(peer.ip(), Instant::now()) {
        return refuse(&site, "", &refusal);
    }
    // Each request counts as a failed sign-in, so that nobody can flood the terminal.
    site.attempts.fail(peer.ip(), Instant::now());
    link.print();
    page(&site, StatusCode::OK, "", Some((Tone::Good, "A link is waiting in the terminal.")))
}

pub(super) async fn sign_out(State(site): State<Site>, headers: HeaderMap) -> Result<Response, Refusal> {
    if let Some(key) = session_key(&site, &headers) {
        let closed = site.sessions.close(&key).await;
        closed.map_err(|error| Refusal::new(Code::Unavailable, format!("Cannot sign out: {error}")))?;
    }
    Ok(([(SET_COOKIE, cookie(&site, &headers, "", Duration::ZERO))], Redirect::to("/sign-in"))
        .into_response())
}

async fn open(
    site: &Site,
    headers: &HeaderMap,
    user: User,
    proof: Proof,
    next: &str,
) -> Result<Response, Refusal> {
    let key = site.sessions.open(user, proof).await;
    let key =
        key.map_err(|error| Refusal::new(Code::Unavailable, format!("Cannot record the sign-in: {error}")))?;
    let cookie = cookie(site, headers, &key, Sessions::LIFETIME);
    Ok(([(SET_COOKIE, cookie)], Redirect::to(&Address::parse(next).to_string())).into_response())
}

fn cookie(site: &Site, headers: &HeaderMap, key: &str, lifetime: Duration) -> String {
    cookie_named(&site.cookie, site, headers, key, lifetime)
}

fn cookie_named(name: &str, site: &Site, headers: &HeaderMap, value: &str, lifetime: Duration) -> String {
    let secure = if is_https(site, headers) { "; Secure" } else { "" };
    format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lifetime.as_secs())
}

fn is_https(site: &Site, headers: &HeaderMap) -> bool {
    site.tls || header(headers, "x-forwarded-proto") == Some("https")
}

fn refuse(site: &Site, next: &str, refusal: &Refusal) -> Response {
    page(site, refusal.code.status(), next, Some((Tone::Bad, &refusal.message)))
}

fn page(site: &Site, status: StatusCode, next: &str, message: Option<(Tone, &str)>) -> Response {
    let html = document::sign_in(SignIn {
        assets: assets::FOLDER,
        offers_link: site.link.is_some(),
        provider: site.provider.as_ref().map(|provider| provider.host()),
        next,
        message,
    });
    (status, [(CONTENT_SECURITY_POLICY, document::POLICY)], Html(html)).into_response()
}
