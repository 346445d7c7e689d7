//! The exchanges with the provider. Each error is a sentence for the sign-in page.

use std::error::Error;
use std::time::{Duration, Instant};

use drover_engine::access::User;
use drover_engine::web::{self, NoReply};
use drover_model::problem::sentence;
use futures::FutureExt;
use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreIdToken,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AccessToken, AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret,
    CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken,
    IdTokenClaims, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    Scope, SubjectIdentifier, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::claims::Mapping;

/// Anyone can begin a sign-in, so the provider's description is kept for this long.
const DESCRIPTION_KEPT: Duration = Duration::from_secs(60);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type OpenIdToken =
    IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

/// The panel, as the provider knows it.
pub(super) struct Registration {
    pub issuer: IssuerUrl,
    pub client: ClientId,
    pub secret: Option<ClientSecret>,
    pub redirect: Option<RedirectUrl>,
    pub scopes: Vec<Scope>,
}

/// The secrets of one sign-in. Its browser keeps them meanwhile, so that any replica can finish it.
pub(crate) struct Attempt {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

pub(crate) struct Provider {
    registration: Registration,
    mapping: Mapping,
    description: Mutex<Option<(CoreProviderMetadata, Instant)>>,
}

impl Provider {
    pub(crate) const CALLBACK: &str = "/sign-in/oidc/callback";

    pub(super) fn new(registration: Registration, mapping: Mapping) -> Self {
        Self { registration, mapping, description: Mutex::default() }
    }

    pub(crate) fn issuer(&self) -> &str {
        self.registration.issuer.as_str()
    }

    pub(crate) fn host(&self) -> &str {
        self.registration.issuer.url().host_str().unwrap_or_default()
    }

    /// Logs a warning if the provider cannot be used, so that a wrong flag shows at the start.
    pub(crate) async fn check(&self) {
        if let Err(fault) = self.describe(DESCRIPTION_KEPT).await {
            tracing::warn!("{fault}");
        }
    }

    /// Returns where to send the browser. `origin` is the panel's address, as that browser knows it.
    pub(crate) async fn begin(&self, origin: &str) -> Result<(String, Attempt), String> {
        let client = self.client(self.describe(DESCRIPTION_KEPT).await?, origin)?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(self.registration.scopes.clone())
            .set_pkce_challenge(challenge)
            .url();
        let (state, verifier) = (state.into_secret(), verifier.into_secret());
        Ok((url.into(), Attempt { state, nonce: nonce.secret().clone(), verifier }))
    }

    /// Redeems the code with which the browser has come back. The caller must have compared the state.
    pub(crate) async fn finish(&self, origin: &str, attempt: Attempt, code: &str) -> Result<User, String> {
        // The keys are read afresh, because the provider may just have changed them.
        let client = self.client(self.describe(Duration::ZERO).await?, origin)?;
        let refused = |error: &dyn Error| explain("The provider did not confirm the sign-in", error);
        let request = client.exchange_code(AuthorizationCode::new(code.into())).map_err(|it| refused(&it))?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier));
        let tokens = request.request_async(&Web).await.map_err(|it| refused(&it))?;
        let token =
            tokens.id_token().ok_or("The provider sent no ID token. An admin can check its client.")?;
        let claims = self.verify(&client, token, &Nonce::new(attempt.nonce))?;

        let mut sources = vec![json!(claims)];
        if !self.mapping.is_met_by(&sources[0]) {
            // Without these claims the user has fewer groups or no name, and never more rights.
            match user_info(&client, tokens.access_token(), claims.subject()).await {
                Ok(more) => sources.push(more),
                Err(fault) => tracing::warn!("{fault}"),
            }
        }
        self.mapping.user(&sources)
    }

    /// Checks the token's signature, issuer, audience, expiry and nonce.
    fn verify(
        &self,
        client: &Client,
        token: &CoreIdToken,
        nonce: &Nonce,
    ) -> Result<IdTokenClaims<OtherClaims, CoreGenderClaim>, String> {
        let invalid = |error: &dyn Error| explain("The provider's ID token is not valid", error);
        let token: OpenIdToken = token.to_string().parse().map_err(|it| invalid(&it))?;
        // Some providers list further audiences. The token must then have been issued to this client.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.into_claims(&verifier, nonce).map_err(|it| invalid(&it))?;
        let party = claims.authorized_party();
        match party.map_or(claims.audiences().len() == 1, |party| *party == self.registration.client) {
            true => Ok(claims),
            false => Err("The provider's ID token was issued to another client.".into()),
        }
    }

    async fn describe(&self, oldest: Duration) -> Result<CoreProviderMetadata, String> {
        if let Some((known, _)) =
            self.description.lock().await.as_ref().filter(|(_, at)| at.elapsed() < oldest)
        {
            return Ok(known.clone());
        }
        let found = CoreProviderMetadata::discover_async(self.registration.issuer.clone(), &Web).await;
        let found =
            found.map_err(|it| explain(&format!("The provider {} cannot be used", self.issuer()), &it))?;
        let endpoints = [
            Some(found.jwks_uri().url()),
            found.token_endpoint().map(|it| it.url()),
            found.userinfo_endpoint().map(|it| it.url()),
        ];
        if let Some(url) = endpoints.into_iter().flatten().find(|url| !web::is_private(url)) {
            return Err(format!(
                "The provider names {url}, which is not https. An admin can check its address."
            ));
        }
        *self.description.lock().await = Some((found.clone(), Instant::now()));
        Ok(found)
    }

    fn client(&self, description: CoreProviderMetadata, origin: &str) -> Result<Client, String> {
        let Registration { client, secret, redirect, .. } = &self.registration;
        let redirect =
            redirect.clone().map_or_else(|| RedirectUrl::new([origin, Self::CALLBACK].concat()), Ok);
        let redirect = redirect.map_err(|it| explain("The panel's address is not a URL", &it))?;
        let methods = description.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|all| all.contains(&CoreClientAuthMethod::ClientSecretBasic));
        Ok(CoreClient::from_provider_metadata(description, client.clone(), secret.clone())
            .set_redirect_uri(redirect)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody }))
    }
}

async fn user_info(
    client: &Client,
    token: &AccessToken,
    subject: &SubjectIdentifier,
) -> Result<Value, String> {
    let failed = |error: &dyn Error| explain("The provider did not give a user's further claims", error);
    let request = client.user_info(token.clone(), Some(subject.clone())).map_err(|it| failed(&it))?;
    let claims = request.request_async::<OtherClaims, _, CoreGenderClaim>(&Web).await;
    Ok(json!(claims.map_err(|it| failed(&it))?))
}

fn explain(what: &str, error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string);
    sentence(&format!("{what}: {}", Vec::from_iter(causes).join(": ")))
}

/// The claims that the standard does not define, such as groups.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

struct Web;

impl<'c> AsyncHttpClient<'c> for Web {
    type Error = NoReply;
    type Future = BoxFuture<'c, Result<HttpResponse, NoReply>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        web::send(request).boxed()
    }
}
