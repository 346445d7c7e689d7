//! The web server: pages, server functions, the REST API and the event streams.

mod api;
mod args;
mod assets;
mod attempts;
mod feed;
mod guard;
mod link;
mod live;
mod metrics;
mod oidc;
mod origin;
mod pages;
mod sign_in;
mod streams;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::AsHeaderName;
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get, post};
use axum::serve::ListenerExt;
use drover_app::backend::{Backend, Replies};
use drover_app::refusal::{Code, Refusal};
use drover_engine::Engine;
use drover_engine::access::{Sessions, Tokens};
use tokio::sync::watch;

pub(crate) use self::args::{Args, Bound};
use self::attempts::Attempts;
use self::link::Link;

/// How long a stop waits for the requests under way.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

type Site = Arc<Shared>;

struct Shared {
    backend: Arc<Backend>,
    sessions: Sessions,
    tokens: Tokens,
    replies: Arc<Replies>,
    attempts: Attempts,
    open_streams: live::OpenStreams,
    feed: feed::Feed,
    hosts: Vec<String>,
    link: Option<Link>,
    provider: Option<oidc::Provider>,
    tls: bool,
    cookie: String,
    stopping: watch::Receiver<bool>,
}

/// Serves until `stop` resolves.
pub(crate) async fn serve(
    engine: Engine,
    Bound { listener, address, hosts, link, provider, tls }: Bound,
    stop: impl Future<Output = ()>,
) {
    // This fails only if the executor is already set.
    _ = any_spawner::Executor::init_tokio();
    let stopping = watch::Sender::new(false);
    let site = Arc::new(Shared {
        sessions: Sessions::watch(engine.clone()),
        tokens: Tokens::new(engine.clone()),
        backend: Backend::start(engine),
        replies: Arc::default(),
        attempts: Attempts::default(),
        open_streams: live::OpenStreams::default(),
        feed: feed::Feed::default(),
        hosts,
        link,
        provider,
        tls: tls.is_some(),
        // Cookies ignore ports, so two panels on one machine would otherwise sign each other out.
        cookie: format!("drover_session_{}", address.port()),
        stopping: stopping.subscribe(),
    });
    site.link.iter().for_each(Link::print);
    let checked = site.clone();
    tokio::spawn(async move {
        if let Some(provider) = &checked.provider {
            provider.check().await;
        }
    });

    let service = router(site).into_make_service_with_connect_info::<SocketAddr>();
    let mut stopped = stopping.subscribe();
    let stopped = async move { _ = stopped.wait_for(|stop| *stop).await };
    let serving = match tls {
        Some(config) => tokio::spawn(tls::serve(listener, config, service, stopped)),
        None => tokio::spawn(
            axum::serve(listener.tap_io(|tcp| _ = tcp.set_nodelay(true)), service)
                .with_graceful_shutdown(stopped)
                .into_future(),
        ),
    };
    stop.await;
    stopping.send_replace(true);
    _ = tokio::time::timeout(STOP_PATIENCE, serving).await;
}

fn router(site: Site) -> Router {
    let no_route =
        async || Refusal::new(Code::NotFound, "There is no such route. /api/v1/openapi.json lists them.");
    let wrong_method = async || Refusal::new(Code::MethodNotAllowed, "This route does not take that method.");
    let guarded = api::router()
        .route("/api/{*rest}", any(no_route))
        .route("/fn/{name}", post(pages::server_function))
        .route("/live", get(live::updates))
        .route("/metrics", get(metrics::metrics))
        .fallback(get(pages::page).fallback(wrong_method))
        .method_not_allowed_fallback(wrong_method)
        .layer(from_fn_with_state(site.clone(), guard::require_sign_in));
    // These routes need no sign-in, so they must reveal nothing about the cluster.
    let open = Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/sign-in/link", post(sign_in::print_link))
        .route("/sign-in/oidc", get(sign_in::provider::begin))
        .route(oidc::Provider::CALLBACK, get(sign_in::provider::finish))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/{*file}", get(assets::serve))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(metrics::ready))
        .method_not_allowed_fallback(wrong_method);
    open.merge(guarded).layer(from_fn_with_state(site.clone(), origin::screen)).with_state(site)
}

fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
