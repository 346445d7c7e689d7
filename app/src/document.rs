//! The HTML around the panel, and the one page that needs no sign-in.

use axum::http::HeaderValue;
use axum::http::header::CONTENT_SECURITY_POLICY;
use jiff::Timestamp;
use leptos::nonce::use_nonce;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;
use leptos_meta::MetaTags;

use crate::app::{App, Opening};
use crate::backend::Visit;
use crate::frame::Brand;
use crate::ui::{Button, Callout, Card, Hidden, Icon, Note, Tone};

/// A meter's width is a style attribute. Nothing else is inline.
pub const POLICY: &str = "default-src 'none'; style-src 'self'; style-src-attr 'unsafe-inline'; font-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn panel() -> impl IntoView {
    let visit: Visit = expect_context();
    let assets = visit.build;
    provide_context(Opening {
        now: Timestamp::now(),
        submission: visit.take_submission(),
        build: assets.into(),
    });
    if let Some(nonce) = use_nonce()
        && let Ok(policy) =
            HeaderValue::try_from(format!("{POLICY}; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'"))
    {
        expect_context::<ResponseOptions>().insert_header(CONTENT_SECURITY_POLICY, policy);
    }
    let options = LeptosOptions::builder().output_name("app").site_pkg_dir(assets).build();
    html(assets, view! { <HydrationScripts options /> <MetaTags /> }.into_any(), view! { <App /> }.into_any())
}

fn html(assets: &str, head: AnyView, body: AnyView) -> AnyView {
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href=format!("/{assets}/icon.svg") />
                <link rel="stylesheet" href=format!("/{assets}/app.css") />
                {head}
            </head>
            <body>{body}</body>
        </html>
    }
    .into_any()
}

pub struct SignIn<'a> {
    pub assets: &'a str,
    pub offers_link: bool,
    /// The host of the OIDC provider, if there is one.
    pub provider: Option<&'a str>,
    /// The page to go on to.
    pub next: &'a str,
    pub message: Option<(Tone, &'a str)>,
}

pub fn sign_in(SignIn { assets, offers_link, provider, next, message }: SignIn) -> String {
    // It is a link, because the page's policy lets no form lead to another site.
    let provider = provider.map(|host| {
        let href = format!(
            "/sign-in/oidc?{}",
            form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish()
        );
        view! {
            <div class="grid gap-3 p-5">
                <h2 class="font-medium">"With your account"</h2>
                <a class="button primary" href=href>{format!("Continue with {host}")}</a>
            </div>
        }
        .into_any()
    });
    let link = || {
        view! {
            <form method="post" action="/sign-in/link" class="grid gap-3 p-5">
                <div class="grid gap-1">
                    <h2 class="font-medium">"With the one-time link"</h2>
                    <p class="text-[13px] text-muted">"Open the link that " <code>"drover serve"</code> " printed in its terminal."</p>
                </div>
                <Button label="Print a new link there" />
            </form>
        }
        .into_any()
    };
    let token = view! {
        <form method="post" action="/sign-in" class="grid gap-3 p-5">
            <div class="grid gap-1">
                <h2 class="font-medium">"With a Kubernetes token"</h2>
                <Note text="You can then see and do what the cluster allows its owner." />
            </div>
            <Hidden name="next" value=next />
            <input class="field" type="password" name="token" aria-label="Token" placeholder="kubectl create token NAME" required=true autocomplete="off" />
            <Button label="Sign in" primary=true icon=Icon::Key />
        </form>
    };
    let body = view! {
        <main class="mx-auto grid max-w-sm grid-cols-1 gap-5 px-4 pt-[14vh] pb-8">
            <div class="grid justify-items-center gap-3">
                <Brand class="h-10 w-10" />
                <h1 class="text-xl font-semibold tracking-tight">"Sign in to Drover"</h1>
            </div>
            {message.map(|(tone, title)| view! { <div role="alert"><Callout tone title /></div> })}
            <Card>{provider} {offers_link.then(link)} {token.into_any()}</Card>
        </main>
    };
    html(assets, view! { <title>"Sign in · Drover"</title> }.into_any(), body.into_any()).to_html()
}
