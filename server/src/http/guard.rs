//! The one guard in front of every page, server function, REST route and stream.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use drover_app::address::Address;
use drover_app::refusal::{Code, Refusal};
use drover_engine::access::{Proof, Review, Sessions, User};

use super::{Site, header};

/// The cookie or token that a request presented. A stream keeps it, so that it can be checked again.
#[derive(Clone)]
pub(super) enum Credential {
    Session(String),
    Token(String),
}

impl Credential {
    fn shown(site: &Site, headers: &HeaderMap) -> Option<Self> {
        let token = header(headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        // A proxy in front may add a bearer token of its own, so the cookie comes first.
        session_key(site, headers).map(Self::Session).or(token.map(|token| Self::Token(token.into())))
    }

    pub(super) async fn user(&self, site: &Site, review: Review) -> Result<Option<User>, Refusal> {
        let proof = match self {
            Self::Session(key) => site.sessions.proof(key).await,
            Self::Token(token) => Ok(Some(Proof::Token(token.trim().into()))),
        };
        let user = match proof {
            Ok(Some(Proof::Token(token))) => site.tokens.user(&token, review).await,
            Ok(Some(Proof::Link)) => Ok(Some(User::Owner)),
            Ok(Some(Proof::Provider { issuer, user })) => {
                Ok(site.provider.as_ref().is_some_and(|provider| provider.issuer() == issuer).then_some(user))
            }
            Ok(None) => Ok(None),
            Err(problem) => Err(problem),
        };
        user.map_err(|error| Refusal::new(Code::Unavailable, format!("Cannot check the sign-in: {error}")))
    }

    /// Like [`Self::user`], for a credential that may be a guess. A wrong token counts against the sender's
    /// address.
    pub(super) async fn verify(
        &self,
        site: &Site,
        peer: IpAddr,
        review: Review,
    ) -> Result<Option<User>, Refusal> {
        if let Self::Session(_) = self {
            return self.user(site, review).await;
        }
        site.attempts.permit(peer, Instant::now())?;
        let user = self.user(site, review).await?;
        if user.is_none() {
            site.attempts.fail(peer, Instant::now());
        }
        Ok(user)
    }
}

pub(super) fn session_key(site: &Site, headers: &HeaderMap) -> Option<String> {
    cookie_value(headers, &site.cookie)
}

pub(super) fn cookie_value(headers: &HeaderMap, wanted: &str) -> Option<String> {
    let cookies = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut pairs = cookies.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(name, _)| *name == wanted).map(|(_, value)| value.to_owned())
}

pub(super) async fn require_sign_in(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    // The body has been read by now, so a slow upload cannot delay the write until this review is stale.
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let review = if is_read { Review::Recent } else { Review::Now };
    if let Some(credential) = Credential::shown(&site, request.headers())
        && let Some(user) = credential.verify(&site, peer.ip(), review).await?
    {
        let mut viewer = site.backend.viewer(user);
        if let Credential::Session(key) = &credential {
            viewer.caller.set_session(Sessions::id_of(key));
        }
        request.extensions_mut().insert(viewer);
        request.extensions_mut().insert(credential);
        return Ok(next.run(request).await);
    }
    let here = Address::parse(request.uri().path_and_query().map_or("/", |target| target.as_str()));
    let is_data = matches!(here.segments().first(), Some(&("api" | "fn" | "live" | "metrics")));
    if !is_data && is_read {
        let next = if here == Address::default() { String::new() } else { here.to_string() };
        return Ok(Redirect::to(&Address::parse("/sign-in").with("next", &next).to_string()).into_response());
    }
    Err(Refusal::new(
        Code::Unauthenticated,
        "Sign in at /sign-in, or send a Kubernetes token as `Authorization: Bearer`.",
    ))
}
