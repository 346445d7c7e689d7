//! The two requests of a sign-in through the OIDC provider: the way there, and the way back.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, State};
use axum::http::header::{HOST, SET_COOKIE};
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use drover_app::address::Address;
use drover_app::refusal::{Code, Refusal};
use drover_engine::access::{Proof, User};

use super::{cookie_named, is_https, open, refuse};
use crate::http::guard::cookie_value;
use crate::http::oidc::{Attempt, Provider};
use crate::http::{Site, header};

/// How long a user has to sign in at the provider.
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(900);
/// A browser drops a cookie of more than 4 KiB.
const LONGEST_NEXT: usize = 2048;

pub(crate) async fn begin(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let next =
        Some(Address::parse(query(&uri).get("next")).to_string()).filter(|it| it.len() <= LONGEST_NEXT);
    let next = next.unwrap_or_default();
    let sent = limited(&site, peer, async {
        let begun = provider(&site)?.begin(&origin(&site, &headers)).await;
        let (url, Attempt { state, nonce, verifier }) =
            begun.map_err(|it| Refusal::new(Code::Unavailable, it))?;
        let kept = format!("{state}.{nonce}.{verifier}.{next}");
        let cookie = cookie_named(&attempt_cookie(&site), &site, &headers, &kept, ATTEMPT_LIFETIME);
        Ok(([(SET_COOKIE, cookie)], Redirect::to(&url)).into_response())
    });
    sent.await.unwrap_or_else(|refusal| refuse(&site, &next, &refusal))
}

pub(crate) async fn finish(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let answer = query(&uri);
    // Without this check, a link could sign its reader in as someone else, or put words on the page.
    let Some((attempt, next)) = attempt_in(&site, &headers).filter(|(it, _)| it.state == answer.get("state"))
    else {
        let message =
            "This sign-in was not begun in this browser at this address, or has expired. Start again.";
        return refuse(&site, "", &Refusal::new(Code::Unauthenticated, message));
    };
    let signed_in = limited(&site, peer, async {
        let (provider, refused) = (provider(&site)?, |message| Refusal::new(Code::Unauthenticated, message));
        if answer.get("code").is_empty() {
            let cause = format!("{} {}", answer.get("error"), answer.get("error_description"));
            return Err(refused(format!("The provider did not sign you in: {}", cause.trim())));
        }
        let user =
            provider.finish(&origin(&site, &headers), attempt, answer.get("code")).await.map_err(refused)?;
        require_some_right(&site, &user).await?;
        let proof = Proof::Provider { issuer: provider.issuer().into(), user: user.clone() };
        open(&site, &headers, user, proof, &next).await
    });
    let response = signed_in.await.unwrap_or_else(|refusal| refuse(&site, &next, &refusal));
    let spent = cookie_named(&attempt_cookie(&site), &site, &headers, "", Duration::ZERO);
    (AppendHeaders([(SET_COOKIE, spent)]), response).into_response()
}

/// Each step makes requests to the provider, so its failure counts against the sender's address.
async fn limited(
    site: &Site,
    peer: SocketAddr,
    step: impl Future<Output = Result<Response, Refusal>>,
) -> Result<Response, Refusal> {
    site.attempts.permit(peer.ip(), Instant::now())?;
    step.await.inspect_err(|_| site.attempts.fail(peer.ip(), Instant::now()))
}

/// A provider may have accounts for the whole world, and those get no session.
async fn require_some_right(site: &Site, user: &User) -> Result<(), Refusal> {
    let service = &site.backend.service;
    if service.caller(user.clone()).may_see_anything(&service.snapshot()).await? {
        return Ok(());
    }
    let groups = match user {
        User::Member { groups, .. } if !groups.is_empty() => format!("the groups {}", groups.join(", ")),
        _ => "no groups".into(),
    };
    let message = format!(
        "You are {}, with {groups}, and may see nothing here. Ask an admin to bind a role such as drover-viewer.",
        user.name()
    );
    Err(Refusal::new(Code::Forbidden, message))
}

fn provider(site: &Site) -> Result<&Provider, Refusal> {
    site.provider.as_ref().ok_or_else(|| Refusal::new(Code::NotFound, "This panel has no OIDC provider."))
}

fn attempt_cookie(site: &Site) -> String {
    format!("{}_attempt", site.cookie)
}

/// Returns the browser's attempt, and the page to go on to.
fn attempt_in(site: &Site, headers: &HeaderMap) -> Option<(Attempt, String)> {
    let kept = cookie_value(headers, &attempt_cookie(site))?;
    let mut parts = kept.splitn(4, '.').map(String::from);
    let state = parts.next().filter(|state| !state.is_empty())?;
    Some((Attempt { state, nonce: parts.next()?, verifier: parts.next()? }, parts.next()?))
}

/// The panel's address as the browser knows it. The host has been checked against the expected names.
fn origin(site: &Site, headers: &HeaderMap) -> String {
    let scheme = if is_https(site, headers) { "https" } else { "http" };
    format!("{scheme}://{}", header(headers, HOST).unwrap_or_default())
}

fn query(uri: &Uri) -> Address {
    Address::parse(&format!("?{}", uri.query().unwrap_or_default()))
}
